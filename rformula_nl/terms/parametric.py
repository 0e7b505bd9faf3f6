"""Parametric terms, coded as in R: which factors get contrasts, and what the columns are named."""

import math
from collections.abc import Mapping
from typing import Any

from rformula_nl.bases.coding import IdentityBasis, IndicatorBasis
from rformula_nl.bases.contrasts import build_contrast_basis
from rformula_nl.bases.protocol import build_numbered_names, create_block_evaluator
from rformula_nl.data.values import Factor, Matrix
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.compiler import BasisCall, EvaluatedExpression
from rformula_nl.formula.ast import quote_name
from rformula_nl.solvers.parameterization import BlockParameterization
from rformula_nl.terms.base import ColumnBlock, MarginalBasis, Term, build_product_transform
from rformula_nl.terms.column_counter import ColumnCounter
from rformula_nl.terms.inputs import BasisInputRegistry
from rformula_nl.utils.messages import format_list, format_suggestion
from rformula_nl.utils.warnings import add_error_context

_MAX_LEVELS_PER_ROW = 0.8


class ParametricTerm(Term):
    """A product of numbers, factors and unpenalized bases."""

    is_parametric = True


class ParametricTermBuilder:
    """Builds the parametric terms of one formula, which must be requested in order.

    A factor gets contrasts if the rest of its term is empty or is contained in an earlier term, which then spans the
    omitted column. Without an intercept, the first factor gets a column for every level.
    """

    def __init__(
        self,
        variables: Mapping[str, Any],
        contrasts: Mapping[str, Any] | None,
        registry: BasisInputRegistry,
        *,
        has_intercept: bool,
    ) -> None:
        self.variables, self.registry = variables, registry
        self.counter, self.spans_constant = ColumnCounter(int(has_intercept)), has_intercept
        self._earlier_terms: set[frozenset[str]] = {frozenset()}
        self._factors: dict[str, tuple[int, Factor]] = {}
        self._margins: dict[str, MarginalBasis] = {}
        self._contrasts = {} if contrasts is None else _index_contrasts(contrasts, variables)

    def build_term(self, labels: tuple[str, ...]) -> ParametricTerm:
        variables, term_label = frozenset(labels), ":".join(labels)
        margins, suffixes = zip(*(self._build_margin(label, variables - {label}) for label in labels), strict=True)
        self._earlier_terms.add(variables)
        column_count = math.prod(map(len, suffixes))
        self.counter.add_columns(term_label, column_count, term_label if self._is_absorbable(margins) else None)
        names = _build_column_names(labels, suffixes)
        sums_to_one = all(margin.basis.sums_to_one for margin in margins)
        columns = BlockParameterization(len(names), build_product_transform(margins), sums_to_one=sums_to_one)
        return ParametricTerm(term_label, (ColumnBlock(margins, columns, names),), variables)

    def _is_absorbable(self, margins: tuple[MarginalBasis, ...]) -> bool:
        """Whether each row has at most one nonzero column, and the columns do not nearly identify the rows."""
        bases = [margin.basis for margin in margins]
        is_diagonal = all(isinstance(basis, IndicatorBasis) or len(basis.names) == 1 for basis in bases)
        column_count = math.prod(len(basis.names) for basis in bases)
        return is_diagonal and column_count <= _MAX_LEVELS_PER_ROW * self.registry.row_count

    def _build_margin(self, label: str, other_labels: frozenset[str]) -> tuple[MarginalBasis, tuple[str, ...]]:
        """Return a variable's basis, and the suffix of each of its column names."""
        variable = self.variables[label]
        if isinstance(variable, EvaluatedExpression) and isinstance(variable.value, Factor):
            margin = self._build_factor_margin(label, variable, other_labels)
            return margin, margin.basis.names
        if label not in self._margins:
            self._margins[label] = self._build_numeric_margin(variable)
        margin = self._margins[label]
        inputs = variable.variables[0].expression.find_inputs() if isinstance(variable, BasisCall) else {}
        return margin, margin.basis.format_suffixes(next((node.name for node in inputs.values()), ""))

    def _build_numeric_margin(self, variable: BasisCall | EvaluatedExpression) -> MarginalBasis:
        if isinstance(variable, BasisCall):
            indices = tuple(map(self.registry.register_numeric, variable.variables))
            return MarginalBasis(create_block_evaluator(variable.basis), indices)
        value = variable.value
        names = (value.names or build_numbered_names(value.values.shape[1])) if isinstance(value, Matrix) else ("",)
        return MarginalBasis(IdentityBasis(names), (self.registry.register_numeric(variable),))

    def _build_factor_margin(
        self, label: str, variable: EvaluatedExpression, other_labels: frozenset[str]
    ) -> MarginalBasis:
        if label not in self._factors:
            self._factors[label] = self.registry.register_factor(variable)
        index, factor = self._factors[label]
        if len(factor.levels) < 2:
            raise DataError(
                f"{label} has just one level, {factor.levels[0]!r}, in the rows that are fitted, so it cannot "
                "have an effect. Remove it from the formula."
            )
        is_contained = other_labels in self._earlier_terms or any(other_labels <= term for term in self._earlier_terms)
        uses_contrasts, self.spans_constant = self.spans_constant and is_contained, True
        if not uses_contrasts:
            return MarginalBasis(IndicatorBasis(factor.levels), (index,))
        with add_error_context(label):
            return MarginalBasis(build_contrast_basis(factor, self._contrasts.get(label)), (index,))


def _build_column_names(labels: tuple[str, ...], suffixes: tuple[tuple[str, ...], ...]) -> tuple[str, ...]:
    """Name each product of the variables' columns. The first variable's suffix varies fastest."""
    names = [labels[0] + suffix for suffix in suffixes[0]]
    for label, own_suffixes in zip(labels[1:], suffixes[1:], strict=True):
        names = [f"{name}:{label}{suffix}" for suffix in own_suffixes for name in names]
    return tuple(names)


def _index_contrasts(contrasts: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
    """Validate the ``contrasts`` argument, and key it by the labels of the formula's factors."""
    if not isinstance(contrasts, Mapping):
        raise DataError("contrasts must be a dict such as {'education': 'contr.sum'}.")
    factor_labels = [
        label for label, variable in variables.items() if isinstance(getattr(variable, "value", None), Factor)
    ]
    by_label = {key if key in variables else quote_name(str(key)): value for key, value in contrasts.items()}
    if unknown := [label for label in by_label if label not in factor_labels]:
        hint = (
            format_suggestion(unknown[0], factor_labels) or f" Its factors are: {format_list(factor_labels) or 'none'}."
        )
        raise DataError(f"contrasts names {unknown[0]}, which is not a factor in the formula.{hint}")
    return by_label
