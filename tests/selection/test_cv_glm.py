"""`cv_glm` against published values and explicit refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf


def test_cv_glm_and_validation_set_match_islr():
    auto, random = rf.load_dataset("Auto"), rf.RRandom(17)
    train = rf.RRandom(1).sample(392, 196)
    errors = auto.mpg - rf.lm("mpg ~ poly(horsepower, 2)", auto, subset=train).predict(auto)
    assert round((errors.drop(train) ** 2).mean(), 2) == 18.72
    fits = [rf.glm(f"mpg ~ poly(horsepower, {degree})", auto) for degree in (1, 2, 3)]
    assert [round(rf.cv_glm(fit, 10, seed=random).delta[0], 2) for fit in fits] == [24.27, 19.27, 19.35]


@pytest.mark.filterwarnings("ignore:.*extrapolated")
@pytest.mark.parametrize("cost", [None, lambda y, p: np.abs(y - p).mean()])
@pytest.mark.parametrize(
    "terms",
    [
        "poly(u, 2) * g",
        "poly(u, 2):v",
        "0 + poly(u, 2)",
        "ns(u, knots=0.5)",
        "ns(u, 3)",
        "bs(u, knots=quantile(u, 0.5))",
        "I((u - mean(u))^2)",
        "scale(u):v",
        "np.log(skew) + offset(v)",
        "ns(u, knots=0.5) + incomplete",
        "s(u, 3)",
        "lo(u)",
    ],
)
def test_cv_glm_leave_one_out_matches_explicit_refits(data, terms, cost):
    first_rows, formula = data.iloc[:40], f"y ~ {terms}"
    fit = rf.glm(formula, first_rows, weights="w")
    rows, loss = first_rows.loc[fit.fitted.index], cost or (lambda y, p: np.mean((y - p) ** 2))
    predicted = np.array([rf.glm(formula, rows.drop(row), weights="w").predict(rows) for row in rows.index])
    y = rows.y.to_numpy()
    error = loss(y, predicted.diagonal())
    assert_allclose(
        rf.cv_glm(fit, cost=cost).delta,
        [error, error + loss(y, fit.fitted) - np.mean([loss(y, p) for p in predicted])],
    )


def test_cv_glm_assigns_out_of_range_values_to_outer_bins(data):
    folds, errors = data.index % 4, []
    for fold in range(4):
        train, test = data[folds != fold], data[folds == fold]
        clipped = test.assign(u=test.u.clip(train.u.min(), train.u.max()))
        errors.extend(test.y - rf.lm("y ~ cut(u, 5)", train).predict(clipped))
    assert rf.cv_glm(rf.lm("y ~ cut(u, 5)", data), folds=folds).delta[0] == pytest.approx(np.mean(np.square(errors)))
