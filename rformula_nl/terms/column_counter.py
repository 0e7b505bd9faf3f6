"""The limits on a model's size, which are checked before its columns are allocated."""

from collections import Counter
from collections.abc import Hashable

from rformula_nl.exceptions import DataError
from rformula_nl.utils.arrays import MAX_COLUMNS, MAX_LEVEL_COLUMNS

# The products of the eliminated columns with the other columns are stored densely.
MAX_BORDER_CELLS = 50_000_000


class ColumnCounter:
    """The solver eliminates the largest group of per-level columns, so `MAX_COLUMNS` applies to the others."""

    def __init__(self, initial_count: int) -> None:
        self._total, self._group_totals = initial_count, Counter[Hashable]()

    def add_columns(self, label: str, column_count: int, group: Hashable | None = None) -> None:
        """Count the columns of a term. Those of one `group` can be eliminated together."""
        self._total += column_count
        if group is not None:
            self._group_totals[group] += column_count
        if self._total <= MAX_COLUMNS:
            return
        level_count = max(self._group_totals.values(), default=0)
        other_count, subject = self._total - level_count, f"With the {column_count:,} columns of {label}, the model has"
        if other_count > MAX_COLUMNS:
            raise DataError(
                f"{subject} more than {MAX_COLUMNS:,}, which is the limit, smooths included. Only the levels of one "
                "factor, in treatment contrasts or as random effects, do not count. Use fewer terms or a smaller k, "
                "and omit any factor that identifies the rows."
            )
        if level_count > MAX_LEVEL_COLUMNS or level_count * other_count > MAX_BORDER_CELLS:
            raise DataError(
                f"{subject} {level_count:,} for the levels of one factor and {other_count:,} others. The limits are "
                f"{MAX_LEVEL_COLUMNS:,} for the first, and {MAX_BORDER_CELLS:,} for their product."
            )
