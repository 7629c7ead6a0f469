"""Runs the inference over a whole model."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from lsp_server.base.diagnostics import Severity
from lsp_server.base.wording import listed, quote
from lsp_server.base.work import checkpoint
from lsp_server.model.declared_types import declared_type
from lsp_server.model.graph import Value
from lsp_server.model.index import Model
from lsp_server.model.sites import Finding, Part
from lsp_server.operators.target import Target, newest_target
from lsp_server.shapes.assumptions import EVERYTHING, Assumption, as_warning
from lsp_server.shapes.call import Reach
from lsp_server.shapes.declarations import (
    blamed_on_producer,
    initializer_conflict,
    stale_declarations,
)
from lsp_server.shapes.faults import BAKED_SIZE, SHAPE_MISMATCH, Undecided
from lsp_server.shapes.inference import Inference
from lsp_server.shapes.inputs import can_be_overridden, declared_dim_names, input_type, is_meant_to_be_fed
from lsp_server.shapes.naming import Names
from lsp_server.shapes.stored import stored_type
from lsp_server.shapes.type_protos import type_from_proto
from lsp_server.shapes.types import UNKNOWN, TensorType, Type
from lsp_server.shapes.walk import MOST_NESTING, Amend, Walk


def infer(
    model: Model,
    dims: Mapping[str, int] | None = None,
    inputs: Mapping[str, Sequence[int | None]] | None = None,
    target: Target | None = None,
    amend: Amend | None = None,
    assuming: Assumption = EVERYTHING,
) -> Inference:
    """Infers every value's type.

    `dims` pins dims by their declared or made-up names. `inputs` gives sizes for inputs, axis by axis, in
    the place of the declared ones; None keeps the declared size. Without `Assumption.DECLARATIONS` in
    `assuming`, the declared shapes of inner tensors and outputs are neither used nor checked.
    """

    def walked(assumed: Assumption) -> Walk:
        names = Names(declared_dim_names(model.main), dims or {}, assumed & assuming)
        walk = Walk(model, names, target or newest_target(), amend)
        for value in model.main.inputs:
            checkpoint()
            walk.frame.types[value] = _starting_type(walk, value, (inputs or {}).get(value.name))
        walk.run_nodes(model.main)
        return walk

    walk = walked(EVERYTHING)
    if walk.names.has_read_expression and any(
        rule in (SHAPE_MISMATCH, BAKED_SIZE) for rule, _ in walk.findings
    ):
        # Exporters also write expressions that are untrue, such as "past + 1" where any length works.
        walk = walked(~Assumption.EXPRESSIONS)
    _soften_assumed_errors(walk, lambda: walked(Assumption.DECLARATIONS | Assumption.PLAIN_ZEROS))
    if Assumption.DECLARATIONS in assuming:
        _check_declarations(walk)
    names = walk.names
    described = {name: walk.conditions.describe(name, walk.facts) for name in names.axes}
    conditions = {name: phrases for name, phrases in described.items() if phrases}
    needs = {name: walk.conditions.needs(name, walk.facts) for name in names.axes}
    _run_functions_alone(walk)
    _name_pins(walk, dims or {}, lambda: infer(model, None, inputs, target, amend, assuming))
    types = {
        value: kind for value, kind in walk.frame.types.items() if kind is not None
    } | walk.function_types
    if graph := walk.cut_short:
        # What an unfinished pass found holds for one call or iteration only.
        types = {value: kind for value, kind in types.items() if value.graph is model.main}
        message = (
            f"Shape inference stopped at {quote(graph.name)}: the model's calls and loops nest deeper than "
            f"{MOST_NESTING} levels or expand to too many nodes, which is onnx-lsp's limit"
        )
        walk.report(Finding("limit-exceeded", Severity.INFO, message, graph.site, graph.name))
    return Inference(
        types, list(walk.findings.values()), names.meanings, conditions, names.input_dims, walk.target, needs
    )


def _starting_type(walk: Walk, value: Value, given: Sequence[int | None] | None) -> Type:
    if value.initializer is not None:
        stored = stored_type(walk.model, value.initializer)
        declared = type_from_proto(value.declared)
        if finding := initializer_conflict(value, declared, stored):
            walk.report(finding)
            return UNKNOWN
        is_fed = Assumption.DEFAULTS not in walk.names.assumed or is_meant_to_be_fed(value, stored)
        if given is None and not (is_fed and can_be_overridden(value, walk.model.proto.ir_version)):
            return stored
    return input_type(value, walk.names, given)


def _soften_assumed_errors(walk: Walk, walk_without_assumptions: Callable[[], Walk]) -> None:
    """An error rests on no assumption, so it stays one only if a walk that makes none finds it too."""
    errors = {
        key: finding
        for key, finding in walk.findings.items()
        if finding.severity is Severity.ERROR
        and finding.rule == SHAPE_MISMATCH
        and finding.site.part is Part.NODE
    }
    if not errors:
        return
    shared, defaults = (
        walk.names.shared,
        [value for value in walk.model.main.inputs if _is_assumed(walk, value)],
    )
    if shared or defaults:
        proven = walk_without_assumptions().findings
        for key, finding in errors.items():
            checkpoint()
            if key not in proven or proven[key].severity is not Severity.ERROR:
                walk.findings[key] = as_warning(finding, walk.model.node_at(finding.site), shared, defaults)


def _name_pins(walk: Walk, dims: Mapping[str, int], infer_unpinned: Callable[[], Inference]) -> None:
    """A finding that the model does not have with its dims left free says which are pinned."""
    known = {*walk.names.input_dims, *walk.names.input_dims.values(), *walk.names.meanings}
    pins = [f"{quote(name)} to {size}" for name, size in dims.items() if name in known]
    if not pins or not walk.findings:
        return
    free = {(finding.rule, finding.site, finding.severity) for finding in infer_unpinned().findings}
    for key, finding in walk.findings.items():
        if (finding.rule, finding.site, finding.severity) not in free:
            walk.findings[key] = replace(
                finding, message=f"{finding.message} (the settings pin {listed(pins)})"
            )


def _is_assumed(walk: Walk, value: Value) -> bool:
    """Whether the walk knew more of an input, from its initializer, than its declaration says."""
    kind = walk.frame.types[value]
    if value.initializer is None or not isinstance(kind, TensorType):
        return False
    says_more = kind.values is not None or kind.extremes or declared_type(value.declared).dims is None
    return bool(says_more) and can_be_overridden(value, walk.model.proto.ir_version)


def _check_declarations(walk: Walk) -> None:
    """Waits for the end of the walk, since a later node may fix a size that an earlier one leaves open."""
    for key, finding in list(walk.findings.items()):
        if other := blamed_on_producer(finding, walk.model, walk.frame.types):
            del walk.findings[key]
            walk.report(other)
    for graph in walk.reached:
        # What an unfinished pass found in a subgraph holds for one iteration only.
        if graph is walk.model.main or not walk.cut_short:
            for finding in stale_declarations(graph, walk.frame.types, walk):
                walk.report(finding)


def _run_functions_alone(walk: Walk) -> None:
    """Those that nothing calls. Or all of them, to learn what holds of each whoever calls it."""
    walk.reach = Reach.UNUSED
    trusts_calls = Assumption.CALLS in walk.names.assumed
    own_types: dict[Value, Type] = {}
    for body in walk.model.functions.values():
        if not trusts_calls:
            walk.function_types = {}
        if not trusts_calls or body not in walk.called:
            with suppress(Undecided), walk.facts.supposing():
                walk.run_function(body, None)
        if not trusts_calls:
            values = (value for graph in body.walk() for value in graph.values.values())
            own_types |= {value: walk.function_types.get(value, UNKNOWN) for value in values}
    walk.function_types |= own_types
