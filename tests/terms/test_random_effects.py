"""Levels of a random effect that the training data lack."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf
from tests.datasets import load


@pytest.mark.parametrize("term", ["s(site, bs = 're')", "s(factor(site), bs = 're')", "s(site, v, bs = 're')"])
def test_unseen_random_effect_level_has_zero_effect(term):
    data = load()
    fit = rf.gam(f"y ~ s(u) + {term}", data, method="REML")
    new_data = data[:2].assign(site=["new", data.site[1]])
    with pytest.warns(rf.ModelWarning, match="level 'new'; its random effect is 0"):
        effects = fit.predict(new_data, type="terms").iloc[:, -1]
    assert_allclose(effects, [0, fit.predict(type="terms").iloc[1, -1]])
    with pytest.warns(rf.ModelWarning, match="random effect is 0"):
        band = fit.bands("u", fixed={"site": "new"}, n=5)
    expected = fit.predict(data[:5].assign(u=band.u), type="terms")["s(u)"] + fit.coef.iloc[0]
    assert_allclose(band.fit, expected)


def test_cross_validation_by_group_predicts_the_population_mean():
    # In a balanced design the intercept is the mean response.
    data = load().assign(group=np.repeat(list("abcd"), 100))
    with pytest.warns(rf.ModelWarning, match="random effect is 0"):
        result = rf.cv_glm(rf.gam("y ~ s(group, bs = 're')", data), folds=data.group)
    predicted = (data.y.sum() - data.groupby("group").y.transform("sum")) / 300
    assert result.delta[0] == pytest.approx(np.mean((data.y - predicted) ** 2))


def test_unseen_level_of_fixed_effect_is_rejected():
    fit = rf.gam("y ~ g + s(g, u, bs = 're')", load())
    with pytest.raises(rf.DataError, match="has not seen the level 'new'"):
        fit.predict({"g": ["new"], "u": [0.5]})
