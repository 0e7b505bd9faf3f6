"""Term algebra: R's formula operators on ordered sets of terms, where a term is a set of factors.

    A + B      the union                    A * B      A + B + A:B
    A - B      the difference               A / B      A + B %in% A
    A : B      all pairwise interactions    A %in% B   each term of A with all the factors of B
    A ^ n      all interactions of up to n terms of A

formulaic implements these, except ``%in%`` and ``^``. The number of terms is bounded by `MAX_COLUMNS`.
"""

import itertools
from collections.abc import Callable
from typing import TypeAlias

from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.types import Operator, OrderedSet, Term

from rformula_nl.exceptions import FormulaError
from rformula_nl.utils.arrays import MAX_COLUMNS

TermSet: TypeAlias = OrderedSet[Term]


class ROperatorResolver(DefaultOperatorResolver):
    """R's operators on sets of terms. The intercept is tracked separately, so a set may be empty."""

    @property
    def operators(self) -> list[Operator]:
        inherited = {op.symbol: op.to_terms for op in super().operators if op.arity == 2}
        operations: dict[str, Callable[..., TermSet]] = {
            "+": _compute_union,
            "-": inherited["-"],
            ":": _make_bounded_product(inherited[":"]),
            "*": _make_bounded_product(inherited["*"]),
            "/": _make_bounded_product(inherited["/"], is_pairwise=False),
            "%in%": _nest_terms,
            "^": _cross_terms,
        }
        # The tree comes from R's grammar, so precedence is already resolved.
        return [Operator(symbol, arity=2, precedence=0, to_terms=operation) for symbol, operation in operations.items()]


def _check_term_count(term_count: int, limit: int = MAX_COLUMNS) -> None:
    if term_count > limit:
        raise FormulaError(f"The formula expands to more than {MAX_COLUMNS:,} terms, which is the limit.")


def _compute_union(*summands: TermSet) -> TermSet:
    terms = OrderedSet(itertools.chain(*summands))
    _check_term_count(len(terms))
    return terms


def _make_bounded_product(
    operation: Callable[..., TermSet], *, is_pairwise: bool = True
) -> Callable[[TermSet, TermSet], TermSet]:
    def multiply_terms(left: TermSet, right: TermSet) -> TermSet:
        if not left:  # As in R, where 1*a is the intercept alone.
            return left
        if is_pairwise:  # Products may coincide, so this bound on the work is looser than the limit.
            _check_term_count(len(left) * len(right), 4 * MAX_COLUMNS)
        return _compute_union(operation(left, right))

    return multiply_terms


def _nest_terms(inner: TermSet, outer: TermSet) -> TermSet:
    outer_interaction = Term(factor for term in outer for factor in term.factors)
    return OrderedSet(term * outer_interaction for term in inner)


def _cross_terms(base: TermSet, exponent: TermSet) -> TermSet:
    order = int(next(iter(exponent)).factors[0].expr)
    terms = base
    for _ in range(order - 1):
        # Most products are duplicates, which frozenset keys detect cheaply.
        products: dict[frozenset[str], Term] = {}
        keyed_terms = [(frozenset(factor.expr for factor in term.factors), term) for term in terms]
        for left in base:
            left_key = frozenset(factor.expr for factor in left.factors)
            for key, right in keyed_terms:
                if (product_key := left_key | key) not in products:
                    products[product_key] = left * right
            _check_term_count(len(products))
        if list(products.values()) == list(terms):
            break
        terms = OrderedSet(products.values())
    return terms
