"""Profile likelihood intervals."""

import numpy as np
import pytest
from scipy import optimize, stats

import rformula_nl as rf


def test_confint_is_unbounded_under_quasi_separation(data):
    with pytest.warns(rf.ModelWarning):
        fit = rf.glm("I(event * (f != 'mid')) ~ f", data, family="binomial")
    lower, upper = fit.confint().loc["fmid"]
    assert lower == -np.inf
    constrained = rf.glm(
        "I(event * (f != 'mid')) ~ I(f == 'high')", data, family="binomial", offset=upper * (data.f == "mid")
    )
    assert constrained.deviance - fit.deviance == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-3)


@pytest.mark.filterwarnings("ignore:The data are separated")
@pytest.mark.parametrize("seed", range(4))
def test_confint_matches_direct_profiling_under_complete_separation(seed):
    x, z = np.random.default_rng(seed).normal(size=(2, 30))
    fit = rf.glm("I(x > 0) ~ x + z", {"x": x, "z": z}, family="binomial")
    signed_matrix = fit.model_matrix().to_numpy() * np.sign(x)[:, None]

    def compute_deviance_increase(column, value):
        def compute_deviance(free_coefficients):
            return 2 * np.logaddexp(0, -signed_matrix @ np.insert(free_coefficients, column, value)).sum()

        return optimize.minimize(compute_deviance, np.zeros(2)).fun - fit.deviance

    endpoints = fit.confint().to_numpy()
    assert endpoints[1, 1] == np.inf
    for (column, _), endpoint in np.ndenumerate(endpoints):
        if np.isinf(endpoint):
            assert compute_deviance_increase(column, np.sign(endpoint) * 100) < 3.8
        else:
            assert compute_deviance_increase(column, endpoint) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.01)
