"""Expand a formula into its response, terms and offsets."""

from collections.abc import Iterable, Mapping, MutableMapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from formulaic.parser.types import ASTNode, Factor, FormulaParser, OperatorResolver, Token

from rformula_nl.exceptions import FormulaError
from rformula_nl.formula.algebra import ROperatorResolver
from rformula_nl.formula.ast import Call, Constant, Index, InfixExpression, Name, Node, Parenthesized, PrefixExpression
from rformula_nl.formula.from_formulaic import convert_formula
from rformula_nl.formula.parser import parse_expression

DOT = Name(".")
_RESOLVER = ROperatorResolver()
_TERM_OPERATORS = frozenset(_RESOLVER.operator_table)


@dataclass(frozen=True)
class Formula:
    """A parsed formula.

    `variables` maps the label of everything named on the right, even if subtracted, to its
    expression. Each of `terms` is a tuple of those labels. `warnings` are emitted on each fit.
    """

    source: str
    text: str
    response: Node | None
    variables: Mapping[str, Node]
    terms: tuple[tuple[str, ...], ...]
    offsets: tuple[Call, ...]
    has_intercept: bool
    warnings: tuple[str, ...]

    def format_expanded_rhs(self) -> str:
        """Return the right side as a sum of terms."""
        operand_texts = {label: format_operand(node) for label, node in self.variables.items()}
        summands = [":".join(operand_texts[label] for label in term) for term in self.terms]
        summands += [offset.text for offset in self.offsets]
        return (" + ".join(summands) or "1") + ("" if self.has_intercept else " - 1")


def format_operand(node: Node) -> str:
    """Deparse an expression with parentheses if an adjacent operator could change its meaning."""
    return f"({node.text})" if isinstance(node, InfixExpression | PrefixExpression) else node.text


def split_formula(source: str) -> tuple[Node | None, Node]:
    """Parse a formula into its left side, if any, and its right side."""
    source = convert_formula(source)
    if not isinstance(source, str):
        raise FormulaError(f'The formula must be text such as "y ~ x", not {type(source).__name__}.')
    match parse_expression(source):
        case InfixExpression((left, right), ("~",)):
            return left, right
        case PrefixExpression("~", right):
            return None, right
    raise FormulaError.from_span('A formula needs exactly one ~, as in "y ~ x".', source, (0, len(source)))


def parse_formula(source: str, columns: Iterable[str] | None = None) -> Formula:
    """Parse a formula, in which ``.`` stands for the `columns` that the response does not use."""
    source = convert_formula(source)
    split_formula(source)
    return _expand_formula(source, tuple(columns) if columns is not None and _has_dot(source) else None)


@lru_cache(maxsize=512)
def _has_dot(source: str) -> bool:
    return DOT in split_formula(source)[1].walk()


@lru_cache(maxsize=512)
def _expand_formula(source: str, columns: tuple[str, ...] | None) -> Formula:
    parser = RFormulaParser(source=source, columns=columns)
    try:
        factor_sets = [{factor.expr for factor in term.factors} for term in parser.get_terms(source).root]
    except FormulaError as error:
        raise (error if error.has_location else FormulaError.from_span(str(error), source, (0, len(source)))) from None
    response = split_formula(source)[0]
    if response and {response.text} in factor_sets:
        factor_sets.remove({response.text})
        parser.warnings.append(f"The response {response.text} is also on the right side, and is dropped there.")
    offsets = {label: node for label, node in parser.variables.items() if isinstance(node, Call) and _is_offset(node)}
    return Formula(
        source,
        parse_expression(source).text,
        response,
        {label: node for label, node in parser.variables.items() if label not in offsets},
        _sort_terms(_remove_offsets(factor_sets, offsets, source), parser.variables),
        tuple(offsets.values()),
        parser.has_intercept,
        tuple(parser.warnings),
    )


def _remove_offsets(terms: list[set[str]], offsets: Mapping[str, Node], source: str) -> list[set[str]]:
    for term in terms:
        if len(term) > 1 and (labels := term & offsets.keys()):
            span = offsets[labels.pop()].span
            raise FormulaError.from_span("An offset cannot be part of an interaction.", source, span)
    return [term for term in terms if term.isdisjoint(offsets)]


def _sort_terms(terms: list[set[str]], labels: Iterable[str]) -> tuple[tuple[str, ...], ...]:
    """Order terms by interaction order, and the factors of each as in `labels`, as R does."""
    indices = {label: index for index, label in enumerate(labels)}
    return tuple(sorted((tuple(sorted(term, key=indices.__getitem__)) for term in terms), key=len))


def _is_offset(node: Call) -> bool:
    return node.function == "offset"


@dataclass
class RFormulaParser(FormulaParser):
    """Converts R's syntax tree to formulaic's, and expands it by the term algebra. One instance parses one formula.

    Any other expression becomes a factor that is looked up by its label, and is never run as Python code.
    `variables`, `has_intercept` and `warnings` are outputs.
    """

    operator_resolver: OperatorResolver = field(default_factory=lambda: _RESOLVER)
    source: str = ""
    columns: tuple[str, ...] | None = None
    has_intercept: bool = True
    variables: dict[str, Node] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def get_tokens_from_formula(self, formula: str, *, context: MutableMapping[str, Any]) -> list[Token]:
        """Return the text as one token, since only R's grammar can determine where a call ends."""
        return [Token(formula, kind="name")]

    def get_ast_from_tokens(self, tokens: Iterable[Token], *, context: MutableMapping[str, Any]) -> ASTNode:
        """Convert the right side to formulaic's tree of operators and factors."""
        return self._make_operation(
            "+", [self._convert_node(split_formula(token.token)[1], is_added=True) for token in tokens]
        )

    def _make_error(self, message: str, node: Node) -> FormulaError:
        return FormulaError.from_span(message, self.source, node.span)

    def _make_operation(self, symbol: str, operands: list[Any]) -> ASTNode:
        return ASTNode(self.operator_resolver.operator_table[symbol][0], operands)

    def _convert_node(self, node: Node, *, is_added: bool) -> ASTNode | Factor:
        match node:
            case Parenthesized(inner) | PrefixExpression("+", inner):
                return self._convert_node(inner, is_added=is_added)
            case PrefixExpression("-", inner):
                return self._make_operation(
                    "-", [self._make_operation("+", []), self._convert_node(inner, is_added=not is_added)]
                )
            case Constant(value) if value in (0, 1):
                self.has_intercept = is_added == bool(value)
                return self._make_operation("+", [])
            case Constant():
                raise self._make_error(
                    "A constant is not a term. Put arithmetic in I(), and names in `backticks`.", node
                )
            case Name("."):
                return self._make_operation(
                    "+", [self._register_variable(Name(name, span=node.span)) for name in self._expand_dot(node)]
                )
            case InfixExpression((base, exponent), ("^",)):
                return self._convert_power(node, base, exponent, is_added=is_added)
            case InfixExpression(operands, operators) if _TERM_OPERATORS.issuperset(operators):
                return self._convert_infix(operands, operators, is_added=is_added)
            case InfixExpression(_, ("|" | "||", *_)):
                raise self._make_error(
                    "Random effects such as (1 | g) are not supported. Use s(g, bs='re') for a random "
                    "intercept, or I(a | b) for a logical or.",
                    node,
                )
            case InfixExpression(_, ("~", *_)) | PrefixExpression("~", _):
                raise self._make_error("A formula needs exactly one ~.", node)
        return self._register_variable(node)

    def _convert_infix(self, operands: tuple[Node, ...], operators: tuple[str, ...], *, is_added: bool) -> ASTNode:
        summands = [self._convert_node(operands[0], is_added=is_added)]
        for symbol, operand in zip(operators, operands[1:], strict=True):
            right = self._convert_node(operand, is_added=is_added != (symbol == "-"))
            if symbol == "+":  # One union for consecutive summands keeps long sums linear.
                summands.append(right)
            else:
                summands = [self._make_operation(symbol, [self._make_operation("+", summands), right])]
        return self._make_operation("+", summands)

    def _convert_power(self, node: Node, base: Node, exponent: Node, *, is_added: bool) -> ASTNode:
        order = exponent.value if isinstance(exponent, Constant) else None
        if not isinstance(order, float) or not order.is_integer() or order < 1:
            raise self._make_error(
                f"Here ^ crosses terms and needs a positive integer. For a power, write I({node.text}).", node
            )
        converted = self._convert_node(base, is_added=is_added)
        if order > 1 and isinstance(converted, Factor):
            self.warnings.append(f"In a formula, {node.text} is just {base.text}. For a power, write I({node.text}).")
        return self._make_operation("^", [converted, Factor(str(int(order)), eval_method="literal")])

    def _register_variable(self, node: Node) -> Factor:
        self.variables.setdefault(node.text, node)
        return Factor(node.text, eval_method="lookup")

    def _expand_dot(self, node: Node) -> list[str]:
        if self.columns is None:
            raise self._make_error("The . stands for the other columns of the data, but no data were given.", node)
        response = split_formula(self.source)[0]
        response_names = set()
        for descendant in response.walk() if response else ():
            match descendant:
                case Name(name) | Index(_, _, (*_, Name(name) | Constant(str(name)))):
                    response_names.add(name)
        return [name for name in self.columns if name not in response_names]
