"""rcs, marginal means and effects, and tests of hypotheses, against rms, emmeans, marginaleffects and car."""

from tests.against_r.builders import EXACT, ITERATED, Case, build_call

LINEAR = build_call("lm", "y ~ f * g + ns(u, 3) + flag + event + log(skew)", weights="w")
POISSON = build_call("glm", "count ~ f * poly(u, 2) + o + factor(size) + offset(log(w))", family="poisson")
LOGISTIC = build_call("glm", "event ~ g * (u + I(u^2)) + f + log(skew)", family="binomial")
SMOOTH = build_call("gam", "count ~ s(u) + f", family="poisson", method="REML")
COLUMNS = "[['estimate', 'std_error', 'conf_low', 'conf_high', 'p_value']]"
# marginaleffects differentiates numerically twice. R's studentized range is accurate to about 1e-8.
DIFFERENCED, TUKEY = {"*": 2e-3}, {"*": 1e-4}
# Samples that reach each rule for the knots: few rows, few values, and ties at the ends or inside.
SAMPLES = ["u", "u[1:40]", "size", "age", "pmax(v, 0)", "pmin(v, 0.5)", "pmin(pmax(v, -1), 1)", "pmax(v, 0)[1:60]"]


def build_knots_case(sample, count):
    expression, _, stop = sample.partition("[1:")
    rows = stop.rstrip("]") or "400"
    formula = f"~ rms::rcs({expression}, {count})"
    r, python = f"model.matrix({formula}, head(data, {rows}))", f"rf.model_matrix({formula!r}, data.head({rows}))"
    return Case("value", f"colSums({r}^2)", f"({python} ** 2).sum()", EXACT)


def build_means_case(fit, by, scale):
    means = f"emmeans::emmeans({fit.r}, 'f', by = {by!r}, type = {scale!r}, data = data)".replace("None", "NULL")
    r = f"as.matrix(Filter(is.numeric, as.data.frame(summary({means}, infer = TRUE)))[c(1, 2, 4, 5)])"
    python = f"{fit.python}.estimate_means('f', by={by!r}, type={scale!r}){COLUMNS}.iloc[:, :4]"
    return Case("value", r, python, ITERATED)


def build_contrasts_case(fit, by, adjust):
    means = f"emmeans::regrid(emmeans::emmeans({fit.r}, 'f', by = {by!r}, data = data))"
    table = f"as.data.frame(summary(pairs({means}, adjust = {adjust!r}), infer = TRUE))"
    python = f"{fit.python}.estimate_contrasts('f', by={by!r}, adjust={adjust!r}){COLUMNS}"
    return Case("value", f"as.matrix({table}[c(3, 4, 6, 7, 9)])", python, TUKEY)


def build_slopes_case(fit, variable, by, scale="response", package=""):
    arguments = f"variables = {variable!r}, by = {by!r}, type = {scale!r}".replace("None", "TRUE")
    table = f"marginaleffects::avg_slopes({fit.r}, {arguments}, newdata = data, numderiv = 'fdcenter')"
    python = f"{fit.python}.estimate_slopes({variable!r}, by={by!r}, type={scale!r}){COLUMNS}.iloc[:, :2]"
    rows = "order(match(contrast, c('mid - low', 'high - low')))"
    r = f"with({table}, cbind(estimate, std.error)[{rows}, ])"
    return Case("value", r, python, DIFFERENCED, package=package)


def build_anova_case(fit, kind, test=None):
    r_test = f", test.statistic = {test!r}" if test else ""
    python = f"{fit.python}.anova({test!r}, type={kind})"
    return Case(
        "value",
        f"log(na.omit(rev(car::Anova({fit.r}, type = {kind}{r_test}))[[1]]))",
        f"np.log({python}.iloc[:, -1].dropna())",
        ITERATED,
    )


HYPOTHESES = ["fmid - fhigh = 0.1", "2 gyes:I(u^2) + log(skew) = -1e-1", "(Intercept)"]
CASES = [
    *(build_knots_case(sample, count) for sample in SAMPLES for count in (3, 4, 5)),
    build_knots_case("u", 7),
    *(build_means_case(*arguments) for arguments in [(LINEAR, "g", "link"), (POISSON, None, "response")]),
    build_means_case(LOGISTIC, "g", "response"),
    *(build_contrasts_case(LINEAR, "g", adjust) for adjust in ("tukey", "bonferroni", "holm", "sidak", "none")),
    build_contrasts_case(LOGISTIC, "g", "tukey"),
    *(
        build_slopes_case(LOGISTIC, *arguments)
        for arguments in [("u", "g"), ("skew", None), ("f", None), ("u", None, "link")]
    ),
    *(build_slopes_case(LINEAR, variable, None) for variable in ("event", "flag", "u")),
    build_slopes_case(SMOOTH, "u", "f", package="mgcv"),
    *(build_anova_case(fit, kind) for fit in (LINEAR, LOGISTIC) for kind in (2, 3)),
    *(build_anova_case(LOGISTIC, 2, test) for test in ("F", "Wald")),
    Case(
        "value",
        f"car::linearHypothesis({LOGISTIC.r}, c({str(HYPOTHESES)[1:-1].replace('1e-1', '0.1')}))$Chisq[2]",
        f"{LOGISTIC.python}.test_hypothesis({HYPOTHESES}).Chisq",
        ITERATED,
    ),
]
