"""Marginal effects and means, beside marginaleffects and emmeans."""

from benchmarks.builders import BINOMIAL, MILLION, Code, Workload, assign_fit, build_call

FIT = assign_fit(build_call("glm", "event ~ x1 + I(x1^2) + x2 * x3 + text", BINOMIAL))
CALLS = {
    "average slope": Code(
        "fit.estimate_slopes('x1').std_error[0]", "marginaleffects::avg_slopes(fit, variables='x1')$std.error"
    ),
    "marginal means": Code(
        "fit.estimate_means('text').estimate[0]", "summary(emmeans::emmeans(fit, 'text', type='response'))$prob[1]"
    ),
    "Tukey contrasts": Code(
        "fit.estimate_contrasts('text', type='link').p_value[0]",
        "summary(pairs(emmeans::emmeans(fit, 'text')), infer=TRUE)$p.value[1]",
    ),
}
WORKLOADS = [
    Workload(name, row_count, code, FIT, target=5, tolerance=1e-3)
    for name, code in CALLS.items()
    for row_count in (1000, MILLION)
]
