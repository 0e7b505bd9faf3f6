"""Split the linear predictor into a constant and the effect (x_j - centre_j)' beta_j of each term."""

import numpy as np

from rformula_nl.design.design import DesignInputs
from rformula_nl.inference.bands import BandOptions
from rformula_nl.inference.linear_functions import estimate_linear_functions
from rformula_nl.inference.result import TrainingResult
from rformula_nl.utils.arrays import Array


class TermEffects:
    """Beside an intercept, named columns are centred at their means. Smooths are centred by their constraints."""

    def __init__(self, result: TrainingResult) -> None:
        self.result, design, coefficients = result, result.design, result.model.raw_coefficients
        self._raw_slices = result.raw_column_slices
        self.centres, self.constant = np.zeros(len(coefficients)), 0.0
        if not design.has_intercept:
            return
        for term, blocks in zip(design.terms, design.term_block_indices, strict=True):
            for index in blocks:
                if design.blocks[index].names and not term.is_penalized_smooth:
                    self.centres[self._raw_slices[index]] = result.raw_column_means[self._raw_slices[index]]
        self.constant = float(coefficients[0] + self.centres @ coefficients)

    def compute_effect(
        self, term_index: int, inputs: DesignInputs, options: BandOptions | None, *, unit_by: bool = False
    ) -> dict[str, Array]:
        """Return a term's effect as ``fit``, with any band. If `unit_by`, a numeric ``by`` is taken as 1."""
        result, design, blocks = self.result, self.result.design, self.result.design.term_block_indices[term_index]
        columns = slice(self._raw_slices[blocks[0]].start, self._raw_slices[blocks[-1]].stop)
        term = design.terms[term_index]
        matrix = design.build_matrix(inputs, (term.remove_numeric_by() if unit_by else term).blocks)
        coefficients, centres = result.model.raw_coefficients[columns], self.centres[columns]
        if options is None:
            return {"fit": matrix.multiply_coefficients(coefficients) - centres @ coefficients}
        root, df = result.covariance.raw_root[columns], result.covariance.df
        return options.compute_interval(estimate_linear_functions(matrix, coefficients, root, df, origin=centres))
