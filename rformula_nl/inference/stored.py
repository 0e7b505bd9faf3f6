"""Results without training rows, as a model file holds them. Field names are part of the file format."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rformula_nl.data.typed import VectorType
from rformula_nl.design.design import Design
from rformula_nl.design.response import ResponseLabels
from rformula_nl.estimation.conventions import Conventions
from rformula_nl.estimation.fitted_model import Convergence
from rformula_nl.estimation.loess import LoessSettings
from rformula_nl.exceptions import raise_missing_rows
from rformula_nl.families.base import Family
from rformula_nl.inference.loess_result import LoessPrediction
from rformula_nl.inference.reference_grid import ReferenceGrid, VariableSummary
from rformula_nl.inference.result import TrainingResult
from rformula_nl.linalg.block_matrix import build_consecutive_slices
from rformula_nl.linalg.split_matrix import SplitMatrix
from rformula_nl.smoothers.local_regression import PredictorScaling
from rformula_nl.smoothers.loess_surface import DirectSurface, Interpolant, Neighbourhoods
from rformula_nl.smoothers.smoothing_spline import SplineCurve
from rformula_nl.solvers.parameterization import BlockParameterization
from rformula_nl.utils.arrays import Array


@dataclass(frozen=True, eq=False)
class StoredTransform(BlockParameterization):
    """The map from a block's named coefficients to those of its raw columns, without penalties."""

    def get_state(self) -> dict[str, Any]:
        return {"column_count": self.column_count, "transform": self.transform}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "StoredTransform":
        return cls(int(state["column_count"]), state["transform"])


@dataclass(frozen=True, eq=False)
class StoredModel:
    """What prediction and reporting read of a `FittedModel`. Its columns are the named ones."""

    formula_text: str
    response_labels: ResponseLabels
    conventions: Conventions
    design: Design
    family: Family
    method: str
    convergence: Convergence
    named_coefficients: Array
    raw_coefficients: Array
    raw_column_counts: tuple[int, ...]
    block_df: Array
    observation_count: int
    deviance: float
    dispersion: float
    df_model: float
    df_residual: float
    df_dispersion: float
    is_penalized: bool
    is_least_squares: bool
    alias_relations: Array | None = None

    solution = property(raise_missing_rows)

    @property
    def has_aliased_columns(self) -> bool:
        return self.alias_relations is not None

    @property
    def coefficients(self) -> Array:
        return np.nan_to_num(self.named_coefficients)

    @property
    def is_estimable(self) -> Array:
        return ~np.isnan(self.named_coefficients)

    @property
    def named_indices(self) -> Array:
        return np.arange(len(self.named_coefficients))

    def find_named_columns(self, block_indices: Iterable[int]) -> Array:
        slices = build_consecutive_slices([len(block.names) for block in self.design.blocks])
        return np.array([j for index in block_indices for j in self.named_indices[slices[index]]], dtype=np.intp)

    @property
    def raw_column_slices(self) -> Any:
        return build_consecutive_slices(self.raw_column_counts)


@dataclass(frozen=True, eq=False)
class StoredCovariance:
    """Roots of the covariance of the raw coefficients and of the named ones."""

    raw_root: Array | SplitMatrix
    coefficient_root: Array | SplitMatrix
    df: float
    description: str | None = None

    root = property(raise_missing_rows)

    @property
    def is_model_based(self) -> bool:
        return self.description is None


class StoredResult(TrainingResult):
    """A `TrainingResult` whose `statistics`, by attribute name, replace the passes over the rows."""

    def __init__(self, **state: Any) -> None:
        covariance = state["covariance"]
        super().__init__(state["model"], covariance)
        vars(covariance)["model"] = self.model
        vars(self).update({name: state["statistics"].get(name) for name in RESULT_STATISTICS}, _state=state)
        vars(self)["alias_relations"] = state["model"].alias_relations

    def get_state(self) -> dict[str, Any]:
        return vars(self)["_state"]

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "StoredResult":
        return cls(**state)

    @property
    def stored(self) -> dict[str, Any]:
        return self.get_state()

    def build_grid(self) -> ReferenceGrid:
        return ReferenceGrid(None, self.design, self.stored["variables"])


# The cached properties of `TrainingResult` that a file holds.
RESULT_STATISTICS = ("null_deviance", "log_likelihood", "raw_column_means", "corrected_df", "is_weighted")


class LoessRows(NamedTuple):
    """The rows of an exact loess: scaled `points` (n, d), `y` (n,), and its prior and final weights."""

    points: Array
    y: Array
    weights: Array | None
    final_weights: Array | None


@dataclass(frozen=True, eq=False)
class StoredLoessResult(LoessPrediction):
    """It predicts as a `LoessResult` does."""

    formula_text: str
    response_labels: ResponseLabels
    design: Design
    settings: LoessSettings
    scaling: PredictorScaling
    surface: Interpolant | LoessRows
    variables: dict[str, VariableSummary]
    observation_count: int
    sigma: float
    df_model: float
    df_residual: float
    enp: float
    is_weighted: bool
    printout: list[Any]

    has_rows = False
    frame = inputs = response = mu = property(raise_missing_rows)

    @cached_property
    def surfaces(self) -> tuple[Any, Any]:
        """The surfaces that give the values and the variances."""
        if isinstance(rows := self.surface, Interpolant):
            return rows, rows
        neighbourhoods = Neighbourhoods(rows.points, self.settings.span, self.settings.degree)
        return DirectSurface(neighbourhoods, rows.y, rows.final_weights), DirectSurface(
            neighbourhoods, rows.y, rows.weights
        )

    def build_grid(self) -> ReferenceGrid:
        return ReferenceGrid(None, self.design, self.variables)


class StoredSplineResult(NamedTuple):
    curve: SplineCurve
    lam: float
    df: float
    df_residual: float
    sigma: float
    spar: float
    cv_crit: float
    x_name: str
    y_name: str
    x_type: VectorType
    x_range: Array
    printout: list[Any]
