"""Bounds on the vectors that a formula constructs, checked before allocation."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from rformula_nl.exceptions import DataError

MAX_VECTOR_LENGTH = 1_000_000
MAX_TOTAL_LENGTH = 10_000_000
MAX_LABEL_COUNT = 100_000
# On long data the limits scale with the row count, so that c(x, z) stays valid.
_LENGTH_PER_ROW, _TOTAL_PER_ROW = 4, 40

_active_budget: ContextVar["VectorBudget | None"] = ContextVar("active_budget", default=None)


@dataclass
class VectorBudget:
    """The number of elements that one formula has allocated in vectors longer than its data."""

    row_count: int = 0
    total_length: float = 0

    @contextmanager
    def activate(self, row_count: int) -> Iterator[None]:
        """Charge allocations inside the block to this budget, for data with `row_count` rows."""
        self.row_count = row_count
        token = _active_budget.set(self)
        try:
            yield
        finally:
            _active_budget.reset(token)


def reserve_elements(length: float, column_count: int = 1) -> None:
    """Charge a result of shape (length, column_count) to the active budget; raise if it exceeds a limit."""
    budget = _active_budget.get()
    if budget is None or length <= budget.row_count:
        return
    size, max_length = length * column_count, max(MAX_VECTOR_LENGTH, _LENGTH_PER_ROW * budget.row_count)
    if size > max_length:
        raise DataError(
            f"the result would have {size:,.10g} elements; the limit is {max_length:,} for data with "
            f"{budget.row_count:,} rows. Compute it in Python, and pass it as a variable."
        )
    budget.total_length += size
    if budget.total_length > (max_total := max(MAX_TOTAL_LENGTH, _TOTAL_PER_ROW * budget.row_count)):
        raise DataError(
            f"the vectors constructed by this formula exceed the limit of {max_total:,} elements in total. "
            "Compute them in Python, and pass them as variables."
        )


def check_label_count(count: int) -> None:
    """Raise if `count` values are too many to convert to labels, which costs far more than arithmetic."""
    budget = _active_budget.get()
    if budget is not None and count > (limit := max(MAX_LABEL_COUNT, budget.row_count)):
        raise DataError(f"{count:,} values would be converted to labels; the limit is {limit:,}.")
