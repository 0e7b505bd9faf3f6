"""Parse tokens into an expression tree, with R's precedence."""

from functools import lru_cache

from rformula_nl.exceptions import FormulaError
from rformula_nl.formula.ast import (
    KEYWORDS,
    Call,
    Constant,
    Empty,
    Index,
    InfixExpression,
    Name,
    Node,
    Parenthesized,
    PrefixExpression,
)
from rformula_nl.formula.lexer import Token, tokenize

MAX_NESTING = 100
# A level of nesting can hold several precedences; this keeps the whole tree within Python's stack.
_MAX_DEPTH = 2 * MAX_NESTING + 10

_COMPARISON, _SPECIAL, _POWER = 5, 8, 11
_INFIX_PRECEDENCES = {
    "~": 1,
    **dict.fromkeys(["|", "||"], 2),
    **dict.fromkeys(["&", "&&"], 3),
    **dict.fromkeys(["<", "<=", ">", ">=", "==", "!="], _COMPARISON),
    **dict.fromkeys(["+", "-"], 6),
    **dict.fromkeys(["*", "/"], 7),
    **dict.fromkeys(["%%", "%/%", "%in%"], _SPECIAL),
    ":": 9,
    "^": _POWER,
}
_PREFIX_PRECEDENCES = {"~": 1, "!": 4, "+": 10, "-": 10}
_HINTS = {
    "=": " To compare, write ==.",
    "and": " R writes this as &.",
    "or": " R writes this as |.",
    "in": " R writes this as %in%.",
}


@lru_cache(maxsize=512)
def parse_expression(source: str) -> Node:
    """Parse R text."""
    parser = _Parser(tokenize(source), source)
    tree = parser.parse_operators(0)
    if parser.next_token.kind != "end":
        raise parser.make_unexpected_error()
    return tree


def _parse_number(text: str) -> float:
    """Return a float, or an int for a 64-bit identifier that a float would round."""
    number = float(text)
    return int(text.lstrip("0")) if text.isdecimal() and 2**53 <= number <= 2**64 else number


class _Parser:
    """Precedence climbing over a list of tokens."""

    def __init__(self, tokens: list[Token], source: str) -> None:
        self.tokens, self.source = tokens, source
        self.token_index = self.depth = 0
        self.nesting = -1

    @property
    def next_token(self) -> Token:
        return self.tokens[self.token_index]

    def peek_symbol(self, lookahead: int = 0) -> str:
        token = self.tokens[min(self.token_index + lookahead, len(self.tokens) - 1)]
        return token.text if token.kind == "symbol" else ""

    def consume_token(self) -> Token:
        self.token_index += 1
        return self.tokens[self.token_index - 1]

    def get_span_from(self, start: int) -> tuple[int, int]:
        return start, self.tokens[self.token_index - 1].stop

    def make_error(self, message: str, token: Token) -> FormulaError:
        return FormulaError.from_span(message, self.source, (token.start, token.stop))

    def make_unexpected_error(self) -> FormulaError:
        token = self.next_token
        if token.kind == "end":
            return self.make_error("Unexpected end of the formula; expected an operand.", token)
        hint = "" if token.kind == "symbol" else " Is an operator missing, or does a name need `backticks`?"
        hint = _HINTS.get(token.text, hint)
        if token.text == "=" and self.nesting < 0 and all(other.text != "~" for other in self.tokens):
            hint += " In a formula, write ~ in place of =, as in y ~ x."
        return self.make_error(f"Did not expect {token.text!r} here.{hint}", token)

    def consume_closer(self, opener: Token, closer: str) -> None:
        if self.next_token.kind == "end":
            raise self.make_error(f"This {opener.text} is never closed.", opener)
        if self.peek_symbol() != closer:
            raise self.make_unexpected_error()
        self.consume_token()

    def increase_depth(self, depth: int, nesting: int) -> None:
        self.depth, self.nesting = self.depth + depth, self.nesting + nesting
        if self.nesting > MAX_NESTING or self.depth > _MAX_DEPTH:
            raise self.make_error(
                f"The formula is nested too deeply; the limit is {MAX_NESTING} levels.", self.next_token
            )

    def parse_operators(self, min_precedence: int, *, is_nested: bool = True) -> Node:
        """Parse an expression whose operators bind more tightly than `min_precedence`."""
        outer_depths = self.depth, self.nesting
        self.increase_depth(1, is_nested)
        start = self.next_token.start
        if self.peek_symbol() in _PREFIX_PRECEDENCES:
            symbol = self.consume_token().text
            left: Node = PrefixExpression(
                symbol, self.parse_operators(_PREFIX_PRECEDENCES[symbol]), span=self.get_span_from(start)
            )
        else:
            left = self.parse_subscripts(self.parse_atom())
        while (precedence := _INFIX_PRECEDENCES.get(self.peek_symbol(), 0)) > min_precedence:
            operands, operators = [left], list[str]()
            while _INFIX_PRECEDENCES.get(self.peek_symbol()) == precedence:
                if operators and precedence == _COMPARISON:
                    raise self.make_error("Comparisons do not chain; write a < x & x < b.", self.next_token)
                operators.append(self.consume_token().text)
                is_power = precedence == _POWER  # The only right-associative operator.
                operands.append(self.parse_operators(precedence - is_power, is_nested=is_power))
            left = InfixExpression(tuple(operands), tuple(operators), span=self.get_span_from(start))
        self.depth, self.nesting = outer_depths
        return left

    def parse_atom(self) -> Node:
        token = self.next_token
        span = token.start, token.stop
        if token.kind == "end" or self.peek_symbol() not in ("", "(", "["):
            raise self.make_unexpected_error()
        self.consume_token()
        if token.kind == "symbol":
            return self.parse_brackets(token)
        if token.kind == "number":
            return Constant(_parse_number(token.text.removesuffix("L")), span=span)
        if token.kind == "string":
            return Constant(token.text, span=span)
        if token.kind == "name" and token.text in KEYWORDS:
            return Constant(KEYWORDS[token.text], span=span)
        package, name = "", token.text
        if self.peek_symbol() in ("::", ":::"):
            self.consume_token()
            if self.next_token.kind not in ("name", "quoted name") or self.peek_symbol(1) != "(":
                raise self.make_unexpected_error()
            package, name = name, self.consume_token().text
        if self.peek_symbol() != "(":
            return Name(name, span=span)
        arguments, keywords = self.parse_arguments(self.consume_token(), ")")
        has_trailing_comma = self.peek_symbol(-2) == ","
        return Call(name, arguments, keywords, package, has_trailing_comma, span=self.get_span_from(token.start))

    def parse_brackets(self, opener: Token) -> Node:
        """Parse parentheses, or a Python list or tuple, which is R's ``c()``."""
        items, keywords = self.parse_arguments(opener, ")" if opener.text == "(" else "]")
        if any(keywords) or Empty() in items or (opener.text == "(" and not items):
            raise self.make_error("These brackets should hold an expression. To compare, write ==.", opener)
        if opener.text == "(" and len(items) == 1:
            return Parenthesized(items[0], span=self.get_span_from(opener.start))
        return Call("c", items, keywords, span=self.get_span_from(opener.start))

    def parse_arguments(self, opener: Token, closer: str) -> tuple[tuple[Node, ...], tuple[str, ...]]:
        arguments, keywords = [], []
        while self.peek_symbol() != closer and self.next_token.kind != "end":
            keyword = ""
            if self.peek_symbol(1) == "=" and self.next_token.kind in ("name", "quoted name", "string"):
                keyword = self.consume_token().text
                self.consume_token()
            is_empty = self.peek_symbol() in (",", closer)
            arguments.append(
                Empty(span=(self.next_token.start, self.next_token.stop)) if is_empty else self.parse_operators(0)
            )
            keywords.append(keyword)
            if self.peek_symbol() != ",":
                break
            self.consume_token()
        self.consume_closer(opener, closer)
        return tuple(arguments), tuple(keywords)

    def parse_subscripts(self, target: Node) -> Node:
        while self.peek_symbol() in ("$", "["):
            self.increase_depth(1, 1)
            opener = self.consume_token()
            bracket, subscripts = opener.text, list[Node | None]()
            if bracket == "$":
                if self.next_token.kind not in ("name", "quoted name", "string"):
                    raise self.make_unexpected_error()
                subscripts.append(Name(self.consume_token().text))
            else:
                if self.peek_symbol() == "[":
                    bracket += self.consume_token().text
                while not subscripts or (self.peek_symbol() == "," and self.consume_token()):
                    subscripts.append(None if self.peek_symbol() in (",", "]") else self.parse_operators(0))
                for _ in bracket:
                    self.consume_closer(opener, "]")
            target = Index(target, bracket, tuple(subscripts), span=self.get_span_from(target.span[0]))
        return target
