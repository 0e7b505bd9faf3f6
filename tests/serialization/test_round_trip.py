"""A loaded model gives the results of the original. A new kind of model needs an entry in `models.MODELS`."""

import pickle

import formulaic
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import rformula_nl as rf
from tests.serialization.models import (
    DATA,
    ENV,
    INDEX,
    MODELS,
    compute_predictions,
    compute_statistics,
    fit_model,
    format_printout,
)

pytestmark = pytest.mark.filterwarnings("ignore::rformula_nl.ModelWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.rfm"


@pytest.mark.parametrize("name", MODELS)
def test_round_trip_preserves_results(name, path):
    fit = fit_model(name)
    rf.save_model(fit, path)
    rf.save_model(rf.load_model(path, env=ENV), path)
    loaded = pickle.loads(pickle.dumps(rf.load_model(path, env=ENV)))
    assert (repr(loaded), format_printout(loaded)) == (repr(fit), format_printout(fit))
    assert_allclose(compute_predictions(loaded, DATA), compute_predictions(fit, DATA), atol=1e-10)
    statistics = compute_statistics(loaded)
    for key, expected in compute_statistics(fit).items():
        assert_allclose(statistics[key], expected, atol=1e-10, err_msg=key)
    variable = ("x",) if isinstance(fit, rf.Fit | rf.Loess) else ()
    assert loaded.plot(*variable, ax=Figure().subplots()).lines
    with pytest.raises(rf.DataError, match="training rows"):
        loaded.predict() if isinstance(fit, rf.Glmnet) else loaded.residuals()
    if isinstance(fit, rf.Fit):
        assert loaded.family == fit.family
        assert_allclose(loaded.predict(DATA, type="terms"), fit.predict(DATA, type="terms"), atol=1e-10)
        assert_allclose(loaded.model_matrix(DATA), fit.model_matrix(DATA), atol=1e-10)
        for attribute in ("coef", "vcov", "aic", "bic", "null_deviance", "sigma"):
            assert_allclose(getattr(loaded, attribute), getattr(fit, attribute), atol=1e-12)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ s(x, bs = 'ps', k = 6) + s(z, bs = 'cr', k = 4, by = g) + g",
        "y ~ s(x, z, k = 8) + offset(z)",
        "y ~ rcs(x, 4) * g",
        "y ~ s(x, bs = 'gp') + s(z, bs = 'cp')",
        "y ~ s(x, bs = 'bs') + s(z, m = 1, k = 6)",
        "y ~ s(x, z, bs = 'ds', k = 9)",
        "y ~ s(x, g, bs = 'fs', k = 4) + s(z, g, bs = 'sz', k = 4)",
        "y ~ lo(x, z, degree = 2)",
        "y ~ bs(x, 4):g + poly(x, z, degree = 2) + C(g, sum)",
        "y ~ x + ns(day, 3) + time + I(time > as.POSIXct('2020-03-01', tz = 'Europe/Paris'))",
        "y ~ x + as.numeric(factor(g)) + I(g %in% c('b')) + cbind(z, z^2)",
        formulaic.Formula("y ~ x + g"),
    ],
    ids=str,
)
def test_weighted_model_round_trip(formula, path):
    fit = rf.gam(formula, DATA, weights=INDEX % 4)
    rf.save_model(fit, path)
    loaded = rf.load_model(path)
    for interval in ("confidence", "prediction"):
        assert_allclose(loaded.predict(DATA, interval=interval), fit.predict(DATA, interval=interval), atol=1e-9)
    assert loaded.summary()._repr_html_() == fit.summary()._repr_html_()
    assert_allclose(loaded.bands("x"), fit.bands("x"), atol=1e-9)
    assert_allclose(loaded.confint(), fit.confint(), atol=1e-9)


def test_user_basis_comes_from_env(path):
    fit = rf.lm("y ~ (Harmonics(x) + Hinge(z)) * g", DATA, env=ENV)
    rf.save_model(fit, path)
    assert_allclose(rf.load_model(path, env=ENV).predict(DATA, se_fit=True), fit.predict(DATA, se_fit=True))
    with pytest.raises(rf.DataError, match="Pass env"):
        rf.load_model(path)


def test_maketables_renders_loaded_model(path):
    maketables = pytest.importorskip("maketables")
    fit = rf.lm("y ~ x + g", DATA)
    rf.save_model(fit, path)
    pd.testing.assert_frame_equal(maketables.ETable([rf.load_model(path)]).df, maketables.ETable([fit]).df)


def test_failed_save_preserves_existing_file(path, monkeypatch):
    def raise_disk_error(descriptor):
        raise OSError("No space left on device")

    path.write_bytes(b"previous")
    monkeypatch.setattr("os.fsync", raise_disk_error)
    with pytest.raises(OSError, match="No space"):
        rf.save_model(fit_model("lm"), path)
    assert path.read_bytes() == b"previous"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("is_ordered", [False, True])
@pytest.mark.parametrize(
    "term",
    [
        "g",
        "factor(g)",
        "as.factor(g)",
        "C(g, sum)",
        "relevel(factor(g, ordered = FALSE), 'b')",
        "I(g == 'a')",
        "g + I(x * (g %in% 'b'))",
        "interaction(g, z > 0.5)",
        "s(g, bs = 're')",
    ],
)
def test_file_omits_unused_levels_and_row_labels(term, is_ordered, path):
    data = DATA.assign(g=pd.Categorical(DATA.g, ["a", "secret", "b", "secret_dropped", "c"], is_ordered))
    data.loc[0, ["g", "y"]] = "secret_dropped", np.nan
    data.index = [f"secret_row_{index}" for index in INDEX]
    fit = rf.gam(f"y ~ x + {term}", data)
    rf.save_model(fit, path)
    assert b"secret" not in path.read_bytes()
    assert_allclose(rf.load_model(path).predict(data[1:]), fit.predict(data[1:]))


@pytest.mark.parametrize("name", [name for name in MODELS if name != "loess_direct"])
def test_file_omits_responses(name, path):
    rf.save_model(fit_model(name), path)
    content = path.read_bytes()
    responses = DATA[["y", "amount", "fraction", "heavy_tailed"]].to_numpy()[1:].ravel()
    assert not any(value.tobytes() in content or str(value).encode() in content for value in responses)


def test_missing_or_different_function_is_refused(path):
    rf.save_model(rf.lm("y ~ f(x)", DATA, env={"f": np.sin}), path)
    assert rf.load_model(path, env={"f": np.sin}).nobs == len(DATA)
    for env in (None, {"f": np.cos}):
        with pytest.raises(rf.DataError, match="env"):
            rf.load_model(path, env=env)


def test_truncated_file_is_refused(path):
    rf.save_model(fit_model("lm"), path)
    content = path.read_bytes()
    for length in range(0, len(content), 499):
        path.write_bytes(content[:length])
        with pytest.raises(rf.DataError, match="Cannot load"):
            rf.load_model(path)
