"""Prediction intervals, tests of smooths and random effects in each family, and comparisons of mgcv's fits."""

from tests.against_r.builders import EXACT, Case, add_r_arguments, build_call
from tests.against_r.cases.penalized import R_CONTROL, TOLERANCES


def build_gam_call(formula, **arguments):
    return add_r_arguments(build_call("gam", formula, **arguments), f"control = {R_CONTROL}")


WEIGHTED = build_call("lm", "y ~ ns(u, 3) + f", weights="w")
SMOOTH_FITS = [
    build_gam_call("y ~ s(u) + s(v) + s(site, bs = 're') + s(f, bs = 're') + s(o, bs = 're')", method="REML"),
    build_gam_call("y ~ s(u) + s(hour, bs = 'cc') + s(skew, bs = 'cr') + g", method="GCV.Cp", weights="w"),
    build_gam_call("count ~ s(u) + s(v, bs = 'ps') + f", method="GCV.Cp", family="poisson"),
    build_gam_call("cost ~ s(u) + s(v, k = 6) + f", method="REML", family="Gamma('log')"),
    build_gam_call("event ~ s(u) + s(v) + s(site, bs = 're')", method="REML", family="binomial"),
    # Under this link, some rows have negative observed information.
    build_gam_call("cost ~ s(u) + f", method="REML", family="Gamma('identity')"),
]
SMALL, LARGE = (build_gam_call(formula, method="REML") for formula in ("y ~ s(u)", "y ~ s(u) + s(v)"))
CASES = [
    *(
        Case(
            "value",
            f"head(predict({WEIGHTED.r}, interval = '{interval}', level = 0.8), 20)",
            f"{WEIGHTED.python}.predict(interval='{interval}', level=0.8).head(20)",
            EXACT,
        )
        for interval in ("confidence", "prediction")
    ),
    *(Case("penalized", *fit, TOLERANCES, package="mgcv") for fit in SMOOTH_FITS),
    Case(
        "table",
        f"anova({SMALL.r}, {LARGE.r}, test = 'F')",
        f"rf.anova({SMALL.python}, {LARGE.python}, test='F')",
        TOLERANCES,
        package="mgcv",
    ),
]
