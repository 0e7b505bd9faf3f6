"""Split R text into tokens."""

import re
import unicodedata
from typing import Literal, NamedTuple

from rformula_nl.exceptions import FormulaError

# Unicode variants of R's symbols, as pasted from a PDF or a word processor. The mapping is one-to-one,
# so offsets into the source text remain valid.
_CONFUSABLE_CHARACTERS = str.maketrans(
    {
        **dict.fromkeys("\u223c\u02dc\uff5e\u301c", "~"),
        **dict.fromkeys("\u02c6\uff3e\u2227", "^"),
        **dict.fromkeys("\u2212\u2013\u2014\u2010\u2011", "-"),
        **dict.fromkeys("\u201c\u201d\u201e", '"'),
        **dict.fromkeys("\u2018\u2019", "'"),
        **dict.fromkeys("\u2217\u00d7", "*"),
        **dict.fromkeys("\u200b\ufeff", " "),
    }
)
_WHITESPACE = re.compile(r"(?:\s+|#[^\n]*)*")
_NUMBER = re.compile(r"(?:[0-9]+(?:_[0-9]{3})*\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?")
_SYMBOL = re.compile(r"%[^%\s]*%|:::?|\*\*|[<>=!]=|&&|\|\||[-+*/^~:<>=!&|$,()\[\]]")
_QUOTED = re.compile(r"""(["'`])(?:\\.|(?!\1)[^\\])*\1""", re.DOTALL)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_HINTS = {"%": " R writes the remainder as %% and integer division as %/%.", "{": " Use I() for arithmetic."}


class Token(NamedTuple):
    """A lexical token. The `text` of a string or a quoted name excludes the quotes."""

    kind: Literal["number", "string", "name", "quoted name", "symbol", "end"]
    text: str
    start: int
    stop: int


def is_name_character(character: str) -> bool:
    """Return whether `character` is valid in an unquoted name."""
    if ord(character) in _CONFUSABLE_CHARACTERS:
        return False
    return character.isalnum() or character in "._" or unicodedata.category(character).startswith("M")


def tokenize(source: str) -> list[Token]:
    """Return the tokens of `source`, the last of which marks its end."""
    normalized = source.translate(_CONFUSABLE_CHARACTERS)
    tokens: list[Token] = []
    offset = 0
    while (whitespace := _WHITESPACE.match(normalized, offset)) and whitespace.end() < len(normalized):
        tokens.append(_scan_token(source, normalized, whitespace.end()))
        offset = tokens[-1].stop
    return [*tokens, Token("end", "", len(source), len(source))]


def _scan_token(source: str, normalized: str, start: int) -> Token:
    character = normalized[start]
    if character in "\"'`":
        # Between straight quotes, a curly quote is a literal character.
        match = _QUOTED.match(source, start) or _QUOTED.match(normalized, start)
        if not match:
            raise FormulaError.from_span(f"This {character} is never closed.", source, (start, start + 1))
        text = _ESCAPE.sub(_decode_escape, source[start + 1 : match.end() - 1])
        return Token("quoted name" if character == "`" else "string", text, start, match.end())
    if match := _NUMBER.match(normalized, start):
        return Token("number", match.group(), start, match.end())
    if match := _SYMBOL.match(normalized, start):
        return Token("symbol", "^" if match.group() == "**" else match.group(), start, match.end())
    stop = start
    while stop < len(normalized) and is_name_character(normalized[stop]):
        stop += 1
    if stop == start:
        hint = _HINTS.get(character, " If it belongs to a column's name, put the name in `backticks`.")
        raise FormulaError.from_span(f"The character {character!r} is not valid here.{hint}", source, (start, stop))
    return Token("name", normalized[start:stop], start, stop)


def _decode_escape(match: re.Match[str]) -> str:
    code = match.group(1)
    return chr(int(code[1:], 16)) if len(code) > 1 else {"n": "\n", "t": "\t"}.get(code, code)
