"""Grid search: select tuning parameters, such as a degree or a span, by cross-validation.

The one-standard-error rule selects the candidate with the fewest degrees of freedom among those with
error <= error[best] + se[best].

Reference: Hastie, Tibshirani and Friedman (2009), The Elements of Statistical Learning, section 7.10.
"""

import inspect
import itertools
import math
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rformula_nl.data.table import Table
from rformula_nl.design.frame import find_variable_names, quote_column_name, to_table
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.environment import get_caller_variables
from rformula_nl.formula.ast import Call, Name
from rformula_nl.formula.from_formulaic import convert_formula
from rformula_nl.formula.parser import parse_expression
from rformula_nl.formula.terms import parse_formula, split_formula
from rformula_nl.inference.protocol import RegressionResult
from rformula_nl.models.fitting import glm
from rformula_nl.models.formula_model import FormulaModel
from rformula_nl.rcompat.formatting import format_numbers
from rformula_nl.rcompat.random import RRandom
from rformula_nl.reporting.report import Block, Report, TextTable
from rformula_nl.selection.fold_costs import Cost, compute_fold_costs, get_scored_rows, warn_separated_refits
from rformula_nl.selection.folds import assign_folds
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.parallel import enter_numeric_context
from rformula_nl.utils.progress import track_progress
from rformula_nl.utils.warnings import annotate_exceptions, summarize_warnings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Each candidate costs at least one fit, so a larger grid is assumed to be a mistake.
MAX_GRID_SIZE = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class GridSearch(Report):
    """The result of `cv_grid`.

    Attributes
    ----------
    table : DataFrame
        Each combination of values, with its ``error`` and that estimate's ``se``.
    best : dict
        The values with the least error.
    one_se : dict
        The values of the model with the fewest df whose error is within one standard error of the least.

    Examples
    --------
    >>> rf.cv_grid("mpg ~ poly(horsepower, d)", rf.load_dataset("Auto"), {"d": range(1, 6)}, seed=1).one_se
    {'d': 2}
    """

    table: pd.DataFrame
    best: dict[str, Any]
    one_se: dict[str, Any]
    _best_row: int
    _one_se_row: int

    def plot(self, *, band: bool = True, ax: "Axes | None" = None, **line_style: Any) -> "Axes":
        """Draw the error against the first name in the grid, and mark `best` and `one_se`.

        Parameters
        ----------
        band : bool
            Whether to shade one standard error on each side.
        ax, **line_style
            As for `Fit.plot`.

        Examples
        --------
        >>> rf.cv_grid("wage ~ ns(age, df=k)", wage, {"k": range(1, 5)}, seed=1).plot().get_xlabel()
        'k'
        """
        from rformula_nl.plotting.selection_plots import plot_grid_search  # noqa: PLC0415 - matplotlib is slow to import

        return plot_grid_search(self.table, self._best_row, self._one_se_row, ax, line_style, band=band)

    def _build_blocks(self) -> list[Block]:
        *values, errors, standard_errors = (column.tolist() for _, column in self.table.items())
        columns = [
            *([str(value) for value in column] for column in values),
            format_numbers(errors, 6),
            format_numbers(standard_errors, 3),
        ]
        table = TextTable("Cross-validation error", [""] * len(errors), list(self.table.columns), columns)
        return [
            table,
            f"Least error: {_format_candidate(self.best)}\n"
            f"Simplest within one standard error: {_format_candidate(self.one_se)}",
        ]


@enter_numeric_context()
def cv_grid(
    formula: str,
    data: Any,
    grid: Mapping[str, Iterable[Any]],
    *,
    K: int | None = 10,
    seed: int | RRandom | None = None,
    cost: Cost | None = None,
    folds: Any = None,
    model: Callable[..., FormulaModel[Any]] = glm,
    progress: bool = True,
    **fit_arguments: Any,
) -> GridSearch:
    """Cross-validate a formula at each combination of some values, always on the same folds.

    Parameters
    ----------
    formula, data
        As for `lm`.
    grid : dict
        The values to try for variables in the formula, or for arguments of `model` such as ``span``.
    K, seed, cost, folds, progress
        As for `cv_glm`.
    model : callable
        `glm`, `lm`, `gam` or `loess`.
    **fit_arguments
        For `model`, such as ``family``.

    Returns
    -------
    GridSearch

    Examples
    --------
    >>> rf.cv_grid("wage ~ cut(age, k)", wage, {"k": range(2, 11)}, seed=1).best
    {'k': 8}
    >>> len(rf.cv_grid("wage ~ age", wage, {"span": [0.3, 0.6]}, model=rf.loess, seed=1).table)
    2
    """
    table, caller_variables = to_table(data), get_caller_variables(fit_arguments.pop("env", None))
    formula = convert_formula(formula)
    split_formula(formula)  # Report a syntax error before any candidate is named in the message.
    if not callable(model) or "env" not in inspect.signature(model).parameters:
        raise DataError("model must be one of the functions lm, glm, gam and loess.")
    candidates = _expand_grid(grid)
    texts = [formula, *_list_row_expressions(fit_arguments, table)]
    variable_names = _find_grid_variables(candidates[0], texts, table)
    _check_grid_arguments([name for name in grid if name not in variable_names], model, fit_arguments)
    if table is not None and table.is_lazy:  # The query runs once, for the columns of all candidates.
        expressions = {text for values in (fit_arguments, *candidates) for text in _list_row_expressions(values, table)}
        table.collect_columns(find_variable_names(parse_formula(formula, table.names), list(expressions)))
    first_model, fold_rows, scores, separated_count = None, [], [], 0
    with summarize_warnings():
        for candidate in track_progress(candidates, "Grid", show=progress):
            with annotate_exceptions(_format_candidate(candidate)):
                arguments = {name: value for name, value in candidate.items() if name not in variable_names}
                env = ChainMap(candidate, caller_variables)  # type: ignore[arg-type]
                candidate_model = _get_result(model(formula, table, env=env, **arguments, **fit_arguments))
                if first_model is None:
                    first_model, fold_rows = candidate_model, assign_folds(candidate_model.frame, K, seed, folds)
                _check_candidate(candidate_model, first_model, variable_names)
                costs = compute_fold_costs(candidate_model, fold_rows, cost, scores_all_rows=False, progress=progress)
            scores.append((*costs.estimate_error(), candidate_model.df_model))
            separated_count += costs.separated_count
    warn_separated_refits(separated_count)
    return _select_candidates(candidates, *np.array(scores).T)


def _get_result(fit: object) -> RegressionResult:
    if not isinstance(fit, FormulaModel):
        raise DataError(
            f"model returned a {type(fit).__name__}; expected a fit by lm, glm, gam or loess. To cross-validate "
            "glmnet, call cv_glmnet() for each alpha, with the same seed."
        )
    return fit._result  # type: ignore[no-any-return]


def _select_candidates(
    candidates: list[dict[str, Any]], errors: Array, standard_errors: Array, df: Array
) -> GridSearch:
    """Apply the minimum-error and one-standard-error rules. Each array has shape (len(candidates),)."""
    best_row = int(np.nanargmin(errors))
    error_threshold = errors[best_row] + np.nan_to_num(standard_errors[best_row])
    one_se_row = int(np.where(errors <= error_threshold, df, np.inf).argmin())
    table = pd.DataFrame(candidates).assign(error=errors, se=standard_errors)
    return GridSearch(table, candidates[best_row], candidates[one_se_row], best_row, one_se_row)


def _list_row_expressions(arguments: Mapping[str, Any], table: Table | None) -> list[str]:
    """Return those of the per-row `arguments` that are R expressions or column names."""
    values = (quote_column_name(arguments.get(name), table) for name in ("subset", "weights", "offset"))
    return [value for value in values if isinstance(value, str)]


def _collect_identifiers(texts: list[str]) -> tuple[set[str], set[str]]:
    """Return the variable names and the function names in the R expressions in `texts`."""
    nodes = [node for text in texts for node in parse_expression(text).walk()]
    variables = {node.name for node in nodes if isinstance(node, Name)}
    return variables, {node.function for node in nodes if isinstance(node, Call)}


def _find_grid_variables(candidate: Mapping[str, Any], texts: list[str], table: Table | None) -> set[str]:
    """Return the grid's names that the R expressions in `texts` use as variables or call as functions."""
    variables, functions = _collect_identifiers(texts)
    for name in candidate:
        if name in variables and table is not None and name in table:
            raise DataError(f"{name!r} is a column of data, which would shadow the grid's values. Use another name.")
    variables |= {name.partition(".")[0] for name in variables | functions if "." in name}
    return {name for name, value in candidate.items() if name in variables or (name in functions and callable(value))}


def _check_grid_arguments(names: list[str], model: Callable[..., Any], fit_arguments: Mapping[str, Any]) -> None:
    """Raise unless each of the grid's `names` is an argument of `model` that has no other value."""
    for name in names:
        if name not in inspect.signature(model).parameters:
            raise DataError(
                f"The grid's {name!r} is neither a variable in the formula nor an argument of the model. To vary an "
                "argument of a term, give it a variable as its value, as in ns(x, df = k) with the grid {'k': ...}."
            )
        if name in ("formula", "data", "env", *fit_arguments):
            raise DataError(f"{name!r} is both in the grid and an argument of cv_grid(). Remove it from one of them.")


def _check_candidate(model: RegressionResult, first_model: RegressionResult, variable_names: set[str]) -> None:
    """Raise unless `model` read every grid variable, and is scored on the same rows and response as `first_model`."""
    read_names = {part for name in model.frame.captured for part in (name, name.partition(".")[0])}
    if unread := variable_names - read_names:
        raise DataError(f"the formula does not read the grid's {min(unread)!r}, which has another meaning. Rename it.")
    has_same_rows = model.frame.index.equals(first_model.frame.index)
    has_same_rows = has_same_rows and np.array_equal(get_scored_rows(model), get_scored_rows(first_model))
    if not (has_same_rows and np.array_equal(model.response.y, first_model.response.y)):
        raise DataError("the rows or the response differ from the first model's, so errors cannot be compared.")


def _expand_grid(grid: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    """Return the Cartesian product of the values in `grid`, which may be unbounded iterators."""
    if not isinstance(grid, Mapping) or not grid or not all(map(pd.api.types.is_list_like, grid.values())):
        raise DataError("grid must be a dict of lists, such as {'k': range(1, 11)}.")
    if reserved := grid.keys() & {"error", "se"}:
        raise DataError(
            f"{reserved.pop()!r} is reserved for a column of the result table. Use another name in the grid."
        )
    prefixes = (itertools.islice(values, MAX_GRID_SIZE + 1) for values in grid.values())
    choices = [[value.item() if isinstance(value, np.generic) else value for value in values] for values in prefixes]
    if math.prod(map(len, choices)) > MAX_GRID_SIZE:
        raise DataError(f"grid has more than {MAX_GRID_SIZE:,} combinations of values. Use fewer values.")
    if not (candidates := [dict(zip(grid, values, strict=True)) for values in itertools.product(*choices)]):
        raise DataError("grid has no combinations; each list must have at least one value.")
    return candidates


def _format_candidate(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in values.items())
