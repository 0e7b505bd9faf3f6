"""Cross-validation: grid names, convergence, limits, and the leave-one-out downdates against refitting."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf
from rformula_nl.selection import fold_costs, refitting


@pytest.mark.parametrize(
    ("formula", "name"),
    [("y ~ ns(u, df = 4)", "df"), ("y ~ ns(u, 4)", "ns"), ("y ~ I(f == 'k')", "k"), ("y ~ ns(u, m$k)", "k")],
)
def test_cv_grid_rejects_name_that_is_not_a_variable(data, formula, name):
    with pytest.raises(rf.DataError, match=f"{name!r} is neither"):
        rf.cv_grid(formula, data, {name: [2, 3]}, env={"m": {"k": 3}})


def test_cv_grid_passes_keyword_name_to_the_model(data):
    search = rf.cv_grid("y ~ scale(u, center = TRUE)", data, {"family": ["gaussian"]}, seed=1)
    assert search.best == {"family": "gaussian"}
    search = rf.cv_grid(
        "y ~ f(u, degree = 1)", data, {"degree": [1, 2]}, model=rf.loess, env={"f": lambda u, degree: u}
    )
    assert search.table.error.nunique() == 2


def test_cv_grid_accepts_functions_as_values(data):
    assert rf.cv_grid("y ~ h(v)", data, {"h": [np.negative, np.square]}, seed=1).best == {"h": np.square}
    with pytest.raises(rf.DataError, match="does not read the grid's 'log'"):
        rf.cv_grid("y ~ log(skew)", data, {"log": [np.log, np.sqrt]})


@pytest.mark.filterwarnings("ignore::rformula_nl.ModelWarning")
def test_cross_validation_rejects_unconverged_fit(data):
    with pytest.raises(rf.DataError, match="did not converge with maxit=1"):
        rf.cv_glm(rf.glm("event ~ u", data, family="binomial", maxit=1), 4, seed=1)
    with pytest.raises(rf.DataError, match=r"fold 1 of 10.*did not converge"):
        rf.cv_grid("event ~ poly(u, k)", data, {"k": [1, 2]}, family="binomial", maxit=1, seed=1)


def test_cv_glm_warns_once_for_separated_refits():
    fit = rf.glm("y ~ x", {"x": np.arange(12), "y": [0, 0, 0, 0, 0, 1, 0, 1, 1, 1, 1, 1]}, family="binomial")
    with pytest.warns(rf.ModelWarning, match="separated in 2 cross-validation refits") as caught:
        assert np.isfinite(rf.cv_glm(fit).delta).all()
    assert len(caught) == 1


def test_cv_glm_uses_quasi_separated_refit(data):
    modified_data = data.assign(event=data.event.where(data.site != "s00", 0))
    modified_data.loc[(data.site == "s00").idxmax(), "event"] = 1
    fit = rf.glm("event ~ u + site", modified_data, family="binomial")
    with pytest.warns(rf.ModelWarning, match="separated in 1 cross-validation refit,"):
        assert 0 < rf.cv_glm(fit, 4, seed=1).delta[0] < 1


def test_cv_glm_rejects_predictor_computed_from_all_rows(data):
    fit = rf.lm("y ~ encode(y, site)", data, env={"encode": lambda y, g: y.groupby(g, observed=True).transform("mean")})
    with pytest.raises(rf.DataError, match="leak"):
        rf.cv_glm(fit, 4, seed=1)


def test_cv_glm_excludes_zero_weight_rows_from_the_cost(data):
    folds, is_used = data.index % 5, data.w0 > 0
    actual = rf.cv_glm(rf.lm("y ~ u + f", data, weights="w0"), folds=folds)
    expected = rf.cv_glm(rf.lm("y ~ u + f", data[is_used], weights="w0"), folds=folds[is_used])
    assert_allclose([*actual.delta, actual.se], [*expected.delta, expected.se])


@pytest.mark.filterwarnings("ignore::rformula_nl.ModelWarning")
@pytest.mark.parametrize(
    ("terms", "offset"),
    [
        ("poly(skew, 3) * g", None),
        ("outlier + I(2 * outlier) + f", "v"),
        ("bs(skew, knots = 1) + incomplete", None),
        ("ns(outlier, knots = 0.5):g", None),
        ("cut(u, 2) + offset(v)", None),
        ("u", "v - median(v)"),
        ("I(size %in% (age - 20))", None),
        ("u + v:rare", None),
        ("0 + offset(u)", None),
        ("I(u > mean(u))", None),
        ("as.numeric(factor(age))", None),
    ],
)
@pytest.mark.parametrize("weights", [None, "w0"])
def test_downdates_match_refitting(data, monkeypatch, terms, offset, weights):
    modified_data = data.iloc[:30].sort_values("u").assign(rare=["a", *"bcd" * 9, "b", "c"])
    modified_data["outlier"] = np.where(np.arange(30) == 7, 300, modified_data.u)
    modified_data.iloc[0, modified_data.columns.get_loc("v")] = (
        0  # The only row of level "a" then has a leverage below 1.
    )
    fit = rf.lm(f"y ~ {terms}", modified_data, weights=weights, offset=offset)

    def compute_errors():
        try:
            results = [rf.cv_glm(fit, cost=cost) for cost in (None, lambda y, p: np.abs(y - p).mean())]
        except rf.DataError as error:
            return str(error)
        return [value for result in results for value in (*result.delta, result.se)]

    actual = compute_errors()
    monkeypatch.setattr(fold_costs, "build_downdates", lambda model, progress: None)
    monkeypatch.setattr(refitting, "build_weighted_refits", lambda model: None)
    expected = compute_errors()
    assert actual == (expected if isinstance(expected, str) else pytest.approx(expected, rel=1e-7))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: rf.boot([1], lambda x, rows: 0, 10**9), "R must be"),
        (lambda data: rf.boot(data, lambda x, rows: 0, 10**7), "row count times R"),
        (lambda data: rf.boot([1, 2], lambda x, rows: np.zeros(10**5), 10**6), "length of the statistic"),
        (lambda data: rf.cv_grid("y ~ ns(u, k)", data, {"k": itertools.count()}), "combinations"),
        (lambda data: rf.cv_grid("y ~ ns(u, k * j)", data, {"k": range(10**4), "j": range(10**4)}), "combinations"),
        (lambda data: rf.lm("y ~ u", data).bands(n=10**10), "n must be"),
    ],
)
def test_oversized_argument_raises_data_error(data, call, message):
    with pytest.raises(rf.DataError, match=message):
        call(data)
