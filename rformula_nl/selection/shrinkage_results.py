"""The results of `glmnet` and `cv_glmnet`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from rformula_nl.data.columns import read_numbers
from rformula_nl.design.design import Design, DesignInputs
from rformula_nl.design.frame import ModelFrame, to_new_table
from rformula_nl.exceptions import DataError, raise_missing_rows
from rformula_nl.families.base import Family
from rformula_nl.inference.reference_grid import ReferenceGrid, VariableSummary
from rformula_nl.rcompat.formatting import format_numbers
from rformula_nl.reporting.report import Block, Report, TextTable
from rformula_nl.selection.path_validation import MEASURES, ValidationCurve
from rformula_nl.solvers.elastic_net import Path
from rformula_nl.solvers.parameterization import Parameterization
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.parallel import enter_numeric_context
from rformula_nl.utils.validation import match_choice_prefix
from rformula_nl.utils.warnings import emit_warning

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_PRINTED_ROWS = 12


@dataclass(frozen=True, eq=False)
class ShrinkageModel:
    """A path without its rows. `outcomes` labels a binomial response. Only a saved one has `variables`."""

    formula_text: str
    design: Design
    family: Family
    alpha: float
    path: Path
    outcomes: tuple[str, ...] = ()
    validation: ValidationCurve | None = None
    variables: dict[str, VariableSummary] | None = None

    def build_grid(self) -> ReferenceGrid:
        return ReferenceGrid(None, self.design, self.variables)

    def compute_eta(self, inputs: DesignInputs, coefficients: Array) -> Array:
        """Return the linear predictors (rows, L) for rows of the path's `coefficients` (L, 1 + p)."""
        factories: list[Any] = [block.factory for block in self.design.blocks]
        raw = Parameterization(factories).to_raw(coefficients[:, int(not self.design.has_intercept) :].T)
        return inputs.add_offset(self.design.build_matrix(inputs).multiply_coefficients(raw).T).T


class ShrinkageTraining(NamedTuple):
    """The training rows, and the function that solves at given values of lambda."""

    frame: ModelFrame
    inputs: DesignInputs
    weights: Array | None
    solve: Callable[[Array], Path]


@dataclass(frozen=True, eq=False, repr=False)
class Glmnet(Report):
    """The result of `glmnet`: a model for each value of lambda.

    Examples
    --------
    >>> path = rf.glmnet("Salary ~ .", rf.load_dataset("Hitters"))
    >>> path.lam[:2].round(1).tolist(), path.df[:2].tolist(), path.dev_ratio[:2].round(3).tolist()
    ([255.3, 232.6], [0, 1], [0.0, 0.055])
    """

    _model: ShrinkageModel
    _training: ShrinkageTraining | None = None

    @property
    def formula(self) -> str:
        """The formula, as R would write it."""
        return self._model.formula_text

    @property
    def lam(self) -> Array:
        """The values of lambda, in decreasing order."""
        return self._model.path.lam.copy()

    @property
    def df(self) -> Array:
        """The number of nonzero coefficients at each lambda, without the intercept."""
        return np.count_nonzero(self._model.path.coefficients[:, 1:], axis=1)

    @property
    def dev_ratio(self) -> Array:
        """The fraction of the null deviance that is explained at each lambda."""
        return self._model.path.dev_ratio.copy()

    def _resolve_lambda(self, s: Any) -> Any:
        return self.lam if s is None else s

    def _compute_coefficients(self, s: Any, *, exact: bool) -> tuple[Array, Array]:
        """Return the values of lambda, and a row of coefficients for each."""
        lam, path = read_lambda(s, "s"), self._model.path
        if exact:
            path = (self._training or raise_missing_rows()).solve(np.unique(lam)[::-1])
        elif lam.min() < path.lam[-1] * (1 - 1e-9):
            emit_warning(
                f"s={lam.min():g} is below the path, so its last model, at {path.lam[-1]:g}, is used. "
                "Pass exact=True to fit at s."
            )
        return lam, path.interpolate(lam)

    @enter_numeric_context()
    def coef(self, s: Any = None, *, exact: bool = False) -> Any:
        """Return the coefficients, in the units of the columns.

        Parameters
        ----------
        s : float, array_like or str, optional
            Values of lambda; by default the path's. After cross-validation, ``"lambda.min"`` or the default,
            ``"lambda.1se"``.
        exact : bool
            Whether to fit at `s`. Otherwise, as in R, the coefficients are interpolated along the path.

        Returns
        -------
        Series for one value, or a DataFrame with a column for each

        Examples
        --------
        >>> rf.glmnet("wage ~ age + year", wage).coef(5).round(2).to_dict()
        {'(Intercept)': 100.08, 'age': 0.27, 'year': 0.0}
        """
        lam, coefficients = self._compute_coefficients(s := self._resolve_lambda(s), exact=exact)
        design = self._model.design
        return _label_columns(
            coefficients[:, int(not design.has_intercept) :].T, pd.Index(design.coefficient_names), lam, s
        )

    @enter_numeric_context()
    def predict(self, newdata: Any = None, s: Any = None, type: str = "link", *, exact: bool = False) -> Any:
        """Predict for new data, or for the rows that were fitted.

        Parameters
        ----------
        newdata : DataFrame, dict or Series, optional
            As for `Fit.predict`.
        s, exact
            As for `coef`.
        type : {"link", "response", "class", "coefficients"}
            The linear predictor, the mean, the more probable outcome of a binomial model, or `coef`.

        Returns
        -------
        Series for one value of `s`, or a DataFrame with a column for each

        Examples
        --------
        >>> rf.glmnet("wage ~ age + year", wage).predict({"age": [40], "year": [2005]}, s=5).round(1).tolist()
        [111.0]
        """
        model, type = self._model, match_choice_prefix("type", type, ("link", "response", "class", "coefficients"))
        if type == "coefficients":
            return self.coef(s, exact=exact)
        if type == "class" and not model.outcomes:
            raise DataError("type='class' needs the binomial family.")
        lam, coefficients = self._compute_coefficients(s := self._resolve_lambda(s), exact=exact)
        if (table := to_new_table(newdata, model.design.inputs_by_name)) is None:
            training = self._training or raise_missing_rows()
            inputs, index = training.inputs, training.frame.index
        else:
            inputs, index = model.design.read_inputs(table), table.index
        values = model.compute_eta(inputs, coefficients)
        values = inputs.scatter_rows(model.family.link.compute_mean(values) if type == "response" else values)
        if type == "class":
            values = np.array([*model.outcomes, None], dtype=object)[np.where(np.isnan(values), 2, values > 0)]
        return _label_columns(values, index, lam, s)

    def plot(self, xvar: str = "lambda", *, ax: "Axes | None" = None, **line_style: Any) -> "Axes":
        """Draw each coefficient along the path, with the count of nonzero ones on top.

        Parameters
        ----------
        xvar : {"lambda", "norm", "dev"}
            The horizontal axis: lambda, the sum of the absolute coefficients, or the deviance explained.
        ax : Axes, optional
            Where to draw.
        **line_style
            For matplotlib's ``plot``.

        Examples
        --------
        >>> rf.glmnet("wage ~ age + year", wage).plot().get_xscale()
        'log'
        """
        from rformula_nl.plotting.shrinkage_plots import plot_path  # noqa: PLC0415 - matplotlib is slow to import

        names = self._model.design.coefficient_names[int(self._model.design.has_intercept) :]
        return plot_path(
            self._model.path, names, match_choice_prefix("xvar", xvar, ("lambda", "norm", "dev")), ax, line_style
        )

    def _format_title(self) -> str:
        return f"{self.formula}\nFamily: {self._model.family.name}, alpha = {self._model.alpha:g}"

    def _build_blocks(self) -> list[Block]:
        rows = np.unique(np.linspace(0, len(self.lam) - 1, _MAX_PRINTED_ROWS).astype(int))
        columns = [list(map(str, self.df[rows])), [f"{100 * value:.2f}" for value in self.dev_ratio[rows]]]
        columns.append([f"{value:.4g}" for value in self.lam[rows]])
        title = f"{len(rows)} of the {len(self.lam)} models:"
        return [self._format_title(), TextTable(title, list(map(str, rows)), ["Df", "%Dev", "Lambda"], columns)]


class CVGlmnet(Glmnet):
    """The result of `cv_glmnet`: the path of all the rows, with its cross-validation error.

    Examples
    --------
    >>> result = rf.cv_glmnet("Salary ~ .", rf.load_dataset("Hitters"), seed=1)
    >>> round(result.lambda_1se, 1), int(result.coef().ne(0).sum())
    (69.4, 7)
    """

    @property
    def _validation(self) -> ValidationCurve:
        assert self._model.validation is not None
        return self._model.validation

    @property
    def cvm(self) -> Array:
        """The cross-validation error at each lambda."""
        return self._validation.cvm.copy()

    @property
    def cvsd(self) -> Array:
        """The standard error of `cvm`."""
        return self._validation.cvsd.copy()

    @property
    def lambda_min(self) -> float:
        """The lambda of the least error."""
        return float(self.lam[self._validation.find_best_indices()[0]])

    @property
    def lambda_1se(self) -> float:
        """The largest lambda whose error is within one standard error of the least."""
        return float(self.lam[self._validation.find_best_indices()[1]])

    @property
    def glmnet_fit(self) -> Glmnet:
        """The path alone."""
        return Glmnet(replace(self._model, validation=None), self._training)

    def _resolve_lambda(self, s: Any) -> Any:
        if not isinstance(s, str | None):
            return s
        name = match_choice_prefix("s", (s or "lambda.1se").replace("_", "."), ("lambda.1se", "lambda.min"))
        return self.lambda_min if name == "lambda.min" else self.lambda_1se

    def plot(self, *, ax: "Axes | None" = None, **line_style: Any) -> "Axes":  # type: ignore[override]
        """Draw the error against lambda, with `lambda_min` and `lambda_1se` marked.

        Parameters
        ----------
        ax, **line_style
            As for `Glmnet.plot`.

        Examples
        --------
        >>> rf.cv_glmnet("wage ~ age + year", wage, seed=1).plot().get_ylabel()
        'Mean squared error'
        """
        from rformula_nl.plotting.shrinkage_plots import plot_validation_curve  # noqa: PLC0415 - as above

        marks = {"least error": self.lambda_min, "within 1 SE": self.lambda_1se}
        label = MEASURES[self._validation.measure]
        return plot_validation_curve(self._model.path, self.cvm, self.cvsd, label, marks, ax, line_style)

    def _build_blocks(self) -> list[Block]:
        rows = list(self._validation.find_best_indices())
        columns = [format_numbers(values[rows], 4) for values in (self.lam, self.cvm, self.cvsd)]
        title, headings = f"Measure: {MEASURES[self._validation.measure]}", ["Lambda", "Measure", "SE", "Nonzero"]
        return [
            self._format_title(),
            TextTable(title, ["min", "1se"], headings, [*columns, list(map(str, self.df[rows]))]),
        ]


def read_lambda(values: Any, name: str) -> Array:
    if isinstance(values, str):
        raise DataError(f"{name} must be numbers, not {values!r}. Only a result of cv_glmnet has named values.")
    if not (len(lam := read_numbers(values, name)) and np.isfinite(lam).all() and lam.min() >= 0):
        raise DataError(f"{name} must be finite numbers of at least 0.")
    return np.asarray(lam)


def _label_columns(values: Array, index: pd.Index, lam: Array, s: Any) -> Any:
    return pd.DataFrame(values, index, pd.Index(lam, name="lambda")) if np.ndim(s) else pd.Series(values[:, 0], index)
