"""Formula functions on awkward input, and random streams with vector parameters."""

from tests.against_r.builders import EXACT, Case

# The same columns as DATA in tests/expressions/evaluation.py.
R_DATA = """list(x = c(2.5, -1, 0, 2.5, 7.25, -3.5, 0.5, 1), z = c(3, 1, 4, 1, 5, 9, 2, 6),
m = c(3, NA, 1, 3, NA, -2, 0, 1), p = c(0, 0.1, 0.5, 0.975, 1, NA, 1.5, 0.3),
s = c("b", "A", NA, "a", "b", "T", "false", "c"), b = c(TRUE, FALSE, NA, TRUE, TRUE, FALSE, FALSE, TRUE),
f = factor(c("lo", "hi", "lo", NA, "mid", "hi", "lo", "mid"), c("lo", "mid", "unused", "hi")),
g = factor(c("u", "v", "u", "u", "v", "v", "u", "v")))"""

EXPRESSIONS = """
log(x); log(z, 3); log(base = z, 8); log(z, b = 2); log(z, ); log(b); log(8, x)
round(x); round(x * 6.037, 1.6); round(x * 60.37, -1); round(x / 3, z); round(m, 400); round(d = 1, x); round(x, m)
signif(x * 6.037, 0); signif(x / 7); signif(x / 7, 2.5); signif(m * 1234, 2); signif(x / 0, 2); signif(x / 7, m)
pnorm(x, 1, 2); pnorm(x, 1, 2, FALSE, TRUE); pnorm(q = m, sd = z); pnorm(x, 2.5, 0); pnorm(1, 0, x); pnorm(x, , 3)
qnorm(p); qnorm(p, 1, 2, lower = FALSE); qnorm(x, log.p = TRUE); qnorm(p, 1, 0); qnorm(p, 1, -1); qnorm(p, m)
plogis(x, 1, 2); plogis(x, lower.tail = FALSE, log.p = TRUE); plogis(z, 0, x); qlogis(p, 1, 2, FALSE)
qlogis(x, log = TRUE); qlogis(p, 1, 0); dnorm(x, 1, 2, TRUE); dnorm(x, 2.5, 0); dnorm(m, 0, x)
gamma(x); lgamma(x); factorial(x); atan2(x = z, m); sinpi(x); cospi(x); sign(m); trunc(x); ceiling(x); floor(x)
abs(b); sqrt(x); expm1(m); log1p(x); log2(x); log10(x); acosh(x); atanh(x); asin(x); tan(x); tanh(m)
pmax(m, 0); pmax(m, x, 1, na.rm = TRUE); pmin(0, m, na.rm = 1); pmin(x); pmax(b, 0.5); xor(b, x); xor(x / 0, -1 / 0)
ifelse(b, x, 0); ifelse(m, "y", s); ifelse(no = 1, b, m); ifelse(b, b, FALSE); ifelse(b, f, g); ifelse(b, f, "other")
as.logical(m); as.logical(s); as.logical(b); is.finite(m / x); is.na(f); as.vector(f); offset(object = x)
cbind(x, 1, b); cbind(cbind(x, z), m); length(cbind(x, z)); length(f); nrow(cbind(x, z))
mean(x); mean(x, 0.2); mean(x, 0.9); mean(m, , TRUE); mean(b, na = TRUE); median(m, TRUE); median(x); sd(m, TRUE)
sd(1); var(x, z); var(m, x, TRUE); var(m, na.rm = TRUE); var(x, m, use = "complete"); var(x, NULL)
mad(x); mad(x, 0); mad(x, 1, 1); mad(z, low = TRUE); mad(z, hi = TRUE); mad(m, na.rm = TRUE); IQR(x); IQR(m, TRUE, 6)
min(x, z, -9); max(m, b, na.rm = TRUE); sum(x, TRUE); sum(x[x > 99]); prod(z, 2); range(m, x, na.rm = TRUE)
range(m / x, finite = TRUE); cumsum(m); cumsum(b); diff(x); diff(m, 2); diff(x, 1, 2); diff(x, d = 3); diff(x, 9)
quantile(x); quantile(m, 0.3, TRUE, FALSE, 6); quantile(1:100, 0.29, type = 2); quantile(c(z, Inf), c(0.875, 1))
sort(m); sort(m, TRUE); sort(m, na.last = TRUE); sort(m, TRUE, FALSE); sort(s); sort(f, TRUE); sort(b); rev(f)
rank(m); rank(m, FALSE); rank(m, NA); rank(m, "keep"); rank(m, , "first"); rank(m, ties = "last"); rank(s); rank(f)
rank(z, ties.method = "max"); rank(z, ties.method = "mi"); rank(b)
unique(m); unique(m, fromLast = TRUE); unique(s); unique(f); unique(c(0.3, 0.1 + 0.2)); unique(z, FALSE); levels(f)
c(x, b, NULL); c(s, 1.5, TRUE); c(f, g); c(a = 1, b = 2); c(b, TRUE); 3:-1; 0.5:3; 1:2.9999999
seq(4); seq(x); seq(0); seq(2, 9); seq(2, 9, 3); seq(9, 2, -2.5); seq(to = 3); seq(2, 2, 0); seq(1, 2, , 5)
seq(len = 3); seq(2, length.out = 2.5); seq(to = 9, by = 2, length.out = 3); seq(to = 9, length.out = 3); seq("a")
seq(along.with = x); seq(0, 1, along = z); seq(0, 1, length.out = 1); seq(-3, by = 2); seq_len(3); seq_len(0)
seq_along(along.with = s); rep(1:2, 3); rep(1:2, c(2, 3)); rep(1:2, 2, 5); rep(1:2, 2, , 2); rep(s, len = 3)
rep(1:2, each = 2.7); rep(1:2, 2.7); rep(f, e = 2, length.out = 5); rep(x, z > 3); rep(1:2, each = 2, times = 1:4)
factor(m); factor(f); factor(b); factor(z, 3:1); factor(z, c(1, 3), c("p", "q")); factor(z, , "L"); factor(s)
factor(z, exclude = 1); factor(m, exclude = c(1, NA)); factor(g, ordered = 1); factor(z, 1:3, c("p", "p", "q"))
factor(b, c(TRUE, FALSE)); factor(m, 1:3, exclude = NULL); ordered(z, , , 9); ordered(f); as.ordered(f); as.factor(f)
as.factor(m); droplevels(f); droplevels(g, "u"); relevel(f, "hi"); relevel(f, 2); relevel(ref = "v", g)
interaction(f, g); interaction(f, g, drop = TRUE); interaction(f, g, lex.order = TRUE); interaction(m, b, sep = "_")
interaction(f, g, b, drop = TRUE, lex.order = TRUE); interaction(f, drop = TRUE); interaction(g, "k")
scale(m); scale(m, FALSE); scale(x, 1, 2); scale(x, , FALSE); scale(cbind(x, m), c(1, 2)); scale(x, s = 1); scale(b)
contr.treatment(3, 2); contr.treatment(levels(f)); contr.sum(4, TRUE); contr.helmert(4); contr.SAS(3); contr.poly(4)
contr.poly(4, c(1, 2, 5, 10)); poly(z, deg = 2); bs(z, , 4, 1); ns(z, 2, B = c(0, 10)); cut(z, 3, , , FALSE)
"""
# Bin indices expose a last-bit error in a break that coincides with an observation.
QUANTILE_BINS = [
    f"cut({sample}, unique(quantile({sample}, seq(0, 1, 0.01), type = {quantile_type})), FALSE, TRUE, {right})"
    for quantile_type in range(1, 10)
    for sample, right in [("1:100 / 7", "TRUE"), ("1:101 / 7", "FALSE")]
]
DESIGNS = [
    "y ~ C(f, , 1) + C(o, , 2) + C(site, sum, 3)",
    "y ~ C(f, c(1, 0, -1), 1) + C(o, SAS) + C(site, contr.treatment, 2, 2)",
    "y ~ C(f, , , 2) + C(site, treatment, base = 3)",
    "y ~ C(f, contr.treatment(c('a', 'b', 'c'), 2)) + C(o, contr.poly(4, c(1, 2, 4, 8)))",
    "y ~ log(skew, ) + interaction(f, g, lex.order = TRUE)",
]
# Each call is followed by runif(1), which shows how far the stream has advanced.
RANDOM_CALLS = [
    ("rnorm(3, 0, c(1, 0, 1))", "rnorm(3, 0, [1, 0, 1])"),
    ("rnorm(7, 1:2, c(1, 0, 3))", "rnorm(7, [1, 2], [1, 0, 3])"),
    ("rnorm(2, 1:5)", "rnorm(2, range(1, 6))"),
    ("rnorm(2, 5, 0)", "rnorm(2, 5, 0)"),
    (
        "rnorm(5, c(NA, 0, Inf, 0, 0), c(1, NA, 1, Inf, 1))",
        "rnorm(5, [None, 0, np.inf, 0, 0], [1, None, 1, np.inf, 1])",
    ),
    ("runif(5, 1:2, 2)", "runif(5, [1, 2], 2)"),
    ("runif(4, c(NA, 0, 0, -Inf), c(1, 1, Inf))", "runif(4, [None, 0, 0, -np.inf], [1, 1, np.inf])"),
    ("runif(0)", "runif(0)"),
]


def build_expression_case(source):
    r = (
        f"v <- with({R_DATA}, {source}); labels <- function() ifelse(is.na(v), 'NA', as.character(v)); "
        "if (is.factor(v)) c(labels(), class(v)[1], levels(v)) else if (is.numeric(v)) v else labels()"
    )
    python = f"__import__('tests.expressions.evaluation').expressions.evaluation.evaluate_expression({source!r})"
    return Case("value", r, python, {"*": 1e-10}, warning="integer codes" if source.startswith("ifelse(b, f,") else "")


CASES = [
    *(build_expression_case(source.strip()) for source in EXPRESSIONS.strip().replace("\n", ";").split(";")),
    *map(build_expression_case, QUANTILE_BINS),
    *(Case("design", formula, f"rf.model_matrix({formula!r}, data)", EXACT) for formula in DESIGNS),
    *(
        Case("value", f"set.seed(1); c({r}, runif(1))", f"np.r_[(s := rf.RRandom(1)).{python}, s.runif(1)]", EXACT)
        for r, python in RANDOM_CALLS
    ),
]
