"""R's formatting of numbers."""

import math
from collections.abc import Iterable
from functools import lru_cache


def format_numbers(values: Iterable[float], digits: int = 7) -> list[str]:
    """Apply one format to `values` that shows each to `digits` significant digits, as R's `format` does.

    Trailing zeros that no value needs are omitted. Fixed notation is used unless it is wider than scientific.
    """
    numbers = [float(value) + 0.0 for value in values]
    finite = [number for number in numbers if math.isfinite(number)]
    decimals = significant = 0
    for number in finite:
        mantissa, exponent = f"{abs(number):.{digits - 1}e}".split("e")
        required_digits = max(len(mantissa.replace(".", "").rstrip("0")), 1)
        significant, decimals = max(significant, required_digits), max(decimals, required_digits - 1 - int(exponent))

    def compute_width(format_spec: str) -> int:
        return max((len(format(number, format_spec)) for number in finite), default=0)

    format_spec = min(f".{decimals}f", f".{max(significant - 1, 0)}e", key=compute_width)
    nonfinite_texts = {math.inf: "Inf", -math.inf: "-Inf"}
    return [
        format(number, format_spec) if math.isfinite(number) else nonfinite_texts.get(number, "NA")
        for number in numbers
    ]


@lru_cache(maxsize=4096)
def format_number(value: float, digits: int = 15) -> str:
    """Format one number as R does: 1e+05, 0.5, 123456."""
    return format_numbers([value], digits)[0]
