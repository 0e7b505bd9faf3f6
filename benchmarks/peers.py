"""The Python peers. Their bases differ from R's but have about as many columns, so only their times are compared."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd


class Peer(NamedTuple):
    """`run` takes the data. The peer is skipped unless `module` is installed."""

    module: str
    run: Callable


def build_statsmodels_peer(formula, family=None):
    def run(data):
        import statsmodels.api as sm
        import statsmodels.formula.api as smf

        fit = (
            smf.glm(formula, data, family=getattr(sm.families, family)()) if family else smf.ols(formula, data)
        ).fit()
        fit.pvalues.to_numpy()

    return Peer("statsmodels.api", run)


def build_glum_peer(formula, family="normal", **columns):
    """Unlike rformula_nl, glum is timed without standard errors."""

    def run(data):
        from glum import GeneralizedLinearRegressor

        arguments = {name: compute_column(data) for name, compute_column in columns.items()}
        GeneralizedLinearRegressor(family=family, alpha=0, formula=formula, drop_first=True).fit(data, **arguments)

    return Peer("glum", run)


def fit_pygam_on_wage(data):
    from pygam import LinearGAM, f, s

    LinearGAM(s(0, n_splines=7) + s(1) + f(2)).fit(
        np.column_stack([data.year, data.age, data.education.cat.codes]), data.wage
    )


def build_gamrs_peer(response, family):
    def run(data):
        from gamrs import CrTerm, Gam

        names = ["x1", "x2", "x3"]
        terms = [CrTerm(name, k=20) for name in names]
        Gam(terms=terms, family=family, method="fREML").fit(pd.DataFrame(data[names]), data[response])

    return Peer("gamrs", run)


def fit_scatter_smooth(data):
    from scatter_smooth import SplineSmoother

    SplineSmoother(data.x1.to_numpy(), n_knots=215).solve_gcv(data.y.to_numpy())
