"""Marginal effects, means and tests: identities, errors and plots. `against_r` has the comparisons with R."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rformula_nl as rf
from rformula_nl.inference import slopes
from rformula_nl.inference.multiplicity import compute_studentized_range_tail


@pytest.mark.parametrize(("mean_count", "df"), [(2, 1), (3, 2), (5, 12), (30, 300), (200, 40), (4, np.inf)])
def test_studentized_range_matches_scipy(mean_count, df):
    actual = [compute_studentized_range_tail(q, mean_count, df) for q in (0.5, 3, 7)]
    assert_allclose(actual, stats.studentized_range.sf([0.5, 3, 7], mean_count, df), rtol=1e-5)


def test_studentized_range_of_two_means_is_t_far_into_the_tail():
    assert compute_studentized_range_tail(40 * 2**0.5, 2, 50) == pytest.approx(2 * stats.t.sf(40, 50), rel=1e-8)


@pytest.mark.parametrize("terms", ["s(u, 4) + f", "lo(u) + f", "te(u, v) + f", "rcs(u) * f + offset(log(u))"])
@pytest.mark.filterwarnings("ignore:.*extrapolated")
def test_slopes_average_the_predictions_in_any_block_size(data, terms, monkeypatch):
    fit = rf.glm(f"count ~ {terms}", data, family="poisson", weights="w0")
    monkeypatch.setattr(slopes, "MAX_BLOCK_ROWS", 70)
    rows, table = data[data.w0 > 0], fit.estimate_slopes(["u", "f"])
    lower, upper = (fit.predict(rows.assign(u=rows.u + step), type="response") for step in (-1e-7, 1e-7))
    low, mid, high = (fit.predict(rows.assign(f=level), type="response").mean() for level in data.f.cat.categories)
    assert_allclose(table.estimate, [(upper - lower).mean() / 2e-7, mid - low, high - low], rtol=1e-5)
    by_level = fit.estimate_slopes("u", by="f")
    assert np.average(by_level.estimate, weights=rows.f.value_counts(sort=False)) == pytest.approx(table.estimate[0])


def test_effects_of_linear_terms_repeat_the_clustered_coefficient_table(data):
    fit = rf.lm("y ~ u + g", data, cluster="site")
    expected = fit.summary().coefficients.iloc[1:]
    assert_allclose(fit.estimate_slopes().iloc[:, 2:6], expected)
    assert fit.estimate_contrasts("g").p_value[0] == pytest.approx(expected.iloc[1, 3])
    assert fit.test_hypothesis("gyes").iloc[0, -1] == pytest.approx(expected.iloc[1, 3])
    assert_allclose(fit.anova(type="II").iloc[:, -1], expected.iloc[:, 3])


def test_means_do_not_cross_all_factors():
    generator = np.random.default_rng(0)
    rows = pd.DataFrame(generator.choice(list("abc"), (500, 30))).add_prefix("f").assign(y=generator.normal(size=500))
    fit = rf.lm("y ~ .", rows)
    assert fit.estimate_means("f0").estimate[0] == pytest.approx(fit.coef.iloc[0] + fit.coef.iloc[3:].sum() / 3)


def test_empty_cell_makes_only_some_estimates_unavailable(data):
    with pytest.warns(rf.ModelWarning, match="Aliased"):
        fit = rf.lm("y ~ f * g", data, subset="f != 'high' | g != 'yes'")
    for estimate in (fit.estimate_means, fit.estimate_contrasts, fit.estimate_slopes):
        with pytest.raises(rf.DataError, match="not estimable"):
            estimate("f")
    expected = data[data.g == "no"].groupby("f", observed=True).y.mean()
    assert_allclose(fit.estimate_means("f", fixed={"g": "no"}).estimate, expected)


@pytest.mark.parametrize(
    ("curved", "straight"),
    [
        ("rcs(u, 4) + f", "u + f"),
        ("bs(u, 6) * f", "u * f"),
        ("poly(age, 3, raw = TRUE)", "age"),
        ("u + I(u^2) + I(u^3) + v", "u + v"),
        ("0 + ns(u, 4, intercept = TRUE)", "u"),
        ("poly(u, v, degree = 2)", "u + v"),
        ("ns(log(skew), 3) * poly(v, 2)", "log(skew) * poly(v, 2)"),
        ("s(u, k = 6, fx = TRUE)", "u"),
        ("u + ns(u, 4)", "u"),
    ],
)
@pytest.mark.filterwarnings("ignore:Aliased")
def test_nonlinearity_equals_comparison_with_the_line(data, curved, straight):
    small, large = (rf.lm(f"y ~ {terms}", data) for terms in (straight, curved))
    df = small.df_residual - large.df_residual
    expected = (small.deviance - large.deviance) / df / large.sigma**2
    assert_allclose(large.test_nonlinearity().iloc[0, :2], [df, expected], rtol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("term", ["s(x, 4)", "s(x, bs = 'cr')"])
@pytest.mark.filterwarnings("ignore:.*k may be too small")
def test_nonlinearity_of_smooths_has_about_its_size(term):
    generator, x = np.random.default_rng(0), np.linspace(0, 1, 100)
    fits = (rf.gam(f"y ~ {term}", {"x": x, "y": 5 * x + generator.normal(size=100)}) for _ in range(300))
    assert 0.02 < np.mean([fit.test_nonlinearity().iloc[0, -1] < 0.05 for fit in fits]) < 0.11


def test_hypothesis_as_text_matrix_or_frame_agrees(data):
    fit = rf.lm("y ~ rcs(u, 4) + cut(v, c(-9, 0, 9))", data)
    expected = fit.test_hypothesis([[0, 0, 1, 0, -0.5], [0, 0, 0, 1, 0]], rhs=[1, 0]).to_numpy()
    assert_allclose(fit.test_hypothesis(["rcs(u,4)u' - 1 = cut(v, c(-9, 0, 9))(0,9] / 2", "rcs(u, 4)u''"]), expected)
    frame = pd.DataFrame({fit.coef.index[4]: [-0.5, 0], "rcs(u, 4)u'": [1, 0], "rcs(u, 4)u''": [0, 1]})
    assert_allclose(fit.test_hypothesis(frame, rhs=[1, 0]), expected)


def test_model_matrix_of_new_data_multiplies_the_coefficients(data):
    fit = rf.lm("y ~ ns(incomplete, 3) * f", data)
    assert_allclose(fit.model_matrix(data).to_numpy() @ fit.coef, fit.predict(data))


def test_anova_of_loess_fits_matches_r():
    wage = rf.load_dataset("Wage")
    table = rf.anova(*(rf.loess("wage ~ age", wage, span=span) for span in (0.7, 0.2)))
    # anova(loess(wage ~ age, Wage, span = 0.7, statistics = "exact"), loess(..., span = 0.2, statistics = "exact"))
    assert_allclose(table.iloc[1, 1:3], [4748733.18, 0.780599615], rtol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.estimate_slopes("v"), "step function"),
        (lambda fit: fit.estimate_slopes(3), "no variable 3"),
        (lambda fit: fit.update("~ u + rank(u)").estimate_slopes("u"), "row by row"),
        (lambda fit: fit.update("~ f + cumsum(as.numeric(f))").estimate_means("f"), "row by row"),
        (lambda fit: fit.estimate_means("u"), "not a factor"),
        (lambda fit: fit.estimate_means("f", by="f"), "named once"),
        (lambda fit: fit.estimate_contrasts("f", adjust="fdr"), "adjust"),
        (lambda fit: fit.test_hypothesis("fmiddle = 0"), "equation in the coefficients"),
        (lambda fit: fit.test_hypothesis("u * fmid = 0"), "not a linear equation"),
        (lambda fit: fit.test_hypothesis(["u = 0", "2 * u = 1"]), "redundant"),
        (lambda fit: fit.test_hypothesis([1, 0]), "6 columns"),
        (lambda fit: fit.test_hypothesis("u", rhs=np.nan), "finite number"),
        (lambda fit: fit.test_hypothesis({"uu": 1}), "names uu"),
        (lambda fit: fit.test_nonlinearity(), "no spline"),
        (lambda fit: fit.update("~ rcs(event)"), "fewer than 3"),
        (lambda fit: fit.update("~ s(u, 4)").anova(type=2), "do not apply to smooths"),
        (
            lambda fit: fit.update("event ~ u + I(u^2)", family="binomial").to_statsmodels().get_margeff(),
            "estimate_slopes",
        ),
    ],
)
def test_invalid_request_raises(data, call, message):
    with pytest.raises(rf.DataError, match=message):
        call(rf.lm("y ~ u + f + cut(v, 3)", data))


def test_plot_shows_each_estimate_by_group(data):
    table = rf.lm("y ~ f * g", data).estimate_contrasts("f", by="g")
    ax = table.plot()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["low - mid", "low - high", "mid - high"]
    assert_allclose(np.concatenate([line.get_xdata() for line in ax.lines[:2]]), table.estimate)


def test_chained_equations_are_tested_jointly(data):
    fit = rf.lm("y ~ u + v", data)
    assert_allclose(fit.test_hypothesis("u = v = 0").iloc[0, :2], [2, fit.summary().fstatistic.value])


@pytest.mark.parametrize("container", [dict, pd.Series])
def test_labelled_multipliers_are_matched_by_name(data, container):
    fit = rf.lm("y ~ u + v", data)
    assert_allclose(fit.test_hypothesis(container({"v": 2, "u": -1, "(Intercept)": 0})), fit.test_hypothesis("2 v = u"))


@pytest.mark.parametrize(
    "term", ["s(v, f, bs = 'fs', k = 4)", "s(v, f, bs = 'sz', k = 4)", "te(v, f, bs = c('cr', 're'))"]
)
def test_nonlinearity_omits_smooths_of_factors(data, term):
    fit = rf.gam(f"y ~ s(u, by = g) + g + {term}", data, method="REML")
    assert fit.test_nonlinearity().index.tolist() == ["s(u):gno", "s(u):gyes"]


def test_means_beside_local_regression_equal_predictions(data):
    fit = rf.gam("y ~ lo(u) + g", data)
    expected = fit.predict({"u": data.u.mean(), "g": ["no", "yes"]}, se_fit=True)
    assert_allclose(fit.estimate_means("g")[["estimate", "std_error"]], expected)
