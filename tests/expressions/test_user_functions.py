"""A user's function is applied to new data only if it is elementwise and unchanged."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf

ROW_DEPENDENT = {
    "mean imputation": lambda x, g: x.fillna(x.mean()),
    "median imputation": lambda x, g: x.fillna(x.median()),
    "forward fill": lambda x, g: x.ffill(),
    "outlier replacement": lambda x, g: x.mask((x - x.mean()).abs() > 3 * x.std(), x.median()),
    "winsorizing": lambda x, g: x.clip(x.quantile(0.01), x.quantile(0.99)),
    "rank": lambda x, g: x.rank(),
    "shift": lambda x, g: x.shift(),
    "rolling mean": lambda x, g: x.rolling(3, min_periods=1).mean(),
    "group mean": lambda x, g: x.groupby(g).transform("mean"),
    "group imputation": lambda x, g: x.fillna(x.groupby(g).transform("mean")),
    "cumulative maximum": lambda x, g: x.cummax(),
    "factorized codes": lambda x, g: x + pd.factorize(g)[0],
    "rare level pooling": lambda x, g: g.where(g.map(g.value_counts()) > 5, "other"),
    "row index": lambda x, g: x + x.index,
}
ELEMENTWISE = {
    "arithmetic": lambda x, g: np.log1p(x**2),
    "constant imputation": lambda x, g: x.fillna(0),
    "lookup": lambda x, g: x * g.map({"a": 1, "b": 2, "c": 5}),
    "text": lambda x, g: g.str.upper(),
    "categorical": lambda x, g: g.astype("category"),
    "intervals": lambda x, g: pd.cut(x, [-np.inf, 3, 6, np.inf]),
    "condition": lambda x, g: (x > 5) & (g == "a"),
    "matrix": lambda x, g: np.column_stack([x, x**2]) @ np.array([[1, 0.3], [-0.7, 0.1]]),
}


def make_data(seed, *, is_discrete=False):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 10, 300).astype(float) if is_discrete else rng.uniform(0, 10, 300)
    x[rng.choice(np.arange(1, 299), 5, replace=False)] = [np.nan, np.nan, np.nan, np.nan, 100]
    return pd.DataFrame({"x": x, "g": rng.choice(["a", "b", "c"], 300), "y": rng.normal(size=300)})


@pytest.mark.filterwarnings("ignore::rformula_nl.ModelWarning")
@pytest.mark.parametrize("is_discrete", [False, True])
@pytest.mark.parametrize("name", ROW_DEPENDENT)
def test_row_dependent_function_is_rejected_on_new_data(name, is_discrete):
    data = make_data(1, is_discrete=is_discrete)
    fit = rf.lm("y ~ f(x, g)", data, env={"f": ROW_DEPENDENT[name]})
    with pytest.raises(rf.DataError, match="row by row"):
        fit.predict(data.iloc[:20])


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_elementwise_function_predicts_fitted_values(name):
    data = make_data(2)
    fit = rf.lm("y ~ f(x, g)", data, env={"f": ELEMENTWISE[name]})
    for rows in (fit.fitted.index[:1], fit.fitted.index[40:10:-1], fit.fitted.index):
        assert_allclose(fit.predict(data.loc[rows]), fit.fitted.loc[rows])


@pytest.mark.parametrize("name", ["mean imputation", "forward fill", "outlier replacement"])
def test_row_dependence_that_only_new_data_trigger_is_rejected(name):
    data = make_data(3).query("x < 50")
    fit = rf.lm("y ~ f(x, g)", data, env={"f": ROW_DEPENDENT[name]})
    assert_allclose(fit.predict(data.iloc[:5]), fit.fitted.iloc[:5])
    with pytest.raises(rf.DataError, match="row by row on the new data"):
        fit.predict({"x": [1, np.nan, 500], "g": ["a", "a", "a"]})


def test_change_that_affects_one_training_row_is_rejected():
    data = make_data(4).dropna()
    settings = {"threshold": np.sort(data.x)[150]}
    fit = rf.lm("y ~ f(x)", data, env={"f": lambda x: x > settings["threshold"]})
    settings["threshold"] = np.sort(data.x)[151]
    with pytest.raises(rf.DataError, match="no longer gives"):
        fit.predict(data.iloc[:2])
    with pytest.raises(rf.DataError, match="no longer gives"):
        rf.cv_glm(fit, K=3, seed=1)


def test_cross_validation_rejects_group_means_of_the_response():
    fit = rf.lm("y ~ f(y, g)", make_data(5), env={"f": ROW_DEPENDENT["group mean"]})
    with pytest.raises(rf.DataError, match="row by row"):
        rf.cv_glm(fit, K=3, seed=1)


def test_function_receives_exact_64_bit_identifiers():
    data = make_data(6).assign(key=2**60 + np.arange(300))
    fit = rf.lm("y ~ f(key)", data, env={"f": lambda key: key % 3})
    assert_allclose(fit.coef, rf.lm("y ~ remainder", data.assign(remainder=data.key % 3)).coef)
    assert_allclose(fit.predict({"key": [2**60 + 1, (2**60 + 2) % 3]}), fit.fitted.iloc[[1, 2]])


def test_predict_requires_elementwise_function(data):
    env = {"half": lambda x: x / 2, "centred": lambda x: x - x.mean()}
    fit = rf.lm("y ~ half(u)", data, env=env)
    assert_allclose(fit.predict(data.iloc[:3]), fit.fitted[:3])
    with pytest.raises(rf.DataError, match="row by row"):
        rf.lm("y ~ centred(u)", data, env=env).predict(data.iloc[:3])


def test_missing_logical_argument_gives_na(data):
    fit, expected = (rf.lm(f"y ~ {name}(incomplete > 0, u, v)", data) for name in ("np.where", "ifelse"))
    assert_allclose(fit.predict(data), expected.predict(data))
