"""The models of the serialization tests. Each has a file in ``version_1``, which ``record.py`` writes."""

from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd

import rformula_nl as rf

# The files in version_1 hold predictions for the first rows, so existing columns must keep their values.
INDEX = np.arange(120)
DATA = pd.DataFrame({"x": INDEX * 0.618 % 1, "z": INDEX * 0.414 % 1, "g": np.array(list("abc"))[INDEX % 3]})
DATA["y"] = np.sin(4 * DATA.x) + DATA.z + np.sin(INDEX**2) / 2
DATA["u"], DATA["site"], DATA["w"] = INDEX * 0.732 % 1, np.array(list("pqrstuv"))[INDEX % 7], INDEX % 4
DATA["amount"] = np.exp(DATA.y)
DATA["count"] = np.floor(DATA.amount * (INDEX % 5))
DATA["fraction"] = DATA.amount / (1 + DATA.amount)
DATA["heavy_tailed"] = DATA.y + np.tan(1.5 * np.sin(INDEX**3)) / 4
DATA["day"] = pd.date_range("2020-01-01", periods=len(INDEX))
DATA["time"] = pd.date_range("2020-01-01", periods=len(INDEX), freq="25h", tz="Europe/Paris")[INDEX * 7 % 120]


class Harmonics(rf.Basis):
    """A user's basis with the default `get_state` and `from_state`."""

    names = ("sin", "cos")

    def __init__(self, x):
        super().__init__(x)
        self.period = float(np.ptp(x))

    def expand(self, x):
        return np.column_stack([np.sin(x / self.period), np.cos(x / self.period)])


class Hinge(rf.Basis):
    """A user's basis with its own state, which holds an array of text."""

    def __init__(self, x, names=("hinge",)):
        super().__init__(x)
        self.knot, self.names = float(np.median(x)), tuple(names)

    def expand(self, x):
        return np.maximum(x - self.knot, 0)

    def get_state(self):
        return {"knot": self.knot, "names": np.array(self.names, dtype=object)}

    @classmethod
    def from_state(cls, state):
        return cls([state["knot"]], state["names"])


def compute_roots(x):
    return np.column_stack([np.sqrt(x), np.cbrt(x)])


def convert_to_date(day_count):
    return pd.to_datetime(day_count, unit="D")


def fit_with_sparse_transform():
    """Lower the threshold, since a block that exceeds it would need a file of about 1 MB."""
    with patch("rformula_nl.terms.base.MAX_DENSE_TRANSFORM_CELLS", 0):
        return rf.lm("y ~ ns(x, 2) * g", DATA, contrasts={"g": "contr.sum"})


def fit_with_eliminated_levels():
    """Lower the thresholds, to keep the file small."""
    with (
        patch.multiple("rformula_nl.linalg.block_matrix", MAX_DENSE_COLUMNS=0, MAX_DENSE_FILL_RATIO=0),
        patch("rformula_nl.solvers.elimination.MIN_PENALIZED_COLUMNS", 1),
    ):
        return rf.gam("y ~ x + s(g, bs = 're')", DATA)


ENV = {item.__name__: item for item in (Harmonics, Hinge, compute_roots, convert_to_date)}
MODELS = {
    "lm": lambda: rf.lm("y ~ poly(x, 2) * g + cut(z, 3) + I(x > median(x)) + scale(z) + I(2 * z)", DATA),
    "glm": lambda: rf.glm("I(y > 1) ~ ns(x, 3) + offset(z) + factor(g)", DATA, family="binomial"),
    "gam": lambda: rf.gam("y ~ s(x, 4) + lo(z) + g", DATA),
    "mgcv": lambda: rf.gam("y ~ s(x, k = 5) + s(z, bs = 'cc', k = 5) + s(g, bs = 're')", DATA, method="REML"),
    "tensor": lambda: rf.gam("y ~ te(x, z, k = 3, by = g) + g", DATA),
    "factor_smooths": lambda: rf.gam(
        "y ~ s(x, g, bs = 'fs', k = 4, xt = list(bs = 'cr')) + s(z, g, bs = 'sz', k = 4, id = 1, xt = list(bs = 'cr'))",
        DATA,
    ),
    "interactions": lambda: rf.gam("y ~ ti(x, z, k = 3) + te(x, g, bs = c('cs', 're'), k = 4)", DATA, select=True),
    "clustered_rcs": lambda: rf.lm(
        "y ~ rcs(x, 4) + g", DATA, weights="w", cluster="site", contrasts={"g": rf.contr_sum(3)}
    ),
    "robust_quasi": lambda: rf.glm(
        "amount ~ x + C(g, contr.helmert, 1)", DATA, family="quasi(link = 'log', variance = 'mu^2')", cov="HC3"
    ),
    "inverse_gaussian": lambda: rf.glm("amount ~ x + ordered(g)", DATA, family="inverse.gaussian(link = 'log')"),
    "glm_nb": lambda: rf.glm_nb("count ~ x + g", DATA, offset="z"),
    "nb_bsplines": lambda: rf.gam(
        "count ~ s(x, bs = 'bs', k = 5) + s(z, bs = 'cp', k = 4) + s(u, bs = 'ps', k = 4)", DATA, family="nb"
    ),
    "tw_shrinkage": lambda: rf.gam("count ~ s(x, bs = 'ts', k = 4) + s(z, bs = 'ts', m = 1, k = 3)", DATA, family="tw"),
    "betar_gp": lambda: rf.gam("fraction ~ s(x, bs = 'gp', k = 5)", DATA, family="betar(eps = 0.001)"),
    "scat_ds": lambda: rf.gam("heavy_tailed ~ s(x, z, bs = 'ds', k = 6, m = c(1, 0.5))", DATA, family="scat"),
    "negbin_thin_plate": lambda: rf.gam("count ~ s(x, z, u, k = 12)", DATA, family="negbin(2)"),
    "tweedie_id_pc": lambda: rf.gam(
        "count ~ g + s(x, by = g, bs = 'cr', k = 3, id = 1) + s(z, bs = 'cr', k = 3, pc = 0.5)",
        DATA,
        family="Tweedie(1.5)",
        cluster="site",
    ),
    "negative_binomial": lambda: rf.glm("count ~ x", DATA, family="negative.binomial(2, link = 'sqrt')"),
    "known_scale": lambda: rf.glm("amount ~ x", DATA, family="Gamma", scale=0.5),
    "expressions": lambda: rf.glm(
        "count ~ x + as.numeric(C(factor(g), contr.sum, 1)) + I(site %in% c('p', 'q')) "
        "+ cbind(z, z^2) + I(poly(u, 2)[, 2])",
        DATA,
        family="poisson",
    ),
    "times": lambda: rf.glm(
        "count ~ x + ns(day, 2) + as.Date(time) + I(time > as.POSIXct('2020-03-01', tz = 'Europe/Paris'))",
        DATA,
        family="quasipoisson",
    ),
    "user_code": lambda: rf.glm(
        "fraction ~ Harmonics(x) + Hinge(u) + compute_roots(z) + convert_to_date(w)",
        DATA,
        family="quasibinomial",
        env=ENV,
    ),
    "sparse_transform": fit_with_sparse_transform,
    "eliminated_levels": fit_with_eliminated_levels,
    "glmnet": lambda: rf.glmnet(
        "count ~ ns(x, 2) + g", DATA, family="poisson", alpha=0.5, nlambda=5, weights="w", offset="z"
    ),
    "cv_glmnet": lambda: rf.cv_glmnet("I(y > 1) ~ x + z + g", DATA, family="binomial", nlambda=5, nfolds=3, seed=1),
    "loess": lambda: rf.loess("y ~ x + z", DATA),
    "loess_direct": lambda: rf.loess("y ~ x", DATA, surface="direct", family="symmetric"),
    "smooth_spline": lambda: rf.smooth_spline(DATA.x, DATA.y, nknots=10),
}


@cache
def fit_model(name):
    return MODELS[name]()


def compute_predictions(model, data):
    """Return the predictions with their standard errors, which a glmnet path does not have."""
    return model.predict(data) if isinstance(model, rf.Glmnet) else model.predict(data, se_fit=True)


def format_printout(model):
    return str(model.summary() if isinstance(model, rf.Fit) else model)


def compute_statistics(model):
    """Return the results that depend on the family, the covariance's df or the path, as nested lists by name."""
    if isinstance(model, rf.Fit):
        results = {
            "coef": model.coef,
            "bands": model.bands("x", n=3),
            "terms": model.predict(DATA[:2], type="terms"),
            "criteria": [model.loglik, model.aic, model.bic, model.sigma],
        }
    elif isinstance(model, rf.Glmnet):
        results = {"lam": model.lam, "coef": model.coef(), "means": model.predict(DATA[:2], type="response")}
    else:
        results = {"bands": model.bands(*(["x"] if isinstance(model, rf.Loess) else []), n=3)}
    return {name: np.asarray(values, dtype=float).tolist() for name, values in results.items()}
