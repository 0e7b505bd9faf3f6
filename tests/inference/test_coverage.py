"""Coverage of bands and size of tests, in seeded simulations."""

import numpy as np
import pytest
from scipy.special import expit

import rformula_nl as rf

X, REPLICATE_COUNT = np.linspace(0, 1, 200), 400
# Three binomial standard errors of a proportion of 0.95.
TOLERANCE = 3 * np.sqrt(0.95 * 0.05 / REPLICATE_COUNT)
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*Raise k")]


def simulate_coverage(compute_band, compute_mean, sample_response):
    random = np.random.default_rng(0)
    bands = (compute_band({"x": X, "y": sample_response(random, compute_mean(X))}) for _ in range(REPLICATE_COUNT))
    return np.array([(band.lwr <= compute_mean(band.x)) & (compute_mean(band.x) <= band.upr) for band in bands])


def sample_normal(random, mean):
    return random.normal(mean, 0.5)


@pytest.mark.parametrize(
    "fit",
    [
        lambda sample: rf.gam("y ~ s(x, 5)", sample),
        lambda sample: rf.gam("y ~ lo(x, span=0.3)", sample),
        lambda sample: rf.gam("y ~ s(x, bs='cr')", sample, method="REML"),
        lambda sample: rf.loess("y ~ x", sample, span=0.5),
        lambda sample: rf.smooth_spline(sample["x"], sample["y"], df=7),
    ],
    ids=["s", "lo", "REML", "loess", "smooth_spline"],
)
def test_pointwise_bands_have_nominal_average_coverage(fit):
    assert simulate_coverage(
        lambda sample: fit(sample).bands(n=15), lambda x: np.sin(4 * x), sample_normal
    ).mean() == pytest.approx(0.95, abs=TOLERANCE)


@pytest.mark.parametrize(
    "fit", [lambda sample: rf.lm("y ~ bs(x, 5)", sample), lambda sample: rf.loess("y ~ x", sample)], ids=["lm", "loess"]
)
def test_simultaneous_bands_have_nominal_coverage(fit):
    is_covered = simulate_coverage(
        lambda sample: fit(sample).bands(n=25, simultaneous=True), lambda x: x**2, sample_normal
    )
    assert is_covered.all(axis=1).mean() == pytest.approx(0.95, abs=TOLERANCE)


def test_simultaneous_probability_bands_have_nominal_coverage():
    is_covered = simulate_coverage(
        lambda sample: rf.glm("y ~ poly(x, 2)", sample, family="binomial").bands(n=25, simultaneous=True),
        lambda x: expit(2 * x**2 - 1),
        lambda random, p: random.random(len(p)) < p,
    )
    assert is_covered.all(axis=1).mean() == pytest.approx(0.95, abs=TOLERANCE)


@pytest.mark.parametrize("term", ["s(z, bs='cr')", "s(z, bs='cc')", "s(g, bs='re')"])
def test_smooth_tests_have_nominal_size(term):
    random = np.random.default_rng(0)
    data = {"x": X, "z": random.random(len(X)), "g": random.choice(list("abcdefgh"), len(X))}
    fits = (
        rf.gam(f"y ~ s(x, bs='cr') + {term}", data | {"y": sample_normal(random, np.sin(4 * X))}, method="REML")
        for _ in range(REPLICATE_COUNT)
    )
    assert np.mean([fit.summary().smooth_terms["p-value"].iloc[1] < 0.05 for fit in fits]) == pytest.approx(
        0.05, abs=TOLERANCE
    )
