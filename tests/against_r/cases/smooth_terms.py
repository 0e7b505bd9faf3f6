"""mgcv's interactions, factor smooths, linked and fully penalized smooths, and the arguments select, knots and sp."""

from tests.against_r.builders import Case, add_r_arguments, build_call
from tests.against_r.cases.penalized import CURVE, R_CONTROL, TOLERANCES


def build_fit(formula, r="", python=""):
    call = add_r_arguments(build_call("gam", formula, method="REML"), f"control = {R_CONTROL}{r and ', ' + r}")
    return call._replace(python=f"{call.python[:-1]}{python and ', ' + python})")


FITS = [
    build_fit("y ~ s(u, bs = 'ts') + s(v, bs = 'ts') + s(hour, pc = 3)"),
    build_fit("y ~ f + s(u, by = f, id = 1)"),
    build_fit("y ~ s(u, id = 1) + s(w, id = 1)"),
    build_fit("y ~ s(v) + s(u, f, bs = 'fs', m = 1)"),
    build_fit("y ~ s(u) + s(f, u, bs = 'sz', id = 1, xt = list(bs = 'cr'))"),
    build_fit("y ~ te(u, f, bs = c('cr', 're')) + s(v)"),
    build_fit("y ~ te(u, v, bs = 'ts', k = 4)"),
    build_fit("y ~ ti(u, k = 8) + ti(v, k = 8) + ti(u, v, bs = c('tp', 'ps'), sp = c(1, 2))"),
    build_fit("y ~ te(u, v, hour, d = c(2, 1), k = c(10, 4))"),
    build_fit("y ~ s(u, sp = c(-1, 2)) + s(hour, bs = 'cr', sp = c(-1, 1))", "select = TRUE", "select=True"),
    build_fit("y ~ s(u) + s(site, v, bs = 're') + s(v)", "sp = c(-1, 30, 0.5)", "sp=[-1, 30, 0.5]"),
    build_fit("y ~ s(f, u, bs = 'sz', by = w, sp = c(1, 2, 3))"),
    build_fit("y ~ s(hour, bs = 'cc')", "knots = list(hour = c(0, 24))", "knots={'hour': [0, 24]}"),
]
CASES = [Case("penalized", *fit, TOLERANCES, package="mgcv") for fit in FITS]
CASES += [
    Case("value", f"unname({fit.r}${name})", f"{fit.python}.{name}.to_numpy()", {"*": tolerance}, package="mgcv")
    for fit in (FITS[0], FITS[2], FITS[5], FITS[9])
    for name, tolerance in (("sp", 1e-3), ("edf", CURVE))
]
