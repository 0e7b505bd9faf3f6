"""The bundled data sets."""

import pytest

import rformula_nl as rf


@pytest.mark.parametrize(
    ("name", "shape"),
    {
        "Wage": (3000, 11),
        "Auto": (392, 9),
        "Boston": (506, 13),
        "College": (777, 18),
        "Carseats": (400, 11),
        "Default": (10000, 4),
        "Smarket": (1250, 9),
        "Weekly": (1089, 9),
        "Hitters": (322, 20),
        "Bikeshare": (8645, 15),
        "Portfolio": (100, 2),
        "Caravan": (5822, 86),
        "Credit": (400, 11),
        "OJ": (1070, 18),
        "BrainCancer": (88, 8),
        "Publication": (244, 9),
    }.items(),
)
def test_dataset_shapes_match_islr(name, shape):
    frame = rf.load_dataset(name)
    assert frame.shape == shape
    assert not frame.drop(columns=["Salary", "diagnosis"], errors="ignore").isna().any(axis=None)


@pytest.mark.parametrize(
    ("name", "formula", "expected_coefficient_norm", "expected_deviance"),
    [
        # R with ISLR2: fit <- lm(formula, data); c(sum(abs(coef(fit))), deviance(fit))
        ("Credit", "Balance ~ .", 979.6213655, 3786730.191),
        ("BrainCancer", "time ~ .", 47.53456782, 26597.00715),
        ("Publication", "time ~ .", 130.863625, 94723.09413),
        ("OJ", "LoyalCH ~ Purchase + Store7 + PriceDiff", 1.278115251, 58.62291715),
    ],
)
def test_values_and_reference_levels_match_islr(name, formula, expected_coefficient_norm, expected_deviance):
    fit = rf.lm(formula, rf.load_dataset(name))
    assert fit.coef.abs().sum() == pytest.approx(expected_coefficient_norm, rel=1e-8)
    assert fit.deviance == pytest.approx(expected_deviance, rel=1e-8)


def test_credit_has_second_edition_labels():
    # R: head(ISLR2::Credit, 2)
    assert rf.load_dataset("Credit").loc[:1, ["Own", "Region"]].to_numpy().tolist() == [
        ["No", "South"],
        ["Yes", "West"],
    ]
