"""The conventions in which R's lm, glm, gam package and mgcv differ, beyond the fit itself."""

from dataclasses import dataclass, replace

from rformula_nl.design.design import Design
from rformula_nl.families.base import Family


@dataclass(frozen=True)
class Conventions:
    """The first group of fields follows the function that was called, and the second the kind of smooth."""

    summary_layout: str
    default_residual_type: str = "deviance"
    # Whether tables show sums of squares and intervals are Wald's, where others show deviances and profiles.
    is_least_squares_report: bool = False
    # The test between fits, if it does not follow from the family.
    default_comparison_test: str | None = None

    # Whether terms have Wald tests against the posterior covariance, and no tests by refitting.
    uses_posterior_tests: bool = False
    # Whether the Pearson estimate of the dispersion has Fletcher's (2012) correction.
    corrects_dispersion: bool = False
    # Whether the log-likelihood is evaluated at the fit's own estimate of the dispersion.
    uses_fitted_dispersion: bool = False
    # Whether the null model and the adjusted R-squared refer to the mean response, even without an intercept.
    compares_with_mean: bool = False
    # Whether the correction for uncertain smoothing parameters has its second-order term, which bam omits.
    has_second_order_correction: bool = True


LM = Conventions("lm", default_residual_type="response", is_least_squares_report=True)
GLM = Conventions("glm")
GAM_PACKAGE = Conventions("gam", default_comparison_test="Chisq")
MGCV = Conventions(
    "mgcv", uses_posterior_tests=True, corrects_dispersion=True, uses_fitted_dispersion=True, compares_with_mean=True
)
BAM = replace(MGCV, has_second_order_correction=False)
_BY_FUNCTION_NAME = {"lm": LM, "glm": GLM, "glm_nb": GLM, "gam": GAM_PACKAGE, "bam": BAM}


def select_conventions(function_name: str, design: Design, family: Family) -> Conventions:
    """Beside mgcv's smooths, `lm` and `glm` keep their own reports and take mgcv's statistics."""
    conventions = _BY_FUNCTION_NAME[function_name]
    is_mgcv_call = conventions is GAM_PACKAGE and family.implies_mgcv and not design.has_fixed_smooths
    if not (design.has_penalized_smooths or is_mgcv_call):
        return conventions
    if conventions in (GAM_PACKAGE, BAM):
        return BAM if conventions is BAM else MGCV
    return replace(
        MGCV,
        summary_layout=conventions.summary_layout,
        default_residual_type=conventions.default_residual_type,
        is_least_squares_report=conventions.is_least_squares_report,
    )
