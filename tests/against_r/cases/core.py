"""Designs, linear and generalized linear models, fixed smooths and model selection."""

from tests.against_r.builders import CHECKSUMS, EXACT, ITERATED, Case, add_r_arguments, build_call, build_method_call
from tests.against_r.comparison import Tolerance
from tests.against_r.random_formulas import generate_formulas

EXPRESSIONS = """
I(-age %/% 7) + I(-age %% 7) + I(2^-u^2) + I(-2^u)
round(skew, 1) + signif(skew, 2) + ceiling(v) + trunc(v) + sign(v) + round(age / 2)
I(age %in% 25:35) + I(!(f %in% c("low"))) + xor(flag, u > .5) + I(incomplete > 0 | flag) + is.na(incomplete)
pmax(u, v, 0.2) + pmin(incomplete, 0, na.rm = TRUE) + ifelse(is.na(incomplete), 0, incomplete) + ifelse(flag, "a", "B")
I(u - mean(u, trim = .1)) + I(v / IQR(v)) + I(skew / mad(skew)) + rank(age)
I(incomplete - median(incomplete, na.rm = T))
cut(u, seq(0, 1, length.out = 4)) + cut(age, 5, right = F) + cut(skew, c(0, 1, Inf)) + cut(v * 1e6, 3)
cut(age, quantile(age, 0:3 / 3, type = 6), include.lowest = T) + cut(hour, 3, labels = FALSE)
bs(u, degree = 5) + bs(skew, df = 7, degree = 2) + ns(age, knots = c(30, 50), Bound = c(25, 60)) + ns(incomplete, 2)
poly(u, v, hour, degree = 2) + poly(cbind(u, skew), degree = 3, raw = TRUE) + poly(age, 12)
factor(f, labels = c("a", "b", "c")) + ordered(f) + C(o, treatment)
C(site, contr.treatment, base = 3) + C(f, contr.SAS) + C(o, poly) + scale(u)[, 1] + drop(scale(v))
dnorm(u, 0.5, 2) + identity(v) + cut(hour, 3, labels = LETTERS[1:3])
interaction(f, g, sep = "_") + as.numeric(f) + as.character(size) + droplevels(o)
scale(u, center = FALSE) + scale(v, 1, 2) + scale(cbind(u, v)) + plogis(v) + qnorm(u) + lgamma(skew) + atan2(u, v)
""".strip().splitlines()

LINEAR = [
    build_call("lm", "y ~ ns(u, 4) * g + poly(v, 2) + o", weights="w"),
    build_call("lm", "y ~ bs(u, 5) + f + offset(v)"),
    build_call("lm", "y ~ 0 + f + u + v"),
    build_call("lm", "y ~ u + incomplete + f", subset="age > 25"),
    build_call("glm", "y ~ ns(u, 3) + f", weights="w"),
    build_call("glm", "cost ~ ns(u, 3) + f", family="gaussian(link = 'log')"),
    build_call("glm", "cost ~ u + f", family="gaussian(link = 'inverse')"),
    *[
        build_call("glm", "event ~ ns(u, 3) + f", family=f"binomial('{link}')")
        for link in ("logit", "probit", "cauchit", "cloglog")
    ],
    build_call("glm", "cbind(hits, size - hits) ~ bs(u, 4) + g", family="binomial"),
    build_call("glm", "hits / size ~ poly(u, 3) + f", family="quasibinomial", weights="size"),
    *[build_call("glm", "count ~ ns(u, 3) + f", family=f"poisson('{link}')") for link in ("log", "sqrt", "identity")],
    build_call("glm", "count ~ u + f + offset(log(w))", family="quasipoisson"),
    *[
        build_call("glm", "cost ~ ns(u, 3) + f", family=f"Gamma('{link}')", weights="w")
        for link in ("inverse", "log", "identity")
    ],
]
SMALL, MEDIUM, LARGE = "~ u", "~ poly(u, 3) + f", "~ poly(u, 3) + f * g + v"
FAMILIES = {"y": "gaussian", "event": "binomial", "count": "quasipoisson", "cost": "Gamma('log')"}
FITS = [
    [build_call("lm", f"y {side}", weights="w") for side in (SMALL, MEDIUM, LARGE)],
    *(
        [build_call("glm", f"{y} {side}", family=family) for side in (SMALL, MEDIUM, LARGE)]
        for y, family in FAMILIES.items()
    ),
]
TABLES = [
    *(build_method_call("anova", large) for _, _, large in FITS),
    *(
        build_method_call("anova", small, test, medium, large)
        for small, medium, large in FITS
        for test in (None, "Chisq")
    ),
    *(build_method_call("drop1", large, test) for _, _, large in FITS for test in (None, "Chisq")),
    *(build_method_call("drop1", large, "F") for _, _, large in FITS[:2]),
    build_method_call("anova", FITS[0][2], None, FITS[0][0]),
]
ALIASED_TABLE = build_method_call("drop1", build_call("lm", "y ~ u + I(2 * u) + f:g"), "F")
ALIASED_SUMMARY = build_method_call(
    "summary", build_call("lm", "y ~ u + I(2 * u) + cut(hour, c(0, 6, 12, 18, 24), include.lowest = TRUE)")
)
PRINTED = [
    *(build_method_call("summary", fit) for fit in LINEAR),
    build_method_call("summary", build_call("lm", "I(y * 1e6) ~ I(u / 1e5) + I(v * 1e9)")),
    build_method_call("summary", build_call("lm", "incomplete ~ u")),
    *TABLES,
]
# R stops its search for each df at about 1e-4. That error is uniform along a curve, even where it crosses zero.
BACKFITTED = {
    "*": 2e-3,
    "eta": Tolerance(5e-4, floor=0.1),
    "terms": Tolerance(5e-4, floor=0.1),
    # R's values are accurate to about 1e-16 in absolute terms, and are 0 below that.
    "nonparametric_p_values": Tolerance(2e-3, min_p_value=1e-12),
}
# A known difference of unknown cause: under IRLS weights the converged lo() differs from R's by up to 1e-3 in eta.
REWEIGHTED_LO = BACKFITTED | dict.fromkeys(("eta", "terms"), Tolerance(2e-3, floor=1))
# By default R's backfitting and local scoring stop at an error of about 1e-3.
GAM_CONTROL = "control = gam.control(epsilon = 1e-13, bf.epsilon = 1e-13, maxit = 200, bf.maxit = 200)"
ADDITIVE = [
    build_call("gam", "y ~ s(u, 5) + s(v) + f"),
    build_call("gam", "y ~ s(u, 2.5) + s(age, 7) + s(log(skew), 3)", weights="w"),
    build_call("gam", "y ~ s(u, spar = 0.9) + g"),
    build_call("gam", "y ~ s(u, 4) + incomplete + ns(v, 3)", subset="age > 24"),
    build_call("gam", "y ~ lo(u, span = 0.4) + lo(v, degree = 2) + f"),
    build_call("gam", "y ~ lo(u, span = 0.3) + s(hour, 4)", weights="w"),
    build_call("gam", "event ~ s(u, 4) + s(v, 3) + f", family="binomial"),
    build_call("gam", "count ~ s(u, 4) + s(hour, 3)", family="poisson"),
    build_call("gam", "cost ~ s(u, 4) + f", family="Gamma('log')"),
]
LOGISTIC_LO = build_call("gam", "event ~ s(u, 4) + lo(hour, span = 0.6)", family="binomial")
# Without a given spar, R stops its search for it early.
SPLINES = [
    ("u", "df = 6", "df=6", 1e-3),
    ("skew", "spar = 1.1", "spar=1.1", 1e-6),
    ("age", "spar = 0.5, w = data$w", "spar=0.5, w=data.w", 1e-6),
    ("hour", "cv = TRUE", "cv=True", 1e-3),
    ("v", "", "", 1e-3),
    ("u", "nknots = 12, spar = 0.3", "nknots=12, spar=0.3", 1e-6),
]
CROSS_VALIDATED = [
    (build_call("glm", "y ~ ns(u, 4) + f"), 10),
    (build_call("glm", "y ~ poly(u, 3) + g", weights="w"), 400),
    (build_call("glm", "y ~ ns(u, knots = 0.5) + cut(v, c(-9, 0, 9))"), 400),
    (build_call("glm", "event ~ bs(u, 4)", family="binomial"), 7),
    (build_call("glm", "count ~ u + offset(log(w))", family="poisson"), 150),
]
R_BOOT = "set.seed(4); b <- boot::boot(data, function(data, i) cor(data$u[i], data$y[i]), 250)"
PYTHON_BOOT = "rf.boot(data, lambda data, i: data.u.iloc[i].corr(data.y.iloc[i]), 250, seed=4)"

CASES = [
    *(
        Case("design", f, f"rf.model_matrix({f!r}, data)", CHECKSUMS)
        for f in [*(f"y ~ {e}" for e in EXPRESSIONS), *generate_formulas(400)]
    ),
    *(Case("linear", *fit, ITERATED if "family" in fit[0] else EXACT) for fit in LINEAR),
    # R centres terms over rows of weight zero too, unless they are excluded.
    *(
        Case(
            "linear",
            f"{f}(y ~ ns(u, 3) + f, data = data, weights = w * (hour < 22), subset = hour < 22)",
            build_call(f, "y ~ ns(u, 3) + f", weights="w * (hour < 22)")[1],
            EXACT,
        )
        for f in ("lm", "glm")
    ),
    *(Case("influence", *fit, ITERATED) for fit in LINEAR if "0 +" not in fit[0]),
    # R interpolates its profiles between a dozen points.
    *(Case("intervals", *fit, {"*": 1e-3}) for fit in LINEAR),
    *(Case("table", *table, ITERATED) for table in TABLES),
    *(Case("text", *text, {}) for text in PRINTED),
    Case("table", *ALIASED_TABLE, ITERATED, warning="Aliased"),
    *(Case("text", *text, {}, warning="Aliased") for text in (ALIASED_TABLE, ALIASED_SUMMARY)),
    *(Case("additive", *add_r_arguments(fit, GAM_CONTROL), BACKFITTED, package="gam") for fit in ADDITIVE),
    Case("additive", *add_r_arguments(LOGISTIC_LO, GAM_CONTROL), REWEIGHTED_LO, package="gam"),
    *(
        Case(
            "smoothing_spline",
            f"smooth.spline(data${x}, data$y{r and ', ' + r})",
            f"rf.smooth_spline(data[{x!r}], data.y, {python})",
            {"*": tolerance},
        )
        for x, r, python, tolerance in SPLINES
    ),
    *(
        Case(
            "value",
            f"set.seed(3); boot::cv.glm(data, {r}, K = {fold_count})$delta",
            f"rf.cv_glm({python}, {fold_count}, seed=3).delta",
            ITERATED,
            warning="K has been set to 133" if fold_count == 150 else "",
        )
        for (r, python), fold_count in CROSS_VALIDATED
    ),
    *(
        Case(
            "value",
            f"{R_BOOT}; boot::boot.ci(b, type = '{kind}')[[4]][4:5]",
            f"{PYTHON_BOOT}.confint(type='{kind}')",
            EXACT,
        )
        for kind in ("perc", "basic")
    ),
    *(
        Case("subsets", f"leaps::{r}", python, EXACT, data)
        for data, formula in (
            ("Boston", "crim ~ ."),
            ("College", "Apps ~ ."),
            ("Carseats", "Sales ~ . + poly(Age, 3) - Age"),
            ("Boston", "medv ~ poly(lstat, 8, raw = TRUE)"),
        )
        for r, python in (
            build_call("regsubsets", formula, nvmax=11, method=search)
            for search in ("exhaustive", "forward", "backward")
        )
    ),
    Case(
        "value",
        "set.seed(-5); c(sample(70000, 9), rnorm(3), sample(5), runif(2))",
        "np.r_[(r := rf.RRandom(-5)).sample(70000, 9) + 1, r.rnorm(3), r.sample(5) + 1, r.runif(2)]",
        {"*": 1e-11},
    ),
    Case(
        "linear",
        "lm(y ~ f * u, data, contrasts = list(f = matrix(c(1, 0, -1))))",
        "rf.lm('y ~ f * u', data, contrasts={'f': [1, 0, -1]})",
        EXACT,
    ),
    Case("value", "set.seed(9); sample(2e7, 5)", "rf.RRandom(9).sample(2e7, 5) + 1", {"*": 0}),
]
