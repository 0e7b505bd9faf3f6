"""Every built-in family with each of its links, against calculus and scipy.stats."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from rformula_nl.exceptions import DataError
from rformula_nl.families.base import FAMILIES
from rformula_nl.families.links import LINKS
from rformula_nl.families.negative_binomial import NegativeBinomial
from rformula_nl.families.registry import create_family
from tests.families.finite_differences import differentiate

# Valid for every family.
MEANS = np.array([0.07, 0.3, 0.45, 0.6, 0.92])
PROPORTIONS = np.array([0.2, 0.8, 0.4, 0.2, 0.6])
PARAMETERS = {
    **{name: {"theta": 1.5} for name in ("negbin", "negative.binomial", "nb", "tw")},
    "Tweedie": {"p": 1.3},
    "quasi": {"variance": "mu^3"},
}
DISPERSION = 0.7
TRIAL_COUNT = 5


def compute_negative_binomial_density(family, y, mu, dispersion):
    return stats.nbinom.logpmf(y, family.theta, family.theta / (family.theta + mu))


def compute_tweedie_density(family, y, mu, dispersion):
    """Mix the gamma densities over the Poisson count."""
    p, counts = family.p, np.arange(1, 30_000)[:, None]
    rate, scale = mu ** (2 - p) / (2 - p) / dispersion, dispersion * (p - 1) * mu ** (p - 1)
    with np.errstate(all="ignore"):
        terms = stats.poisson.logpmf(counts, rate) + stats.gamma.logpdf(y, counts * (2 - p) / (p - 1), scale=scale)
        return np.where(y > 0, special.logsumexp(terms, axis=0), -rate)


# The log density of one row, given (family, y, mu, dispersion). A family that has a likelihood must have an entry.
LOG_DENSITIES = {
    "gaussian": lambda family, y, mu, dispersion: stats.norm.logpdf(y, mu, np.sqrt(dispersion)),
    "binomial": lambda family, y, mu, dispersion: stats.binom.logpmf(np.rint(TRIAL_COUNT * y), TRIAL_COUNT, mu),
    "poisson": lambda family, y, mu, dispersion: stats.poisson.logpmf(y, mu),
    "Gamma": lambda family, y, mu, dispersion: stats.gamma.logpdf(y, 1 / dispersion, scale=mu * dispersion),
    "inverse.gaussian": lambda family, y, mu, phi: stats.invgauss.logpdf(y, mu * phi, scale=1 / phi),
    **dict.fromkeys(["negbin", "negative.binomial", "nb"], compute_negative_binomial_density),
    **dict.fromkeys(["Tweedie", "tw"], compute_tweedie_density),
}


def build_family(name, link_name=None):
    family_class = FAMILIES[name]
    return create_family(family_class, link_name, **PARAMETERS.get(name, {}))


def build_sample(family):
    """Return a response, prior weights and a dispersion in the support of the family."""
    dispersion = DISPERSION if family.has_dispersion else 1.0
    if family.is_proportion:
        return np.array([0, 0.2, 1, 0.6, 0.8]), np.full(5, float(TRIAL_COUNT)), dispersion
    return np.array([0.0, 1, 4, 0, 2]) + (0 if family.has_boundary_mass else 0.3), np.ones(5), dispersion


# Other tests register families of their own.
NAMES = [name for name, family_class in FAMILIES.items() if family_class.__module__.startswith("rformula_nl.")]
NAMES = [name for name in NAMES if FAMILIES[name].is_exponential]
parametrize_families = pytest.mark.parametrize("family", list(map(build_family, NAMES)), ids=NAMES)
parametrize_families_and_links = pytest.mark.parametrize(
    "family",
    [build_family(name, link_name) for name in NAMES for link_name in FAMILIES[name].link_names if name != "quasi"],
    ids=lambda family: f"{family.name}-{family.link.name}",
)


@parametrize_families
def test_variance_derivative_matches_finite_differences(family):
    expected = differentiate(family.compute_variance, MEANS)
    assert_allclose(family.compute_variance_derivative(MEANS), expected, rtol=1e-8, atol=1e-10)


@parametrize_families
@pytest.mark.parametrize("response", ["sample", "interior", "binary"])
def test_unit_deviances_match_integral_of_variance_function(family, response):
    binary = np.array([0.0, 1, 1, 0, 1]) if family.has_boundary_mass else np.ones(5)
    y = {"sample": build_sample(family)[0], "interior": PROPORTIONS, "binary": binary}[response]

    def integrate_deviance(y, mu):
        return 2 * integrate.quad(lambda t: (y - t) / family.compute_variance(t), mu, y, epsabs=0, epsrel=1e-11)[0]

    assert_allclose(family.compute_unit_deviances(y, MEANS), list(map(integrate_deviance, y, MEANS)), rtol=1e-9)


@parametrize_families_and_links
def test_deviance_gradient_in_eta_is_the_score(family):
    eta, link = family.link.transform(MEANS), family.link
    actual = differentiate(lambda eta: family.compute_unit_deviances(PROPORTIONS, link.compute_mean(eta)), eta)
    assert_allclose(
        actual, -2 * (PROPORTIONS - MEANS) * link.invert(eta)[1] / family.compute_variance(MEANS), rtol=1e-7
    )


@parametrize_families_and_links
def test_is_canonical_where_mean_derivative_is_proportional_to_variance(family):
    ratios = family.link.invert(family.link.transform(MEANS))[1] / family.compute_variance(MEANS)
    assert family.is_canonical == np.allclose(ratios, ratios[0])


@parametrize_families_and_links
@pytest.mark.parametrize("is_weighted", [False, True])
def test_initial_mean_is_valid(family, is_weighted):
    y, weights, _ = build_sample(family)
    mu = family.compute_initial_mean(y, weights if is_weighted else None)
    eta = family.link.transform(mu)
    assert np.isfinite(eta).all()
    assert family.is_valid_mean(mu, eta)


@parametrize_families_and_links
@pytest.mark.parametrize("value", [-2, -0.5, 0.5, 2])
def test_is_valid_mean_requires_bounds_and_invertible_link(family, value):
    eta = np.array([float(value)])
    mu = family.link.compute_mean(eta)
    expected = family.bounds[0] < mu[0] < family.bounds[1] and np.allclose(family.link.transform(mu), eta)
    assert family.is_valid_mean(mu, eta) == expected


@parametrize_families
def test_log_likelihood_matches_scipy(family):
    y, weights, dispersion = build_sample(family)
    if family.has_dispersion:
        dispersion = family.estimate_likelihood_dispersion(weights, weights @ family.compute_unit_deviances(y, MEANS))
    actual = family.compute_log_likelihood(y, MEANS, weights, np.ones(5), dispersion)
    if family.name.startswith("quasi"):
        assert np.isnan(actual)
    else:
        assert actual == pytest.approx(LOG_DENSITIES[family.name](family, y, MEANS, dispersion).sum(), rel=1e-12)


@pytest.mark.parametrize("name", LOG_DENSITIES)
def test_saturated_log_likelihood_matches_scipy(name):
    family = build_family(name)
    y, weights, dispersion = build_sample(family)
    if family.has_dispersion and not family.has_boundary_mass:
        weights = np.array([0.5, 1, 2, 3, 0.1])
    expected = LOG_DENSITIES[name](family, y, y, dispersion / weights).sum()
    assert family.compute_saturated_log_likelihood(weights, y, dispersion) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("power", [1.01, 1.2, 1.6, 1.99])
def test_tweedie_series_holds_for_few_and_for_many_terms(power):
    family, y = create_family(FAMILIES["Tweedie"], p=power), np.geomspace(1e-4, 200, 12)
    actual = [family.compute_saturated_log_likelihood(np.ones(1), np.array([value]), 0.02) for value in y]
    assert_allclose(actual, compute_tweedie_density(family, y, y, 0.02), rtol=1e-8, atol=1e-8)
    assert family.compute_saturated_log_likelihood(np.ones(12), y, 0.02) == pytest.approx(sum(actual), rel=1e-10)


@pytest.mark.parametrize("theta", [999.0, 1001.0, 1e5])
def test_negative_binomial_likelihood_holds_for_large_theta(theta):
    family, y = create_family(FAMILIES["negbin"], theta=theta), np.array([0.0, 3, 5000])
    expected = compute_negative_binomial_density(family, y, y, 1).sum()
    assert family.compute_saturated_log_likelihood(np.ones(3), y, 1) == pytest.approx(expected, rel=1e-9)


NON_EXPONENTIAL = [
    (create_family(FAMILIES["betar"], link, theta=4.0), lambda mu: stats.beta(4 * mu, 4 * (1 - mu)))
    for link in ("logit", "cloglog")
] + [
    (create_family(FAMILIES["scat"], link, theta=(4, 0.2)), lambda mu: stats.t(4, mu, 0.2))
    for link in ("identity", "log")
]


@pytest.mark.parametrize(("family", "create_distribution"), NON_EXPONENTIAL)
def test_working_terms_are_derivatives_of_the_log_density(family, create_distribution):
    def compute_terms(eta, y=PROPORTIONS, observed=True):
        return family.compute_working_terms(y, eta, use_observed_information=observed)[1:]

    eta, ones = family.link.transform(MEANS), np.ones(5)
    weights, residuals = compute_terms(eta)
    scores = differentiate(lambda eta: create_distribution(family.link.compute_mean(eta)).logpdf(PROPORTIONS), eta)
    assert_allclose(weights * residuals, scores, rtol=1e-6)
    assert_allclose(weights, -differentiate(lambda eta: np.prod(compute_terms(eta), axis=0), eta), rtol=1e-6, atol=1e-6)
    expected = create_distribution(MEANS[2]).expect(lambda y: np.prod(compute_terms(eta[2:3], np.array([y]))) ** 2)
    assert np.ravel(compute_terms(eta, observed=False)[0] * ones)[2] == pytest.approx(expected, rel=1e-5)
    actual = family.compute_log_likelihood(PROPORTIONS, MEANS, ones, ones, 1.0)
    assert actual == pytest.approx(create_distribution(MEANS).logpdf(PROPORTIONS).sum())


@pytest.mark.parametrize(
    "family",
    [*map(build_family, LOG_DENSITIES), *(pair[0] for pair in NON_EXPONENTIAL)],
    ids=lambda family: family.name,
)
def test_draws_have_the_mean_and_the_variance(family):
    mu, dispersion = np.full(200_000, 0.4), DISPERSION if family.has_dispersion else 1.0
    draws = family.draw_response(mu, np.ones(len(mu)), dispersion, np.random.default_rng(0))
    assert_allclose([draws.mean(), draws.var()], [0.4, dispersion * family.compute_variance(0.4)], rtol=0.05)


def test_unsupported_link_is_not_read_as_a_prefix():
    with pytest.raises(DataError, match="no link 'log'"):
        create_family(FAMILIES["betar"], "log")


@pytest.mark.parametrize("theta", [0.3, 4.0, 1e9])
def test_negative_binomial_likelihood_by_count_matches_that_by_row(theta):
    random = np.random.default_rng(0)
    y, weights = random.negative_binomial(1, 0.2, 300).astype(float), random.choice([0.0, 1.0, 2.5], 300)
    compute = NegativeBinomial(LINKS["log"], theta).compute_saturated_log_likelihood
    expected = sum(compute(weights[[row]], y[[row]], 1.0) for row in range(len(y)))
    assert compute(weights, y, 1.0) == pytest.approx(expected, rel=1e-12)
