"""Shrinkage and stepwise selection, beside glmnet and R's step."""

from benchmarks.builders import Code, Workload


def build_lasso_workload(name, source, formula, target, family="gaussian"):
    """R's time includes building its model matrix, as ours does. Its default tolerance is loose."""
    response = formula.partition(" ~")[0]
    arguments = f"model.matrix({formula}, data)[, -1], data${response}, family={family!r}"
    code = Code(
        f"rf.cv_glmnet({formula!r}, data, family={family!r}, seed=1).cvm.min()",
        f"set.seed(1); min(glmnet::cv.glmnet({arguments})$cvm)",
    )
    setup = Code("data = data.dropna()", "data <- na.omit(data)") if isinstance(source, str) else Code()
    return Workload(name, source, code, setup, target=target, tolerance=5e-3)


WIDE_TERMS = " + ".join(f"v{j} + I(v{j}^2) + v{j}:x1" for j in range(30)) + " + text + x1 + x2 + x3"
WORKLOADS = [
    build_lasso_workload("cv_glmnet", "Hitters", "Salary ~ .", 1),
    build_lasso_workload("cv_glmnet of 100 columns", 100_000, f"y ~ {WIDE_TERMS}", 5),
    build_lasso_workload("logistic cv_glmnet", "College", "Private ~ .", 1, "binomial"),
    build_lasso_workload("logistic cv_glmnet of 100 columns", 10_000, f"event ~ {WIDE_TERMS}", 2, "binomial"),
    Workload(
        "step",
        "College",
        Code("rf.step(fit, trace=False).deviance", "deviance(step(fit, trace=0))"),
        Code("fit = rf.lm('Outstate ~ .', data)", "fit <- lm(Outstate ~ ., data)"),
        target=3,
    ),
]
