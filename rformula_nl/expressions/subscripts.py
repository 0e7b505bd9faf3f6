"""R's subscripts: logical masks, names, and 1-based indices, of which negative ones exclude elements."""

import numpy as np

from rformula_nl.data.columns import to_numeric_vector
from rformula_nl.data.values import Factor, Matrix, Value
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.operators import is_categorical
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_list


def select_rows(target: Value, subscript: Value) -> Value:
    """Evaluate ``target[subscript]``."""
    if isinstance(subscript, Factor) and subscript.kind == "logical":
        if len(subscript) != len(target) or (subscript.codes < 0).any():
            raise DataError(f"the condition in [ ] must be TRUE or FALSE for each of the {len(target)} values.")
        return target[subscript.codes == 1]
    return target[_to_zero_based(to_numeric_vector(subscript, "the subscript"), len(target))]


def _to_zero_based(subscripts: Array, length: int) -> Array:
    is_exclusion = (subscripts < 0).all() and len(subscripts) > 0
    magnitudes = -subscripts if is_exclusion else subscripts
    if not (is_valid := (magnitudes >= 1) & (magnitudes < length + 1)).all():
        raise DataError(f"the index {subscripts[~is_valid][0]:g} is out of range; as in R, expected 1 to {length}.")
    indices = magnitudes.astype(np.intp) - 1
    return np.delete(np.arange(length), indices) if is_exclusion else indices


def select_columns(matrix: Value, subscript: Value) -> Value:
    """Evaluate ``matrix[, subscript]``."""
    matrix = Matrix(matrix[:, None]) if isinstance(matrix, np.ndarray) else matrix  # R's scale(x) has one column.
    if not isinstance(matrix, Matrix):
        raise DataError("a column subscript requires a matrix or a frame.")
    indices = find_column_indices(subscript, matrix.names or ("",) * matrix.values.shape[1])
    if len(indices) == 1:
        return matrix.values[:, indices[0]]
    return Matrix(matrix.values[:, indices], matrix.names and tuple(matrix.names[index] for index in indices))


def find_column_indices(subscript: Value, names: tuple[str, ...]) -> list[int]:
    """Return the 0-based indices of the columns that `subscript` selects among `names`."""
    if not (isinstance(subscript, Factor) and is_categorical(subscript)):
        return list(select_rows(np.arange(len(names)), subscript))  # type: ignore[arg-type]
    if unknown := [name for name in subscript.get_labels() if name not in names]:
        raise DataError(f"there is no column {unknown[0]!r}. The columns are {format_list(map(repr, names))}.")
    return [names.index(name) for name in subscript.get_labels()]
