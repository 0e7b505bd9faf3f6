"""What every group of `Fit`'s methods builds on."""

import pandas as pd

from rformula_nl.data.labels import build_index
from rformula_nl.estimation.fitted_model import FittedModel
from rformula_nl.inference.result import TrainingResult
from rformula_nl.models.formula_model import FormulaModel
from rformula_nl.reporting.report import Block
from rformula_nl.reporting.summary import format_fit_repr


class FitBase(FormulaModel[TrainingResult]):
    """A group of methods is a subclass without fields, in a module of its own, and a base class of `Fit`."""

    @property
    def _model(self) -> FittedModel:
        return self._result.model

    def _build_coefficient_index(self) -> pd.Index:
        return build_index(self._result.design.coefficient_names)

    def _build_blocks(self) -> list[Block]:
        return format_fit_repr(self._result)
