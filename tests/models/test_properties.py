"""Properties that hold for every combination of term and family."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import rformula_nl as rf
from rformula_nl.linalg import block_matrix
from rformula_nl.utils import parallel
from tests.datasets import load

pytestmark = pytest.mark.filterwarnings("ignore::rformula_nl.ModelWarning")


PARAMETRIC_TERMS = ["u", "poly(u, 3)", "bs(u, knots=mean(range(u))) * g", "cut(u, 4) + site", "u:f + incomplete"]


STATEFUL_TERMS = [
    "ns(u, 4)",
    "I((u - mean(u))^2)",
    "poly(scale(u), 2)",
    "cut(u, quantile(u), include.lowest=TRUE)",
    "I(u > median(u)) * v",
]


SMOOTH_TERMS = ["s(u, 4) + f", "lo(u) + s(v, 3)", "s(u, bs='cr') + s(site, bs='re')", "s(u, k=8)", "te(u, v, k=4)"]


terms = st.sampled_from(PARAMETRIC_TERMS + STATEFUL_TERMS + SMOOTH_TERMS)


responses = st.sampled_from([("y", "gaussian"), ("event", "binomial"), ("count", "poisson"), ("cost", "Gamma('log')")])


seeds = st.integers(0, 1000)


def fit_model(term, response, data, **options):
    return rf.glm(f"{response[0]} ~ {term}", data, family=response[1], method="REML", **options)


@given(terms, responses, seeds)
def test_glm_is_invariant_to_row_order(term, response, seed):
    data = load()
    assert_allclose(
        fit_model(term, response, data.sample(frac=1, random_state=seed)).fitted.sort_index(),
        fit_model(term, response, data).fitted,
        atol=1e-6,
    )


@given(terms, responses, st.integers(20, 300))
def test_glm_is_invariant_to_block_size_and_thread_count(term, response, block_size):
    def compute_results():
        model = fit_model(term, response, load())
        return np.r_[model.fitted, model.hatvalues(), model.summary("HC1").coefficients["Std. Error"]]

    expected = compute_results()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(block_matrix, "MAX_BLOCK_ROWS", block_size)
        patch.setattr(block_matrix, "MAX_DENSE_COLUMNS", 4)
        patch.setattr(block_matrix, "MAX_DENSE_FILL_RATIO", 0)
        blocked = compute_results()
        patch.setattr(parallel, "MAX_WORKER_COUNT", 1)
        assert np.array_equal(compute_results(), blocked)
    assert_allclose(blocked, expected, atol=1e-6)


@given(terms.filter(lambda term: "u:f" not in term), responses, st.integers(-30, 30), st.sampled_from([0, -3, 1e5]))
def test_glm_is_invariant_to_predictor_location_and_scale(term, response, exponent, shift):
    data = load()
    assert_allclose(
        fit_model(term, response, data.assign(u=(data.u + shift) * 10.0**exponent)).fitted,
        fit_model(term, response, data).fitted,
        atol=1e-5,
    )


@given(st.sampled_from([term for term in PARAMETRIC_TERMS if "poly" not in term]), responses, seeds)
def test_glm_integer_weights_equal_repeated_rows(term, response, seed):
    data = load()
    counts = np.random.default_rng(seed).integers(1, 4, len(data))
    weighted, repeated = (
        fit_model(term, response, data, weights=counts, epsilon=1e-14),
        fit_model(term, response, data.loc[data.index.repeat(counts)], epsilon=1e-14),
    )
    assert_allclose(weighted.coef, repeated.coef, atol=1e-6)


@given(terms, responses, st.lists(st.integers(0, 300), min_size=1, max_size=5))
def test_predict_reproduces_fitted_values_on_training_rows(term, response, indices):
    data = load()
    fitted = (model := fit_model(term, response, data)).fitted.iloc[indices]
    assert_allclose(model.predict(data.loc[fitted.index], type="response"), fitted, atol=1e-10)


def test_serial_and_threaded_fits_are_identical(data, monkeypatch):
    def compute_results(worker_count):
        monkeypatch.setattr(parallel, "get_worker_count", lambda: worker_count)
        fit = rf.glm("count ~ ns(skew, 3) + site", data.sort_values("site"), family="poisson", weights="w0")
        return np.r_[fit.coef, fit.hatvalues()]

    monkeypatch.setattr(block_matrix, "MAX_BLOCK_ROWS", 23)
    assert_array_equal(compute_results(3), compute_results(1))
