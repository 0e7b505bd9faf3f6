"""The fitting functions, and `model_matrix`."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from rformula_nl.data.labels import build_index
from rformula_nl.design.builder import build_design
from rformula_nl.design.frame import build_frame, to_table
from rformula_nl.estimation.spec import ARGUMENTS, ModelSpec
from rformula_nl.expressions.environment import get_caller_variables
from rformula_nl.families.negative_binomial import EstimatedNegativeBinomial
from rformula_nl.families.registry import create_family
from rformula_nl.inference.fit_warnings import warn_ambiguous_smooths
from rformula_nl.models.fit import Fit, fit_spec
from rformula_nl.models.signatures import LINEAR_ARGUMENT_NAMES, check_argument_names, document_arguments
from rformula_nl.utils.parallel import enter_numeric_context
from rformula_nl.utils.validation import validate_flags


def _fit_formula(
    function_name: str,
    formula: str,
    data: Any,
    env: Mapping[str, Any] | None,
    arguments: dict[str, Any],
    known_names: Collection[str] = ARGUMENTS,
) -> Fit:
    check_argument_names(function_name, arguments, known_names)
    spec = ModelSpec(
        function_name=function_name, formula=formula, data=data, has_explicit_env=env is not None, **arguments
    )
    return fit_spec(spec, get_caller_variables(env))


@document_arguments(LINEAR_ARGUMENT_NAMES)
def lm(formula: str, data: Any = None, *, env: Mapping[str, Any] | None = None, **arguments: Any) -> Fit:
    """Fit a linear model, as R's ``lm`` does.

    Parameters
    ----------
    formula : str
        An R formula. A name in it is a column of `data`, or else one of your variables.
    data : DataFrame or dict, optional
        A pandas, polars or pyarrow frame, a lazy frame (polars, DuckDB), or a dict of columns.
        Incomplete rows are dropped.
    env : dict, optional
        The variables and functions that the formula may use, instead of yours.
    **arguments

    Returns
    -------
    Fit

    Examples
    --------
    >>> rf.lm("wage ~ poly(age, 2)", wage).coef.round(2).tolist()
    [111.7, 447.07, -478.32]
    """
    return _fit_formula("lm", formula, data, env, arguments, LINEAR_ARGUMENT_NAMES)


@document_arguments(ARGUMENTS)
def glm(formula: str, data: Any = None, *, env: Mapping[str, Any] | None = None, **arguments: Any) -> Fit:
    """Fit a generalized linear model, as R's ``glm`` does.

    Parameters
    ----------
    formula, data, env
        As for `lm`.
    **arguments

    Returns
    -------
    Fit

    Examples
    --------
    >>> fit = rf.glm("I(wage > 250) ~ poly(age, 4)", wage, family="binomial")
    >>> round(fit.deviance, 2)
    701.22
    """
    return _fit_formula("glm", formula, data, env, arguments)


@document_arguments(ARGUMENTS)
def gam(formula: str, data: Any = None, *, env: Mapping[str, Any] | None = None, **arguments: Any) -> Fit:
    """Fit a generalized additive model, as R's gam and mgcv packages do.

    ``s(x, df)`` and ``lo()`` are the gam package's. ``te()``, and ``s()`` with ``k``, ``bs``, ``by``
    or several variables, are mgcv's. A bare ``s(x)`` has 4 df, unless `method` is given or another
    term is mgcv's. `glm` fits the same model, and differs only in its summary.

    Parameters
    ----------
    formula, data, env
        As for `lm`.
    **arguments

    Returns
    -------
    Fit

    Examples
    --------
    >>> rf.gam("wage ~ s(year, 4) + s(age, 5) + education", wage).df_residual
    2986.0
    >>> rf.gam("wage ~ s(age) + education", wage, method="REML").summary().smooth_terms["edf"].round(1).tolist()
    [5.0]
    """
    fit = _fit_formula("gam", formula, data, env, arguments)
    warn_ambiguous_smooths(fit._result)
    return fit


@document_arguments(ARGUMENTS)
def bam(
    formula: str, data: Any = None, *, discrete: bool = False, env: Mapping[str, Any] | None = None, **arguments: Any
) -> Fit:
    """Fit mgcv's generalized additive model by REML. It is `gam` under another default, and no faster.

    Parameters
    ----------
    formula, data, env
        As for `lm`.
    discrete : bool
        Accepted for calls from R. The predictors are never rounded, so the fit is exact.
    **arguments

    Returns
    -------
    Fit

    Examples
    --------
    >>> rf.bam("wage ~ s(age) + education", wage).summary().smooth_terms["edf"].round(1).tolist()
    [5.0]
    """
    validate_flags(discrete=discrete)
    return _fit_formula("bam", formula, data, env, arguments | {"method": arguments.get("method") or "fREML"})


_GLM_NB_ARGUMENT_NAMES = [*LINEAR_ARGUMENT_NAMES, "start", "epsilon", "maxit"]


@document_arguments(_GLM_NB_ARGUMENT_NAMES)
def glm_nb(
    formula: str, data: Any = None, *, link: str = "log", env: Mapping[str, Any] | None = None, **arguments: Any
) -> Fit:
    """Fit a negative binomial model, with theta estimated by maximum likelihood, as R's ``MASS::glm.nb`` does.

    Parameters
    ----------
    formula, data, env
        As for `lm`.
    link : {"log", "identity", "sqrt"}
        The link function.
    **arguments

    Returns
    -------
    Fit

    Examples
    --------
    >>> round(rf.glm_nb("bikers ~ ns(temp, 3)", rf.load_dataset("Bikeshare")).family.theta, 3)
    1.029
    """
    check_argument_names("glm_nb", arguments, _GLM_NB_ARGUMENT_NAMES)
    family = create_family(EstimatedNegativeBinomial, link)
    return _fit_formula("glm_nb", formula, data, env, arguments | {"family": family, "method": "ML"})


@enter_numeric_context()
def model_matrix(
    formula: str, data: Any = None, *, contrasts: Mapping[str, Any] | None = None, env: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """Return the columns that `lm` would fit, under R's names.

    Parameters
    ----------
    formula, data, contrasts, env
        As for `lm`. The formula needs no left side.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> rf.model_matrix("~ age + cut(year, 2)", wage).columns.tolist()
    ['(Intercept)', 'age', 'cut(year, 2)(2006,2009]']
    """
    frame = build_frame(formula, to_table(data), get_caller_variables(env))
    design, inputs = build_design(frame, contrasts)
    return pd.DataFrame(
        design.build_model_matrix(inputs), frame.index, build_index(design.coefficient_names), copy=False
    )
