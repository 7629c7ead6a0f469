"""Runs the inference over a whole model."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain

from lsp_server.base.diagnostics import Severity
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Value
from lsp_server.model.index import Model
from lsp_server.model.sites import Finding
from lsp_server.operators.target import Target, newest_target
from lsp_server.shapes.call import Reach
from lsp_server.shapes.declarations import initializer_conflict, shape_conflicts
from lsp_server.shapes.faults import Undecided
from lsp_server.shapes.inference import Inference
from lsp_server.shapes.inputs import declared_dim_names, input_type, keeps_its_default
from lsp_server.shapes.naming import Names
from lsp_server.shapes.stored import stored_type
from lsp_server.shapes.type_protos import type_from_proto
from lsp_server.shapes.types import UNKNOWN, Type
from lsp_server.shapes.walk import MOST_NESTING, Amend, Walk


def infer(
    model: Model,
    dims: Mapping[str, int] | None = None,
    inputs: Mapping[str, Sequence[int | None]] | None = None,
    target: Target | None = None,
    amend: Amend | None = None,
) -> Inference:
    """Infers every value's type.

    `dims` pins dims by their declared or made-up names. `inputs` gives sizes for inputs, axis by axis, in
    the place of the declared ones; None keeps the declared size.
    """
    names = Names(declared_dim_names(model.main), dims or {})
    walk = Walk(model, names, target or newest_target(), amend)
    for value in model.main.inputs:
        checkpoint()
        walk.frame.types[value] = _starting_type(walk, value, (inputs or {}).get(value.name))
    walk.run_nodes(model.main)
    _check_declared_shapes(walk)
    described = {name: walk.conditions.describe(name, walk.facts) for name in names.axes}
    conditions = {name: phrases for name, phrases in described.items() if phrases}
    needs = {name: walk.conditions.needs(name, walk.facts) for name in names.axes}
    _run_uncalled_functions(walk)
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
        if given is None and keeps_its_default(value, stored, walk.model.proto.ir_version):
            return stored
    return input_type(value, walk.names, given)


def _check_declared_shapes(walk: Walk) -> None:
    """Waits for the end of the walk, since a later node may fix a size that an earlier one leaves open."""
    for value in chain.from_iterable(graph.values.values() for graph in walk.reached):
        checkpoint()
        # What an unfinished pass found in a subgraph holds for one iteration only.
        if value.declarations and (value.graph is walk.model.main or not walk.cut_short):
            for finding in shape_conflicts(value, walk.frame.types.get(value) or UNKNOWN, walk):
                walk.report(finding)


def _run_uncalled_functions(walk: Walk) -> None:
    walk.reach = Reach.UNUSED
    for body in walk.model.functions.values():
        if body not in walk.called:
            with suppress(Undecided), walk.facts.supposing():
                walk.run_function(body, None)
