"""The two interfaces of a basis.

`Basis` is public: it is constructed from training values, which it keeps. `BlockEvaluator` is what designs and
solvers use: it holds only learned parameters. `create_block_evaluator` converts the first to the second.
"""

import copy
import dataclasses
import inspect
from collections.abc import Sequence
from functools import cached_property
from types import CodeType
from typing import Any, ClassVar, Self, get_args, get_type_hints

import numpy as np

from rformula_nl.bases.state import (
    State,
    check_state,
    decode_value,
    encode_value,
    get_entry,
    read_array,
    read_list,
    read_positive_number,
)
from rformula_nl.data.columns import convert_to_vector_type, read_column, to_numeric_vector
from rformula_nl.data.quality import check_no_infinity
from rformula_nl.data.table import align_columns
from rformula_nl.data.typed import VectorType, get_type
from rformula_nl.exceptions import DataError
from rformula_nl.linalg.row_block import RowBlock
from rformula_nl.utils.arrays import EPSILON, Array, drop_nan, mark_rows_with_any
from rformula_nl.utils.parallel import enter_numeric_context

_INPUT_ATTRIBUTES = ("inputs", "_input_types", "_input_scales")


class BlockEvaluator:
    """A function from variables to the columns ``evaluate_block(*variables) @ transform``. It holds no rows."""

    # The (raw columns, columns) matrix, or None for the identity.
    transform: Array | None = None
    # The suffix of each column's name.
    names: tuple[str, ...]
    # Whether the raw columns add up to 1 in every row, as B-splines do.
    sums_to_one = False

    def evaluate_block(self, *variables: Array) -> RowBlock:
        """Return the raw columns at (n,) `variables` without missing values."""
        raise NotImplementedError

    def expand(self, *variables: Array) -> Array:
        """Return the dense (n, columns) matrix."""
        block = self.evaluate_block(*variables)
        return block.to_array() if self.transform is None else block.multiply_coefficients(self.transform)

    def check_range(self, *variables: Array) -> None:
        """Warn about values at which the columns are extrapolated."""

    def format_suffixes(self, variable_name: str) -> tuple[str, ...]:
        """Return what follows the term's label in each coefficient's name. As in R, a single column has none."""
        return self.names if len(self.names) > 1 else ("",)

    def get_knots(self) -> Array:
        """Return the interior knots of a regression spline; for any other evaluator, an empty array."""
        return np.empty(0)

    def is_span_data_dependent(self, *, has_margins: bool) -> bool:
        """Return whether other training values of the same range could give another column space.

        `has_margins` states that the model also contains each term of this basis with the basis omitted.
        """
        return True

    def get_state(self) -> State:
        """Return the learned parameters as plain data."""
        raise NotImplementedError

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Invert `get_state`. Raise `DataError` for an invalid state, before allocating anything from its sizes."""
        raise NotImplementedError


class Basis:
    """Columns made from one or more variables, by a rule that is learned once.

    To add a basis, subclass this. Learn what you need from the whole variable in ``__init__``, and
    turn any values into columns in `expand`. The class can then be called in a formula.

    Parameters
    ----------
    *variables : array_like
        The variables, in the order in which the constructor takes them.

    Attributes
    ----------
    inputs : tuple of ndarray
        The variables as float64, with NaN where they are missing. Dates are in days, timestamps in seconds.

    Examples
    --------
    >>> class Hinge(rf.Basis):
    ...     def __init__(self, x):
    ...         super().__init__(x)
    ...         self.corner = np.nanmedian(self.inputs[0])
    ...
    ...     def expand(self, x):
    ...         return np.column_stack([x, np.maximum(x - self.corner, 0)])
    >>> rf.lm("wage ~ Hinge(age)", wage).coef.round(2).tolist()
    [36.38, 2.08, -2.58]
    """

    def __init__(self, *variables: Any) -> None:
        self.inputs, self._input_types = _read_variables(variables)
        if not all(len(drop_nan(variable)) for variable in self.inputs):
            raise DataError("the variable has no values that are not missing.")

    def expand(self, *variables: Array) -> Array:
        """Return the columns at these values, with one row for each. No value is missing.

        Examples
        --------
        >>> rf.poly([1, 2, 3], 2, raw=True).expand(np.array([5.0]))
        array([[ 5., 25.]])
        """
        raise NotImplementedError(f"{type(self).__name__} must define expand().")

    @cached_property
    def names(self) -> tuple[str, ...]:
        """What follows the term's label in each column's name: by default "1", "2" and so on.

        Examples
        --------
        >>> rf.ns(wage.age, df=3).names
        ('1', '2', '3')
        """
        return build_numbered_names(_expand_checked(self, _get_sample(self)).shape[1])

    def predict(self, *variables: Any) -> Array:
        """Return the columns at new values. A missing value gives a row of NaN.

        Examples
        --------
        >>> rf.ns(wage.age, df=2).predict([30, 60]).round(3)
        array([[ 0.311, -0.181],
               [ 0.548,  0.094]])
        """
        if len(variables) != len(self._input_types):
            raise DataError(f"This basis takes {len(self._input_types)} variable(s), not {len(variables)}.")
        values, _ = _read_variables(variables, self._input_types)
        is_complete = ~mark_rows_with_any(np.isnan(values).T)
        columns = np.full((len(is_complete), len(self.names)), np.nan)
        if is_complete.any():
            complete_values = [variable[is_complete] for variable in values]
            self.check_range(*complete_values)
            with enter_numeric_context():
                columns[is_complete] = self.expand(*complete_values).reshape(len(complete_values[0]), -1)
        return columns

    def check_range(self, *variables: Array) -> None:
        """Warn about values at which the basis is unreliable. By default there are none.

        Examples
        --------
        >>> rf.bs(wage.age, df=4).check_range(np.array([40.0]))
        """

    def compute_derivative(self, *variables: Array, index: int = 0) -> Array:
        """Return the derivative of `expand` with respect to variable `index`, by default by central differences.

        Examples
        --------
        >>> rf.poly([1, 2, 3], 2, raw=True).compute_derivative(np.array([5.0])).round(6)
        array([[ 1., 10.]])
        """
        x = np.asarray(variables[index], dtype=float)
        # This step balances truncation and rounding error. It is at least a few units in the last digit of x.
        step = np.maximum(EPSILON ** (1 / 3) * self._input_scales[index], 4 * np.spacing(np.abs(x)))
        lower, upper = x - step, x + step
        below, above = (
            _expand_checked(self, [shifted if j == index else np.asarray(v, float) for j, v in enumerate(variables)])
            for shifted in (lower, upper)
        )
        return (above - below) / (upper - lower)[:, None]

    def get_state(self) -> State:
        """Return what the basis has learned as strings, numbers, lists, dicts and arrays, without `inputs`.

        By default that is every attribute. Override this and `from_state` if an attribute has another type.

        Examples
        --------
        >>> rf.ns(wage.age, df=2).get_state()["parameters"]["knots"]
        array([42.])
        """
        return {
            "parameters": self._get_parameters(),
            "input_types": [dataclasses.asdict(vector_type) for vector_type in self._input_types],
            "input_scales": list(self._input_scales),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a basis from the result of `get_state`. It can `predict`, but has no `inputs`.

        Examples
        --------
        >>> basis = rf.ns(wage.age, df=2)
        >>> type(basis).from_state(basis.get_state()).predict([30]).round(3)
        array([[ 0.311, -0.181]])
        """
        basis = cls.__new__(cls)
        basis._set_parameters(get_entry(state, "parameters"))
        basis._input_types = tuple(map(_read_vector_type, read_list(state, "input_types")))
        basis._input_scales = tuple(read_array(state, "input_scales", len(basis._input_types)).tolist())
        return basis

    @cached_property
    def _input_scales(self) -> tuple[float, ...]:
        return tuple(float(np.ptp(drop_nan(variable))) or 1.0 for variable in self.inputs)

    def _get_parameters(self) -> State:
        if _requires_inputs(self):
            raise DataError(
                f"{type(self).__name__} reads self.inputs after __init__(), so its state would hold every training "
                "row. Compute what expand() needs in __init__()."
            )
        attributes = vars(self) | {"names": self.names}
        return {name: encode_value(value, name) for name, value in attributes.items() if name not in _INPUT_ATTRIBUTES}

    def _set_parameters(self, parameters: State) -> None:
        check_state(isinstance(parameters, dict), "parameters", "a dict")
        vars(self).update(decode_value(parameters))

    def _create_evaluator(self) -> BlockEvaluator:
        return UserBasisEvaluator(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if not hasattr(self, "inputs"):
            raise DataError("A basis that was rebuilt from its state has no training values. Use predict(x).")
        return self.predict(*self.inputs).astype(dtype or float, copy=False)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} with {len(self.names)} columns>"


class BuiltinBasis(Basis):
    """A public basis that delegates to an `evaluator` of `evaluator_type`."""

    evaluator_type: ClassVar[type[BlockEvaluator]]
    evaluator: BlockEvaluator

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.evaluator.names

    def expand(self, *variables: Array) -> Array:
        return self.evaluator.expand(*variables)

    def check_range(self, *variables: Array) -> None:
        self.evaluator.check_range(*variables)

    def _get_parameters(self) -> State:
        return self.evaluator.get_state()

    def _set_parameters(self, parameters: State) -> None:
        self.evaluator = self.evaluator_type.from_state(parameters)

    def _create_evaluator(self) -> BlockEvaluator:
        return self.evaluator


class UserBasisEvaluator(BlockEvaluator):
    """Evaluates a user's `basis`. It retains the training values only if the methods of `basis` read them."""

    def __init__(self, basis: Basis) -> None:
        self.names = basis.names
        self.basis = basis if _requires_inputs(basis) else _copy_without_inputs(basis)

    def evaluate_block(self, *variables: Array) -> RowBlock:
        return RowBlock.from_dense(_expand_checked(self.basis, variables).T)

    def check_range(self, *variables: Array) -> None:
        self.basis.check_range(*variables)

    def get_state(self) -> State:
        return self.basis.get_state()

    @classmethod
    def from_state(cls, state: State, basis_type: type[Basis] | None = None) -> Self:
        """A state names no code, so the caller supplies the user's class as `basis_type`."""
        if basis_type is None:
            raise DataError("The state of a user-defined basis can be restored only with its class, basis_type.")
        return cls(basis_type.from_state(state))


def create_block_evaluator(basis: Basis) -> BlockEvaluator:
    """Return the evaluator of a built-in or user-defined basis."""
    return basis._create_evaluator()


def _expand_checked(basis: Basis, variables: Sequence[Array]) -> Array:
    """Return the (n, columns) result of a user's `expand`."""
    columns = np.asarray(basis.expand(*variables), dtype=float)
    if columns.ndim not in (1, 2) or len(columns) != len(variables[0]) or not np.isfinite(columns).all():
        raise DataError(f"{type(basis).__name__}.expand() must return one row of finite numbers for each value.")
    return columns if columns.ndim == 2 else columns[:, None]


def _read_vector_type(state: State) -> VectorType:
    kind, zone_name, storage = (get_entry(state, key) for key in ("kind", "zone_name", "storage"))
    kinds = get_args(get_type_hints(VectorType)["kind"])
    check_state(isinstance(kind, str) and kind in kinds, "kind", f"one of {kinds}")
    check_state(isinstance(zone_name, str | None), "zone_name", "a string or None")
    check_state(isinstance(storage, str), "storage", "a string")
    return VectorType(kind, read_positive_number(state, "unit_seconds"), zone_name, storage)


def _get_sample(basis: Basis) -> list[Array]:
    return [drop_nan(variable)[:1] for variable in basis.inputs]


def _copy_without_inputs(basis: Basis) -> Basis:
    duplicate = copy.copy(basis)
    vars(duplicate).update(names=basis.names, _input_scales=basis._input_scales)
    vars(duplicate).pop("inputs", None)
    return duplicate


def _requires_inputs(basis: Basis) -> bool:
    """Return whether a user's basis reads `inputs` after construction.

    The methods' identifiers reveal a read in any branch, and a trial call reveals one in a function that they call.
    """
    if not hasattr(basis, "inputs"):
        return False
    for owner in set(type(basis).__mro__) - set(Basis.__mro__):
        for name, member in vars(owner).items():
            function = inspect.unwrap(getattr(member, "fget", getattr(member, "func", member)))
            if name != "__init__" and inspect.isfunction(function) and _has_identifier(function.__code__, "inputs"):
                return True
    try:
        _copy_without_inputs(basis).expand(*_get_sample(basis))
    except (AttributeError, DataError):
        return True
    return False


def _has_identifier(code: CodeType, name: str) -> bool:
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return name in code.co_names or any(_has_identifier(item, name) for item in nested)


def build_numbered_names(count: int) -> tuple[str, ...]:
    """Name columns "1", "2" and so on."""
    return tuple(map(str, range(1, count + 1)))


def _read_variables(
    variables: tuple[Any, ...], types: tuple[VectorType, ...] | None = None
) -> tuple[tuple[Array, ...], tuple[VectorType, ...]]:
    """Return the variables as plain vectors in the units of `types`, and those types; by default their own."""
    name = "the variable"
    columns = [read_column(item, name).value for item in align_columns(variables, [name] * len(variables))[0]]
    if types is None:
        types = tuple(map(get_type, columns))
    else:
        columns = [convert_to_vector_type(column, target, name) for column, target in zip(columns, types, strict=True)]
    values = tuple(to_numeric_vector(column, name) for column in columns)
    if len({len(variable) for variable in values}) > 1:
        raise DataError(f"the variables differ in length: {[len(variable) for variable in values]}.")
    for variable in values:
        check_no_infinity(variable, "the variable")
    return values, types
