"""Describe a workload in Python and in R. The code of each ends in a number, on which the two must agree."""

from typing import NamedTuple

from benchmarks.peers import Peer


class Code(NamedTuple):
    """The same step in Python and in R, with the data in `data`."""

    python: str = ""
    r: str = ""


class Workload(NamedTuple):
    """`setup` runs once and is not timed. The `target` is the minimum speedup over the fastest peer."""

    name: str
    data: str | int
    timed: Code
    setup: Code = Code()
    peers: tuple[Peer, ...] = ()
    target: float = 2
    tolerance: float | None = 1e-6


def build_call(function, formula, python="", r=None):
    r = python if r is None else r
    return Code(
        f"rf.{function.split('::')[-1].replace('bam', 'gam')}({formula!r}, data{python and ', ' + python})",
        f"{function}({formula}, data=data{r and ', ' + r})",
    )


def assign_fit(fit):
    return Code(f"fit = {fit.python}", f"fit <- {fit.r}")


def build_coefficient_table(fit):
    """Fit, and compute the coefficient table."""
    return Code(f"{fit.python}.summary().coefficients.iloc[-1, 0]", f"tail(coef(summary({fit.r}))[, 1], 1)")


def build_gam_summary(fit, table="nonparametric"):
    return Code(f"(fit := {fit.python}).summary().{table}, fit.deviance", f"summary(fit <- {fit.r}); deviance(fit)")


def build_reml_summary(formula, family, function="gam"):
    python = f"family='{family}', method='REML'"
    return build_gam_summary(
        build_call(
            f"mgcv::{function}", formula, python, python if function == "gam" else f"family='{family}', discrete=TRUE"
        ),
        "smooth_terms",
    )


MILLION, BINOMIAL = 1_000_000, "family='binomial'"
