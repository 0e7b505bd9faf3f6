"""P-values far below the machine epsilon, from each reference distribution."""

from tests.against_r.builders import EXACT, ITERATED, Case, build_call, build_method_call

LINEAR = build_call("lm", "wage ~ poly(age, 3) + education + health_ins")
LOGISTIC = build_call("glm", "health_ins ~ logwage + education", family="binomial")
GAMMA = build_call("glm", "wage ~ poly(age, 2) + education", family="Gamma('log')")
CASES = [
    Case("linear", *LINEAR, EXACT, "Wage"),
    *(Case("linear", *fit, ITERATED, "Wage") for fit in (LOGISTIC, GAMMA)),
    *(
        Case("table", *build_method_call(method, fit, test), ITERATED, "Wage")
        for fit, test in ((LINEAR, "F"), (LOGISTIC, "Chisq"), (GAMMA, "F"))
        for method in ("anova", "drop1")
    ),
    Case("table", *build_method_call("anova", build_call("lm", "wage ~ age"), "F", LINEAR), EXACT, "Wage"),
    Case(
        "quantities",
        f"f <- summary({LINEAR.r})$fstatistic; list(p_values = pf(f[1], f[2], f[3], lower.tail = FALSE))",
        f"{{'p_values': {LINEAR.python}.summary().fstatistic.pvalue}}",
        EXACT,
        "Wage",
    ),
    # Without a penalty mgcv's test has an integer rank, and an exact F distribution.
    Case(
        "quantities",
        "list(p_values = summary(gam(wage ~ s(age, fx = TRUE, k = 5) + education, data = data))$s.table[, 4])",
        "{'p_values': rf.gam('wage ~ s(age, fx = TRUE, k = 5) + education', data).summary().smooth_terms['p-value']}",
        ITERATED,
        "Wage",
        "mgcv",
    ),
]
