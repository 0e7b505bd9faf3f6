"""Reading ``family=``."""

import pytest
import statsmodels.api as sm
from scipy import stats

import rformula_nl as rf
from rformula_nl.estimation.family_argument import format_family, read_family

families, links = sm.families, sm.families.links


class Logit(links.Logit):
    """A user's subclass with the name of a built-in link."""


class Poisson(families.Poisson):
    """A user's subclass with the name of a built-in family."""


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        (families.Poisson, "poisson"),
        (families.Gaussian(links.InversePower()), 'gaussian(link = "inverse")'),
        (families.Binomial(links.Probit()), 'binomial(link = "probit")'),
        (families.Binomial(links.Probit(dbn=stats.cauchy)), 'binomial(link = "cauchit")'),
        (families.Binomial(links.CDFLink(dbn=stats.logistic)), "binomial"),
        (families.Binomial(links.CLogLog()), 'binomial(link = "cloglog")'),
        (families.Poisson(links.Power(0.5), check_link=False), 'poisson(link = "sqrt")'),
        ("binom(link = 'prob')", 'binomial(link = "probit")'),
        ("poisson(log)", "poisson"),
    ],
)
def test_read_family_identifies_family_and_link(argument, expected):
    assert format_family(read_family(argument)) == expected


@pytest.mark.parametrize(
    "argument",
    [
        families.Binomial(links.Probit(dbn=stats.t(3))),
        families.Binomial(links.Probit(dbn=stats.norm(0, 2))),
        families.Binomial(links.LogLog()),
        families.Binomial(Logit()),
        families.Poisson(links.Power(0.4), check_link=False),
        Poisson(),
        links.Log(),
        "gaulss",
    ],
)
def test_read_family_rejects_unsupported_family(argument):
    with pytest.raises(rf.DataError, match="family"):
        read_family(argument)


def test_read_family_rejects_modified_variance():
    family = families.Poisson()
    family.variance = families.varfuncs.mu_squared
    with pytest.raises(rf.DataError, match="variance"):
        read_family(family)
