"""Fits, predictions, tables and plots across the interface, at three sizes."""

import numpy as np

from benchmarks import peers
from benchmarks.builders import (
    BINOMIAL,
    MILLION,
    Code,
    Workload,
    assign_fit,
    build_call,
    build_coefficient_table,
    build_gam_summary,
    build_reml_summary,
)

IS_DEFAULT = False
LM, GLM = (
    assign_fit(build_call("lm", "y ~ ns(x1, 5) + poly(x2, 3) + g")),
    assign_fit(build_call("glm", "event ~ ns(x1, 5) + x2 + text", BINOMIAL)),
)
PAIR = Code(f"{LM.python}; small = rf.lm('y ~ x1 + g', data)", f"{LM.r}; small <- lm(y ~ x1 + g, data)")
ONE_ROW = Code(f"{LM.python}; new = data.iloc[:1]", f"{LM.r}; new <- data[1, ]")
GRID = (
    "data.frame(x1=seq(min(data$x1), max(data$x1), length.out=100), "
    "x2=median(data$x2), g=names(which.max(table(data$g))))"
)
IMPORT_PYPLOT = "import matplotlib.pyplot as plt; "


def generate_workloads(row_count):
    plot_templates = "{}.figure.savefig(io.BytesIO()), plt.close(), 0", "png(tempfile()); {}; dev.off(); 0"
    wide_formula = "y ~ " + " + ".join(f"v{j}" for j in range(30))
    yield Workload(
        "spline crossed with a factor",
        row_count,
        build_coefficient_table(build_call("lm", "y ~ ns(x1, 4) * text")),
        peers=(peers.build_glum_peer("y ~ bs(x1, df=4) * C(text)"),),
    )
    yield Workload(
        "text and integer predictors",
        row_count,
        build_coefficient_table(build_call("lm", "y ~ poly(age, 3) + text + cut(age, 5)")),
        peers=(peers.build_glum_peer("y ~ poly(age, 7) + C(text)"),),
    )
    yield Workload(
        "Poisson with an offset",
        row_count,
        build_coefficient_table(build_call("glm", "count ~ bs(x1, 6) + g + offset(log(exposure))", "family='poisson'")),
        peers=(
            peers.build_glum_peer("count ~ bs(x1, df=6) + C(g)", "poisson", offset=lambda data: np.log(data.exposure)),
        ),
    )
    yield Workload(
        "weights and missing rows",
        row_count,
        build_coefficient_table(
            build_call("lm", "y ~ ns(incomplete, 4) + x1 + g", "weights='exposure'", "weights=exposure")
        ),
    )
    yield Workload(
        "30 numeric columns",
        row_count,
        build_coefficient_table(build_call("lm", wide_formula)),
        peers=(peers.build_glum_peer(wide_formula), peers.build_statsmodels_peer(wide_formula)),
    )
    yield Workload(
        "polars input",
        row_count,
        build_coefficient_table(build_call("lm", "y ~ ns(x1, 5) + text")),
        Code("import polars; data = polars.from_pandas(data[['y', 'x1', 'text']])"),
    )
    yield Workload("predict", row_count, Code("fit.predict(data).iloc[0]", "predict(fit, data)[1]"), LM)
    yield Workload(
        "predict with standard errors",
        row_count,
        Code("fit.predict(data, se_fit=True).se_fit.iloc[0]", "predict(fit, data, se.fit=TRUE)$se.fit[1]"),
        LM,
    )
    yield Workload("predict one row", row_count, Code("fit.predict(new).iloc[0]", "predict(fit, new)"), ONE_ROW)
    yield Workload(
        "bands",
        row_count,
        Code("fit.bands('x1').upr.iloc[0]", f"predict(fit, {GRID}, interval='confidence')[1, 3]"),
        LM,
    )
    yield Workload("anova of terms", row_count, Code("fit.anova().iloc[0, 3]", "anova(fit)[1, 4]"), LM)
    yield Workload(
        "anova of two fits", row_count, Code("rf.anova(small, fit).iloc[1, 4]", "anova(small, fit)[2, 5]"), PAIR
    )
    yield Workload(
        "drop1, logistic", row_count, Code("fit.drop1('Chisq').iloc[1, 3]", "drop1(fit, test='Chisq')[2, 4]"), GLM
    )
    yield Workload("Cook's distance", row_count, Code("fit.cooks_distance().max()", "max(cooks.distance(fit))"), LM)
    yield Workload(
        "HC3 errors",
        row_count,
        Code("fit.summary('HC3').coefficients.iloc[1, 1]", "sqrt(sandwich::vcovHC(fit)[2, 2])"),
        LM,
    )
    yield Workload(
        "5-fold CV",
        row_count,
        Code("rf.cv_glm(fit, 5, seed=1).delta[1]", "set.seed(1); boot::cv.glm(data, fit, K=5)$delta[2]"),
        assign_fit(build_call("glm", "y ~ ns(x1, 4) + x2")),
    )
    yield Workload(
        "s() and lo()",
        row_count,
        build_gam_summary(build_call("gam::gam", "y ~ s(x2, 4) + lo(age) + text")),
        tolerance=1e-3,
    )
    yield Workload(
        "plot of terms",
        row_count,
        Code(
            plot_templates[0].format("fit.plot_terms()[0]"),
            plot_templates[1].format("par(mfrow=c(1, 3)); termplot(fit, se=TRUE, rug=TRUE)"),
        ),
        Code(IMPORT_PYPLOT + LM.python, LM.r),
    )
    if row_count < MILLION:  # R would take many minutes or gigabytes.
        yield Workload(
            "lo() of a continuous variable",
            row_count,
            build_gam_summary(build_call("gam::gam", "y ~ lo(x1) + x2")),
            tolerance=1e-3,
        )
        yield Workload(
            "a spline and 300 levels",
            row_count,
            build_coefficient_table(build_call("lm", "y ~ ns(x1, 5) + group")),
            peers=(peers.build_glum_peer("y ~ bs(x1, df=5) + C(group)"),),
        )
        yield Workload(
            "profile intervals", row_count, Code("fit.confint().iloc[1, 1]", "confint(fit)[2, 2]"), GLM, tolerance=1e-3
        )
        yield Workload(
            "te() by REML", row_count, build_reml_summary("y ~ te(x1, x2) + s(x3)", "gaussian"), tolerance=1e-3
        )
        yield Workload(
            "best subsets of 30",
            row_count,
            Code(
                f"rf.regsubsets({wide_formula!r}, data).summary().rss.iloc[-1]",
                f"summary(leaps::regsubsets({wide_formula}, data))$rss[8]",
            ),
        )


WORKLOADS = [workload for row_count in (500, 50_000, MILLION) for workload in generate_workloads(row_count)]
