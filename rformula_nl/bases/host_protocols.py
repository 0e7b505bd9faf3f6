"""The stateful-transform protocols of formulaic and patsy, the hosts.

Formulaic passes a dict as ``_state``. Patsy instantiates ``__patsy_stateful_transform__``, trains the instance with
``memorize_chunk`` and ``memorize_finish``, and then calls ``transform``. Patsy stores the function with the state.
Formulaic looks it up again for new data: in the caller's context, and then in its global ``TRANSFORMS``.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NoReturn, Protocol, TypeVar, cast

import narwhals
import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues
from formulaic.transforms import TRANSFORMS

from rformula_nl.bases.protocol import Basis, create_block_evaluator
from rformula_nl.exceptions import DataError, FormulaError

F = TypeVar("F", bound=Callable[..., Any])

_STATE_KEY = "rformula_nl"
_HOST_MODULES = frozenset({"patsy.eval", "formulaic.utils.stateful_transforms"})
_FORMULAIC_KEYWORDS = ("_context", "_metadata", "_spec")


class LearnedTransform(Protocol):
    """A picklable function of the leading positional arguments of a call. It holds no training rows."""

    def __call__(self, arguments: Sequence[Any]) -> Any: ...


class LearnedBasis:
    """The `LearnedTransform` of a function that returns a `Basis`."""

    def __init__(self, basis: Basis) -> None:
        self.variable_count = len(basis.inputs)
        # The evaluator of a user's basis holds a copy without training rows, if its methods allow that.
        self.basis: Basis = getattr(create_block_evaluator(basis), "basis", None) or basis.from_state(basis.get_state())

    def __call__(self, arguments: Sequence[Any]) -> Any:
        first, *others = arguments
        columns = list(np.asarray(first).T) if np.ndim(first) == 2 else [first]
        values = self.basis.predict(*[*columns, *others][: self.variable_count])
        return FactorValues(values, kind="numerical", column_names=self.basis.names, spans_intercept=False)


def make_stateful(function: F, learn: Callable[..., LearnedTransform] | None = None) -> F:
    """Decorate a function that returns a `Basis`, so that formulaic and patsy keep what it learns.

    The function takes its variables first. For another return type, `learn` takes the same arguments.
    """

    @functools.wraps(function)
    def wrapper(*arguments: Any, _state: dict[str, Any] | None = None, **keywords: Any) -> Any:
        if _state is None:
            if _is_called_by_host() and _depends_on_training_data(function, arguments, keywords):
                raise _create_stateless_call_error(function.__name__)
            return function(*arguments, **keywords)
        for name in _FORMULAIC_KEYWORDS:
            keywords.pop(name, None)
        arguments, keywords = _bind_arguments(function, arguments, keywords)
        if _STATE_KEY not in _state:
            if _state:
                raise FormulaError(f"This model spec was trained with another library's {function.__name__}().")
            _state[_STATE_KEY] = _learn_transform(function, learn, arguments, keywords)
            _state.update(dict.fromkeys(("lower_bound", "upper_bound", "alpha"), _StateGuard(function.__name__)))
        result = _state[_STATE_KEY](arguments)
        if _is_categorical(result) and isinstance(arguments[0], narwhals.Series):
            # A materializer that passes narwhals columns, as glum's does, can encode no other categorical.
            # Formulaic drops the rows of a narwhals Series by its name.
            return narwhals.from_native(result, series_only=True).alias(function.__name__)
        return result

    vars(wrapper).update(
        __is_stateful_transform__=True,
        __patsy_stateful_transform__=functools.partial(_PatsyTransform, wrapper),
        get_required_variables=_NoRequiredVariables(),
    )
    return cast(F, wrapper)


def register_transforms(*functions: Callable[..., Any]) -> None:
    """Make basis functions available in every formula that formulaic evaluates in this process.

    This is required where a library passes formulaic no context: in lifelines, and in the ``predict`` of statsmodels
    with ``formula_engine = "formulaic"``. `bs` and `poly` replace formulaic's functions of the same name.

    Parameters
    ----------
    *functions : callable
        Stateful transforms, such as `ns`, `bs`, `poly`, `cut` and `s`.

    Examples
    --------
    >>> import formulaic
    >>> rf.register_transforms(rf.ns)
    >>> formulaic.Formula("ns(age, df=4)").get_model_matrix(wage).shape
    (3000, 5)
    """
    if not functions or not all(hasattr(function, "__is_stateful_transform__") for function in functions):
        raise DataError(
            f"functions must be one or more stateful transforms, as in register_transforms(ns, bs); got {functions!r}."
        )
    TRANSFORMS.update({function.__name__: function for function in functions})


class _NoRequiredVariables:
    """Formulaic's hook for variables beyond those in a call's arguments. It is not a public method of the function."""

    def __call__(self, *arguments: Any, **keywords: Any) -> tuple[()]:
        return ()


def _is_categorical(values: Any) -> bool:
    return isinstance(values, pd.Series) and isinstance(values.dtype, pd.CategoricalDtype)


def _bind_arguments(
    function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Make leading arguments positional, as in ``ns(x=age)``, and unwrap the results of nested transforms."""
    bound = inspect.signature(function).bind(*arguments, **keywords)
    return tuple(item.__wrapped__ if isinstance(item, FactorValues) else item for item in bound.args), bound.kwargs


def _learn_transform(
    function: Callable[..., Any],
    learn: Callable[..., LearnedTransform] | None,
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
) -> LearnedTransform:
    return LearnedBasis(function(*arguments, **keywords)) if learn is None else learn(*arguments, **keywords)


def _is_called_by_host() -> bool:
    """Return whether a host is evaluating a formula, with no stateful transform between it and the wrapper."""
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        code = frame.f_code
        if frame.f_globals.get("__name__") in _HOST_MODULES:
            return True
        if code.co_name in ("memorize_chunk", "memorize_finish") or "_state" in code.co_varnames:
            return False  # The caller is itself a stateful transform.
        frame = frame.f_back
    return False


def _depends_on_training_data(
    function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> bool:
    """Return False if the call is a raw polynomial, or its arguments give all knots or all breaks."""
    values = inspect.signature(function).bind(*arguments, **keywords).arguments
    has_all_knots = values.get("knots") is not None and values.get("boundary_knots") is not None
    return not (has_all_knots or values.get("raw") or np.size(values.get("breaks", ())) > 1)


def _create_stateless_call_error(name: str) -> FormulaError:
    return FormulaError(
        f"The formula engine keeps no state for this call of {name}(), so new data would change the basis. "
        f"Use `from rformula_nl import {name}`, and write {name}(...) in the formula itself, "
        "without a module prefix or a wrapper function."
    )


class _StateGuard:
    """Fills the state entries that formulaic's own `bs` and `poly` read, and raises when they are used.

    If the context of a later call lacks our function, formulaic falls back to its own, which would train again.
    """

    def __init__(self, name: str) -> None:
        self.name = name

    def _raise_error(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise FormulaError(
            f"This model spec was trained with rformula_nl's {self.name}(), but the context has formulaic's. "
            f"Use `from rformula_nl import {self.name}`, and pass context={{'{self.name}': {self.name}}} or call "
            f"register_transforms({self.name})."
        )

    __array__ = __float__ = __getitem__ = __contains__ = __lt__ = __le__ = __gt__ = __ge__ = _raise_error


class _PatsyTransform:
    """Adapts a decorated `function` to patsy's protocol."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.state: dict[str, Any] = {}

    def memorize_chunk(self, *arguments: Any, **keywords: Any) -> None:
        if self.state:
            raise FormulaError(f"{self.function.__name__}() needs all rows at once; patsy passed several chunks.")
        self.transform(*arguments, **keywords)

    def memorize_finish(self) -> None:
        """Do nothing, since the only chunk has been learned."""

    def transform(self, *arguments: Any, **keywords: Any) -> Any:
        result = self.function(*arguments, _state=self.state, **keywords)
        if isinstance(result, FactorValues):
            return result.__wrapped__
        # Patsy requires the indexes of all Series to agree, and a Categorical has none.
        return result.array if _is_categorical(result) else result
