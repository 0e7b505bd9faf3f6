"""The weighted linear model that approximates a generalized linear model near a linear predictor eta.

With mean mu, variance function V and prior weight w, the working weight and the working response are

    W = alpha w mu'(eta)^2 / V(mu),    z = eta - offset + (y - mu) / (alpha mu'(eta)).

Fisher scoring (the expected information) has alpha = 1. Newton's method (the observed information) has
alpha = 1 + (y - mu) (V'(mu) / V(mu) - mu''(eta) / mu'(eta)^2), which can be negative.
Reference: Wood (2017), section 3.1.2.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rformula_nl.solvers.problem import Problem
from rformula_nl.utils.arrays import Array


class WorkingModel(NamedTuple):
    """Arrays of shape (n,). `deviance` is NaN if a mean is outside the family's range."""

    eta: Array
    weights: Array
    response: Array
    deviance: float


def linearize_at_coefficients(
    problem: Problem, raw_coefficients: Array, *, use_observed_information: bool
) -> WorkingModel:
    def compute_eta(rows: slice) -> Array:
        eta = problem.matrix.multiply_block(rows, raw_coefficients)
        return eta if problem.offset is None else eta + problem.offset[rows]

    return _linearize(problem, compute_eta, use_observed_information=use_observed_information)


def linearize_at_eta(problem: Problem, eta: Array, *, use_observed_information: bool) -> WorkingModel:
    return _linearize(problem, eta.__getitem__, use_observed_information=use_observed_information)


def linearize_at_response(problem: Problem, *, use_observed_information: bool) -> WorkingModel:
    """Linearize at the family's starting values, which depend on the response alone."""
    family, weights = problem.family, problem.weights
    eta = family.link.transform(family.compute_initial_mean(problem.y, weights))
    return linearize_at_eta(problem, eta, use_observed_information=use_observed_information)


def _linearize(
    problem: Problem, compute_eta: Callable[[slice], Array], *, use_observed_information: bool
) -> WorkingModel:
    family, eta = problem.family, np.empty(len(problem.y))
    weights, response = np.zeros((2, len(eta)))

    def linearize_block(block: slice) -> float:
        eta[block] = compute_eta(block)
        rows = problem.get_observed_rows(block)  # A row of weight zero may have any eta, even an invalid one.
        y, block_eta = problem.y[rows], eta[rows]
        mu, unit_weights, residuals = family.compute_working_terms(
            y, block_eta, use_observed_information=use_observed_information
        )
        if not family.is_valid_mean(mu, block_eta):
            return np.nan
        response[rows] = (block_eta if problem.offset is None else block_eta - problem.offset[rows]) + residuals
        weights[rows] = unit_weights if problem.weights is None else unit_weights * problem.weights[rows]
        deviances = family.compute_unit_objectives(y, mu)
        return float(deviances.sum() if problem.weights is None else deviances @ problem.weights[rows])

    return WorkingModel(eta, weights, response, sum(problem.matrix.map_blocks(linearize_block)))
