"""The environment of a formula: the Python variables that it can refer to."""

import copy
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from types import FrameType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from rformula_nl.data.table import Table, hash_name, is_table
from rformula_nl.exceptions import DataError, FormulaError
from rformula_nl.formula.ast import Call, Index, Name, Node, Parenthesized, quote_name
from rformula_nl.utils.warnings import find_caller_frame

MISSING = object()


def get_caller_variables(env: Mapping[str, Any] | None) -> Mapping[str, Any]:
    """Return `env`, or if it is None, the variables of the calling stack frame."""
    if env is not None:
        if not isinstance(env, Mapping):
            raise DataError(f"env must be a dict of names, not {type(env).__name__}.")
        return env
    return _FrameVariables(find_caller_frame()[0])


class _FrameVariables(Mapping[str, Any]):
    """The variables of a stack frame, read lazily."""

    def __init__(self, frame: FrameType) -> None:
        self._frame = frame

    def _iterate_scopes(self) -> Iterator[Any]:
        # A comprehension or lambda does not close over names that appear only in a string.
        inner = self._frame
        yield inner.f_locals
        outer = inner.f_back
        while outer:
            if any(constant is inner.f_code for constant in outer.f_code.co_consts):
                yield outer.f_locals
                inner = outer
            outer = outer.f_back
        yield self._frame.f_globals

    def __getitem__(self, name: str) -> Any:
        for scope in self._iterate_scopes():
            if name in scope:
                return scope[name]
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(ChainMap(*self._iterate_scopes()))

    def __len__(self) -> int:
        return len(ChainMap(*self._iterate_scopes()))


class Scope:
    """The environment's variables. Those that a formula uses are copied to `captured`, for later refits."""

    def __init__(self, names: Mapping[str, Any]) -> None:
        self.names = names
        self.captured: dict[str, Any] = {}

    def find_variable(self, name: str) -> Any:
        """Return the captured copy of `resolve_name`'s result, or MISSING."""
        if name not in self.captured:
            value = resolve_name(self.names, name)
            if value is MISSING or isinstance(value, ModuleType):
                return MISSING
            self.captured[name] = _copy_variable(value)
        return self.captured[name]


def resolve_name(names: Mapping[str, Any], name: str) -> Any:
    """Return the value of `name` in `names`, following its dots as attributes, or MISSING."""
    if (value := names.get(name, MISSING)) is not MISSING:
        return value
    root_name, *attributes = name.split(".")
    value = names.get(root_name, MISSING) if attributes else MISSING
    for attribute in attributes:
        if value is MISSING:
            break
        if attribute.startswith("_"):
            raise FormulaError(f"A formula cannot access the private attribute {attribute!r}.")
        value = getattr(value, attribute, MISSING)
    return value


def find_identifiers(expressions: Iterable[Node]) -> set[str]:
    """Return the variable and function names in `expressions`. Keywords, strings and ``$`` members are not names."""
    nodes = (node for expression in expressions for node in expression.walk())
    return {node.name if isinstance(node, Name) else node.function for node in nodes if isinstance(node, Name | Call)}


class _TrackedDict(dict[str, Any]):
    """A copy of a mapping that records the keys that are read."""

    def __init__(self, items: Iterable[tuple[str, Any]] = ()) -> None:
        super().__init__(items)
        self.used_names: set[str] = set()

    def __getitem__(self, key: str) -> Any:
        self.used_names.add(key)
        return super().__getitem__(key)


def _copy_variable(value: Any) -> Any:
    if callable(value):
        return value
    if isinstance(value, Table):
        return value.create_view()
    if isinstance(value, Mapping):
        return _TrackedDict((str(key), _copy_variable(item)) for key, item in value.items())
    if is_table(value):
        return Table(value)
    if isinstance(value, Iterator):
        return list(value)
    return value.copy() if isinstance(value, np.ndarray) else copy.copy(value)


def prune_captured(captured: Mapping[str, Any], expressions: list[Node]) -> dict[str, Any]:
    """Return the `captured` values that `expressions` use, without the unread entries of dicts."""
    calls = (node for expression in expressions for node in expression.walk() if isinstance(node, Call))
    # A function can read any entry of a dict that it receives.
    passed_roots = {_get_root(argument) for call in calls if call.function != "nrow" for argument in call.arguments}

    def prune_value(value: Any, name: str, depth: int) -> Any:
        if not isinstance(value, _TrackedDict) or (name, depth) in passed_roots:
            return value
        pruned = _TrackedDict(
            (key, prune_value(item, name, depth + 1)) if key in value.used_names else (hash_name(key), None)
            for key, item in value.items()
        )
        pruned.used_names = set(value.used_names)
        return pruned

    identifiers = find_identifiers(expressions)
    return {name: prune_value(value, name, 0) for name, value in captured.items() if name in identifiers}


def _get_root(node: Node) -> tuple[str | None, int]:
    """Return the variable that `node` subscripts and the number of subscripts: ``("a", 2)`` for ``a$b$c``."""
    depth = 0
    while isinstance(node, Index | Parenthesized):
        node, depth = (node.target, depth + 1) if isinstance(node, Index) else (node.inner, depth)
    return node.name if isinstance(node, Name) else None, depth


def find_scalars(captured: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the R expression and the value of each scalar in `captured`, including the entries read from dicts."""
    for name, value in captured.items():
        if isinstance(value, _TrackedDict):
            entries = {key: item for key, item in value.items() if key in value.used_names}
            yield from find_scalars(entries, f"{prefix}{quote_name(name)}$")
        elif isinstance(value, np.ndarray) and value.size == 1:
            yield prefix + quote_name(name), value.flat[0]
        elif pd.api.types.is_scalar(value):
            yield prefix + quote_name(name), value
