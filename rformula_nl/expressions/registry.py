"""The registry of the R functions that a formula can call. To add one, add an entry to `FUNCTIONS`.

An implementation's Python signature is the R signature: ``na_rm`` stands for ``na.rm``, ``*items`` for ``...``,
and a keyword-only parameter for one after ``...``. Saved models refer to the names, so they must not change.
"""

import inspect
import string
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import special

from rformula_nl.bases.contrasts import CONTRASTS
from rformula_nl.bases.polynomials import poly
from rformula_nl.bases.restricted_cubic import rcs
from rformula_nl.bases.splines import bs, ns
from rformula_nl.bases.steps import learn_bins
from rformula_nl.data.columns import read_column
from rformula_nl.data.values import Value, make_logical, mark_missing_rows
from rformula_nl.expressions import (
    contrast_functions,
    conversions,
    elementwise,
    operators,
    stateful_transforms,
    summaries,
    vectors,
)
from rformula_nl.expressions.arguments import require_vector
from rformula_nl.expressions.transforms import ColumnBinding
from rformula_nl.utils.arrays import Array


class Function(NamedTuple):
    """A function's implementation and declared properties.

    Attributes
    ----------
    kind
        "numeric" and "elementwise" functions map rows to rows, of numbers and of any values; new data call them again.
        A "summary" takes whole vectors, and its result becomes a constant.
        A "stateful" function returns a `Transform` for its first argument, and a "basis" returns a `Basis`.
        A "binding" takes the names of its arguments, and returns a `Transform` for their values.
    type_rule
        Which typed arguments pass their type to the result. "selection": all. "location": temporal ones.
        "scaling": durations and low-precision floats. "accumulation": durations.
    makes_labels
        Whether numeric arguments are treated as labels.
    is_stable
        Whether what is learned is unaffected by removing a row that is neither an extreme nor alone in its level.
    returns_entries
        Whether the result consists of entries of the arguments.
    accepts_frame
        Whether a frame or dict argument is passed unconverted.
    """

    implementation: Callable[..., Any]
    kind: Literal["numeric", "elementwise", "summary", "stateful", "basis", "binding"]
    type_rule: Literal["selection", "location", "scaling", "accumulation"] | None = None
    makes_labels: bool = False
    is_stable: bool = False
    returns_entries: bool = False
    accepts_frame: bool = False


def _wrap_ufunc(ufunc: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Give a ufunc the signature ``(x)``."""
    return lambda x: ufunc(x)


FUNCTIONS: dict[str, Function] = {
    # Operators.
    "+": Function(np.add, "numeric"),
    "-": Function(np.subtract, "numeric"),
    "*": Function(np.multiply, "numeric", "scaling"),
    "/": Function(np.divide, "numeric", "scaling"),
    "^": Function(operators.raise_to_power, "numeric"),
    "%%": Function(np.mod, "numeric", "accumulation"),
    "%/%": Function(operators.floor_divide, "numeric", "accumulation"),
    "unary +": Function(np.positive, "numeric", "scaling"),
    "unary -": Function(np.negative, "numeric", "scaling"),
    "unary !": Function(operators.apply_logical_not, "numeric"),
    **dict.fromkeys(["&", "&&"], Function(operators.apply_logical_and, "numeric")),
    **dict.fromkeys(["|", "||"], Function(operators.apply_logical_or, "numeric")),
    **{symbol: Function(comparison, "elementwise") for symbol, comparison in operators.COMPARISONS.items()},
    ":": Function(vectors.generate_range, "summary"),
    # Mathematical functions.
    **{
        name: Function(_wrap_ufunc(getattr(np, name)), "numeric")
        for name in "sqrt exp expm1 log2 log10 log1p sin cos tan sinh cosh tanh sign".split()
    },
    **{
        f"a{name}": Function(_wrap_ufunc(getattr(np, f"arc{name}")), "numeric")
        for name in "sin cos tan sinh cosh tanh".split()
    },
    "abs": Function(_wrap_ufunc(np.abs), "numeric", "scaling"),
    "floor": Function(_wrap_ufunc(np.floor), "numeric", "location"),
    "ceiling": Function(_wrap_ufunc(np.ceil), "numeric", "location"),
    "trunc": Function(_wrap_ufunc(np.trunc), "numeric", "location"),
    "round": Function(elementwise.round_decimals, "numeric", "location"),
    "signif": Function(elementwise.round_significant, "numeric"),
    "log": Function(elementwise.compute_log, "numeric"),
    "gamma": Function(elementwise.compute_gamma, "numeric"),
    "lgamma": Function(_wrap_ufunc(special.gammaln), "numeric"),
    "factorial": Function(lambda x: elementwise.compute_gamma(x + 1), "numeric"),
    "atan2": Function(lambda y, x: np.arctan2(y, x), "numeric"),
    "sinpi": Function(lambda x: special.sindg(180 * x), "numeric"),
    "cospi": Function(lambda x: special.cosdg(180 * x), "numeric"),
    "dnorm": Function(elementwise.compute_normal_density, "numeric"),
    "pnorm": Function(elementwise.compute_normal_cdf, "numeric"),
    "qnorm": Function(elementwise.compute_normal_quantile, "numeric"),
    "plogis": Function(elementwise.compute_logistic_cdf, "numeric"),
    "qlogis": Function(elementwise.compute_logistic_quantile, "numeric"),
    "pmax": Function(elementwise.make_parallel_extreme(np.maximum, np.fmax), "numeric", "selection"),
    "pmin": Function(elementwise.make_parallel_extreme(np.minimum, np.fmin), "numeric", "selection"),
    # Conditions.
    "xor": Function(lambda x, y: make_logical((x != 0) != (y != 0), np.isnan(x) | np.isnan(y)), "numeric"),
    "is.finite": Function(lambda x: make_logical(np.isfinite(x)), "numeric"),
    "is.na": Function(lambda x: make_logical(mark_missing_rows(require_vector(x))), "elementwise"),
    "ifelse": Function(elementwise.select_by_condition, "elementwise", "selection"),
    # Conversions.
    "I": Function(lambda x: x, "elementwise", returns_entries=True),
    **dict.fromkeys(["drop", "identity"], Function(lambda x: x, "elementwise")),
    "offset": Function(lambda object: object, "elementwise"),
    "as.matrix": Function(elementwise.strip_levels, "elementwise"),
    "as.vector": Function(elementwise.convert_to_vector, "elementwise", returns_entries=True),
    "as.logical": Function(elementwise.convert_to_logical, "elementwise"),
    "as.character": Function(conversions.convert_to_text, "elementwise", makes_labels=True),
    "as.Date": Function(conversions.convert_to_date, "elementwise"),
    "as.POSIXct": Function(conversions.convert_to_timestamp, "elementwise"),
    "as.difftime": Function(conversions.convert_to_duration, "elementwise"),
    "difftime": Function(conversions.subtract_times, "elementwise"),
    "as.numeric": Function(conversions.learn_numeric_cast, "stateful", returns_entries=True),
    "as.double": Function(conversions.learn_numeric_cast, "stateful"),
    "as.integer": Function(conversions.learn_integer_cast, "stateful", returns_entries=True),
    # Vectors and matrices.
    "c": Function(vectors.concatenate_values, "summary", "selection", returns_entries=True),
    "cbind": Function(ColumnBinding, "binding", is_stable=True),
    "seq": Function(vectors.generate_sequence, "summary", "location"),
    "seq_len": Function(vectors.generate_indices, "summary"),
    "seq_along": Function(vectors.enumerate_elements, "summary"),
    "rep": Function(vectors.repeat_values, "summary", "selection"),
    "length": Function(vectors.count_elements, "summary"),
    "nrow": Function(lambda x: len(x), "summary", accepts_frame=True),
    "unique": Function(vectors.drop_duplicates, "summary", "selection", returns_entries=True),
    "sort": Function(vectors.sort_values, "summary", "selection", returns_entries=True),
    "rev": Function(lambda x: require_vector(x)[::-1], "summary", "selection", returns_entries=True),
    "rank": Function(vectors.rank_values, "summary"),
    "levels": Function(vectors.get_levels, "summary"),
    "diff": Function(vectors.compute_differences, "summary", "accumulation"),
    "cumsum": Function(vectors.compute_cumulative_sum, "summary", "accumulation"),
    # Summary statistics.
    "mean": Function(summaries.compute_mean, "summary", "location"),
    "median": Function(summaries.compute_median, "summary", "location"),
    "quantile": Function(summaries.compute_quantiles, "summary", "location"),
    "var": Function(summaries.compute_variance, "summary"),
    "sd": Function(summaries.compute_sd, "summary"),
    "IQR": Function(summaries.compute_iqr, "summary"),
    "mad": Function(summaries.compute_mad, "summary"),
    "min": Function(summaries.make_reduction(np.min), "summary", "selection"),
    "max": Function(summaries.make_reduction(np.max), "summary", "selection"),
    "range": Function(summaries.compute_range, "summary", "selection"),
    "sum": Function(summaries.compute_sum, "summary", "accumulation"),
    "prod": Function(summaries.compute_product, "summary"),
    # Factors and contrasts.
    "factor": Function(stateful_transforms.learn_levels, "stateful", is_stable=True),
    "as.factor": Function(stateful_transforms.coerce_to_factor, "stateful", is_stable=True),
    "ordered": Function(stateful_transforms.learn_ordered_levels, "stateful", is_stable=True),
    "as.ordered": Function(stateful_transforms.coerce_to_ordered, "stateful", is_stable=True),
    "droplevels": Function(stateful_transforms.drop_levels, "stateful", is_stable=True),
    "relevel": Function(stateful_transforms.set_reference_level, "stateful", is_stable=True),
    "C": Function(stateful_transforms.set_contrast, "stateful", is_stable=True),
    "interaction": Function(stateful_transforms.cross_factors, "elementwise", makes_labels=True),
    "contr.treatment": Function(contrast_functions.build_treatment, "summary"),
    "contr.SAS": Function(contrast_functions.build_sas, "summary"),
    "contr.sum": Function(contrast_functions.build_sum, "summary"),
    "contr.helmert": Function(contrast_functions.build_helmert, "summary"),
    "contr.poly": Function(contrast_functions.build_polynomial, "summary"),
    # Learned transforms and bases.
    "cut": Function(learn_bins, "stateful", is_stable=True),
    "scale": Function(stateful_transforms.learn_scaling, "stateful"),
    **dict.fromkeys(["poly", "polym"], Function(inspect.unwrap(poly), "basis")),
    "bs": Function(inspect.unwrap(bs), "basis"),
    "rcs": Function(inspect.unwrap(rcs), "basis"),
    "ns": Function(inspect.unwrap(ns), "basis"),
}
CONSTANTS: dict[str, Value] = {
    name: read_column(value, name).value
    for name, value in {
        "T": True,
        "F": False,
        "pi": np.pi,
        "letters": list(string.ascii_lowercase),
        "LETTERS": list(string.ascii_uppercase),
        **{name: name for name in (*CONTRASTS, "sum", "SAS", "helmert", "treatment", "poly")},
    }.items()
}


def is_stable_function(name: str) -> bool:
    """Return whether `name` is a built-in function that learns nothing, or is declared `Function.is_stable`."""
    function = FUNCTIONS.get(name)
    return function is not None and (function.is_stable or function.kind in ("numeric", "elementwise"))
