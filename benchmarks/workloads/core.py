"""The main fits, on the book's data sets and on a million rows."""

from benchmarks import peers
from benchmarks.builders import (
    BINOMIAL,
    MILLION,
    Code,
    Workload,
    build_call,
    build_coefficient_table,
    build_gam_summary,
    build_reml_summary,
)

SPLINES = "ns(x1, df=10) + bs(x2, df=10) + poly(x3, 4) + g"
GLUM_SPLINES = "bs(x1, df=10) + bs(x2, df=10) + poly(x3, 4) + C(g)"
PATSY_SPLINES = "bs(x1, df=10) + bs(x2, df=10) + bs(x3, df=4) + g"
CUBIC_SMOOTHS = " + ".join(f"s(x{j}, bs='cr', k=20)" for j in (1, 2, 3))

WORKLOADS = [
    Workload(
        "lm with a spline",
        "Wage",
        build_coefficient_table(build_call("lm", "wage ~ ns(age, df=4) + year + education")),
        peers=(peers.build_statsmodels_peer("wage ~ bs(age, df=4) + year + education"),),
        target=3,
    ),
    Workload(
        "logistic polynomial",
        "Wage",
        build_coefficient_table(build_call("glm", "I(wage > 250) ~ poly(age, 4)", BINOMIAL)),
        target=3,
    ),
    Workload(
        "GAM of fixed df",
        "Wage",
        build_gam_summary(build_call("gam::gam", "wage ~ s(year, 4) + s(age, 5) + education")),
        peers=(peers.Peer("pygam", peers.fit_pygam_on_wage),),
        target=3,
        tolerance=1e-4,
    ),
    Workload(
        "GAM by REML",
        "Wage",
        build_reml_summary("wage ~ s(age) + s(year, k=5) + education", "gaussian"),
        tolerance=1e-3,
    ),
    Workload(
        "logistic GAM by REML",
        "Wage",
        build_reml_summary("I(wage > 250) ~ s(age) + jobclass", "binomial"),
        tolerance=1e-3,
    ),
    Workload(
        "smoothing spline by CV",
        "Wage",
        Code("rf.smooth_spline(data.age, data.wage, cv=True).df", "smooth.spline(data$age, data$wage, cv=TRUE)$df"),
        target=1,
        tolerance=2e-3,
    ),
    Workload(
        "loess with standard errors",
        "Wage",
        Code(
            "rf.loess('wage ~ age', data, span=0.2).predict({'age': range(18, 81)}, se_fit=True).se_fit.sum()",
            "sum(predict(loess(wage ~ age, data, span=0.2), data.frame(age=18:80), se=TRUE)$se.fit)",
        ),
        target=10,
        tolerance=2e-3,
    ),
    Workload(
        "10-fold CV of ten splines",
        "Wage",
        Code(
            "sum(rf.cv_glm(rf.glm(f'wage ~ ns(age, df={k})', data), K=10, seed=1).delta[0] for k in range(1, 11))",
            "sum(sapply(1:10, function(k) {set.seed(1); "
            "boot::cv.glm(data, glm(as.formula(sprintf('wage ~ ns(age, df=%d)', k)), data=data), K=10)$delta[1]}))",
        ),
        target=10,
    ),
    Workload(
        "leave-one-out of five polynomials",
        "Auto",
        Code(
            "sum(rf.cv_glm(rf.glm(f'mpg ~ poly(horsepower, {k})', data)).delta[0] for k in range(1, 6))",
            "sum(sapply(1:5, function(k) "
            "boot::cv.glm(data, glm(as.formula(sprintf('mpg ~ poly(horsepower, %d)', k)), data=data))$delta[1]))",
        ),
        target=100,
    ),
    Workload(
        "lm of three bases and a factor",
        MILLION,
        build_coefficient_table(build_call("lm", f"y ~ {SPLINES}")),
        peers=(peers.build_glum_peer(f"y ~ {GLUM_SPLINES}"), peers.build_statsmodels_peer(f"y ~ {PATSY_SPLINES}")),
        target=4,
    ),
    Workload(
        "the same, logistic",
        MILLION,
        build_coefficient_table(build_call("glm", f"event ~ {SPLINES}", BINOMIAL)),
        peers=(peers.build_glum_peer(f"event ~ {GLUM_SPLINES}", "binomial"),),
    ),
    Workload(
        "three s(x, 5) and a factor",
        MILLION,
        build_gam_summary(build_call("gam::gam", "y ~ s(x1, 5) + s(x2, 5) + s(x3, 5) + g")),
        target=10,
        tolerance=1e-3,
    ),
    Workload(
        "three smooths by REML (bam)",
        MILLION,
        build_reml_summary(f"y ~ {CUBIC_SMOOTHS}", "gaussian", "bam"),
        peers=(peers.build_gamrs_peer("y", "gaussian"),),
        tolerance=None,  # bam rounds the predictors and moves the knots, so it fits a different model.
    ),
    Workload(
        "the same, logistic (bam)",
        MILLION,
        build_reml_summary(f"event ~ {CUBIC_SMOOTHS}", "binomial", "bam"),
        peers=(peers.build_gamrs_peer("event", "binomial"),),
        target=4,
        tolerance=None,  # bam rounds the predictors and moves the knots, so it fits a different model.
    ),
    Workload(
        "smoothing spline by GCV",
        MILLION,
        Code("rf.smooth_spline(data.x1, data.y).cv_crit", "smooth.spline(data$x1, data$y)$cv.crit"),
        peers=(peers.Peer("scatter_smooth", peers.fit_scatter_smooth),),
        target=10,
        tolerance=1e-4,
    ),
    Workload(
        "loess, fitted values",
        MILLION,
        Code(
            "rf.loess('y ~ x1', data, span=0.3).fitted.std()",
            "sd(fitted(loess(y ~ x1, data, span=0.3, statistics='none')))",
        ),
    ),
    Workload(
        "a spline and 300 levels",
        MILLION,
        Code(build_coefficient_table(build_call("lm", "y ~ ns(x1, df=10) + group")).python),
        peers=(peers.build_glum_peer("y ~ bs(x1, df=10) + C(group)"),),
        target=1,
    ),
]
