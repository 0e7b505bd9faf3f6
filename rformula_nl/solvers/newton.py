"""The step of Newton's method with bounds, for parameters on a logarithmic scale."""

import numpy as np

from rformula_nl.solvers.jet import Jet
from rformula_nl.utils.arrays import Array

MAX_STEP = 4.0
MAX_BACKTRACKS = 12
GRADIENT_TOLERANCE = 1e-6


def compute_newton_step(point: Array, objective: Jet, lower: Array, upper: Array) -> Array | None:
    """Return a descent direction (m,) for the parameters that are not at an active bound, or None at a minimum."""
    gradient, hessian = objective.gradient, objective.hessian
    # Near an infinite optimum every gradient is tiny, but negative curvature shows that the point is no minimum.
    magnitudes = np.where((gradient > 1e-11) & (hessian.diagonal() < 0), np.inf, np.abs(gradient))
    is_free = np.where(gradient > 0, point > lower, point < upper) & (magnitudes > GRADIENT_TOLERANCE / 10)
    if magnitudes[is_free].max(initial=0.0) < GRADIENT_TOLERANCE:
        return None
    eigenvalues, eigenvectors = np.linalg.eigh(hessian[np.ix_(is_free, is_free)])
    step = np.zeros(len(point))
    step[is_free] = -eigenvectors @ (eigenvectors.T @ gradient[is_free] / np.maximum(np.abs(eigenvalues), 1e-12))
    # Towards an infinite optimum the objective decays exponentially, and each Newton step has length 1.
    step[(np.abs(np.abs(step) - 1) < 0.05) & (np.abs(gradient) < 0.01)] *= MAX_STEP * 0.95
    return step * min(1.0, MAX_STEP / np.abs(step).max())
