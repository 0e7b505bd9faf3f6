"""scikit-learn estimators whose features are a one-sided R formula."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils import Tags, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from rformula_nl.data.table import Table, is_table
from rformula_nl.design.builder import build_design
from rformula_nl.design.design import Design, DesignInputs
from rformula_nl.design.frame import ModelFrame, build_frame
from rformula_nl.estimation.spec import ARGUMENTS, ModelSpec
from rformula_nl.exceptions import DataError, FormulaError
from rformula_nl.expressions.environment import get_caller_variables
from rformula_nl.formula.terms import split_formula
from rformula_nl.inference.fit_warnings import emit_fit_warnings
from rformula_nl.inference.result import TrainingResult
from rformula_nl.models.fit import Fit
from rformula_nl.models.signatures import check_argument_names
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_count
from rformula_nl.utils.parallel import enter_numeric_context

__all__ = ["FormulaClassifier", "FormulaRegressor", "FormulaTransformer"]


class _FormulaEstimator(BaseEstimator):
    """Input validation that all three estimators share."""

    formula: str
    env: Mapping[str, Any] | None

    def _read_features(self, X: Any, *, reset: bool) -> Table:
        """Return `X` as a table, and record (if `reset`) or check its column names."""
        if isinstance(X, Mapping) and not hasattr(X, "shape"):
            X = pd.DataFrame(X)
        if is_table(X) and not isinstance(X, Mapping):
            if not hasattr(X, "__len__") or not hasattr(X, "shape"):
                raise DataError(f"X is a {type(X).__name__}; scikit-learn requires an eager frame. Collect it first.")
            validate_data(self, X, reset=reset, skip_check_array=True)
            return Table(X.set_axis(self._get_input_names(), axis=1) if isinstance(X, pd.DataFrame) else X)
        if isinstance(X, list):  # NumPy would convert the numbers in mixed rows to text.
            X = np.array(X, dtype=object)
        has_text = isinstance(X, np.ndarray) and X.dtype.kind in "OU" and any(isinstance(v, str) for v in X.flat)
        array = check_array(X, dtype=None if has_text else "numeric", ensure_min_samples=1 + reset, estimator=self)
        validate_data(self, array, reset=reset, skip_check_array=True)
        return Table(pd.DataFrame(array, columns=self._get_input_names()))

    def _get_input_names(self) -> list[str]:
        if hasattr(self, "feature_names_in_"):
            return list(self.feature_names_in_)
        return [f"x{index}" for index in range(self.n_features_in_)]

    def _get_variables(self) -> Mapping[str, Any]:
        return {} if self.env is None else get_caller_variables(self.env)

    def _format_rhs(self) -> str:
        response, right_side = split_formula(self.formula)
        if response is not None:
            raise FormulaError(f'formula must be one-sided, since y comes from fit(). Write "~ {right_side.text}".')
        return self.formula if isinstance(self.formula, str) else f"~ {right_side.text}"

    def _read_new_inputs(self, X: Any, design: Design) -> DesignInputs:
        inputs = design.read_inputs(self._read_features(X, reset=False))
        if inputs.is_complete is not None:
            raise _create_missing_error(np.flatnonzero(~inputs.is_complete))
        return inputs


def _check_complete(frame: ModelFrame) -> None:
    if frame.missing_count and frame.rows is not None:
        raise _create_missing_error(np.setdiff1d(np.arange(len(frame.data_index)), frame.rows))


def _create_missing_error(row_indices: Array) -> DataError:
    return DataError(
        f"The formula's variables are missing (NaN) in {format_count(len(row_indices), 'row')} of X, first at row "
        f"index {row_indices[0]}. Impute or remove missing values. If a transform introduces them, extend its domain, "
        "as in cut(x, c(-Inf, 30, 50, Inf))."
    )


class _FormulaPredictor(_FormulaEstimator):
    """A generalized additive model of a numeric response."""

    model_: Fit

    def __init__(
        self,
        formula: str = "~ .",
        *,
        family: Any = "gaussian",
        method: str | None = None,
        contrasts: Mapping[str, Any] | None = None,
        env: Mapping[str, Any] | None = None,
        glm_arguments: Mapping[str, Any] | None = None,
    ) -> None:
        self.formula = formula
        self.family = family
        self.method = method
        self.contrasts = contrasts
        self.env = env
        self.glm_arguments = glm_arguments

    def _read_target(self, y: Any) -> Array:
        if y is None:
            raise DataError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        return check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")

    def _build_arguments(self) -> dict[str, Any]:
        arguments = {"family": self.family, "method": self.method, "contrasts": self.contrasts}
        known_names = [name for name, item in ARGUMENTS.items() if not item.is_per_row and name not in arguments]
        extra_arguments = dict(self.glm_arguments or {})
        for name in extra_arguments:
            if name in arguments:
                raise TypeError(f"glm_arguments has {name!r}; pass it as the estimator's parameter {name}=.")
            if name in ARGUMENTS and name not in known_names:
                raise TypeError(f"glm_arguments has {name!r}, but per-row arguments are not supported.")
        check_argument_names("glm", extra_arguments, known_names)
        return arguments | extra_arguments

    @enter_numeric_context()
    def _fit_model(self, table: Table, y: Array, sample_weight: Any) -> Fit:
        if len(y) != len(table):
            raise DataError(f"y has length {len(y):,}; expected {len(table):,}, the number of rows in X.")
        if sample_weight is not None:
            sample_weight = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
            if sample_weight.shape != y.shape:
                raise DataError(f"sample_weight has shape {sample_weight.shape}; expected {y.shape}.")
            if not sample_weight.any():
                raise DataError("sample_weight is zero in every row; at least one weight must be positive.")
        variables, rhs, response_name = self._get_variables(), self._format_rhs(), "y"
        # The response's name must not resolve to a column, and the right side must not be able to read it.
        while response_name in table or response_name in variables or response_name in rhs:
            response_name += "_"
        spec = ModelSpec(
            function_name="glm",
            formula=f"{response_name} {rhs.strip()}",
            data=table,
            has_explicit_env=True,
            weights=sample_weight,
            **self._build_arguments(),
        )
        frame = spec.build_frame({**variables, response_name: y})
        _check_complete(frame)
        result = TrainingResult.fit_frame(spec, frame)
        emit_fit_warnings(result)
        return Fit(result)

    @enter_numeric_context()
    def _predict_mean(self, X: Any) -> Array:
        check_is_fitted(self, "model_")
        result = self.model_._result
        return result.predict_mean(self._read_new_inputs(X, result.design))


class FormulaRegressor(RegressorMixin, _FormulaPredictor):
    """A linear, generalized linear or additive model, as a scikit-learn regressor.

    Parameters
    ----------
    formula : str
        A one-sided R formula. The columns of an array are ``x0``, ``x1``, and so on.
    family, method, contrasts
        As for `glm`.
    env : dict, optional
        The functions and constants that the formula may use. The caller's variables are never read.
    glm_arguments : dict, optional
        Any other arguments of `glm` that are not per-row, such as ``{"maxit": 50}``.

    Attributes
    ----------
    model_ : Fit
        The fitted model.

    Examples
    --------
    >>> FormulaRegressor("~ poly(age, 2)").fit(wage[["age"]], wage.wage).model_.coef.round(2).tolist()
    [111.7, 447.07, -478.32]
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. `y` and `sample_weight` (prior weights) are matched to `X` by position."""
        table = self._read_features(X, reset=True)
        self.model_ = self._fit_model(table, self._read_target(y).astype(float), sample_weight)
        return self

    def predict(self, X: Any) -> Array:
        """Return the mean of each row, on the scale of the response.

        Examples
        --------
        >>> FormulaRegressor("~ age").fit(wage, wage.wage).predict(wage[:2]).round(1).tolist()
        [94.4, 98.7]
        """
        return self._predict_mean(X)


class FormulaClassifier(ClassifierMixin, _FormulaPredictor):
    """A binomial model of two classes, as a scikit-learn classifier.

    Parameters
    ----------
    formula, method, contrasts, env, glm_arguments
        As for `FormulaRegressor`.
    family : str or statsmodels family
        binomial or quasibinomial, with any link.

    Attributes
    ----------
    classes_ : ndarray
        The two labels, sorted.
    model_ : Fit
        The fitted model of the probability of ``classes_[1]``.

    Examples
    --------
    >>> FormulaClassifier("~ ns(age, 3)").fit(wage[["age"]], wage.wage > 100).classes_.tolist()
    [False, True]
    """

    def __init__(
        self,
        formula: str = "~ .",
        *,
        family: Any = "binomial",
        method: str | None = None,
        contrasts: Mapping[str, Any] | None = None,
        env: Mapping[str, Any] | None = None,
        glm_arguments: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(
            formula, family=family, method=method, contrasts=contrasts, env=env, glm_arguments=glm_arguments
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. `y` and `sample_weight` (prior weights) are matched to `X` by position."""
        if not ARGUMENTS["family"].validate(self.family).is_proportion:
            raise DataError(f"family must be binomial or quasibinomial; got {self.family!r}. Use FormulaRegressor.")
        table, labels = self._read_features(X, reset=True), self._read_target(y)
        check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) == 1:
            raise DataError(f"y has only one class, {classes[0]}; expected 2.")
        if len(classes) > 2:
            raise DataError(
                f"Only binary classification is supported. y has {len(classes)} classes; use OneVsRestClassifier."
            )
        if (weights := np.asarray(sample_weight)).shape == codes.shape and len(set(codes[weights != 0])) == 1:
            raise DataError("Only one class of y has a nonzero sample_weight; expected 2 classes.")
        self.model_, self.classes_ = self._fit_model(table, codes.astype(float), sample_weight), classes
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each of `classes_`, with shape (row_count, 2).

        Examples
        --------
        >>> FormulaClassifier("~ age").fit(wage, wage.wage > 100).predict_proba(wage[:2]).shape
        (2, 2)
        """
        probability = self._predict_mean(X)
        return np.column_stack([1 - probability, probability])

    def predict(self, X: Any) -> Array:
        """Return the more probable class of each row.

        Examples
        --------
        >>> FormulaClassifier("~ age").fit(wage, wage.wage > 100).predict(wage[:3]).tolist()
        [False, False, True]
        """
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]


class FormulaTransformer(TransformerMixin, _FormulaEstimator):
    """R's model matrix without its intercept column. Knots, levels and other state are learned by `fit`.

    Parameters
    ----------
    formula, contrasts, env
        As for `FormulaRegressor`.

    Examples
    --------
    >>> FormulaTransformer("~ age + log(year)").fit(wage).get_feature_names_out().tolist()
    ['age', 'log(year)']
    """

    def __init__(
        self, formula: str = "~ .", *, contrasts: Mapping[str, Any] | None = None, env: Mapping[str, Any] | None = None
    ) -> None:
        self.formula = formula
        self.contrasts = contrasts
        self.env = env

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_design")

    @enter_numeric_context()
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the state of each term from `X`; `y` is ignored."""
        frame = build_frame(self._format_rhs(), self._read_features(X, reset=True), self._get_variables())
        _check_complete(frame)
        design = build_design(frame, self.contrasts)[0]
        if design.offsets or design.has_fixed_smooths:
            raise FormulaError(
                f"formula={self.formula!r} has offset(), lo() or s(x, df), which model-matrix columns cannot "
                "represent. Use ns() or bs(), or FormulaRegressor."
            )
        self._design = design
        return self

    @enter_numeric_context()
    def transform(self, X: Any) -> Array:
        """Return the columns that `get_feature_names_out` names.

        Examples
        --------
        >>> FormulaTransformer("~ age + I(age^2)").fit(wage).transform(wage[:1]).tolist()
        [[18.0, 324.0]]
        """
        check_is_fitted(self)
        matrix = self._design.build_model_matrix(self._read_new_inputs(X, self._design))
        return matrix[:, int(self._design.has_intercept) :]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return R's name of each column. `input_features`, if given, must match the input of `fit`."""
        check_is_fitted(self)
        if input_features is not None:
            if hasattr(self, "feature_names_in_") and list(input_features) != self._get_input_names():
                raise DataError("input_features is not equal to feature_names_in_.")
            if len(input_features) != self.n_features_in_:
                raise DataError(f"input_features should have length equal to {self.n_features_in_}.")
        return np.array(self._design.coefficient_names[int(self._design.has_intercept) :], dtype=object)
