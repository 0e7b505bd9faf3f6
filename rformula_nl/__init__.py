"""R-style formulas with non-linear terms: paste the R formula, and get R's numbers.

Examples
--------
>>> fit = rf.glm("wage ~ ns(age, df=4)", data=rf.load_dataset("Wage"))
>>> round(fit.coef["(Intercept)"].item(), 3)
58.556
"""

import typing as _typing

from rformula_nl._version import __version__ as __version__
from rformula_nl.bases.host_protocols import register_transforms
from rformula_nl.bases.polynomials import poly
from rformula_nl.bases.protocol import Basis
from rformula_nl.bases.restricted_cubic import rcs
from rformula_nl.bases.splines import bs, ns
from rformula_nl.bases.steps import cut
from rformula_nl.bases.unpenalized_smooth import s
from rformula_nl.datasets import load_dataset
from rformula_nl.design.contrast_tables import contr_helmert, contr_poly, contr_sas, contr_sum, contr_treatment
from rformula_nl.exceptions import DataError, FormulaError, ModelWarning
from rformula_nl.models.fit import Fit, anova
from rformula_nl.models.fitting import bam, gam, glm, glm_nb, lm, model_matrix
from rformula_nl.models.loess import Loess, loess
from rformula_nl.models.smooth_spline import SmoothSpline, smooth_spline
from rformula_nl.rcompat.random import RRandom
from rformula_nl.reporting.summary import Summary
from rformula_nl.selection.bootstrap import Bootstrap, boot
from rformula_nl.selection.cross_validation import CrossValidation, cv_glm
from rformula_nl.selection.grid import GridSearch, cv_grid
from rformula_nl.selection.shrinkage import cv_glmnet, glmnet
from rformula_nl.selection.shrinkage_results import CVGlmnet, Glmnet
from rformula_nl.selection.stepwise import step
from rformula_nl.selection.subsets import Subsets, regsubsets
from rformula_nl.serialization.files import load_model, save_model
from rformula_nl.utils.foreign_names import format_function_hint as _format_function_hint

__all__ = [
    "Basis",
    "Bootstrap",
    "CVGlmnet",
    "CrossValidation",
    "DataError",
    "Fit",
    "FormulaError",
    "Glmnet",
    "GridSearch",
    "Loess",
    "ModelWarning",
    "RRandom",
    "SmoothSpline",
    "Subsets",
    "Summary",
    "anova",
    "bam",
    "boot",
    "bs",
    "contr_helmert",
    "contr_poly",
    "contr_sas",
    "contr_sum",
    "contr_treatment",
    "cut",
    "cv_glm",
    "cv_glmnet",
    "cv_grid",
    "gam",
    "glm",
    "glm_nb",
    "glmnet",
    "lm",
    "load_dataset",
    "load_model",
    "loess",
    "model_matrix",
    "ns",
    "poly",
    "rcs",
    "register_transforms",
    "regsubsets",
    "s",
    "save_model",
    "smooth_spline",
    "step",
]

if not _typing.TYPE_CHECKING:  # A type checker would accept every attribute name.

    def __getattr__(name: str) -> _typing.NoReturn:
        hint = "" if name.startswith("_") else _format_function_hint(Fit, name, __all__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}.{hint}", name=None)
