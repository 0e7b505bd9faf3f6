"""The scikit-learn estimators."""

import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.compose import ColumnTransformer
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import rformula_nl as rf
from rformula_nl.estimation.spec import ARGUMENTS
from rformula_nl.sklearn import FormulaClassifier, FormulaRegressor, FormulaTransformer

WAGE = rf.load_dataset("Wage")[:400]
X, Y = WAGE[["age", "education"]].astype({"age": float}), WAGE.wage
FORMULA = "~ ns(age, 3) + education"


@pytest.mark.filterwarnings("ignore::rformula_nl.ModelWarning")
@parametrize_with_checks([FormulaRegressor(), FormulaClassifier(), FormulaTransformer()])
def test_estimator_checks(estimator, check):
    is_weight_check = check.func.__name__ == "check_sample_weight_equivalence_on_dense_data"
    if is_weight_check and isinstance(estimator, FormulaClassifier) and sklearn.__version__.startswith("1.6."):
        pytest.skip("scikit-learn 1.6 binarizes y by its first row, so its two datasets have different labels.")
    check(estimator)


def test_classifier_weights_equal_repeated_rows():
    counts, labels = np.random.default_rng(0).integers(0, 4, len(X)), Y.to_numpy() > 100
    indices = np.repeat(np.arange(len(X)), counts)
    weighted = FormulaClassifier("~ poly(age, 2)").fit(X, labels, sample_weight=counts)
    repeated = FormulaClassifier("~ poly(age, 2)").fit(X.iloc[indices], labels[indices])
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), rtol=1e-6)


def test_pipeline_matches_regressor_in_cross_validation():
    columns = ColumnTransformer([("terms", FormulaTransformer(FORMULA), ["age", "education"])])
    pipeline = make_pipeline(columns, LinearRegression()).set_output(transform="pandas")
    assert_allclose(cross_val_score(FormulaRegressor(FORMULA), X, Y), cross_val_score(pipeline, X, Y), equal_nan=False)


def test_pickled_weighted_regressor_matches_lm():
    regressor = pickle.loads(pickle.dumps(FormulaRegressor(FORMULA).fit(X, Y, sample_weight=X.age)))
    assert_allclose(regressor.predict(X), rf.lm("wage " + FORMULA, WAGE, weights="age").fitted)


def test_partial_dependence_has_coefficient_as_slope():
    regressor = FormulaRegressor().fit(X, Y)
    result = partial_dependence(regressor, X, ["age"], grid_resolution=3)
    assert_allclose(np.diff(result["average"][0]) / np.diff(result["grid_values"][0]), regressor.model_.coef["age"])


def test_every_non_row_argument_is_reachable():
    regressor = FormulaRegressor()
    names = {name for name, argument in ARGUMENTS.items() if not argument.is_per_row}
    regressor.glm_arguments = {name: ARGUMENTS[name].default for name in names - regressor.get_params().keys()}
    assert regressor._build_arguments().keys() == names


@pytest.mark.filterwarnings("ignore::rformula_nl.ModelWarning")
@pytest.mark.parametrize("estimator_class", [FormulaRegressor, FormulaTransformer])
def test_introduced_missing_values_raise(estimator_class):
    with pytest.raises(rf.DataError, match="missing"):
        estimator_class("~ cut(age, c(30, 50, 90))").fit(X, Y)
    estimator = estimator_class("~ cut(age, 3)").fit(X, Y)
    with pytest.raises(rf.DataError, match="missing"):
        (getattr(estimator, "predict", None) or estimator.transform)(X.assign(age=200.0))


@pytest.mark.parametrize("formula", ["~ age + Y", "~ age + y", "wage ~ age"])
def test_caller_variables_and_response_are_not_readable(formula):
    with pytest.raises(rf.FormulaError):
        FormulaRegressor(formula).fit(X, Y)


@pytest.mark.parametrize(
    ("name", "message"), [("cluster", "per-row"), ("family", "estimator's parameter"), ("maxiter", "no argument")]
)
def test_unsupported_glm_arguments_raise(name, message):
    with pytest.raises(TypeError, match=message):
        FormulaRegressor("~ age", glm_arguments={name: None}).fit(X, Y)
