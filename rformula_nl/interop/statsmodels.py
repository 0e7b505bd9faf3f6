"""Export a model to statsmodels."""

import warnings
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from rformula_nl.design.design import Design
from rformula_nl.exceptions import DataError
from rformula_nl.inference.coefficients import compute_standard_errors
from rformula_nl.inference.covariance import Covariance
from rformula_nl.inference.result import TrainingResult
from rformula_nl.utils.arrays import Array

_LINK_CLASS_NAMES = {"inverse": "InversePower", "1/mu^2": "InverseSquared", "cauchit": "Cauchy", "cloglog": "CLogLog"}
_STANDARD_ERROR_TOLERANCE = 0.01


def export_to_statsmodels(result: TrainingResult, model_matrix: pd.DataFrame) -> Any:
    """Refit by statsmodels, and raise if its standard errors differ from ours."""
    model = result.model
    if model.is_penalized:
        raise DataError("statsmodels cannot refit a penalized smooth. Use ns() or bs() instead of s() and lo().")
    if not result.covariance.is_model_based:
        raise DataError("to_statsmodels() would lose cov= and cluster=. Export update(cov=None, cluster=None).")
    if model.family.statsmodels_name is None:
        raise DataError(f"to_statsmodels() does not support the {model.family.name} family.")
    is_estimable = ~np.isnan(model.named_coefficients)
    errors = compute_standard_errors(Covariance(model))[is_estimable]
    # Our own fit has already warned about this model, and the result is checked.
    with warnings.catch_warnings(action="ignore"), suppress(np.linalg.LinAlgError):
        exported = _refit(result, model_matrix.loc[:, is_estimable], model.named_coefficients[is_estimable])
        if not (np.abs(exported.bse / errors - 1) > _STANDARD_ERROR_TOLERANCE).any():
            return _guard_marginal_effects(exported, result.design)
    raise DataError(
        "statsmodels gets other standard errors for this model, as its columns are nearly collinear or its data "
        "separated. Centre large variables, or use poly() for their powers."
    )


def _guard_marginal_effects(exported: Any, design: Design) -> Any:
    """statsmodels differentiates along each column alone, which is wrong unless each is a variable of its own."""
    is_plain = all(len(block.names) == 1 for block in design.blocks) and design.predictors.keys() >= {
        label for term in design.terms for label in term.variables
    }
    if not (is_plain and all(len(term.variables) == 1 for term in design.terms)):
        exported.get_margeff = _refuse_marginal_effects
    return exported


def _refuse_marginal_effects(*_: Any, **__: Any) -> NoReturn:
    raise DataError(
        "get_margeff() would treat each column as a separate variable, which is wrong for this formula. Use "
        "estimate_slopes() of the original fit."
    )


def _refit(result: TrainingResult, model_matrix: pd.DataFrame, start: Array) -> Any:
    import statsmodels.api as sm  # noqa: PLC0415 - slow to import

    problem, family = result.training.problem, result.model.family
    is_observed = problem.get_prior_weights() > 0  # statsmodels would count rows of weight zero as observations.
    exog, weights = model_matrix.loc[is_observed], problem.get_prior_weights()[is_observed]
    y = pd.Series(problem.y[is_observed], exog.index, name=result.model.response_labels.response)
    offset = None if problem.offset is None else problem.offset[is_observed]
    if result.model.conventions.is_least_squares_report and offset is None:
        return (sm.OLS(y, exog) if problem.weights is None else sm.WLS(y, exog, weights)).fit(method="qr")
    link = getattr(sm.families.links, _LINK_CLASS_NAMES.get(family.link.name, family.link.name.title()))()
    distribution = getattr(sm.families, str(family.statsmodels_name))(link, check_link=False)
    glm = sm.GLM(y, exog, distribution, offset=offset, var_weights=weights)
    scale = "X2" if family.estimates_dispersion else float(family.known_dispersion)
    return glm.fit(start, scale=scale, use_t=family.estimates_dispersion)
