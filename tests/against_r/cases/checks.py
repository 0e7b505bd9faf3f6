"""mgcv's checks, and predictions with ``exclude`` and ``unconditional``."""

from tests.against_r.builders import Case, build_call
from tests.against_r.comparison import Tolerance

# Both searches for the smoothing parameters stop at a small gradient, and not at the same point.
SELECTED = {"*": Tolerance(2e-3, floor=1e-2)}
ADDITIVE = build_call("gam", "y ~ f + s(u) + s(v, bs = 'cr') + s(hour, bs = 'cc')", method="REML", weights="w")
COUNTS = build_call("gam", "count ~ te(u, hour) + s(v, by = g) + g + offset(log(w))", family="poisson", method="REML")
SURFACE = build_call("gam", "cost ~ s(u, v, k = 15) + s(hour, by = w)", family="Gamma(link = 'log')", method="REML")
NONCANONICAL = build_call("gam", "hits ~ s(u) + s(hour)", family="negbin(2)", method="REML")
MIXED = build_call("gam", "y ~ f + s(u) + s(v) + s(site, bs = 're')", method="REML")


def build_case(r, python):
    return Case("value", r, python, SELECTED, package="mgcv")


def build_prediction_case(fit, r_arguments, python_arguments):
    r = f"sapply(predict({fit.r}, head(data, 8), se.fit = TRUE, {r_arguments}), c)"
    return build_case(r, f"{fit.python}.predict(data.head(8), se_fit=True, {python_arguments})")


def build_components_case(formula, **arguments):
    fit = build_call("gam", formula, **arguments)
    return build_case(f"{{capture.output(v <- gam.vcomp({fit.r})); v$vc}}", f"{fit.python}.gam_vcomp()")


CASES = [
    build_components_case("y ~ te(u, hour) + s(v, sp = 2) + s(site, bs = 're')", method="REML"),
    build_components_case("y ~ s(u) + s(site, bs = 're')", method="ML", weights="w"),
    build_components_case("hits ~ s(u, bs = 'cr') + s(site, bs = 're')", family="poisson", method="REML"),
    build_components_case("cost ~ s(u) + s(site, bs = 're')", family="Gamma(link = 'log')", method="REML"),
    *(build_case(f"k.check({f.r})[, 1:3]", f"{f.python}.k_check().iloc[:, :3]") for f in (ADDITIVE, COUNTS, SURFACE)),
    *(build_case(f"concurvity({fit.r})", f"{fit.python}.concurvity()") for fit in (ADDITIVE, COUNTS, SURFACE)),
    build_case(
        f"do.call(rbind, concurvity({COUNTS.r}, full = FALSE))",
        f"np.vstack(list({COUNTS.python}.concurvity(full=False).values()))",
    ),
    *(
        build_prediction_case(fit, "unconditional = TRUE", "unconditional=True")
        for fit in (ADDITIVE, MIXED, NONCANONICAL)
    ),
    build_prediction_case(MIXED, "exclude = 's(site)', unconditional = TRUE", "exclude='s(site)', unconditional=True"),
    build_prediction_case(MIXED, "exclude = c('f', '(Intercept)')", "exclude=['f', '(Intercept)']"),
    build_prediction_case(COUNTS, "exclude = 's(v):gno', type = 'response'", "exclude='s(v):gno', type='response'"),
]
