"""mgcv's further bases."""

from tests.against_r.builders import Case
from tests.against_r.cases.inference import build_gam_call
from tests.against_r.cases.penalized import TOLERANCES

ARGUMENTS = [
    "u, bs = 'bs'",
    "u, bs = 'bs', m = c(4, 1)",
    "hour, bs = 'cp', k = 7",
    "u, bs = 'gp'",
    "u, v, bs = 'gp', m = c(2, 5, 1.5)",
    "u, bs = 'gp', m = -5",
    "u, bs = 'ds'",
    "u, v, bs = 'ds', m = c(1, 0.5), k = 30",
    "u, v, skew, k = 40",
    "u, m = 3, k = 9",
    "u, m = 1, k = 15",
]
CASES = [
    Case("penalized", *build_gam_call(f"y ~ s({text}) + f", method="REML"), TOLERANCES, package="mgcv")
    for text in ARGUMENTS
]
