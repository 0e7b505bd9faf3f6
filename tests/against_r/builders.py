"""Write one call in both R and Python."""

import json
from typing import NamedTuple

from tests.against_r.comparison import Tolerance

# Direct solutions differ by rounding error, amplified by the condition number.
EXACT = {"*": 1e-8}
# Both IRLS loops stop at a relative change in deviance of 1e-8.
ITERATED = {"*": 1e-6}
# Each checksum of a model matrix adds 400 terms of both signs, and can be zero by cancellation.
CHECKSUMS = {"*": Tolerance(1e-9, floor=1e-4)}


class Case(NamedTuple):
    """One computation in R and in Python. Both sides see the data set `dataset` as `data`.

    `kind` selects ``extract_<kind>`` in extractors.R and extractors.py. `tolerances` maps a quantity, or "*" for all
    others, to a `Tolerance` or its `rtol`. `package` is the R package to attach. `warning` is a regular expression
    for the `ModelWarning` that the Python side must emit.
    """

    kind: str
    r: str
    python: str
    tolerances: dict
    dataset: str = "simulated"
    package: str = ""
    warning: str = ""

    @property
    def id(self):
        return f"{self.kind} {self.dataset} {self.python}"


class Call(NamedTuple):
    """Source code of one call in each language."""

    r: str
    python: str


class RCode(str):
    """An argument that is an expression in R and a string in Python."""


def format_r_value(value):
    if isinstance(value, RCode):
        return value
    return str(value).upper() if isinstance(value, bool) else json.dumps(value)


def build_call(function, formula, **arguments):
    """Call a fitting function on `data`."""
    expression_keys = () if function == "loess" else ("family", "weights", "subset", "offset")
    r = "".join(
        f", {key} = {value if key in expression_keys else format_r_value(value)}" for key, value in arguments.items()
    )
    python = "".join(f", {key}={value!r}" for key, value in arguments.items())
    return Call(f"{function}({formula}, data = data{r})", f"rf.{function}({formula!r}, data{python})")


def add_r_arguments(call, arguments):
    """Append arguments to the R side only, such as a tighter convergence tolerance."""
    return call._replace(r=f"{call.r[:-1]}, {arguments})")


def build_method_call(name, fit, test=None, *other_fits):
    """Apply anova, drop1 or summary to fits."""
    r, python = (", ".join(side) for side in zip(fit, *other_fits, strict=True))
    test_argument = f"test={test!r}" if test else ""
    return Call(
        f"{name}({r}{test_argument and ', ' + test_argument})",
        f"rf.anova({python}, {test_argument})" if other_fits else f"{python}.{name}({test_argument})",
    )
