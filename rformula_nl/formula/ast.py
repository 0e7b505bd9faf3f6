"""The abstract syntax tree of an R expression. Each node's `text` is what R would deparse it to."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from rformula_nl.formula.lexer import is_name_character
from rformula_nl.rcompat.formatting import format_number

KEYWORDS: dict[str, bool | float | None] = {
    "TRUE": True,
    "FALSE": False,
    "NULL": None,
    "NA": math.nan,
    "NaN": math.nan,
    "Inf": math.inf,
    "True": True,
    "False": False,
    "None": None,
    "NA_real_": math.nan,
    "NA_integer_": math.nan,
}
_RESERVED_WORDS = {*KEYWORDS, "if", "else", "for", "while", "repeat", "function", "in", "next", "break"}
_UNSPACED_OPERATORS = {"/", "^", ":", "%%", "%/%"}


def quote_name(name: str) -> str:
    """Enclose `name` in backticks unless it is syntactic in R."""
    has_valid_start = name[:1].isalpha() or (name[:1] == "." and not name[1:2].isdigit())
    is_syntactic = has_valid_start and all(map(is_name_character, name)) and name not in _RESERVED_WORDS
    return name if is_syntactic else _quote_text(name, "`")


def _quote_text(text: str, delimiter: str) -> str:
    escaped = text.replace("\\", "\\\\").replace(delimiter, "\\" + delimiter).replace("\n", "\\n").replace("\t", "\\t")
    return delimiter + escaped + delimiter


@dataclass(frozen=True)
class Node:
    """An expression, and its `span` of character offsets in the source."""

    span: tuple[int, int] = field(default=(0, 0), compare=False, kw_only=True, repr=False)

    @property
    def children(self) -> tuple["Node", ...]:
        return ()

    @cached_property
    def text(self) -> str:
        return self._deparse()

    def _deparse(self) -> str:
        raise NotImplementedError

    def walk(self) -> Iterator["Node"]:
        """Yield this node and its descendants in preorder."""
        pending: list[Node] = [self]
        while pending:
            yield (node := pending.pop())
            pending.extend(reversed(node.children))


@dataclass(frozen=True)
class Constant(Node):
    """A number, a string, TRUE, FALSE, NA or NULL."""

    value: bool | float | str | None

    def _deparse(self) -> str:
        if isinstance(self.value, str):
            return _quote_text(self.value, '"')
        if isinstance(self.value, float):
            return format_number(self.value)
        if type(self.value) is int:
            return str(self.value)
        return {True: "TRUE", False: "FALSE", None: "NULL"}[self.value]


@dataclass(frozen=True)
class Name(Node):
    name: str

    def _deparse(self) -> str:
        return quote_name(self.name)


@dataclass(frozen=True)
class Empty(Node):
    """An omitted argument, such as the second of ``C(f, , 1)``."""

    def _deparse(self) -> str:
        return ""


@dataclass(frozen=True)
class Parenthesized(Node):
    """An expression in parentheses."""

    inner: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.inner,)

    def _deparse(self) -> str:
        return f"({self.inner.text})"


@dataclass(frozen=True)
class PrefixExpression(Node):
    operator: str
    operand: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.operand,)

    def _deparse(self) -> str:
        return self.operator + self.operand.text


@dataclass(frozen=True)
class InfixExpression(Node):
    """Operands joined left to right by operators of one precedence. Flat, so long sums need no recursion."""

    operands: tuple[Node, ...]
    operators: tuple[str, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands

    def _deparse(self) -> str:
        separators = ["", *(symbol if symbol in _UNSPACED_OPERATORS else f" {symbol} " for symbol in self.operators)]
        return "".join(separator + operand.text for separator, operand in zip(separators, self.operands, strict=True))


@dataclass(frozen=True)
class Call(Node):
    """A function call; `keywords` holds "" for each positional argument.

    A trailing comma affects only the deparsed text, so it adds no `Empty` to `arguments`.
    """

    function: str
    arguments: tuple[Node, ...]
    keywords: tuple[str, ...]
    package: str = ""
    has_trailing_comma: bool = False

    @property
    def children(self) -> tuple[Node, ...]:
        return self.arguments

    def _deparse(self) -> str:
        prefixes = [keyword and f"{quote_name(keyword)} = " for keyword in self.keywords]
        arguments = ", ".join(prefix + node.text for prefix, node in zip(prefixes, self.arguments, strict=True))
        arguments += ", " * self.has_trailing_comma
        return f"{self.package and quote_name(self.package) + '::'}{quote_name(self.function)}({arguments})"


@dataclass(frozen=True)
class Index(Node):
    """``target[...]``, ``target[[...]]`` or ``target$name``; an empty subscript is None."""

    target: Node
    bracket: str
    subscripts: tuple[Node | None, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.target,) if self.bracket == "$" else (self.target, *filter(None, self.subscripts))

    def _deparse(self) -> str:
        subscripts = ", ".join(node.text if node else "" for node in self.subscripts)
        return self.target.text + self.bracket + subscripts + "]" * self.bracket.count("[")
