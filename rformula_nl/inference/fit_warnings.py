"""Warnings about a new fit: aliasing, separation, convergence, exact fits and bases that are too small."""

import numpy as np

from rformula_nl.estimation.fitted_model import FittedModel
from rformula_nl.inference.result import TrainingResult
from rformula_nl.terms.smooth_call import SmoothCall
from rformula_nl.utils.messages import format_count, format_list
from rformula_nl.utils.warnings import emit_warning

# The ratio of edf to column count above which a smooth is hardly penalized.
EDF_WARNING_RATIO = 0.9
# A term causes separation if it changes eta by at least this fraction of the largest change by any term.
_MIN_SEPARATING_FRACTION = 0.05
_EXACT_FIT_TOLERANCE = 1e-14


def emit_fit_warnings(result: TrainingResult) -> None:
    model = result.model
    if model.has_aliased_columns or model.solution.factorization.nearly_aliased_indices:
        _warn_of_aliasing(model)
    _warn_if_not_converged(result)
    if model.family.free_parameter_count and (message := model.family.describe_boundary(result.response.y)):
        emit_warning(f"In the {model.family.name} family, {message}")
    if model.df_residual <= 0 and model.family.estimates_dispersion:
        emit_warning("There are as many coefficients as rows, so no residual df is left for standard errors.")
    elif model.family.is_linear and _is_exact_fit(model):
        label = model.response_labels.response
        emit_warning(f"The model fits {label} perfectly, so its standard errors and tests are rounding error.")
    if model.design.has_penalized_smooths:
        _warn_of_small_bases(result)


def warn_ambiguous_smooths(result: TrainingResult) -> None:
    """Warn if every smooth is a bare ``s(x)``, which R's gam and mgcv packages fit differently."""
    design, calls = result.design, [call for call in result.frame.variables.values() if isinstance(call, SmoothCall)]
    if design.has_fixed_smooths and not design.has_penalized_smooths and all(call.is_bare for call in calls):
        variable = calls[0].labels[0]
        emit_warning(
            f"s({variable}) was fitted with 4 df, as in R's gam package; mgcv would choose the smoothness. Write "
            f's({variable}, df = 4) to keep this fit, or pass method="REML" or method="GCV.Cp" (its default) for mgcv.'
        )


def _is_exact_fit(model: FittedModel) -> bool:
    return bool(np.sqrt(model.deviance) <= _EXACT_FIT_TOLERANCE * np.hypot.reduce(model.solution.effects, initial=0.0))


def _warn_if_not_converged(result: TrainingResult) -> None:
    convergence = result.model.convergence
    if convergence.is_separated:
        bounds = " or ".join(f"{bound:g}" for bound in result.model.family.bounds if np.isfinite(bound))
        emit_warning(
            f"The data are separated by {format_list(_find_separating_terms(result))}: some fitted means tend to "
            f"{bounds}, so some coefficients are infinite, and their standard errors and z tests are invalid. "
            "Simplify the term, or merge or remove such levels."
        )
    elif not convergence.is_converged:
        iterations = format_count(convergence.iteration_count, "iteration")
        emit_warning(f"The fit did not converge in {iterations}. Increase maxit, or simplify the model.")
    elif convergence.is_at_boundary:
        emit_warning(
            "The fit stopped at the boundary of the family's range, so its tests may be invalid. Try another link."
        )


def _warn_of_aliasing(model: FittedModel) -> None:
    design, factorization = model.design, model.solution.factorization
    names = dict(zip(model.named_indices.tolist(), design.coefficient_names, strict=True))
    aliased = factorization.aliased_indices
    for term, blocks in zip(design.terms, design.term_block_indices, strict=True):
        if term.is_penalized_smooth and (is_in_term := np.isin(aliased, model.find_named_columns(blocks))).any():
            aliased = aliased[~is_in_term]
            emit_warning(
                f"The linear part of {term.label} is aliased with other terms, so it is assigned to them, and the "
                "smooth's edf and test exclude it. mgcv may assign it differently."
            )
    if len(aliased):
        emit_warning(
            f"Aliased, and so without a coefficient (NaN): {format_list(names[j] for j in aliased.tolist())}. "
            "Each is constant, empty, or a linear combination of the columns before it."
        )
    if nearly_aliased := [names[j] for j in factorization.nearly_aliased_indices]:
        emit_warning(
            f"Nearly aliased, and so poorly determined: {format_list(nearly_aliased)}. R would drop such a column. "
            "Centre the variable, or use poly() for its powers."
        )


def _find_separating_terms(result: TrainingResult) -> list[str]:
    """Return the labels of the terms whose effects vary most along the separating direction."""
    design, training, ranges = result.design, result.training, {}
    assert training.irls_result.separation_direction is not None
    direction = result.model.solution.to_raw(training.irls_result.separation_direction)
    slices = result.model.raw_column_slices
    for term, blocks in zip(design.terms, design.term_block_indices, strict=True):
        matrix = design.build_matrix(training.inputs, term.blocks)
        ranges[term.label] = np.ptp(
            matrix.multiply_coefficients(direction[slices[blocks[0]].start : slices[blocks[-1]].stop])
        )
    threshold = _MIN_SEPARATING_FRACTION * max(ranges.values(), default=0.0)
    return [label for label, value in ranges.items() if value > threshold] or ["the intercept"]


def _warn_of_small_bases(result: TrainingResult) -> None:
    design, solution = result.design, result.model.solution
    for term, (index, *_) in zip(design.terms, design.term_block_indices, strict=True):
        block, edf = solution.parameterization.blocks[index], solution.block_df[index]
        if term.is_random_effect or not block.estimates_smoothing or edf <= EDF_WARNING_RATIO * block.column_count:
            continue
        if len(np.unique(result.training.inputs.arrays[term.input_indices[0]])) > block.column_count + 1:
            emit_warning(f"{term.label} uses {edf:.1f} of its {block.column_count} df, so k may be too small. Raise k.")
