"""What prediction and plots need of the result of any regression."""

from typing import Protocol

from rformula_nl.design.design import Design, DesignInputs
from rformula_nl.design.frame import ModelFrame
from rformula_nl.design.response import Response, ResponseLabels
from rformula_nl.inference.bands import BandOptions
from rformula_nl.inference.reference_grid import ReferenceGrid
from rformula_nl.utils.arrays import Array


class RegressionResult(Protocol):
    """What bands, plots and cross-validation need of any model that was fitted from a formula."""

    @property
    def design(self) -> Design: ...
    @property
    def frame(self) -> ModelFrame: ...
    @property
    def inputs(self) -> DesignInputs: ...
    @property
    def response(self) -> Response: ...
    @property
    def mu(self) -> Array: ...
    @property
    def df_model(self) -> float: ...

    @property
    def has_rows(self) -> bool: ...

    @property
    def formula_text(self) -> str: ...

    @property
    def response_labels(self) -> ResponseLabels: ...

    def build_grid(self) -> ReferenceGrid: ...

    def refit(self, frame: ModelFrame) -> "RegressionResult": ...
    def predict_mean(self, inputs: DesignInputs) -> Array: ...
    def compute_band(self, inputs: DesignInputs, options: BandOptions) -> dict[str, Array]:
        """Return ``fit``, ``se_fit``, ``lwr`` and ``upr`` for the complete rows."""
