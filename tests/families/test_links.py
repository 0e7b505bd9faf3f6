"""Every registered link, against finite differences and scipy.stats."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from rformula_nl.families.links import LINKS
from tests.families.finite_differences import differentiate

# Valid under every link.
MEANS = np.linspace(0.05, 0.95, 10)
parametrize_links = pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)


@parametrize_links
def test_invert_undoes_transform(link):
    eta = link.transform(MEANS)
    assert_allclose(link.invert(eta)[0], MEANS, rtol=1e-13)
    assert_allclose(link.compute_mean(eta), MEANS, rtol=1e-13)


@parametrize_links
def test_invert_derivative_matches_finite_differences(link):
    eta = link.transform(MEANS)
    assert_allclose(link.invert(eta)[1], differentiate(link.compute_mean, eta), rtol=1e-8)


@parametrize_links
def test_second_derivative_ratio_matches_finite_differences(link):
    eta = link.transform(MEANS)
    expected = differentiate(lambda eta: link.invert(eta)[1], eta) / link.invert(eta)[1]
    assert_allclose(link.second_derivative_ratio(eta), expected, rtol=1e-8, atol=1e-10)


@parametrize_links
def test_declared_properties_match_the_function(link):
    eta = link.transform(MEANS)
    assert link.is_increasing == (np.diff(eta) > 0).all()
    assert link.is_identity == np.array_equal(eta, MEANS)
    assert link.is_logarithmic == any(np.allclose(np.exp(eta), value) for value in (MEANS, MEANS / (1 - MEANS)))
    slopes = np.diff(link.compute_mean(np.array([-2.0, -1, 1, 2])))
    assert link.is_singular_at_zero == (slopes.min() < 0 < slopes.max())


@parametrize_links
def test_invert_stays_inside_mean_range_at_extreme_eta(link):
    mean, derivative = link.invert(np.array([-700.0, -40, 40, 700]))
    assert ((link.mean_range[0] < mean) & (mean < link.mean_range[1])).all()
    assert np.isfinite(derivative).all()
    assert derivative.all()


@pytest.mark.parametrize(
    ("name", "distribution"),
    [("logit", stats.logistic), ("probit", stats.norm), ("cauchit", stats.t(1)), ("cloglog", stats.gumbel_l)],
)
def test_invert_matches_scipy_distribution_into_the_lower_tail(name, distribution):
    eta = distribution.ppf([1e-14, 1e-7, 1e-3, 0.4, 0.999])
    mean, derivative = LINKS[name].invert(eta)
    assert_allclose(mean, distribution.cdf(eta), rtol=1e-12)
    assert_allclose(derivative, np.maximum(distribution.pdf(eta), np.finfo(float).eps), rtol=1e-12)


@parametrize_links
def test_link_unpickles_to_the_registered_object(link):
    assert pickle.loads(pickle.dumps(link)) is link
