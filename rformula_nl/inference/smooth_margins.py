"""Separate the margins of a penalized smooth from its ``by`` variable."""

from rformula_nl.bases.coding import IndicatorBasis
from rformula_nl.terms.base import MarginalBasis, Term


def has_factor_by(term: Term) -> bool:
    """Return whether `term` is the smooth for one level of a factor, whose indicator is then its last margin."""
    *others, (basis, _) = term.blocks[0].margins
    return term.is_penalized_smooth and bool(others) and isinstance(basis, IndicatorBasis) and len(basis.names) == 1


def get_smooth_margins(term: Term) -> tuple[MarginalBasis, ...]:
    """Return the margins without a ``by`` variable."""
    return term.blocks[0].margins[:-1] if has_factor_by(term) else term.remove_numeric_by().blocks[0].margins
