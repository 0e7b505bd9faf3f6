"""Sandwich covariances of a whole fit, with and without clusters."""

from tests.against_r.builders import EXACT, ITERATED, Case, build_call

FITS = [
    ("lm", "y ~ ns(u, 3) + f", {}, EXACT),
    ("lm", "y ~ u * g", {"weights": "w"}, EXACT),
    ("glm", "count ~ poly(u, 2) + f", {"family": "poisson"}, ITERATED),
    ("glm", "cost ~ u + g", {"family": "Gamma('log')"}, ITERATED),
]


def build_covariance_case(function, formula, arguments, tolerances, kind):
    r_fit = build_call(function, formula, **arguments).r
    python_fit = build_call(function, formula, cluster="site", cov=kind, **arguments).python
    r_kind = f"'{kind}'" if kind else "NULL"
    r = f"sandwich::vcovCL({r_fit}, cluster = data$site, type = {r_kind})"
    return Case("value", r, f"{python_fit}.vcov", tolerances)


CASES = [
    *(build_covariance_case(*fit, kind) for fit in FITS for kind in (None, "HC0", "HC1")),
    # With unequal working weights, R's HC3 is not the cluster jackknife that it is defined to be.
    *(build_covariance_case(*fit, kind) for fit in (FITS[0], FITS[3]) for kind in ("HC2", "HC3")),
]
