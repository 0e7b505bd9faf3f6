"""mgcv's scores, likelihoods, corrected AIC and null deviance, and searches that have several minima."""

from tests.against_r.builders import Case, add_r_arguments, build_call

# At its default tolerance mgcv can stop on a plateau of the criterion.
R_CONTROL = "control = gam.control(newton = list(conv.tol = 1e-9))"
MODELS = [
    ("y ~ s(u) + s(v) + s(skew, bs = 'cr')", {"weights": "w"}),
    ("y ~ 0 + f + s(u)", {}),
    ("y ~ s(u) + s(v) + te(u, v)", {}),
    ("count ~ 0 + f + s(u) + offset(log(w))", {"family": "poisson"}),
    ("count ~ s(u) + s(hour, bs = 'cc')", {"family": "quasipoisson"}),
    ("cbind(hits, size - hits) ~ s(u) + s(site, bs = 're')", {"family": "binomial"}),
    ("cost ~ s(u) + s(v, k = 6)", {"family": "Gamma('log')", "weights": "w"}),
]
PRINTED_SCORE = "float(str(fit.summary()).split('Scale est.')[0].split()[-1])"
# The score is printed to five digits. The likelihood depends to first order on where the search stops.
QUANTITIES = [
    ("fit$gcv.ubre", PRINTED_SCORE, 1e-4),
    ("fit$null.deviance", "fit.null_deviance", 1e-7),
    ("c(logLik(fit), AIC(fit))", "[fit.loglik, fit.aic]", 5e-5),
]
SEARCHES = [
    ("College", "Grad.Rate ~ s(Personal) + s(Room.Board)", "gaussian"),
    ("Carseats", "I(Advertising > 5) ~ s(I(Sales * (CompPrice > 135))) + s(CompPrice)", "binomial"),
    ("Wage", "I(wage > 250) ~ s(I(age * (maritl == '4. Divorced'))) + s(age)", "binomial"),
    ("Boston", "I(tax > 330) ~ s(medv) + s(crim) + s(rm)", "binomial"),
]


def build_case(fit, r, python, tolerance, dataset="simulated", warning=""):
    r_code = f"fit <- {add_r_arguments(fit, R_CONTROL).r}; {r}"
    return Case("value", r_code, f"(lambda fit: {python})({fit.python})", {"*": tolerance}, dataset, "mgcv", warning)


CASES = [
    *(
        build_case(build_call("gam", formula, method=method, **arguments), *quantity)
        for formula, arguments in MODELS
        for method in ("REML", "GCV.Cp")
        for quantity in QUANTITIES
    ),
    *(
        build_case(
            build_call("gam", formula, family=family, method="GCV.Cp"),
            *QUANTITIES[0],
            dataset,
            "Raise k" if dataset == "Carseats" else "",
        )
        for dataset, formula, family in SEARCHES
    ),
]
