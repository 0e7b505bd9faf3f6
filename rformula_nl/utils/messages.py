"""Phrases for error messages."""

import difflib
from collections.abc import Iterable
from typing import SupportsInt


def format_suggestion(name: str, known_names: Iterable[str]) -> str:
    """Return " Did you mean ...?" for the closest of `known_names`, or an empty string."""
    names_by_key = {candidate.casefold().strip(): candidate for candidate in known_names}
    matches = difflib.get_close_matches(name.casefold().strip(), names_by_key, n=1)
    return f" Did you mean {names_by_key[matches[0]]!r}?" if matches else ""


def format_list(items: Iterable[object], max_count: int = 6) -> str:
    """Join the first `max_count` items with commas, and append the count of the others."""
    texts = [str(item) for item in items]
    return ", ".join(texts[:max_count]) + (f" and {len(texts) - max_count} more" if len(texts) > max_count else "")


def format_count(count: SupportsInt, noun: str) -> str:
    """Return "1 row" or "3 rows"."""
    return f"{int(count):,} {noun}{'' if count == 1 else 's'}"
