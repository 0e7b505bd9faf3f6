"""mgcv's bases, beside bam(discrete=TRUE), which rounds the predictors."""

from benchmarks.builders import Code, Workload, build_reml_summary

TERMS = {
    **{
        f"three s(x, bs = '{code}')": f"s(x1, bs='{code}') + s(x2, bs='{code}') + s(x3, bs='{code}')"
        for code in ("tp", "ts", "cs", "bs", "cp", "gp", "ds")
    },
    "s(x, z, k = 60)": "s(x1, x2, k=60)",
    "a thin plate of three variables": "s(x1, x2, x3, k=60)",
}
TARGETS = {"three s(x, bs = 'tp')": 1.5}
WORKLOADS = [
    Workload(
        f"{name} (bam)",
        5000,
        build_reml_summary(f"y ~ {terms}", "gaussian", "bam"),
        Code(r="library(mgcv)"),
        target=TARGETS.get(name, 2),
        tolerance=None,
    )
    for name, terms in TERMS.items()
]
