"""glmnet, stepwise selection and bootstrap intervals."""

from tests.against_r.builders import EXACT, ITERATED, Case, build_call, format_r_value
from tests.against_r.comparison import Tolerance

TERMS = "ns(u, 3) + v + skew + f * g + age"
# Both sides are converged, apart from R's coordinate descent, whose error is relative to the largest coefficient.
PATH = {"*": Tolerance(1e-4, floor=1e-2)}
WEIGHTS = ("weights = data$w", "weights='w'")
OFFSET = ("offset = data$v / 5", "offset='v / 5'")
FACTORS = ("penalty.factor = c(0, 2, Inf, rep(1, 8))", "penalty_factor=[0, 2, np.inf, *[1] * 8]")
UNSCALED = ("standardize = FALSE", "standardize=False")
GRID = ("lambda = c(1, 0.1, 0.01)", "lam=[1, 0.1, 0.01]")


def build_glmnet_case(response, family, alpha, *options, measure="deviance", has_intercept=True):
    r_options, python_options = ("".join(f", {option[side]}" for option in options) for side in (0, 1))
    r = (
        f"{{set.seed(3); v <- glmnet::cv.glmnet(model.matrix(~ {TERMS}, data)[, -1], data${response}, nfolds = 4, "
        f"family = '{family}', alpha = {alpha}, type.measure = '{measure}'{r_options}, "
        f"intercept = {format_r_value(has_intercept)}, control = list(thresh = 1e-18, maxit = 1e8)); "
        "list(lam = v$lambda, cvm = v$cvm, cvsd = v$cvsd, ratio = v$glmnet.fit$dev.ratio[-1], "
        f"coef = as.numeric(coef(v, s = 'lambda.min'))[{'TRUE' if has_intercept else -1}])}}"
    )
    formula = f"{response} ~ {TERMS}" if has_intercept else f"{response} ~ 0 + as.matrix(x)"
    python = (
        f"dict(lam=(v := rf.cv_glmnet({formula!r}, data, nfolds=4, seed=3, family={family!r}, alpha={alpha}, "
        f"type_measure={measure!r}, env=dict(x=rf.model_matrix('~ {TERMS}', data).to_numpy()[:, 1:]){python_options}"
        ")).lam, cvm=v.cvm, cvsd=v.cvsd, ratio=v.dev_ratio[1:], coef=v.coef('lambda.min'))"
    )
    return Case("quantities", r, python, PATH)


def build_step_case(fit, r_arguments, python_arguments):
    r, python = f"step({fit.r}, trace = 0, {r_arguments})", f"rf.step({fit.python}, trace=False, {python_arguments})"
    return Case(
        "quantities",
        f"{{b <- coef({r}); list(names = names(b), coef = b)}}",
        f"dict(names=(b := {python}.coef).index, coef=b)",
        ITERATED,
    )


UPPER = "~ o + (u + f + g + v)^2 + poly(hour, 2)"
LINEAR, LOGISTIC = build_call("lm", "y ~ u + f", weights="w"), build_call("glm", "event ~ u + o", family="binomial")
GAMMA = build_call("glm", "cost ~ u + f", family="Gamma")
CASES = [
    build_glmnet_case("y", "gaussian", 1, WEIGHTS, OFFSET, FACTORS),
    build_glmnet_case("y", "gaussian", 0.3, UNSCALED, FACTORS, measure="mae"),
    build_glmnet_case("y", "gaussian", 0, GRID),
    build_glmnet_case("y", "gaussian", 0.5, has_intercept=False),
    build_glmnet_case("event", "binomial", 0.5, WEIGHTS, FACTORS, measure="mse"),
    build_glmnet_case("event", "binomial", 1, GRID, measure="class"),
    build_glmnet_case("event", "binomial", 0, GRID, measure="auc"),
    build_glmnet_case("count", "poisson", 1, OFFSET, WEIGHTS),
    *(build_step_case(fit, f"scope = {UPPER}", f"scope={UPPER!r}") for fit in (LINEAR, LOGISTIC, GAMMA)),
    build_step_case(
        LOGISTIC,
        f"list(lower = ~ o, upper = {UPPER}), k = 6",
        f"scope=dict(lower='~ o', upper='{UPPER}'), k=6",
    ),
    *(
        Case(
            "table",
            f"add1({fit.r}, ~ . * g + v + u:v, test = '{test}')",
            f"{fit.python}.add1('~ . * g + v + u:v', '{test}')",
            ITERATED,
        )
        for fit, test in [(LINEAR, "F"), (LINEAR, "Chisq"), (LOGISTIC, "Chisq"), (GAMMA, "F"), (GAMMA, "Chisq")]
    ),
    Case("table", f"drop1({LINEAR.r}, ~ f, k = 3)", f"{LINEAR.python}.drop1(scope='~ f', k=3)", EXACT),
    Case(
        "value",
        "{set.seed(2); b <- boot::boot(data$skew[1:50], function(x, i) var(x[i]), 999); "
        "with(boot::boot.ci(b, 0.8, c('norm', 'bca')), c(normal[2:3], bca[4:5]))}",
        "(lambda b: [*b.confint(0.8, 'normal').iloc[0], *b.confint(0.8, 'bca').iloc[0]])"
        "(rf.boot(data['skew'].to_numpy()[:50], lambda x, i: x[i].var(ddof=1), 999, seed=2))",
        EXACT,
    ),
]
