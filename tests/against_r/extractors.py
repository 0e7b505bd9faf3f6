"""The quantities to compare for each kind of case. extractors.R defines the same functions."""

import numpy as np


def thin_rows(values):
    return np.asarray(values)[::11]


def extract_design(matrix, data):
    return {"names": matrix.columns, "checksums": np.cos(np.arange(1, len(matrix) + 1)) @ matrix.to_numpy()}


def extract_linear(fit, data):
    summary, prediction = fit.summary(), fit.predict(data.iloc[:15], type="response", se_fit=True)
    terms = fit.predict(type="terms", se_fit=True)
    if repr(fit).startswith("Call:\nlm"):
        fit_statistics = [summary.r_squared, summary.adj_r_squared, summary.fstatistic.value]
    else:
        fit_statistics = [fit.null_deviance, summary.dispersion]
    return {
        "names": fit.coef.index,
        "coefficients": fit.coef,
        "standard_errors": summary.coefficients.iloc[:, 1],
        "p_values": summary.coefficients.iloc[:, 3],
        "deviance": fit.deviance,
        "df": [fit.df_residual, fit.nobs],
        "sigma": fit.sigma,
        "predictions": prediction["fit"],
        "prediction_se": prediction["se_fit"],
        "terms": terms["fit"].head(6),
        "term_se": terms["se_fit"].head(6),
        "constant": terms.attrs["constant"],
        "fit_statistics": fit_statistics,
    }


def extract_influence(fit, data):
    return {
        "likelihood": [fit.loglik, fit.aic, fit.bic],
        "hatvalues": thin_rows(fit.hatvalues()),
        "rstandard": thin_rows(fit.rstandard()),
        "rstudent": thin_rows(fit.rstudent()),
        "cooks_distance": thin_rows(fit.cooks_distance()),
        "residuals": thin_rows(fit.residuals()),
        "pearson_residuals": thin_rows(fit.residuals("pearson")),
        "vif": fit.vif()["GVIF"],
        "sandwich_se": [fit.summary(f"HC{index}").coefficients["Std. Error"] for index in range(4)],
    }


def extract_intervals(fit, data):
    """Measure each endpoint from the estimate, because its error is proportional to that distance."""
    return {"endpoint_offsets": fit.confint(0.9).sub(fit.coef, axis=0)}


def extract_table(table, data):
    return {"columns": table.columns, "rows": table.index, **table}


def extract_text(result, data):
    return {"text": str(result)}


def extract_additive(fit, data):
    summary = fit.summary()
    return {
        "eta": thin_rows(fit.predict()),
        "deviance": fit.deviance,
        "df": fit.df_residual,
        "names": fit.coef.index,
        "aic": fit.aic,
        "terms": fit.predict(type="terms").head(30),
        "parametric_statistics": summary.parametric["F value"],
        "parametric_p_values": summary.parametric["Pr(>F)"],
        "nonparametric_statistics": summary.nonparametric.iloc[:, 1],
        "nonparametric_p_values": summary.nonparametric.iloc[:, 2],
    }


def extract_penalized(fit, data):
    summary, prediction = fit.summary(), fit.predict(data.iloc[:20].assign(u=1.2 * data.u - 0.1), se_fit=True)
    return {
        "eta": thin_rows(fit.predict()),
        "predictions": prediction["fit"],
        "prediction_se": prediction["se_fit"],
        "labels": summary.smooth_terms.index,
        "edf": summary.smooth_terms["edf"],
        "reference_df": summary.smooth_terms["Ref.df"],
        "smooth_p_values": summary.smooth_terms["p-value"],
        "deviance": fit.deviance,
        "standard_errors": summary.coefficients["Std. Error"],
        "p_values": summary.coefficients.iloc[:, 3],
        "fit_statistics": [summary.adj_r_squared, summary.deviance_explained, summary.dispersion],
        "aic": fit.aic,
        "terms": fit.predict(type="terms")[summary.smooth_terms.index].head(20),
    }


def extract_smoothing_spline(fit, data):
    predictor_range = fit.bands(n=2).iloc[:, 0]
    lower, upper = predictor_range
    grid = lower + (upper - lower) * np.linspace(-0.1, 1.1, 20)
    return {
        "df": fit.df,
        "spar": fit.spar,
        "criterion": fit.cv_crit,
        "predictions": fit.predict(grid),
        "derivatives": fit.predict(grid, deriv=1),
        "max_leverage": fit.hatvalues().groupby(data[predictor_range.name]).sum().max(),
    }


def extract_loess(fit, data):
    prediction = fit.predict(data.iloc[:15], se_fit=True)
    return {
        "fitted": thin_rows(fit.fitted),
        "fit_statistics": [fit.sigma, fit.trace_hat, fit.enp],
        "predictions": prediction["fit"],
        "prediction_se": prediction["se_fit"],
    }


def extract_subsets(search, data):
    return {**search.summary().iloc[:, :5], "names": search.coef(3).index, "coefficients": search.coef(3)}


def extract_value(result, data):
    return {"value": result}


def extract_quantities(result, data):
    """The case names its own quantities: it returns a named list in R and a dictionary in Python."""
    return result
