"""Detect separation: a direction of the coefficients along which no row's likelihood decreases.

Along it the maximum likelihood estimate is infinite (Albert and Anderson 1984). IRLS then keeps taking
steps of about constant length, each of which moves only rows whose response is at a bound of the family.
"""

import numpy as np

from rformula_nl.solvers.problem import Problem
from rformula_nl.utils.arrays import Array

# Under separation the largest step in eta stays above this, for every link.
_MIN_STEP = 0.02
# A row whose step is below this fraction of the largest counts as not moved.
_MIN_RELATIVE_STEP = 2e-3


def detect_separation(problem: Problem, previous_eta: Array, eta: Array) -> bool:
    """Return whether the step between two linear predictors (n,) is a separating direction."""
    if not problem.family.has_boundary_mass:
        return False
    y, step = problem.select_observed(problem.y, eta - previous_eta)
    if (max_step := max(step.max(), -step.min())) < _MIN_STEP:
        return False
    has_moved = np.abs(step) > _MIN_RELATIVE_STEP * max_step
    return bool((y[has_moved] == np.where(step[has_moved] < 0, *problem.family.bounds)).all())
