"""Refitting a model with a changed formula or arguments."""

import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf


def test_update_freezes_existing_variables_and_resolves_new_ones(data):
    knots = [0.3, 0.6]
    fit = rf.glm("event ~ ns(u, knots=knots)", data, family="binomial", subset="age > 30")
    knots[0], k = 0.1, 2  # noqa: F841
    expected = rf.glm(
        "event ~ ns(u, knots=c(.3, .6)) + poly(v, 2)", data, family="binomial", subset="age > 30", weights="size"
    )
    assert_allclose(fit.update("~ . + poly(v, k)", weights="size").coef, expected.coef)
    with pytest.raises(TypeError, match="Did you mean 'weights'"):
        fit.update(weight="w")


def test_update_preserves_offsets_and_smooth_conventions(data):
    assert rf.lm("y ~ u + offset(v)", data).update("~ . * g").formula == "y ~ u + g + u:g + offset(v)"
    smaller = rf.gam("y ~ s(u) + s(v, k = 12)", data).update("~ . - s(v, k = 12)")
    assert smaller.deviance == rf.gam("y ~ s(u)", data, method="GCV.Cp").deviance
    with pytest.warns(rf.ModelWarning, match="removes nothing"):
        rf.lm("y ~ poly(u, 2) + v", data).update("~ . - u")


def test_inherited_contrasts_survive_the_removal_of_their_factor():
    wage = rf.load_dataset("Wage")[:400]
    fit = rf.lm("wage ~ age + race", wage, contrasts={"race": "contr.sum"})
    assert "race" not in rf.step(fit, k=50, trace=False).formula
    assert_allclose(fit.update("~ . - race").update("~ . + race").coef, fit.coef)
    with pytest.raises(rf.DataError, match="contrasts names race"):
        fit.update("~ . - race", contrasts={"race": "contr.sum"})


def test_start_is_not_inherited_by_another_formula(data):
    fit = rf.glm("event ~ u", data, family="binomial", start=[0, 0])
    assert_allclose(fit.update("~ . + v").coef, rf.glm("event ~ u + v", data, family="binomial").coef)
    assert len(fit.add1("~ . + v")) == 2


def test_add1_holds_theta_fixed():
    # add1(MASS::glm.nb(bikers ~ 1, Bikeshare[seq(1, 8645, 20), ]), ~ temp + hum, test = "Chisq")
    table = rf.glm_nb("bikers ~ 1", rf.load_dataset("Bikeshare")[::20]).add1("~ temp + hum", test="Chisq")
    expected = [[500.34978, 5139.3664], [433.63390, 5074.6505], [462.14431, 5103.1609]]
    assert_allclose(table[["Deviance", "AIC"]], expected, rtol=1e-5)  # R finds theta to about 1e-4.


def test_gam_without_smooths_has_term_tables():
    fit = rf.gam("bikers ~ temp + hum", rf.load_dataset("Bikeshare")[::20], family="nb")
    assert_allclose(fit.anova()["Chi.sq"], fit.summary().coefficients["z value"][1:] ** 2)
    assert fit.drop1().index.tolist() == ["<none>", "temp", "hum"]
