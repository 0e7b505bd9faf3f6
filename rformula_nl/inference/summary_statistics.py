"""The statistics in a summary."""

import copy
import math
from functools import cached_property

import numpy as np
import pandas as pd

from rformula_nl.inference import anova, coefficients, smooth_tests, term_tests
from rformula_nl.inference.coefficients import FStatistic
from rformula_nl.inference.result import TrainingResult
from rformula_nl.inference.tables import build_table, get_default_test
from rformula_nl.utils.parallel import enter_numeric_context

# The attributes that a model file holds.
SUMMARY_STATISTICS = (
    "deviance_explained",
    "r_squared",
    "adj_r_squared",
    "fstatistic",
    "term_tests",
    "parametric",
    "nonparametric",
    "smooth_terms",
    "coefficients",
)


class SummaryStatistics:
    """Each is computed on first use. One that does not apply to the model is None."""

    def __init__(self, result: TrainingResult) -> None:
        self._result, self._model = result, result.model
        if result.stored:
            vars(self).update({name: copy.copy(result.stored["summary"].get(name)) for name in SUMMARY_STATISTICS})
        else:
            self.coefficients = coefficients.build_coefficient_table(result.covariance)
        self.dispersion, self.sigma = result.model.dispersion, math.sqrt(result.model.dispersion)

    @cached_property
    @enter_numeric_context()
    def deviance_explained(self) -> float:
        explained = coefficients.compute_explained_deviance(self._result)
        return float(np.divide(explained, explained + self._model.deviance))

    @cached_property
    def r_squared(self) -> float | None:
        return self.deviance_explained if self._model.family.is_gaussian else None

    @cached_property
    @enter_numeric_context()
    def adj_r_squared(self) -> float | None:
        result = self._result
        if self._model.conventions.compares_with_mean:  # mgcv compares variances on the scale of the response.
            problem = result.training.problem
            weights, y, mu = problem.select_observed(problem.get_prior_weights(), problem.y, result.mu)
            total_variance = np.var(np.sqrt(weights) * (y - np.average(y, weights=weights)))
            unexplained, df_total = np.var(np.sqrt(weights) * (y - mu)) / total_variance, len(y) - 1
        elif self.r_squared is not None:
            unexplained, df_total = 1 - self.r_squared, result.df_null
        else:
            return None
        return float(1 - np.divide(unexplained * df_total, self._model.df_residual))

    @cached_property
    @enter_numeric_context()
    def fstatistic(self) -> FStatistic | None:
        return coefficients.compute_overall_test(self._result) if self._model.family.estimates_dispersion else None

    @cached_property
    @enter_numeric_context()
    def term_tests(self) -> pd.DataFrame:
        result, model = self._result, self._model
        if model.conventions.uses_posterior_tests or not result.covariance.is_model_based:
            return term_tests.build_wald_table(result.covariance, term_tests.find_droppable_terms(model.design))
        deletions = term_tests.build_deletion_table(
            result, get_default_test(model), term_tests.find_droppable_terms(model.design), None
        )
        columns = zip(deletions.columns, deletions.to_numpy()[1:].T, strict=True)
        return build_table({name: values for name, values in columns if name != "Deviance"}, deletions.index[1:])

    @cached_property
    @enter_numeric_context()
    def parametric(self) -> pd.DataFrame | None:
        return None if self._model.conventions.uses_posterior_tests else anova.build_variance_table(self._result)

    @cached_property
    @enter_numeric_context()
    def nonparametric(self) -> pd.DataFrame | None:
        return anova.build_nonparametric_table(self._result) if self._model.design.has_fixed_smooths else None

    @cached_property
    @enter_numeric_context()
    def smooth_terms(self) -> pd.DataFrame | None:
        has_smooths = self._model.design.has_penalized_smooths
        return smooth_tests.build_smooth_table(self._result.covariance) if has_smooths else None
