"""Building terms: user-defined bases, polynomial contrasts, interactions and the column limit."""

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import rformula_nl as rf
from rformula_nl.bases.thin_plate import ThinPlate
from rformula_nl.terms import base
from tests.datasets import load


def test_basis_subclass_supports_bands_and_cross_validation(data):
    class Square(rf.Basis):
        def expand(self, x):
            return np.column_stack([x, x**2])

    actual, expected = rf.lm("y ~ Square(u) * g", data), rf.lm("y ~ poly(u, 2, raw=TRUE) * g", data)
    assert_allclose(actual.bands("u"), expected.bands("u"))
    assert_allclose(rf.cv_glm(actual, 5, seed=1).delta, rf.cv_glm(expected, 5, seed=1).delta)


def test_polynomial_contrasts_are_orthonormal_and_poly_rejects_excessive_degree():
    contrasts = rf.model_matrix("~ ordered(k)", {"k": range(90)}).iloc[:, 1:]
    assert_allclose(contrasts.T @ contrasts, np.eye(89), atol=1e-12)
    with pytest.raises(rf.DataError, match="too high"):
        rf.poly(np.arange(90), 89)


def test_plot_terms_draws_coefficient_function_of_numeric_by():
    fit = rf.gam("y ~ s(u, by = w)", load(), method="REML")
    (axes,) = fit.plot_terms(rug=False)
    x, y = axes.get_lines()[0].get_data()
    pyplot.close(axes.figure)
    assert_allclose(y, fit.predict({"u": x, "w": np.ones(len(x))}, type="terms").iloc[:, 0])


@pytest.mark.parametrize(
    "terms",
    [
        " + ".join(f"s(u, {3 + index / 100})" for index in range(300)),
        " + ".join(f"s(u + {index}, k = 300)" for index in range(40)),
        "s(u, k = 30, by = factor(v))",
        "te(u, v, hour, k = 300, bs = 'tp')",
        "s(factor(u), factor(v), bs = 're') + s(factor(u), factor(-v), bs = 're')",
    ],
    ids=["fixed", "automatic", "by", "tensor", "random"],
)
def test_column_limit_precedes_basis_construction(terms, monkeypatch):
    monkeypatch.setattr(ThinPlate, "__init__", lambda *_: pytest.fail("A basis was built."))
    with pytest.raises(rf.DataError, match="more than 10,000"):
        rf.gam(f"y ~ {terms}", load())


def test_dense_and_sparse_interaction_transforms_agree(monkeypatch):
    data, summaries = load().sort_values("skew"), []
    for limit in (0, 10**9):
        monkeypatch.setattr(base, "MAX_DENSE_TRANSFORM_CELLS", limit)
        summaries.append(rf.lm("y ~ ns(skew, 3) * o * g", data, weights="w0").summary(cov="HC0").coefficients)
    assert_allclose(*summaries, rtol=1e-6)
