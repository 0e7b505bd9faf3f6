"""Minimize b'Gb / 2 - c'b + sum_j (l1_j |b_j| + l2_j b_j^2 / 2), given a Gram matrix G.

With H = G + diag(l2), and the signs s of the nonzero coefficients A, the minimum solves H_AA b_A = c_A - l1_A s_A, and
has |c_j - H_j b| <= l1_j elsewhere. Along a path the signs seldom change, so those of the start are tried first and
checked by these conditions. scikit-learn's coordinate descent finds them otherwise.
"""

import warnings

import numpy as np
from scipy.linalg import lapack

from rformula_nl.utils.arrays import Array
from rformula_nl.utils.warnings import emit_warning

MAX_SIGN_UPDATES = 4
# Coordinate descent runs to each of these duality gaps in turn, until its signs pass the check.
_DESCENT_TOLERANCES = (1e-7, 1e-12)
_MAX_DESCENT_SWEEPS = 100_000
# A squared pivot of the Cholesky factor below this fraction of its diagonal entry marks a singular system.
_MIN_RELATIVE_PIVOT = 1e-11


def solve_lasso(gram: Array, right_side: Array, l1: Array, l2: Array, start: Array) -> Array:
    """`gram` has shape (k, k), and the other arrays (k,)."""
    if not len(gram):
        return start
    hessian = gram.copy()
    hessian.flat[:: len(gram) + 1] += l2
    if (solution := _solve_with_signs(hessian, right_side, l1, np.sign(start), MAX_SIGN_UPDATES)) is not None:
        return solution
    if not l1.any():
        return np.linalg.lstsq(hessian, right_side, rcond=None)[0]
    for tolerance in _DESCENT_TOLERANCES:
        start, has_converged = _descend_coordinates(hessian, right_side, l1, start, tolerance)
        if (solution := _solve_with_signs(hessian, right_side, l1, np.sign(start), 1)) is not None:
            return solution
    if not has_converged:
        emit_warning("Coordinate descent did not converge, so some coefficients on the path are approximate.")
    return start


def _solve_with_signs(hessian: Array, right_side: Array, l1: Array, signs: Array, attempt_count: int) -> Array | None:
    """Return the minimum, or None unless `signs`, corrected by each attempt, lead to it."""
    is_free = l1 == 0
    for _ in range(attempt_count):
        active, solution = (is_free | (signs != 0)).nonzero()[0], np.zeros(len(l1))
        if len(active):
            block = hessian.take(active, axis=0).take(active, axis=1)
            factor, solution[active], has_failed = lapack.dposv(block, (right_side - l1 * signs).take(active))
            if has_failed or np.count_nonzero(factor.diagonal() ** 2 < _MIN_RELATIVE_PIVOT * block.diagonal()):
                return None
        gradient = right_side - hessian @ solution
        gradient[active] = 0.0
        is_entering, is_leaving = np.abs(gradient) > l1 * (1 + 1e-10), solution * signs * l1 < 0
        if not np.count_nonzero(is_entering | is_leaving):
            return solution
        signs = np.where(is_entering, np.sign(gradient), signs * ~is_leaving)
    return None


def _descend_coordinates(
    hessian: Array, right_side: Array, l1: Array, start: Array, tolerance: float
) -> tuple[Array, bool]:
    """Eliminate the unpenalized coefficients, and scale the others to one penalty, as scikit-learn requires."""
    from sklearn.linear_model import lasso_path  # noqa: PLC0415 - slow to import

    free, penalized = np.flatnonzero(l1 == 0), np.flatnonzero(l1)
    system = np.column_stack([hessian[:, penalized], right_side])
    elimination_coefficients = np.linalg.pinv(hessian[np.ix_(free, free)], hermitian=True) @ system[free]
    reduced, scales = system[penalized] - system[free, :-1].T @ elimination_coefficients, l1[penalized] / l1.max()
    gram, target = np.ascontiguousarray(reduced[:, :-1] / scales / scales[:, None]), reduced[:, -1] / scales
    # The rows enter only through their count and the response's norm, which scales the duality gap.
    norm = np.sqrt([(target**2 / np.maximum(gram.diagonal(), 1e-300)).sum()])
    with warnings.catch_warnings(action="ignore"):
        _, coefficients, _, (sweep_count,) = lasso_path(
            np.zeros((1, len(gram))),
            norm,
            alphas=[l1.max()],
            precompute=gram,
            Xy=target,
            coef_init=start[penalized] * scales,
            return_n_iter=True,
            check_input=False,
            tol=tolerance,
            max_iter=_MAX_DESCENT_SWEEPS,
        )
    solution = np.zeros(len(l1))
    solution[penalized] = coefficients[:, 0] / scales
    solution[free] = elimination_coefficients @ np.append(-solution[penalized], 1.0)
    return solution, sweep_count < _MAX_DESCENT_SWEEPS
