"""Input limits that the smoothers share."""

from rformula_nl.exceptions import DataError

# A simultaneous band decomposes a matrix that can have this many rows and columns.
MAX_SIMULTANEOUS_POINTS = 5000


def check_simultaneous_point_count(point_count: int) -> None:
    if point_count > MAX_SIMULTANEOUS_POINTS:
        raise DataError(
            f"simultaneous=True supports at most {MAX_SIMULTANEOUS_POINTS:,} points; got {point_count:,}. "
            "Lower n, or pass fewer values in at."
        )
