"""Best-subset and stepwise selection: R's `regsubsets`.

For a subset of p columns, including i = 0 or 1 intercepts, on n rows, with TSS the total sum of squares and s^2 the
residual variance of the full model:

    rsq = 1 - RSS / TSS                 adjr2 = 1 - (RSS / TSS) (n - i) / (n - p)
    cp  = RSS / s^2 + 2 p - n           bic   = n log(RSS / TSS) + p log(n)

Each subset is fitted from the R factor of [X, y], so the cost does not depend on n.

Reference: Miller (2002), Subset Selection in Regression.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rformula_nl.data.labels import build_index
from rformula_nl.design.frame import to_new_table
from rformula_nl.estimation.spec import ModelSpec
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.environment import get_caller_variables
from rformula_nl.inference.prediction import PredictionOptions, select_inputs
from rformula_nl.inference.result import TrainingResult
from rformula_nl.linalg.dense import compute_norms, compute_qr_r_factor, to_dense
from rformula_nl.linalg.split_matrix import check_dense_size
from rformula_nl.rcompat.formatting import format_numbers
from rformula_nl.reporting.report import Block, Report, TextTable
from rformula_nl.selection.subset_search import SEARCH_METHODS
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.parallel import enter_numeric_context
from rformula_nl.utils.validation import match_choice_prefix, validate_integer

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CRITERIA = ("rss", "rsq", "adjr2", "cp", "bic")
# The names that R's `plot.regsubsets` gives to two of them.
_CRITERIA_BY_R_NAME = {"Cp": "cp", "r2": "rsq"}
# A column is constant if removing the intercept leaves this fraction of its norm, which is rounding error.
_CONSTANT_COLUMN_TOLERANCE = 1e-13


@dataclass(frozen=True, eq=False, repr=False)
class Subsets(Report):
    """The result of `regsubsets`: the chosen model of each size.

    Examples
    --------
    >>> search = rf.regsubsets("Salary ~ .", rf.load_dataset("Hitters"), nvmax=19)
    >>> int(search.summary()["bic"].idxmin())
    6
    """

    _full_fit: TrainingResult
    _r_factor: Array
    _column_indices: tuple[list[int], ...]

    def _fit_subset(self, size: int) -> tuple[list[int], Array, float]:
        """Return the column indices, the coefficients and the residual sum of squares of one model."""
        columns = self._column_indices[validate_integer("size", size, 1, len(self._column_indices)) - 1]
        subset_factor = compute_qr_r_factor(self._r_factor[:, [*columns, -1]])
        count = len(columns)
        coefficients = np.linalg.solve(subset_factor[:count, :count], subset_factor[:count, -1])
        return columns, coefficients, float(subset_factor[count:, -1] @ subset_factor[count:, -1])

    @enter_numeric_context()
    def summary(self) -> pd.DataFrame:
        """Return, for each size, ``rss``, ``rsq``, ``adjr2``, ``cp``, ``bic`` and whether each column is chosen.

        Examples
        --------
        >>> rf.regsubsets("wage ~ age + year + jobclass", wage).summary()["year"].tolist()
        [False, False, True]
        """
        full_fit, sizes = self._full_fit, np.arange(1, len(self._column_indices) + 1)
        observation_count, intercept_count = (
            full_fit.training.problem.observation_count,
            int(full_fit.design.has_intercept),
        )
        rss, df = np.array([self._fit_subset(size)[2] for size in sizes.tolist()]), sizes + intercept_count
        unexplained_fraction = rss / np.sum(self._r_factor[intercept_count:, -1] ** 2)
        criteria = (
            rss,
            1 - unexplained_fraction,
            1 - unexplained_fraction * (observation_count - intercept_count) / (observation_count - df),
            rss / full_fit.model.dispersion + 2 * df - observation_count,
            observation_count * np.log(unexplained_fraction) + df * np.log(observation_count),
        )
        names = [
            f"`{name}`" if name in _CRITERIA else name for name in full_fit.design.coefficient_names[intercept_count:]
        ]
        is_selected = np.zeros((len(sizes), intercept_count + len(names)), dtype=bool)
        for row, columns in zip(is_selected, self._column_indices, strict=True):
            row[columns] = True
        index = pd.Index(sizes, name="size")
        table = pd.concat(
            [pd.DataFrame(np.transpose(criteria), index), pd.DataFrame(is_selected[:, intercept_count:], index)],
            axis=1,
            ignore_index=True,
        )
        table.columns = build_index([*_CRITERIA, *names])
        return table

    @enter_numeric_context()
    def coef(self, size: int | None = None, *, id: int | None = None) -> pd.Series:
        """Return the coefficients of the model with `size` columns besides the intercept. `id` is R's name for `size`.

        Examples
        --------
        >>> rf.regsubsets("wage ~ age + year", wage).coef(1).round(2).to_dict()
        {'(Intercept)': 81.7, 'age': 0.71}
        """
        columns, coefficients, _ = self._fit_subset(_resolve_size(size, id))
        return pd.Series(
            coefficients, [self._full_fit.design.coefficient_names[column] for column in columns], name="coef"
        )

    @enter_numeric_context()
    def predict(self, newdata: Any, size: int | None = None, *, id: int | None = None) -> pd.Series:
        """Predict for `newdata` by the model of one `size`. `id` is R's name for `size`.

        Examples
        --------
        >>> rf.regsubsets("wage ~ age + year", wage).predict({"age": [40], "year": [2005]}, 1).round(1).tolist()
        [110.0]
        """
        full_fit = self._full_fit
        table = to_new_table(newdata, full_fit.design.inputs_by_name)
        columns, coefficients, _ = self._fit_subset(_resolve_size(size, id))
        padded_coefficients = np.zeros(len(full_fit.model.named_indices))
        padded_coefficients[columns] = coefficients
        inputs, index = select_inputs(full_fit, table)
        eta = full_fit.design.build_matrix(inputs).multiply_coefficients(
            full_fit.model.solution.to_raw(padded_coefficients)
        )
        return PredictionOptions.from_arguments().build_result({"fit": inputs.add_offset(eta)}, inputs, index)

    def plot(self, scale: str = "bic", *, ax: "Axes | None" = None) -> "Axes":
        """Draw the columns of each model, with the best by a criterion at the top.

        Parameters
        ----------
        scale : {"bic", "cp", "adjr2", "rsq", "rss"}
            The criterion. R's "Cp" and "r2" are "cp" and "rsq".
        ax : Axes, optional
            The axes to draw on.

        Examples
        --------
        >>> rf.regsubsets("wage ~ age + year + jobclass", wage).plot("cp").get_ylabel()
        'cp (size)'
        """
        from rformula_nl.plotting.selection_plots import plot_subsets  # noqa: PLC0415 - matplotlib is slow to import

        scale = match_choice_prefix("scale", scale, [*_CRITERIA, *_CRITERIA_BY_R_NAME])
        scale = _CRITERIA_BY_R_NAME.get(scale, scale)
        table = self.summary().sort_values(scale, ascending=scale not in ("rsq", "adjr2"))
        return plot_subsets(table[scale], table.iloc[:, len(_CRITERIA) :], ax)

    def _build_blocks(self) -> list[Block]:
        table = self.summary()
        is_selected, labels = table.iloc[:, len(_CRITERIA) :], list(map(str, table.index))
        marks = [["*" if is_included else "" for is_included in row] for row in is_selected.to_numpy()]
        return [
            TextTable("Fit of each size", labels, _CRITERIA, [format_numbers(table[name], 4) for name in _CRITERIA]),
            TextTable("Columns of each size", list(is_selected.columns), labels, marks),
        ]


def _resolve_size(size: int | None, id: int | None) -> int:
    if size is not None and id is None:
        return size
    if id is not None and size is None:
        return id
    raise DataError(f"Give exactly one of size and id, which are synonyms; got size={size!r} and id={id!r}.")


@enter_numeric_context()
def regsubsets(
    formula: str,
    data: Any = None,
    *,
    nvmax: int = 8,
    method: str = "exhaustive",
    subset: Any = None,
    weights: Any = None,
    env: Mapping[str, Any] | None = None,
) -> Subsets:
    """Choose the best columns of a linear model for each size, as R's ``leaps::regsubsets`` does.

    Parameters
    ----------
    formula, data, subset, weights, env
        As for `lm`. Each column of a factor or a basis is a separate candidate.
    nvmax : int
        The largest size.
    method : {"exhaustive", "forward", "backward"}
        The search. An exhaustive search supports at most 50 columns.

    Returns
    -------
    Subsets

    Examples
    --------
    >>> rf.regsubsets("Salary ~ .", rf.load_dataset("Hitters")).coef(2).index.tolist()
    ['(Intercept)', 'Hits', 'CRBI']
    """
    method = match_choice_prefix("method", method, list(SEARCH_METHODS))
    spec = ModelSpec(function_name="lm", formula=formula, data=data, subset=subset, weights=weights)
    full_fit = TrainingResult.fit_frame(spec, spec.build_frame(get_caller_variables(env)))
    if full_fit.model.solution.penalized_column_count:
        raise DataError("regsubsets() supports only unpenalized terms. Use ns() or poly() instead of s() and lo().")
    intercept_count = int(full_fit.design.has_intercept)
    rank = len(full_fit.model.solution.factorization.independent_indices)
    max_size = min(validate_integer("nvmax", nvmax), rank - intercept_count)
    if max_size < 1 or not full_fit.null_deviance > 0:
        raise DataError("There are no subsets to compare: the response, or every predictor, is constant.")
    if method == "backward" and full_fit.model.df_residual <= 0:
        raise DataError("method='backward' needs more rows than columns. Use method='forward'.")
    r_factor = _build_augmented_r_factor(full_fit)
    return Subsets(full_fit, r_factor, _search_subsets(r_factor, intercept_count, method, max_size))


def _build_augmented_r_factor(full_fit: TrainingResult) -> Array:
    """Return a matrix of shape (rank + 1, p + 1) with the Gram matrix of the weighted [X, y], aliased columns too."""
    factorization = full_fit.model.solution.factorization
    check_dense_size(factorization.rank, len(full_fit.model.named_indices))
    r_factor = np.zeros((len(factorization.independent_indices) + 1, len(full_fit.model.named_indices) + 1))
    r11 = factorization.order_effects(to_dense(factorization.r11))
    r_factor[:-1, factorization.independent_indices] = r11
    if len(factorization.aliased_indices):
        r_factor[:-1, factorization.aliased_indices] = r11 @ factorization.alias_coefficients
    r_factor[:, -1] = [*full_fit.model.solution.ordered_effects, full_fit.model.deviance**0.5]
    return r_factor


def _search_subsets(r_factor: Array, intercept_count: int, method: str, max_size: int) -> tuple[list[int], ...]:
    """Return the sorted column indices, with the intercept, of the selected subset of each size."""
    centered = r_factor[intercept_count:, intercept_count:]
    norms = compute_norms(centered, axis=0)
    uncentered_norms = compute_norms(r_factor[:, intercept_count:], axis=0)
    nonconstant_indices = np.flatnonzero(norms > _CONSTANT_COLUMN_TOLERANCE * uncentered_norms)
    normalized = centered[:, nonconstant_indices] / norms[nonconstant_indices]
    # Once the residuals are zero, a search may add a column that the others already span.
    has_aliased_columns = len(r_factor) < r_factor.shape[1]
    full_rank_subsets = takewhile(
        lambda subset: not has_aliased_columns or np.linalg.matrix_rank(normalized[:, subset]) == len(subset),
        SEARCH_METHODS[method](normalized, max_size),
    )
    return tuple(
        [*range(intercept_count), *np.sort(nonconstant_indices[subset] + intercept_count).tolist()]
        for subset in full_rank_subsets
    )
