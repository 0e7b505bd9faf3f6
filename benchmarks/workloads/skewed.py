"""Smooths and families on a log-normal predictor and an unbalanced factor, at three sizes, beside bam."""

from benchmarks.builders import MILLION, Code, Workload, build_reml_summary

IS_DEFAULT = False
SKEW = Code(
    "import numpy as np; "
    "data = data.assign(x2=np.exp(data.x2), level=(12 * (data.x1 * 7919 % 1) ** 3).astype(int).astype('category'))",
    "library(mgcv); data$x2 <- exp(data$x2); data$level <- factor(floor(12 * ((data$x1 * 7919) %% 1)^3))",
)
MODELS = {
    "three s(x)": ("y ~ s(x1) + s(x2) + s(x3)", "gaussian"),
    "s(x, z)": ("y ~ s(x2, x3)", "gaussian"),
    "two s(x) and ti(x, z)": ("y ~ s(x1) + s(x2) + ti(x1, x2)", "gaussian"),
    "a smooth by level": ("y ~ level + s(x2, by=level)", "gaussian"),
    "a factor smooth": ("y ~ s(x1) + s(x1, level, bs='fs', k=5)", "gaussian"),
    "logistic, a random effect": ("event ~ s(x2) + s(level, bs='re')", "binomial"),
    "nb": ("overdispersed ~ s(x1) + s(x2) + level", "nb"),
    "tw": ("amount ~ s(x1) + s(x2) + level", "tw"),
    "scat": ("heavy ~ s(x1) + s(x2) + level", "scat"),
}
WORKLOADS = [
    Workload(name, row_count, build_reml_summary(formula, family, "bam"), SKEW, tolerance=None)
    for row_count in (500, 50_000, MILLION)
    for name, (formula, family) in MODELS.items()
]
