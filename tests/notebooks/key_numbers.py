"""The numbers of each lab notebook that are compared with R's.

The R expression is evaluated after the notebook's R blocks, and the Python expression after its code cells.
"""

from pathlib import Path
from typing import NamedTuple

NOTEBOOK_DIRECTORY = Path(__file__).parents[2] / "notebooks"
RESULTS_PATH = Path(__file__).with_name("r_results.json")


class KeyNumber(NamedTuple):
    """Two expressions for one array; `tolerance` bounds each element's relative error."""

    r: str
    python: str
    tolerance: float = 1e-6


def compare_coefficient_tables(names, tolerance=1e-6):
    """Compare the estimates and standard errors of the fits that have these `names` in both languages."""
    return [
        KeyNumber(f"coef(summary({name}))[, 1:2]", f"{name}.summary().coefficients.iloc[:, :2]", tolerance)
        for name in names.split()
    ]


def compare_variables(names):
    """Compare expressions that are the same text in both languages."""
    return [KeyNumber(name, name) for name in names.split()]


CHAPTER_3 = [
    *compare_coefficient_tables("simple two_predictors full without_age updated interaction"),
    *compare_coefficient_tables("quadratic quintic logarithmic sales"),
    KeyNumber("confint(simple)", "simple.confint()"),
    *(
        KeyNumber(
            f"predict(simple, data.frame(lstat = c(5, 10, 15)), interval = '{interval}')",
            f"simple.predict(new_tracts, interval='{interval}')",
        )
        for interval in ("confidence", "prediction")
    ),
    KeyNumber("head(residuals(simple), 5)", "simple.residuals().head()"),
    KeyNumber("head(rstudent(simple), 5)", "simple.rstudent().head()"),
    KeyNumber("which.max(hatvalues(simple))", "simple.hatvalues().idxmax() + 1"),
    KeyNumber("c(summary(full)$r.sq, summary(full)$sigma)", "[full.summary().r_squared, full.summary().sigma]"),
    KeyNumber("vif(full)", "full.vif()['GVIF']"),
    KeyNumber("anova(simple, quadratic)$F[2]", "rf.anova(simple, quadratic)['F'].iloc[1]"),
    KeyNumber("contrasts(Carseats$ShelveLoc)", "sales.contrasts['ShelveLoc']"),
]

CHAPTER_4 = [
    *compare_coefficient_tables("market six_predictors two_lags treatment_coded sum_coded counts"),
    *(
        KeyNumber(f"table({name}, {days}$Direction)", f"pd.crosstab({name}, {days}.Direction)")
        for name, days in [("market_class", "Smarket"), ("six_class", "test_days"), ("two_class", "test_days")]
    ),
    KeyNumber("lda_fit$means", "lda_fit.means_"),
    KeyNumber("which(lda_prediction$class == 'Down')", "np.flatnonzero(lda_fit.predict(test_x) == 'Down') + 1"),
    KeyNumber(
        "which(predict(qda_fit, test_days)$class == 'Down')", "np.flatnonzero(qda_fit.predict(test_x) == 'Down') + 1"
    ),
    KeyNumber("head(predict(bayes_fit, test_days, type = 'raw'), 20)", "bayes_fit.predict_proba(test_x)[:20]"),
    KeyNumber("table(market_knn[[1]], test_days$Direction)", "pd.crosstab(market_knn[1], test_days.Direction)"),
    KeyNumber(
        "table(caravan_knn[[3]], Caravan$Purchase[test])", "pd.crosstab(caravan_knn[5], Caravan.Purchase[is_test])"
    ),
    KeyNumber("which(purchase_probability > 0.25)", "np.flatnonzero(purchase_probability > 0.25) + 1"),
    *compare_variables("compute_effects(sum_coded,'mnth') compute_effects(counts,'hr')"),
]

CHAPTER_5 = [
    *compare_variables("compute_validation_errors(1) compute_validation_errors(2)"),
    *compare_variables("loo_errors ten_fold_errors resampled_share"),
    KeyNumber("cv.glm(Auto, line)$delta", "rf.cv_glm(line).delta"),
    *(
        KeyNumber(f"rbind({name}$t0, apply({name}$t, 2, sd))", f"[{name}.t0, {name}.std_error]")
        for name in ("share_bootstrap", "line_bootstrap", "quadratic_bootstrap")
    ),
]

CHAPTER_6 = [
    *(KeyNumber(f"criteria${name}", f"criteria.{name}") for name in ("rsq", "adjr2", "cp", "bic")),
    *(KeyNumber(f"coef({name}, 7)", f"{name}.coef(7)") for name in ("best", "forward", "backward")),
    *compare_variables("validation_errors subset_cv_errors lasso_coefficients compute_test_error(unpenalized)"),
    KeyNumber("train", "train + 1"),
    KeyNumber("cbind(coef(ridge)[, c(50, 60)], coef(ridge, s = 50)[, 1])", "ridge_coefficients"),
    KeyNumber("coef(final_ridge, s = ridge_cv$lambda.min)[, 1]", "final_ridge.coef(s=ridge_cv.lambda_min)"),
    *(
        key_number
        for name in ("ridge", "lasso")
        for key_number in (
            KeyNumber(f"c({name}_cv$lambda.min, min({name}_cv$cvm))", f"[{name}_cv.lambda_min, min({name}_cv.cvm)]"),
            KeyNumber(
                f"compute_test_error(predict(train_{name}, s = {name}_cv$lambda.min, newx = x[-train, ]))",
                f"{name}_error",
            ),
        )
    ),
    *(
        KeyNumber(f"MSEP({fit}, 'CV')$val[-1]", errors)
        for fit, errors in [
            ("pcr_fit", "pcr_errors"),
            ("train_pcr", "train_pcr_errors"),
            ("train_pls", "train_pls_errors"),
        ]
    ),
    KeyNumber("compute_test_error(predict(train_pcr, x[-train, ], ncomp = 5))", "pcr_error"),
    KeyNumber("compute_test_error(predict(train_pls, x[-train, ], ncomp = 1))", "pls_error"),
    KeyNumber("explvar(final_pcr)", "100 * final_pcr['pca'].explained_variance_ratio_"),
    KeyNumber("R2(final_pls)$val[2]", "final_pls.score(x, y)"),
]

CHAPTER_7 = [
    *compare_coefficient_tables("quartic logistic steps cubic_spline natural_spline gam1"),
    KeyNumber("cbind(preds$fit, preds$se.fit)", "preds.iloc[:, :2]"),
    KeyNumber("do.call(anova, fits)$F[-1]", "rf.anova(*fits)['F'].iloc[1:]"),
    KeyNumber("education_anova$F[-1]", "education_anova['F'].iloc[1:]"),
    # R ends its smoothing parameter search early: asked for 16 degrees of freedom, it gives 16.002.
    *(KeyNumber(f"{name}$df", f"{name}.df", 1e-3) for name in ("rough_spline", "cv_spline")),
    *(KeyNumber(f"head(fitted({name}), 5)", f"{name}.fitted.head()") for name in ("narrow_loess", "wide_loess")),
    *(
        KeyNumber(f"deviance({name})", f"{name.replace('.', '_')}.deviance")
        for name in ("gam.m1", "gam.m2", "gam.m3", "gam.lo", "gam.lo.i", "gam.lr", "gam.lr.s")
    ),
    KeyNumber("head(predict(gam.m2, Wage), 5)", "gam_m2.predict(Wage).head()", 1e-4),
]

KEY_NUMBERS = {
    "chapter_3_lab": CHAPTER_3,
    "chapter_4_lab": CHAPTER_4,
    "chapter_5_lab": CHAPTER_5,
    "chapter_6_lab": CHAPTER_6,
    "chapter_7_lab": CHAPTER_7,
}
