"""Local regression."""

from tests.against_r.builders import ITERATED, Case, RCode, add_r_arguments, build_call

LOESS_FITS = [
    *(
        build_call("loess", f"y ~ {x}", span=span, degree=degree)
        for x in ("u", "skew", "age")
        for span, degree in ((0.25, 2), (0.6, 1), (2, 2))
    ),
    build_call("loess", "y ~ u", span=0.3, degree=0, surface="direct"),
    build_call("loess", "y ~ u", weights=RCode("w")),
    build_call("loess", "y ~ u", weights=RCode("w"), surface="direct"),
    build_call("loess", "y ~ v", family="symmetric"),
    build_call("loess", "y ~ u + v + hour", degree=1, surface="direct"),
    build_call("loess", "y ~ u * v", span=1.5, surface="direct", normalize=False),
    build_call("loess", "y ~ u + v"),
    build_call("loess", "y ~ age + skew", span=0.2, degree=1),
    build_call("loess", "y ~ size + age", span=0.4, degree=0, normalize=False),
    build_call("loess", "y ~ u + v", span=0.4, family="symmetric", weights=RCode("w")),
    build_call("loess", "y ~ u + hour", span=3),
    build_call("loess", "y ~ u + v + age", span=0.5),
    # The limit on the number of vertices leaves some cells unsplit.
    build_call("loess", "y ~ u + v + hour + skew", span=0.1, degree=1),
]
LO_TERMS = [
    build_call("gam", "y ~ lo(u, v) + f"),
    build_call("gam", "y ~ lo(u, v, degree = 2, span = 0.7)", weights="w"),
    build_call("gam", "y ~ lo(u, v, skew, span = 0.6)"),
    build_call("gam", "event ~ lo(u, v)", family="binomial"),
]
CASES = [
    *(Case("loess", *add_r_arguments(fit, "statistics = 'exact'"), ITERATED) for fit in LOESS_FITS),
    *(
        Case(
            "value",
            f"with({r}, c(fitted.values, df.residual))",
            f"[*(fit := {python}).fitted, fit.df_residual]",
            {"*": 1e-4},
            package="gam",
        )
        for r, python in LO_TERMS
    ),
    Case(
        "value",
        "fitted(loess(y ~ u + v, data, weights = w0))",
        "rf.loess('y ~ u + v', data, weights='w0').fitted",
        ITERATED,
    ),
    Case(
        "value",
        "fitted(loess(y ~ u + v, data, surface = 'direct', family = 'symmetric'))",
        "rf.loess('y ~ u + v', data, surface='direct', family='symmetric').fitted",
        ITERATED,
    ),
]
