"""Extract the row-free results of each kind of model."""

from dataclasses import fields, replace
from types import SimpleNamespace
from typing import Any

from rformula_nl.data.values import Factor
from rformula_nl.design.design import Design
from rformula_nl.inference import stored
from rformula_nl.inference.loess_result import LoessResult
from rformula_nl.inference.reference_grid import ReferenceGrid, VariableSummary
from rformula_nl.inference.result import TrainingResult
from rformula_nl.inference.summary_statistics import SUMMARY_STATISTICS
from rformula_nl.reporting.summary import Summary, format_fit_repr
from rformula_nl.selection.shrinkage_results import Glmnet, ShrinkageModel
from rformula_nl.serialization.levels import remove_unused_levels


def _strip_design(result: Any) -> Design:
    """Remove the penalties and the unused factor levels."""

    def strip_block(block: Any) -> Any:
        transform = block.factory.transform if block.names else None
        return replace(block, factory=stored.StoredTransform(len(block.names), transform))

    design = result.design
    variables = _summarize_variables(result, design)
    observed_levels = {
        node.label: set(support.find_used_levels())
        for name, node in design.inputs_by_name.items()
        if isinstance(support := variables[name].support, Factor)
    }
    terms = tuple(replace(term, blocks=tuple(map(strip_block, term.blocks))) for term in design.terms)
    return remove_unused_levels(replace(design, terms=terms), observed_levels)


def _summarize_variables(result: Any, design: Design) -> dict[str, VariableSummary]:
    grid = result.build_grid()
    return {name: grid.summarize_variable(name, node.template) for name, node in design.inputs_by_name.items()}


def extract_fit(result: TrainingResult) -> stored.StoredResult:
    if isinstance(result, stored.StoredResult):
        return result
    model, covariance, design = result.model, result.covariance, _strip_design(result)
    values: dict[str, Any] = {
        "design": design,
        "block_df": model.solution.block_df,
        "raw_column_counts": tuple(columns.stop - columns.start for columns in model.raw_column_slices),
        "alias_relations": result.alias_relations,
    }
    values |= {
        field.name: getattr(model, field.name) for field in fields(stored.StoredModel) if field.name not in values
    }
    summary = Summary(result)
    summary._lists_residuals = False
    named_root = covariance.coefficient_root[model.named_indices]
    return stored.StoredResult(
        model=stored.StoredModel(**values),
        covariance=stored.StoredCovariance(covariance.raw_root, named_root, covariance.df, covariance.description),
        statistics={name: getattr(result, name) for name in stored.RESULT_STATISTICS},
        variables=_summarize_variables(result, design),
        summary={name: getattr(summary, name) for name in SUMMARY_STATISTICS},
        summary_printout=summary._build_blocks(),
        printout=format_fit_repr(result),
    )


def extract_path(fit: Glmnet) -> ShrinkageModel:
    if fit._training is None:
        return fit._model
    grid = ReferenceGrid(fit._training.frame, fit._model.design)
    source = SimpleNamespace(design=grid.design, build_grid=lambda: grid)
    return replace(fit._model, design=(design := _strip_design(source)), variables=_summarize_variables(source, design))


def extract_loess(result: LoessResult, printout: list[Any]) -> stored.StoredLoessResult:
    if isinstance(result, stored.StoredLoessResult):
        return result
    regression, design = result.regression, _strip_design(result)
    is_exact = result.settings.surface == "direct"
    surface = stored.LoessRows(*regression.get_rows()) if is_exact else regression.create_interpolant()
    return stored.StoredLoessResult(
        result.formula_text,
        result.response_labels,
        design,
        result.settings,
        regression.scaling,
        surface,
        _summarize_variables(result, design),
        result.observation_count,
        result.sigma,
        result.df_model,
        result.df_residual,
        result.enp,
        result.is_weighted,
        printout,
    )
