"""Ridge, lasso and elastic net on formulas: `glmnet` and `cv_glmnet`."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rformula_nl.data.columns import read_numbers
from rformula_nl.data.values import Factor
from rformula_nl.design.builder import build_design
from rformula_nl.design.design import Design, DesignInputs
from rformula_nl.design.response import Response, read_response
from rformula_nl.estimation.spec import ModelSpec
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.environment import get_caller_variables
from rformula_nl.rcompat.random import RRandom, get_random_stream
from rformula_nl.selection.folds import read_fold_labels
from rformula_nl.selection.path_validation import MEASURES, validate_path
from rformula_nl.selection.shrinkage_results import CVGlmnet, Glmnet, ShrinkageModel, ShrinkageTraining, read_lambda
from rformula_nl.solvers.elastic_net import STOPPING_RULES, ElasticNetProblem, Path, solve_path
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.foreign_names import format_keyword_error
from rformula_nl.utils.messages import format_list
from rformula_nl.utils.parallel import enter_numeric_context
from rformula_nl.utils.validation import (
    match_choice_prefix,
    validate_closed_interval,
    validate_flags,
    validate_integer,
    validate_open_interval,
)
from rformula_nl.utils.warnings import capture_warnings

# The model matrix is dense, and is copied twice. This limit is 2 GB for each copy.
MAX_CELLS = 250_000_000
MAX_PATH_LENGTH = 10_000


class _PathFitter:
    """Solves a model's path at other values of lambda. It rebuilds the dense matrix, which is too large to keep."""

    def __init__(self, design: Design, inputs: DesignInputs, response: Response, **settings: Any) -> None:
        self.design, self.inputs, self.response, self.settings = design, inputs, response, settings

    def build_problem(self) -> ElasticNetProblem:
        design, (_, y, weights, _) = self.design, self.response
        if (cell_count := len(y) * len(design.coefficient_names)) > MAX_CELLS:
            raise DataError(f"The model matrix has {cell_count:,} entries; the limit for glmnet is {MAX_CELLS:,}.")
        x = design.build_model_matrix(self.inputs)[:, int(design.has_intercept) :]
        offset = self.inputs.add_offset(np.zeros(len(y)))
        problem = ElasticNetProblem(x, y, np.ones(len(y)) if weights is None else weights, offset, **self.settings)
        return problem if weights is None or weights.all() else problem.select_rows(weights > 0)

    def __call__(self, lam: Array) -> Path:
        return solve_path(self.build_problem(), lam, len(lam), None)


def _read_penalty_factors(given: Any, design: Design) -> Array:
    """A dict gives the factors of some coefficients or terms, and the others have 1."""
    names = design.coefficient_names[int(design.has_intercept) :]
    if given is None:
        return np.ones(len(names))
    if isinstance(given, Mapping):
        factors = pd.Series(1.0, names)
        columns = {name: (name,) for name in names} | {term.label: term.blocks[0].names for term in design.terms}
        for key, value in given.items():
            if key not in columns:
                raise DataError(f"penalty_factor names {key!r}, which is not among {format_list(columns, 12)}.")
            if len(values := read_numbers(value, "penalty_factor")) not in (1, count := len(columns[key])):
                raise DataError(
                    f"penalty_factor has {len(values)} values for {key!r}; expected 1 or {count}, one per column."
                )
            factors[list(columns[key])] = np.broadcast_to(values, count)
        given = factors
    # A Series with labels is matched by them.
    is_labelled = isinstance(given, pd.Series) and not isinstance(given.index, pd.RangeIndex)
    values = read_numbers(given.reindex(names) if is_labelled else given, "penalty_factor")
    if len(values) != len(names) or not (values >= 0).all():
        raise DataError(f"penalty_factor must be {len(names)} numbers of at least 0, one for each column, or a dict.")
    return np.asarray(values)


def _fit_path(
    formula: str,
    data: Any,
    *,
    family: Any = "gaussian",
    alpha: float = 1,
    lam: Any = None,
    nlambda: int = 100,
    lambda_min_ratio: float | None = None,
    standardize: bool = True,
    penalty_factor: Any = None,
    env: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> tuple[ShrinkageModel, ShrinkageTraining, ElasticNetProblem, Any]:
    """Also return the problem, and the function that fits the path to other rows."""
    for name in arguments.keys() - {"weights", "offset", "subset", "contrasts"}:
        raise TypeError(format_keyword_error("glmnet", name, inspect.signature(glmnet).parameters))
    spec = ModelSpec(function_name="glm", formula=formula, data=data, family=family, **arguments)
    if spec.family.name not in STOPPING_RULES or not spec.family.is_canonical:
        raise DataError(f"glmnet takes the families {format_list(STOPPING_RULES)}, each with its default link.")
    validate_closed_interval("alpha", alpha, 0, 1)
    validate_flags(standardize=standardize)
    frame = spec.build_frame(get_caller_variables(env))
    with capture_warnings():  # Counts that are not whole affect only standard errors, which a path lacks.
        response = read_response(frame, spec.family)
    design, inputs = build_design(frame, spec.contrasts)
    if not (design.terms and all(term.is_parametric for term in design.terms)):
        raise DataError("glmnet needs at least one term, and takes no smooths. Use ns() or poly() for s() and lo().")
    settings = {"family": spec.family, "has_intercept": design.has_intercept, "alpha": float(alpha)}
    factors = _read_penalty_factors(penalty_factor, design)
    fitter = _PathFitter(design, inputs, response, penalty_factors=factors, standardize=standardize, **settings)
    solve = partial(
        solve_path,
        lam=None if lam is None else np.sort(read_lambda(lam, "lam"))[::-1],
        count=validate_integer("nlambda", nlambda, 2, MAX_PATH_LENGTH),
        min_ratio=None
        if lambda_min_ratio is None
        else validate_open_interval("lambda_min_ratio", lambda_min_ratio, 0, 1),
    )
    outcomes = frame.response.find_used_levels() if isinstance(frame.response, Factor) else ("0", "1")
    path = solve(problem := fitter.build_problem())
    model = ShrinkageModel(
        frame.formula.text, design, spec.family, float(alpha), path, outcomes * spec.family.is_proportion
    )
    return model, ShrinkageTraining(frame, inputs, response.weights, fitter), problem, solve


@enter_numeric_context()
def glmnet(
    formula: str,
    data: Any = None,
    *,
    family: Any = "gaussian",
    alpha: float = 1,
    lam: Any = None,
    nlambda: int = 100,
    lambda_min_ratio: float | None = None,
    standardize: bool = True,
    penalty_factor: Any = None,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    contrasts: Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> Glmnet:
    """Fit ridge, lasso or elastic net models along a path of penalties, as R's glmnet does.

    Parameters
    ----------
    formula, data, weights, offset, subset, contrasts, env
        As for `lm`. The intercept is not penalized.
    family : {"gaussian", "binomial", "poisson"}
        The distribution of the response.
    alpha : float
        0 for ridge, 1 for the lasso, or a mixture.
    lam : array_like, optional
        The values of lambda. By default there are up to `nlambda`, from the smallest that removes every column down to
        `lambda_min_ratio` times that, which is 1e-4, or 0.01 with more columns than rows.
    nlambda, lambda_min_ratio
        See `lam`.
    standardize : bool
        Whether the penalty applies to columns of variance 1. Coefficients are always in the columns' own units.
    penalty_factor : array_like or dict, optional
        A multiplier of the penalty for each column, or for some by the name of a coefficient or term.

    Returns
    -------
    Glmnet

    Examples
    --------
    >>> ridge = rf.glmnet("Salary ~ .", rf.load_dataset("Hitters"), alpha=0)
    >>> ridge.coef(s=50).iloc[:3].round(2).tolist()
    [47.77, -0.35, 1.95]
    """
    return Glmnet(*_fit_path(**locals())[:2])


@enter_numeric_context()
def cv_glmnet(
    formula: str,
    data: Any = None,
    *,
    nfolds: int = 10,
    foldid: Any = None,
    seed: int | RRandom | None = None,
    type_measure: str | None = None,
    **arguments: Any,
) -> CVGlmnet:
    """Choose lambda by cross-validation, as R's ``cv.glmnet`` does.

    As there, the model matrix is built once, so knots and summaries in the formula come from all rows.

    Parameters
    ----------
    formula, data, **arguments
        As for `glmnet`.
    nfolds : int
        The number of folds, at least 3.
    foldid : array_like, optional
        The fold of each row, instead of random ones.
    seed : int or RRandom, optional
        Gives the folds that R draws after ``set.seed(seed)``.
    type_measure : {"deviance", "mse", "mae", "class", "auc"}, optional
        The error; by default the deviance, which for a Gaussian model is the mean squared error.

    Returns
    -------
    CVGlmnet

    Examples
    --------
    >>> round(rf.cv_glmnet("Salary ~ .", rf.load_dataset("Hitters"), seed=1).lambda_min, 3)
    2.023
    """
    measure = match_choice_prefix("type_measure", type_measure or "deviance", list(MEASURES))
    model, training, problem, solve = _fit_path(formula, data, **arguments)
    if measure in ("class", "auc") and not model.outcomes:
        raise DataError(f"type_measure={measure!r} needs the binomial family.")
    frame, weights = training.frame, training.weights
    if foldid is None:
        fold_ids = get_random_stream(seed).sample(len(frame)) % validate_integer("nfolds", nfolds, 3, len(frame))
    else:
        fold_ids = read_fold_labels(frame, foldid, "foldid")
    fold_ids = fold_ids if weights is None else fold_ids[weights > 0]
    if len(np.unique(fold_ids)) < 3:
        raise DataError("cv_glmnet needs at least 3 folds.")
    measure = "mse" if measure == "deviance" and model.family.is_linear else measure
    return CVGlmnet(
        replace(model, validation=validate_path(problem, model.path.lam, fold_ids, measure, solve)), training
    )
