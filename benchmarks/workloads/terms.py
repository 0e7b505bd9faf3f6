"""Term selection and factor smooths, beside bam(discrete=TRUE), which rounds the predictors."""

from benchmarks.builders import Code, Workload, build_call, build_gam_summary

# Five more predictors without an effect, from the fractional parts of multiples of the first.
MULTIPLIERS = {f"x{index}": multiplier for index, multiplier in enumerate((101, 211, 307, 401, 503), 4)}
ADD_PREDICTORS = Code(
    f"data = data.assign({', '.join(f'{name}=data.x1 * {value} % 1' for name, value in MULTIPLIERS.items())})",
    f"data <- transform(data, {', '.join(f'{name}=(x1 * {value}) %% 1' for name, value in MULTIPLIERS.items())})",
)
EIGHT_SMOOTHS = "y ~ " + " + ".join(f"s(x{index})" for index in range(1, 9))


def build_bam_summary(formula, python="", r=""):
    call = build_call("mgcv::bam", formula, f"method='REML'{python}", f"discrete=TRUE{r}")
    return build_gam_summary(call, "smooth_terms")


WORKLOADS = [
    Workload(
        "select=True, eight smooths (bam)",
        3000,
        build_bam_summary(EIGHT_SMOOTHS, ", select=True", ", select=TRUE"),
        ADD_PREDICTORS,
        tolerance=None,
    ),
    Workload(
        "factor smooth, 20 levels (bam)",
        10_000,
        build_bam_summary("y ~ s(x1) + s(x1, g, bs='fs', k=6)"),
        tolerance=None,
    ),
]
