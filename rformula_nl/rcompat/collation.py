"""R's collation order of strings in an English locale."""

import unicodedata
from functools import cache, lru_cache

_PUNCTUATION_ORDER = "\t\n\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"
_LETTERS_WITHOUT_DECOMPOSITION = str.maketrans({"ø": "o", "đ": "d", "ł": "l", "æ": "ae", "œ": "oe"})


@lru_cache(maxsize=4096)
def compute_collation_key(label: str) -> tuple[str, ...]:
    """Return a sort key: punctuation before digits before letters, then by accent, then lower case first."""
    decomposed = unicodedata.normalize("NFKD", label)
    folded = decomposed.casefold()
    primary_weights = "".join(map(_encode_primary_weight, folded.translate(_LETTERS_WITHOUT_DECOMPOSITION)))
    return primary_weights, folded, decomposed.swapcase(), label


@cache
def _encode_primary_weight(character: str) -> str:
    """Encode the character's class and its rank in that class as a string, which compares faster than a list."""
    if unicodedata.combining(character):
        return ""
    if character.isalnum():
        return f"2{character}"
    index = _PUNCTUATION_ORDER.find(character)
    return f"0{chr(index)}" if index >= 0 else f"1{character}"
