"""R's `update` for formulas."""

from dataclasses import replace

from rformula_nl.formula.lexer import tokenize
from rformula_nl.formula.terms import Formula, format_operand, parse_formula, split_formula
from rformula_nl.utils.warnings import emit_warning


def update_formula(old: Formula, change: str) -> str:
    """Apply `change`, in which a dot on either side stands for that side of `old`."""
    assert old.response is not None
    left, right = split_formula(change)
    response = old.response.text
    if left is not None and left.text != ".":
        response = _replace_dots(left.text, format_operand(old.response))
    terms = _replace_dots(right.text, f"({replace(old, offsets=()).format_expanded_rhs()})")
    if terms != right.text:  # Offsets are added separately, so that ". * x" does not cross them.
        terms = "".join(f"{offset.text} + " for offset in old.offsets) + terms
    if (merged := parse_formula(f"~ {terms}")).warnings:  # Keep the text, so that the refit repeats the warning.
        return f"{response} ~ {terms}"
    if " - " in right.text and merged.format_expanded_rhs() == old.format_expanded_rhs():
        emit_warning(f"~ {right.text} removes nothing from {old.text}. Spell each term as in that formula.")
    return f"{response} ~ {merged.format_expanded_rhs()}"


def _replace_dots(text: str, replacement: str) -> str:
    for token in reversed(tokenize(text)):
        if token.kind == "name" and token.text == ".":
            text = text[: token.start] + replacement + text[token.stop :]
    return text
