"""If, and what all operators that run subgraphs share."""

from collections.abc import Sequence

from lsp_server.base.wording import quote
from lsp_server.model.graph import Graph
from lsp_server.shapes.baking import report_baked
from lsp_server.shapes.call import Call, Detour, Output, Reach, Rule
from lsp_server.shapes.declarations import contradicts
from lsp_server.shapes.faults import DTYPE_MISMATCH, Fault, Undecided
from lsp_server.shapes.requirements import require_count
from lsp_server.shapes.type_protos import type_from_proto
from lsp_server.shapes.types import Type, conflict, join

_FIRST_OPSET_WITH_UNLIKE_BRANCHES = 11


def run_apart(
    call: Call, graph: Graph, inputs: Sequence[Type], reach: Reach, detour: Detour | None = None
) -> list[Type]:
    """Runs a graph whose demands on sizes need not hold outside it."""
    if len(inputs) != len(graph.inputs):
        raise Undecided
    for value, kind in zip(graph.inputs, inputs, strict=True):
        declared = type_from_proto(value.declared, lambda _: None)
        is_misshapen = reach > Reach.SKIPPED and contradicts(declared, kind, call.scope)
        if is_misshapen or conflict(declared, kind):
            shown = type_from_proto(value.declared)
            reason = f"its input {quote(value.name)} is declared {shown}, but is given {kind}"
            if conflict(declared, kind):
                raise Fault("run its body", reason, rule=DTYPE_MISMATCH)
            call.warn("rely on what its body declares", reason)
    with call.facts.supposing():
        return call.scope.run_subgraph(graph, inputs, reach, detour or Detour())


def _if(call: Call) -> list[Output]:
    require_count(call, 0, 1)
    branches = call.subgraph("then_branch"), call.subgraph("else_branch")
    if any(len(branch.outputs) != len(call.node.outputs) for branch in branches):
        raise Undecided
    condition = call.first_element(0)
    detours = Detour(), Detour()
    results = []
    for branch, detour, is_taken in zip(branches, detours, (condition, not condition), strict=True):
        if condition is not None and is_taken:
            results.append(call.scope.run_subgraph(branch, (), Reach.CERTAIN, call.scope.detour))
        else:
            results.append(
                run_apart(call, branch, (), Reach.POSSIBLE if condition is None else Reach.SKIPPED, detour)
            )
    for slot, (first, second) in enumerate(zip(*results, strict=True)):
        if conflict(first, second):
            names = [quote(branch.output_names[slot]) for branch in branches]
            reason = f"then_branch returns {names[0]} {first}, but else_branch returns {names[1]} {second}"
            raise Fault("choose between different types", reason, rule=DTYPE_MISMATCH)
        if call.opset < _FIRST_OPSET_WITH_UNLIKE_BRANCHES and contradicts(first, second, call.scope):
            reason = f"before opset {_FIRST_OPSET_WITH_UNLIKE_BRANCHES} both must have one shape"
            call.warn(f"choose between {first} and {second}", reason)
    if condition is not None:
        return [*results[0 if condition else 1]]
    _report_what_both_need(call, *detours)
    return list(map(join, *results))


def _report_what_both_need(call: Call, first: Detour, second: Detour) -> None:
    """One of the branches runs, so what holds of both is as certain as the If itself."""
    if first.failure and second.failure:
        raise Fault(
            "run either branch", f"{first.failure.label} fails in one, {second.failure.label} in the other"
        )
    if shared := [entry for entry in first.baked if entry in second.baked]:
        culprits = f"{first.baked[shared[0]].label} or {second.baked[shared[0]].label}"
        report_baked(call, Fault(f"run {culprits}", ""), dict(shared))


RULES: dict[str, Rule] = {"If": _if}
