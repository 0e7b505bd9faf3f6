"""Factors of many levels, random effects and smooths by level, beside bam(discrete=TRUE) and fixest."""

from benchmarks.builders import BINOMIAL, Code, Workload, build_call, build_gam_summary, build_reml_summary


def add_levels(count, power=1):
    """Add a factor `level` with an effect on `y`. A `power` above 1 makes its first levels much larger."""
    python = (
        f"codes = (count * (data.x1 * 7919 % 1) ** {power}).astype(int); "
        "data = data.assign(level=codes.astype('category'), y=data.y + (codes * 0.618 % 1))"
    )
    r = f"codes <- floor(count * ((data$x1 * 7919) %% 1)^{power}); data$level <- factor(codes); "
    return Code(
        python.replace("count", str(count)), f"{r.replace('count', str(count))}data$y <- data$y + (codes * 0.618) %% 1"
    )


def build_bam_workload(name, row_count, formula, target=2, family="gaussian", setup=None):
    timed = build_reml_summary(formula, family, "bam")
    return Workload(f"{name} (bam)", row_count, timed, setup or Code(), target=target, tolerance=None)


RANDOM = "y ~ s(x2) + s(level, bs='re')"
FIXED = "y ~ x2 + x3 + level"
WORKLOADS = [
    build_bam_workload("s(x) and a random effect of 300 levels", 20_000, RANDOM, 5, setup=add_levels(300)),
    build_bam_workload("the same, 2,000 levels", 40_000, RANDOM, 10, setup=add_levels(2000)),
    build_bam_workload(
        "random intercepts and slopes, 500 unequal levels",
        50_000,
        f"{RANDOM} + s(level, x3, bs='re')",
        setup=add_levels(500, power=3),
    ),
    build_bam_workload("g + s(x, by = g), 20 levels", 20_000, "y ~ g + s(x1, by=g)", 3),
    build_bam_workload(
        "logistic te(x, z, k = 8) + s(w)", 200_000, "event ~ te(x1, x2, k=8) + s(x3)", family="binomial"
    ),
    build_bam_workload("Poisson, three s(x)", 200_000, "count ~ s(x1) + s(x2) + s(x3)", 3, "poisson"),
    Workload(
        "lm with a factor of 3,000 levels (fixest)",
        500_000,
        Code(
            f"{build_call('lm', FIXED).python}.summary().coefficients.loc['x2', 'Std. Error']",
            "fixest::se(fixest::feols(y ~ x2 + x3 | level, data, vcov='iid', nthreads=2))[1]",
        ),
        add_levels(3000),
    ),
    Workload(
        "logistic, a factor of 3,000 levels (fixest)",
        500_000,
        Code(
            f"{build_call('glm', 'event ~ x2 + x3 + level', BINOMIAL).python}.summary().coefficients.iloc[1, 0]",
            "coef(fixest::feglm(event ~ x2 + x3 | level, data, 'binomial', vcov='iid', nthreads=2))[1]",
        ),
        add_levels(3000),
        tolerance=1e-4,
    ),
    Workload(
        "thirty s(x, 4)",
        5000,
        build_gam_summary(build_call("gam::gam", "y ~ " + " + ".join(f"s(v{index}, 4)" for index in range(30)))),
        tolerance=1e-4,
    ),
]
