"""Further families, ML, gamma and scale, against mgcv and MASS."""

from tests.against_r.builders import ITERATED, Case, build_call
from tests.against_r.cases.inference import build_gam_call

RESPONSES = {
    "nb()": "round(3 * cost^2)",
    "nb(2, link = 'sqrt')": "count",
    "tw()": "I(count * cost)",
    "Tweedie(1.4)": "I(count * cost)",
    "betar()": "plogis(y - 1)",
    "scat()": "I(y + log(skew)^3 / 5)",
    "inverse.gaussian(link = 'log')": "cost",
}
# Both searches stop at a small gradient.
TOLERANCES = {"*": 5e-4}


def build_statistics_case(fit):
    r = "c(sum(edf), deviance, null.deviance, sig2, sqrt(Vp[2, 2]), coefficients[2], logLik(fit))"
    python = (
        "(fit := {}).nobs - fit.df_residual, fit.deviance, fit.null_deviance, fit.sigma**2, "
        "fit.vcov.iloc[1, 1] ** 0.5, fit.coef.iloc[1], fit.loglik"
    )
    return Case("value", f"with(fit <- {fit.r}, {r})", f"[{python.format(fit.python)}]", TOLERANCES, package="mgcv")


def build_table_case(fit, tolerances=ITERATED):
    python = f"[*(fit := {fit.python}).summary().coefficients.iloc[:, 1], fit.deviance]"
    return Case("value", f"c(coef(summary(fit <- {fit.r}))[, 2], deviance(fit))", python, tolerances)


NB_FITS = [build_call("glm_nb", f"round(3 * cost^2) ~ {terms}", weights="size") for terms in ("u", "ns(u, 3) + f")]
NB_FITS = [fit._replace(r=fit.r.replace("glm_nb", "MASS::glm.nb")) for fit in NB_FITS]
CASES = [
    *(
        build_statistics_case(build_gam_call(f"{response} ~ g + s(u) + offset(v / 9)", family=family, method=method))
        for family, response in RESPONSES.items()
        for method in ("REML", "ML")
    ),
    *(
        build_statistics_case(build_gam_call(f"{RESPONSES[family]} ~ g + u", family=family, weights="size"))
        for family in ("nb()", "tw()")
    ),
    *(
        build_statistics_case(build_gam_call(formula, **arguments))
        for formula, arguments in [
            ("y ~ g + te(u, v)", {"method": "ML"}),
            ("y ~ g + s(u)", {"method": "REML", "gamma": 1.5}),
            ("y ~ g + s(u)", {"method": "GCV.Cp", "gamma": 1.5}),
            ("count ~ g + s(u)", {"family": "poisson", "scale": 2}),
            ("count ~ g + s(u)", {"family": "negbin(4)", "gamma": 1.4}),
        ]
    ),
    *(
        build_table_case(build_call("glm", f"{response} ~ u + g", family=family))
        for response, family in [
            ("cost", "inverse.gaussian"),
            ("count", "MASS::negative.binomial(3)"),
            ("count", "quasi(link = 'sqrt', variance = 'mu')"),
            ("cost", "quasi(link = 'log', variance = 'mu^2')"),
            ("plogis(y)", "quasi(link = 'probit', variance = 'mu(1-mu)')"),
        ]
    ),
    build_table_case(NB_FITS[1], {"*": 1e-4}),
    Case(
        "value",
        f"unlist(anova({NB_FITS[0].r}, {NB_FITS[1].r})[2, c(2, 4, 6, 7)])",
        f"rf.anova({NB_FITS[0].python}, {NB_FITS[1].python}).iloc[1, [0, 2, 3, 4]]",
        {"*": 1e-4},
    ),
]
