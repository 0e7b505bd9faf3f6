# The quantities to record for each kind of case. extractors.py defines the same functions.
library(splines)

thin_rows <- function(values) unname(values)[seq(1, length(values), 11)]

extract_design <- function(formula) {
  X <- model.matrix(terms(formula, data = data), model.frame(formula, data, drop.unused.levels = TRUE))
  list(names = colnames(X), checksums = cos(seq_len(nrow(X))) %*% X)
}

extract_linear <- function(fit) {
  s <- summary(fit)
  prediction <- predict(fit, data[1:15, ], type = "response", se.fit = TRUE)
  terms <- predict(fit, type = "terms", se.fit = TRUE)
  list(names = names(coef(fit)), coefficients = coef(fit), standard_errors = coef(s)[, 2], p_values = coef(s)[, 4],
       deviance = deviance(fit), df = c(df.residual(fit), nobs(fit)), sigma = sigma(fit),
       predictions = prediction$fit, prediction_se = prediction$se.fit,
       terms = head(terms$fit), term_se = head(terms$se.fit), constant = attr(terms$fit, "constant"),
       fit_statistics = if (inherits(fit, "glm")) c(fit$null.deviance, s$dispersion)
                        else c(s$r.squared, s$adj.r.squared, s$fstatistic[1]))
}

extract_influence <- function(fit) {
  list(likelihood = c(logLik(fit), AIC(fit), BIC(fit)), hatvalues = thin_rows(hatvalues(fit)),
       rstandard = thin_rows(rstandard(fit)), rstudent = thin_rows(rstudent(fit)),
       cooks_distance = thin_rows(cooks.distance(fit)), residuals = thin_rows(residuals(fit)),
       pearson_residuals = thin_rows(residuals(fit, "pearson")), vif = as.matrix(car::vif(fit))[, 1],
       sandwich_se = t(sapply(paste0("HC", 0:3), function(type) sqrt(diag(sandwich::vcovHC(fit, type))))))
}

extract_intervals <- function(fit) list(endpoint_offsets = confint(fit, level = 0.9) - coef(fit))

extract_table <- function(table) c(list(columns = names(table), rows = trimws(rownames(table))), as.list(table))

extract_text <- function(result) list(text = paste(capture.output(print(result)), collapse = "\n"))

extract_additive <- function(fit) {
  s <- summary(fit)
  list(eta = thin_rows(predict(fit)), deviance = deviance(fit), df = fit$df.residual, names = names(coef(fit)),
       aic = AIC(fit), terms = head(predict(fit, type = "terms"), 30),
       parametric_statistics = s$parametric.anova[, 4], parametric_p_values = s$parametric.anova[, 5],
       nonparametric_statistics = s$anova[, 2], nonparametric_p_values = s$anova[, 3])
}

extract_penalized <- function(fit) {
  s <- summary(fit)
  prediction <- predict(fit, transform(data[1:20, ], u = 1.2 * u - 0.1), se.fit = TRUE)
  list(eta = thin_rows(predict(fit)), predictions = prediction$fit, prediction_se = prediction$se.fit,
       labels = rownames(s$s.table), edf = s$s.table[, 1], reference_df = s$s.table[, 2],
       smooth_p_values = s$s.table[, 4], deviance = deviance(fit), standard_errors = s$p.table[, 2],
       p_values = s$p.table[, 4], fit_statistics = c(s$r.sq, s$dev.expl, s$scale), aic = AIC(fit),
       terms = head(predict(fit, type = "terms")[, rownames(s$s.table), drop = FALSE], 20))
}

extract_smoothing_spline <- function(fit) {
  grid <- min(fit$x) + diff(range(fit$x)) * seq(-0.1, 1.1, length.out = 20)
  list(df = fit$df, spar = fit$spar, criterion = fit$cv.crit, predictions = predict(fit, grid)$y,
       derivatives = predict(fit, grid, deriv = 1)$y, max_leverage = max(fit$lev))
}

extract_loess <- function(fit) {
  prediction <- predict(fit, data[1:15, ], se = TRUE)
  list(fitted = thin_rows(fitted(fit)), fit_statistics = c(fit$s, fit$trace.hat, fit$enp),
       predictions = prediction$fit, prediction_se = prediction$se.fit)
}

extract_subsets <- function(search) {
  s <- summary(search)
  list(rss = s$rss, rsq = s$rsq, adjr2 = s$adjr2, cp = s$cp, bic = s$bic,
       names = names(coef(search, 3)), coefficients = coef(search, 3))
}

extract_value <- function(result) list(value = result)

extract_quantities <- function(result) result
