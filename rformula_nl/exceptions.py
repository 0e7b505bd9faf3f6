"""The package's exception and warning classes."""

from typing import NoReturn


class FormulaError(ValueError):
    """A formula with a syntax error, an unknown name or an invalid call.

    Examples
    --------
    >>> rf.lm("wage ~ agee", wage)
    Traceback (most recent call last):
    rformula_nl.exceptions.FormulaError: There is no column or variable 'agee'. Did you mean 'age'?
        wage ~ agee
               ^^^^
    """

    has_location = False

    @classmethod
    def from_span(cls, message: str, source: str, span: tuple[int, int]) -> "FormulaError":
        """Create an error that quotes `source` and underlines the characters in `span`."""
        # At most 60 underlined characters, with 40 before and 30 after, keep a long formula readable.
        start, stop = span[0], min(max(span[1], span[0] + 1), span[0] + 60)
        excerpt_start = max(0, start - 40)
        excerpt = "".join(c if c.isprintable() else " " for c in source[excerpt_start : stop + 30])
        error = cls(f"{message}\n    {excerpt}\n    {' ' * (start - excerpt_start)}{'^' * (stop - start)}")
        error.has_location = True
        return error


class DataError(ValueError):
    """Invalid data or an invalid argument.

    Examples
    --------
    >>> rf.lm("wage ~ poly(year, 9)", wage)
    Traceback (most recent call last):
    rformula_nl.exceptions.DataError: In poly(year, 9): degree 9 needs at least 10 distinct values, ...
    """


class ModelWarning(UserWarning):
    """A condition that does not prevent a result, but may make it unintended or unreliable.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=rf.ModelWarning):
    ...     fit = rf.lm("wage ~ age + I(2 * age)", wage)
    """


def raise_missing_rows(_: object = None) -> NoReturn:
    """Raise for a statistic of the training rows. The argument lets this be a property's getter."""
    raise DataError("This needs the training rows, which a loaded model does not hold. Fit the model again.")
