"""Families with estimated parameters, beside bam(discrete=TRUE) and MASS."""

from benchmarks.builders import Code, Workload, build_call, build_coefficient_table, build_reml_summary

RESPONSES = {"nb": "overdispersed", "tw": "amount", "betar": "share", "scat": "heavy"}
NB_FIT = build_call("glm_nb", f"{RESPONSES['nb']} ~ ns(x1, 5) + g")
WORKLOADS = [
    *(
        Workload(
            f"{family}, two smooths and a factor ({function})",
            3000,
            build_reml_summary(f"{response} ~ s(x1) + s(x2) + text", family, function),
            Code(r="library(mgcv)"),
            target=3,
            tolerance=1e-3 if function == "gam" else None,
        )
        for family, response in RESPONSES.items()
        for function in ("bam", "gam")
    ),
    Workload(
        "nb, three smooths (bam)",
        500_000,
        build_reml_summary(f"{RESPONSES['nb']} ~ s(x1) + s(x2) + s(x3)", "nb", "bam"),
        Code(r="library(mgcv)"),
        target=3,
        tolerance=None,
    ),
    Workload(
        "glm_nb, a spline and a factor",
        200_000,
        build_coefficient_table(NB_FIT._replace(r=NB_FIT.r.replace("glm_nb", "MASS::glm.nb"))),
        target=5,
        tolerance=1e-4,
    ),
]
