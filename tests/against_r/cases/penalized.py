"""Thin plate splines with sampled knots, nested smooths and unseen random-effect levels."""

from tests.against_r.builders import Case, add_r_arguments, build_call
from tests.against_r.comparison import Tolerance

# Both searches stop at a small gradient, which locates a flat minimum only roughly. The resulting error is uniform
# along a curve. mgcv's p-values of smooths have an absolute error of about 1e-5, and are often exactly 0.
CURVE = Tolerance(1e-4, floor=0.1)
TOLERANCES = {
    "*": 1e-4,
    **dict.fromkeys(("eta", "predictions", "terms", "edf"), CURVE),
    "smooth_p_values": Tolerance(1e-3, min_p_value=1e-4),
}
R_CONTROL = "gam.control(newton = list(conv.tol = 1e-10))"
NESTED_FORMULAS = [
    "y ~ g + s(u, by = g) + te(u, v, by = g, k = 4)",
    "y ~ s(u) + s(v) + te(u, v)",
    "y ~ te(u, v, bs = 'ps') + s(u) + s(v, bs = 'cr')",
    "y ~ s(u) + s(u, v)",
    "y ~ s(u) + s(v) + s(u, v)",
    "y ~ te(u, v) + te(u, hour)",
    "y ~ s(u, bs = 'cr', k = 5, fx = TRUE) + te(u, v, fx = TRUE)",
    "y ~ te(size, u)",
]
CASES = [
    Case(
        "penalized",
        *add_r_arguments(build_call("gam", formula, method="REML"), f"control = {R_CONTROL}"),
        TOLERANCES,
        package="mgcv",
    )
    for formula in NESTED_FORMULAS
]


def build_fitted_case(formula, r_data="data", python_data="data", warning=""):
    """Compare the first 60 fitted values under REML."""
    return Case(
        "value",
        f"head(fitted(gam({formula}, data = {r_data}, method = 'REML', control = {R_CONTROL})), 60)",
        f"rf.gam({formula!r}, {python_data}, method='REML').fitted[:60]",
        {"*": CURVE},
        package="mgcv",
        warning=warning,
    )


# Rounding error decides how mgcv divides the shared function between these terms, but not their sum.
CASES += [build_fitted_case("y ~ s(u, by = w) + te(u, v, by = w)")]

# These are one model. For the second formula mgcv's REML counts the aliased column, which moves the fourth digit.
CASES += [
    build_fitted_case("y ~ s(u)", warning="straight part|linear part|null space")._replace(
        python=build_fitted_case("y ~ u + s(u)").python
    )
]

# 2,400 distinct values, so mgcv samples 2,000 knots.
R_LARGE_DATA = "transform(data[rep(1:400, 6), ], x = u + sin(1:2400) / 7)"
PYTHON_LARGE_DATA = (
    "pd.concat([data] * 6, ignore_index=True).assign(x=lambda data: data.u + np.sin(data.index + 1) / 7)"
)
CASES += [
    build_fitted_case(f"y ~ {term}", R_LARGE_DATA, PYTHON_LARGE_DATA, "Raise k" if term == "s(x, v)" else "")
    for term in ("s(x)", "s(x, sp = 0.1)", "s(x, v)", "s(size, x)", "te(x, v, bs = 'tp')")
]
CASES += [
    Case(
        "value",
        "predict(gam(y ~ s(u) + s(site, bs = 're'), data = data, method = 'REML'), "
        "transform(data[1:9, ], site = 'new'), "
        "se.fit = TRUE)$se.fit",
        "rf.gam(\"y ~ s(u) + s(site, bs = 're')\", data, method='REML')"
        ".predict(data[:9].assign(site='new'), se_fit=True).se_fit",
        {"*": 1e-4},
        package="mgcv",
        warning="random effect is 0",
    )
]
