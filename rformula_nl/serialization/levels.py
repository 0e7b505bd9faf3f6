"""Remove unused factor levels from a design, wherever no prediction depends on the indices of the levels."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import replace

from rformula_nl.data.values import Factor, is_kind
from rformula_nl.design.design import Design
from rformula_nl.expressions import ir
from rformula_nl.expressions.stateful_transforms import LevelMapping
from rformula_nl.expressions.transforms import MembershipTest


def _forwards_levels(node: ir.Expression) -> bool:
    """Return whether `node` makes a factor whose levels derive from those of its operands."""
    if isinstance(node, ir.TransformExpression):
        return isinstance(node.transform, LevelMapping)
    return isinstance(node, ir.CallExpression) and node.function_name in ("I", "identity", "interaction")


def _reads_only_labels(node: ir.Expression) -> bool:
    if isinstance(node, ir.TransformExpression):
        return isinstance(node.transform, MembershipTest)
    if not isinstance(node, ir.CallExpression):
        return False
    if node.function_name in ("==", "!="):
        return any(isinstance(operand, ir.ConstantExpression) for operand in node.operands)
    return node.function_name in ("as.character", "is.na")


def _walk_level_sources(node: ir.Expression) -> Iterator[ir.Expression]:
    yield node
    if _forwards_levels(node):
        for child in node.children:
            yield from _walk_level_sources(child)


def _find_index_dependencies(design: Design) -> set[str]:
    """Return the labels of the nodes whose level indices can matter, such as ``g`` in ``as.numeric(g)``."""
    roots = [*(item.expression for item in design.basis_inputs), *design.offsets]
    nodes = (node for root in roots for node in root.walk())
    operands = [x for node in nodes if not (_forwards_levels(node) or _reads_only_labels(node)) for x in node.children]
    operands += [item.expression for item in design.basis_inputs if item.levels is None]
    return {source.label for operand in operands for source in _walk_level_sources(operand)}


def _restrict_template(template: Factor, retained: Set[str]) -> Factor:
    return replace(template.recode_levels([level for level in template.levels if level in retained]), contrast=None)


def remove_unused_levels(design: Design, observed_levels: Mapping[str, Set[str]]) -> Design:
    """Return `design` with only the fitted levels and, by input label, the `observed_levels`."""
    exempt_labels = _find_index_dependencies(design)
    levels_by_input = {label: set(observed_levels.get(label, ())) for label in design.inputs}
    for item in design.basis_inputs:
        for label in item.expression.find_inputs():
            levels_by_input[label].update(item.levels or ())

    def prune_node(node: ir.Expression, *, is_root: bool = False) -> ir.Expression:
        if isinstance(node, ir.Operation):
            node = replace(node, operands=tuple(map(prune_node, node.operands)))
        if node.label in exempt_labels:
            return node
        retained = {level for label in node.find_inputs() for level in levels_by_input[label]}
        match node:
            case ir.InputExpression(template=Factor() as template) if not is_kind(template, "logical"):
                return replace(node, template=_restrict_template(template, retained))
            # An unordered mapping passes other labels through, unless it lists or renames its levels.
            case ir.TransformExpression(transform=LevelMapping(labels, template, False)) if (
                labels == template.levels and (is_root or template.kind != "ordered")
            ):
                template = _restrict_template(template, retained)
                return replace(node, transform=LevelMapping(template.levels, template))
        return node

    inputs = tuple(item._replace(expression=prune_node(item.expression, is_root=True)) for item in design.basis_inputs)
    return replace(design, basis_inputs=inputs, offsets=tuple(map(prune_node, design.offsets)))
