"""``cov=`` and ``cluster=`` on a fit."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import rformula_nl as rf
from rformula_nl.linalg import block_matrix

MODELS = [(rf.lm, "y ~ u + v + f", {}), (rf.glm, "event ~ u + v + f", {"family": "binomial"})]


def test_tables_and_intervals_match_statsmodels(data):
    fit = rf.lm("y ~ u + f", data, cluster="site")
    expected = smf.ols("y ~ f + u", data).fit(cov_type="cluster", cov_kwds={"groups": data.site.cat.codes}, use_t=True)
    order = [0, 3, 1, 2]
    assert_allclose(fit.summary().coefficients["Pr(>|t|)"], expected.pvalues.iloc[order])
    assert_allclose(fit.confint(), expected.conf_int().iloc[order])
    assert_allclose(fit.summary().fstatistic, [expected.fvalue, 3, 13, expected.f_pvalue])
    prediction = expected.get_prediction(data.head())
    assert_allclose(fit.predict(data.head(), se_fit=True).se_fit, prediction.se_mean)


@pytest.mark.parametrize("covariance", [{"cluster": "site"}, {"cov": "HC3"}])
@pytest.mark.parametrize(("function", "formula", "arguments"), MODELS)
def test_every_table_gives_the_same_wald_test(data, function, formula, arguments, covariance):
    fit = function(formula, data, **arguments, **covariance)
    estimates, block = fit.coef.iloc[-2:], fit.vcov.iloc[-2:, -2:]
    statistic = estimates @ np.linalg.solve(block, estimates)
    df = 13 if "cluster" in covariance else fit.df_residual if function is rf.lm else None
    expected = stats.f.sf(statistic / 2, 2, df) if df else stats.chi2.sf(statistic, 2)
    tables = [fit.anova(), fit.drop1("Chisq"), rf.anova(fit.update("~ . - f"), fit)]
    assert all("Wald tests, with the" in str(table) for table in tables)
    assert_allclose([table.iloc[:, -1].dropna().iloc[-1] for table in [*tables, fit.summary().term_tests]], expected)


def test_comparison_does_not_depend_on_shared_column_names(data):
    line, curve = (rf.lm(formula, data, cluster="site") for formula in ("y ~ u", "y ~ poly(u, 3)"))
    expected = rf.anova(line, rf.lm("y ~ u + I(u^2) + I(u^3)", data, cluster="site"))
    assert_allclose(rf.anova(line, curve).iloc[1], expected.iloc[1])


@pytest.mark.parametrize("formula", ["y ~ s(u, 4) + f", "y ~ lo(u) + f", "y ~ s(u, k = 8) + f"])
def test_bands_of_smooths_include_the_smoothing_bias(formula):
    generator = np.random.default_rng(0)
    rows = pd.DataFrame({"u": generator.uniform(size=20_000), "f": generator.choice(["a", "b"], 20_000)})
    rows["y"] = rows.u + generator.normal(size=len(rows))
    actual, expected = (rf.gam(formula, rows, cov=cov).bands("u").se_fit for cov in ("HC0", None))
    assert_allclose(actual, expected, rtol=0.04)


@pytest.mark.parametrize("kind", ["HC0", "HC2"])
def test_clusters_of_one_row_give_the_row_sandwich(data, kind):
    actual, expected = (rf.gam("y ~ s(u, 4) + f", data, cov=kind, cluster=c) for c in (np.arange(len(data)), None))
    assert_allclose(actual.vcov, expected.vcov * (len(data) / (len(data) - 1) if kind == "HC0" else 1))


def test_weighted_hc3_is_the_cluster_jackknife(data):
    fit = rf.lm("y ~ u * g", data, weights="w", cluster="site", cov="HC3")
    changes = np.array([fit.update(subset=data.site != site).coef - fit.coef for site in data.site.unique()])
    assert_allclose(fit.vcov, changes.T @ changes)


def test_cluster_labels_of_any_type_and_block_size_agree(data, monkeypatch):
    expected, codes = rf.lm("y ~ u", data, cluster="site").vcov, data.site.cat.codes.astype("int64")
    monkeypatch.setattr(block_matrix, "MAX_BLOCK_ROWS", 50)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(codes, "D")
    for cluster in (data.site.tolist(), codes + 2**60, dates, codes[::-1], "factor(site)"):
        assert_allclose(rf.lm("y ~ u", data, cluster=cluster).vcov, expected)


def test_rows_without_cluster_or_weight_are_excluded(data):
    data["site"] = data.site.mask(data.index < 7)
    fit = rf.lm("y ~ u", data, cluster="site", weights="ifelse(site == 's03', 0, 1)")
    assert "7 observations deleted" in str(fit.summary())
    expected = rf.lm("y ~ u", data.iloc[7:].query("site != 's03'"), cluster="site")
    assert_allclose(fit.summary().coefficients, expected.summary().coefficients)


def test_joint_test_of_more_coefficients_than_clusters_is_nan(data):
    fit = rf.glm("count ~ ns(u, 3)", data, family="poisson", cluster="f")
    assert fit.drop1().iloc[0, 1:].isna().all()
    assert fit.anova().iloc[0, 1:].isna().all()


def test_covariance_survives_update_pickle_and_saving(data, tmp_path):
    fit = rf.glm("count ~ ns(u, 3)", data, family="poisson", cluster="site")
    rf.save_model(fit, tmp_path / "fit")
    for restored in (fit.update(), pickle.loads(pickle.dumps(fit)), rf.load_model(tmp_path / "fit")):
        assert_allclose(restored.bands(), fit.bands())
        assert_allclose(restored.confint(), fit.confint())
    assert rf.cv_glm(fit, K=3, seed=1).delta == pytest.approx(rf.cv_glm(fit.update(cluster=None), K=3, seed=1).delta)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cluster": np.ones(400)}, "at least two"),
        ({"cluster": "age + size"}, "multiway"),
        ({"cluster": np.ones((400, 2))}, "multiway"),
        ({"cluster": [1, 2]}, "length 2"),
        ({"cluster": "f", "cov": "HC3"}, "one cluster alone"),
        ({"cov": "HC9"}, "cov"),
    ],
)
def test_invalid_argument_raises(data, arguments, message):
    with pytest.raises(rf.DataError, match=message):
        rf.lm("y ~ f", data, **arguments)


def test_comparison_without_wald_form_raises(data):
    fit = rf.lm("y ~ u", data, cluster="site")
    others = {
        "different covariances": rf.lm("y ~ u + v", data),
        "must be nested": fit.update("~ v + f"),
        "have smooths": fit.update("~ s(u, 4)"),
    }
    for message, other in others.items():
        with pytest.raises(rf.DataError, match=message):
            rf.anova(fit, other)


@pytest.mark.slow
@pytest.mark.parametrize(("cov", "lower"), [(None, 0.91), ("HC3", 0.93)])
def test_clustered_intervals_cover(cov, lower):
    generator, clusters, covered = np.random.default_rng(1), np.repeat(np.arange(40), 10), []
    for _ in range(400):
        x, error = generator.normal(size=(2, 40))[:, clusters] + generator.normal(size=(2, 400))
        interval = rf.lm("y ~ x", {"x": x, "y": x + error}, cluster=clusters, cov=cov).confint().loc["x"]
        covered.append(interval.iloc[0] < 1 < interval.iloc[1])
    assert lower < np.mean(covered) < 0.975
