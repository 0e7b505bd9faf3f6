"""The allow-list of types. Tags and the field names of records are part of the file format: never change one."""

from typing import Any

from rformula_nl.bases import (
    coding,
    contrasts,
    penalized,
    penalized_bsplines,
    polynomials,
    radial,
    restricted_cubic,
    splines,
    steps,
    thin_plate,
)
from rformula_nl.data.typed import VectorType
from rformula_nl.data.values import Factor, Matrix
from rformula_nl.design.design import Design
from rformula_nl.design.response import ResponseLabels
from rformula_nl.estimation.conventions import Conventions
from rformula_nl.estimation.fitted_model import Convergence
from rformula_nl.estimation.loess import LoessSettings
from rformula_nl.expressions import conversions, ir, stateful_transforms, transforms, user_functions
from rformula_nl.inference import stored
from rformula_nl.inference.coefficients import FStatistic
from rformula_nl.inference.reference_grid import VariableSummary
from rformula_nl.linalg.split_matrix import SplitMatrix
from rformula_nl.reporting.report import TextTable
from rformula_nl.selection.path_validation import ValidationCurve
from rformula_nl.selection.shrinkage_results import ShrinkageModel
from rformula_nl.smoothers.kd_tree import KDTree
from rformula_nl.smoothers.local_regression import PredictorScaling
from rformula_nl.smoothers.loess_surface import Interpolant
from rformula_nl.smoothers.smoothing_spline import SplineCurve
from rformula_nl.smoothers.spline_basis import SplineBasis
from rformula_nl.solvers.elastic_net import Path
from rformula_nl.terms import base, factor_smooth, local_regression, parametric, penalized_smooth, smoothing_spline
from rformula_nl.terms.inputs import BasisInput

# A type has get_state() and from_state(), or is a dataclass or named tuple. A missing field takes its default.
TYPES: dict[str, Any] = {
    "basis.identity": coding.IdentityBasis,
    "basis.indicator": coding.IndicatorBasis,
    "basis.contrast": coding.ContrastBasis,
    "basis.regression_spline": splines.RegressionSplineEvaluator,
    "basis.restricted_cubic": restricted_cubic.RestrictedCubicEvaluator,
    "basis.polynomial": polynomials.PolynomialEvaluator,
    "basis.cr": penalized.CubicRegression,
    "basis.cc": penalized.CyclicCubic,
    "basis.ps": penalized_bsplines.PSpline,
    "basis.cp": penalized_bsplines.CyclicPSpline,
    "basis.bs": penalized_bsplines.DerivativePenaltySpline,
    "basis.cs": penalized.ShrinkageCubic,
    "basis.ts": thin_plate.ShrinkageThinPlate,
    "basis.general_tp": radial.GeneralThinPlate,
    "basis.general_ts": thin_plate.GeneralShrinkageThinPlate,
    "basis.ds": radial.DuchonSpline,
    "basis.gp": radial.GaussianProcess,
    "basis.tp": thin_plate.ThinPlate,
    "basis.smoothing_spline": smoothing_spline.SmoothingSplineEvaluator,
    "basis.local_trend": local_regression.TrendEvaluator,
    "basis.local_surface": local_regression.InterpolationEvaluator,
    "expression.constant": ir.ConstantExpression,
    "expression.input": ir.InputExpression,
    "expression.transform": ir.TransformExpression,
    "expression.call": ir.CallExpression,
    "expression.user_call": user_functions.UserCallExpression,
    "transform.bins": steps.Bins,
    "transform.levels": stateful_transforms.LevelMapping,
    "transform.scale": stateful_transforms.Scaling,
    "transform.numeric": conversions.NumericCast,
    "transform.membership": transforms.MembershipTest,
    "transform.bind": transforms.ColumnBinding,
    "transform.select": transforms.ColumnSelection,
    "transform.time": transforms.TimeConversion,
    "transform.basis": transforms.BasisExpansion,
    "term.parametric": parametric.ParametricTerm,
    "term.penalized": penalized_smooth.PenalizedSmoothTerm,
    "term.random_effect": factor_smooth.RandomEffectTerm,
    "term.factor_smooth": factor_smooth.FactorSmoothTerm,
    "term.deviation_smooth": factor_smooth.DeviationSmoothTerm,
    "term.smoothing_spline": smoothing_spline.SmoothingSplineTerm,
    "term.local_regression": local_regression.LocalRegressionTerm,
    "design": Design,
    "block": base.ColumnBlock,
    "block_transform": stored.StoredTransform,
    "margin": base.MarginalBasis,
    "basis_input": BasisInput,
    "factor": Factor,
    "matrix": Matrix,
    "reduced_contrast": contrasts.ReducedContrast,
    "vector_type": VectorType,
    "variable": VariableSummary,
    "response_labels": ResponseLabels,
    "conventions": Conventions,
    "convergence": Convergence,
    "f_statistic": FStatistic,
    "text_table": TextTable,
    "kd_tree": KDTree,
    "predictor_scaling": PredictorScaling,
    "interpolant": Interpolant,
    "spline_basis": SplineBasis,
    "spline_curve": SplineCurve,
    "loess_settings": LoessSettings,
    "loess_rows": stored.LoessRows,
    "model": stored.StoredModel,
    "covariance": stored.StoredCovariance,
    "split_matrix": SplitMatrix,
    "path": Path,
    "validation_curve": ValidationCurve,
    "result.glmnet": ShrinkageModel,
    "result.fit": stored.StoredResult,
    "result.loess": stored.StoredLoessResult,
    "result.smooth_spline": stored.StoredSplineResult,
}
TAGS = {value: tag for tag, value in TYPES.items()}
