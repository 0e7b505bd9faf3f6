"""Small fits, resampling and small tables, whose time is mostly the fixed cost of a call."""

from benchmarks.builders import BINOMIAL, Code, Workload, assign_fit, build_call, build_coefficient_table

LM = assign_fit(build_call("lm", "mpg ~ ns(horsepower, 4) + weight + factor(origin)"))

WORKLOADS = [
    Workload("lm with its summary", "Auto", build_coefficient_table(build_call("lm", "mpg ~ horsepower"))),
    Workload(
        "1,000 bootstrap refits of an lm",
        "Auto",
        Code(
            "rf.boot(data, lambda d, rows: rf.lm('mpg ~ horsepower', d, subset=rows).coef, 1000, seed=1).t.iloc[-1, 1]",
            "set.seed(1); "
            "boot::boot(data, function(d, rows) coef(lm(mpg ~ horsepower, d, subset=rows)), 1000)$t[1000, 2]",
        ),
    ),
    Workload(
        "logistic leave-one-out",
        "Weekly",
        Code("rf.cv_glm(fit).delta[1]", "boot::cv.glm(data, fit)$delta[2]"),
        assign_fit(build_call("glm", "Direction ~ Lag1 + Lag2", BINOMIAL)),
        target=10,
    ),
    Workload(
        "10-fold CV of a polynomial",
        "Auto",
        Code("rf.cv_glm(fit, 10, seed=1).delta[1]", "set.seed(1); boot::cv.glm(data, fit, K=10)$delta[2]"),
        assign_fit(build_call("glm", "mpg ~ poly(horsepower, 2)")),
    ),
    Workload("confint of an lm", "Auto", Code("fit.confint().iloc[1, 1]", "confint(fit)[2, 2]"), LM),
    Workload("printed summary", "Auto", Code("str(fit.summary()), 0", "capture.output(summary(fit)); 0"), LM),
    Workload(
        "loess of two predictors",
        10_000,
        Code("rf.loess('y ~ x1 + x2', data).fitted.std()", "sd(fitted(loess(y ~ x1 + x2, data, statistics='none')))"),
        target=1,
    ),
    Workload(
        "loess",
        "Auto",
        Code("rf.loess('mpg ~ weight', data).fitted.std()", "sd(fitted(loess(mpg ~ weight, data)))"),
    ),
]
