"""Operators that run subgraphs: If, Loop, Scan and SequenceMap."""

from collections.abc import Callable, Sequence

from onnx import TensorProto

from lsp_server.base.wording import quote
from lsp_server.model.graph import Graph
from lsp_server.shapes.call import Call, Output, Reach, Rule
from lsp_server.shapes.dims import Dim, Expr, names_in, substitute
from lsp_server.shapes.faults import DTYPE_MISMATCH, Fault, Undecided
from lsp_server.shapes.operators.sequences import sequence_in
from lsp_server.shapes.requirements import require_axis, require_count, require_equal
from lsp_server.shapes.type_protos import type_from_proto
from lsp_server.shapes.types import (
    UNKNOWN,
    SequenceType,
    TensorType,
    Type,
    conflict,
    innermost,
    join,
    with_dims,
)

_MOST_PASSES = 5
_TRUE = TensorType(TensorProto.BOOL, (), (True,))

Step = Callable[[Sequence[Type], Reach], list[Type]]
"""Runs a body once from the carried values, and returns their next types followed by the other outputs."""


def _run(call: Call, graph: Graph, inputs: Sequence[Type], reach: Reach) -> list[Type]:
    """Runs a graph whose demands on sizes need not hold outside it."""
    if len(inputs) != len(graph.inputs):
        raise Undecided
    for value, kind in zip(graph.inputs, inputs, strict=True):
        if value.declared and conflict(declared := type_from_proto(value.declared), kind):
            reason = f"its input {quote(value.name)} is declared {declared}, but is given {kind}"
            raise Fault("run its body", reason, rule=DTYPE_MISMATCH)
    with call.facts.supposing():
        return call.scope.run_subgraph(graph, inputs, reach)


def _if(call: Call) -> list[Output]:
    require_count(call, 0, 1)
    branches = call.subgraph("then_branch"), call.subgraph("else_branch")
    if any(len(branch.outputs) != len(call.node.outputs) for branch in branches):
        raise Undecided
    condition = (call.tensor(0).values or (None,))[0]
    if condition is None:
        results = [_run(call, branch, (), Reach.POSSIBLE) for branch in branches]
    else:
        results = [
            call.scope.run_subgraph(branch, (), Reach.CERTAIN)
            if is_taken
            else _run(call, branch, (), Reach.SKIPPED)
            for branch, is_taken in zip(branches, (condition, not condition), strict=True)
        ]
    for slot, (first, second) in enumerate(zip(*results, strict=True)):
        if conflict(first, second):
            names = [quote(branch.output_names[slot]) for branch in branches]
            reason = f"then_branch returns {names[0]} {first}, but else_branch returns {names[1]} {second}"
            raise Fault("choose between different types", reason, rule=DTYPE_MISMATCH)
    return list(map(join, *results)) if condition is None else [*results[0 if condition else 1]]


def _reach_of(call: Call, count: Dim | None) -> Reach:
    """A body that is skipped only for empty inputs counts as certain to run."""
    if count is None or call.facts.highest(count) < 1:
        return Reach.POSSIBLE if count is None else Reach.SKIPPED
    with call.facts.supposing():
        for name in names_in(count) & call.scope.names.axes.keys():
            call.facts.assume_at_least(Expr(name), 1)
        return Reach.CERTAIN if call.facts.lowest(count) > 0 else Reach.POSSIBLE


def _settle(call: Call, step: Step, initial: Sequence[Type], reach: Reach, count: Dim | None) -> list[Type]:
    """What a body's outputs are after `count` iterations.

    The first iteration runs on the initial types, and only its faults are reported. Then the carried types
    are widened until they hold at every iteration.
    """
    since = call.scope.names.serial

    def outside(size: Dim | None) -> Dim | None:
        # A size that was named inside the body may differ between iterations.
        return None if any(call.scope.names.is_newer(name, since) for name in names_in(size)) else size

    general, outputs = list(initial), step(initial, reach)
    entering: list[Type] = []
    for before, after in zip(initial, outputs, strict=False):
        if conflict(before, after):
            raise Fault(
                "carry a value", f"its body is given {before} and returns {after}", rule=DTYPE_MISMATCH
            )
    for attempt in range(_MOST_PASSES + 1):
        widened = [with_dims(join(*pair), outside) for pair in zip(general, outputs, strict=False)]
        if attempt and widened == general:
            break
        general = widened if attempt < _MOST_PASSES else list(map(_shapeless, widened))
        entering = [_with_named_sizes(call, kind) for kind in general]
        outputs = step(entering, Reach.SKIPPED)
    finals = [_grown(*kinds, count) for kinds in zip(initial, entering, outputs, strict=False)]
    return [with_dims(kind, outside) for kind in (*finals, *outputs[len(initial) :])]


def _shapeless(kind: Type) -> Type:
    if isinstance(kind, TensorType):
        return TensorType(kind.dtype)
    return SequenceType(_shapeless(kind.element)) if isinstance(kind, SequenceType) else UNKNOWN


def _with_named_sizes(call: Call, kind: Type) -> Type:
    def named(size: Dim | None) -> Dim:
        return (
            call.scope.names.arising_at(call.node, "a size that changes by iteration")
            if size is None
            else size
        )

    if isinstance(kind, SequenceType):
        return SequenceType(kind.element, named(kind.length))
    return with_dims(kind, named) if isinstance(kind, TensorType) else kind


def _grown(initial: Type, entering: Type, leaving: Type, count: Dim | None) -> Type:
    """A carried value at the end. A size that each iteration adds the same to is known from their count."""

    def final(start: Dim | None, before: Dim | None, after: Dim | None) -> Dim | None:
        if count is None or start is None or before is None or after is None:
            return before
        return start + (after - before) * count

    if (
        isinstance(initial, SequenceType)
        and isinstance(entering, SequenceType)
        and isinstance(leaving, SequenceType)
    ):
        return SequenceType(entering.element, final(initial.length, entering.length, leaving.length))
    shapes = [
        kind.shape for kind in (initial, entering, leaving) if isinstance(kind, TensorType) and kind.shape
    ]
    if len(shapes) < 3 or len(set(map(len, shapes))) > 1:
        return entering
    return TensorType(innermost(entering).dtype, tuple(map(final, *shapes)))


def _stacked(item: Type, count: Dim | None, axis: int = 0) -> Type:
    tensor = innermost(item)
    if tensor.shape is None:
        return TensorType(tensor.dtype)
    axis = require_axis(axis, len(tensor.shape) + 1)
    return TensorType(tensor.dtype, (*tensor.shape[:axis], count, *tensor.shape[axis:]))


def _loop(call: Call) -> list[Output]:
    body, initial = call.subgraph("body"), list(map(call.type, range(2, len(call.types))))
    if len(body.outputs) != len(call.node.outputs) + 1 or len(initial) > len(call.node.outputs):
        raise Undecided
    condition = call.tensor(1) if call.has(1) else _TRUE
    starts, limit = (condition.values or (None,))[0], call.scalar(0)
    reach = Reach.POSSIBLE if starts is None else Reach.SKIPPED
    if starts:
        reach = _reach_of(call, limit if call.has(0) else 1)
    flag = TensorType(TensorProto.BOOL, condition.shape, (True,) if condition.shape in ((), (1,)) else None)
    continues: list[bool] = []

    def step(carried: Sequence[Type], reach: Reach) -> list[Type]:
        counter = TensorType(TensorProto.INT64, (), None if continues else (0,))
        again, *outputs = _run(call, body, [counter, flag, *carried], reach)
        continues.append(innermost(again).values == (True,))
        return outputs

    # Whether the body ever ends the loop early shows only once it is settled, so a name stands for the count.
    iterations = call.scope.names.arising_at(call.node, "the number of iterations")
    outputs = _settle(call, step, initial, reach, iterations)
    count = call.facts.maximum(limit, 0) if limit is not None and starts and continues[-1] else iterations
    outputs[len(initial) :] = [_stacked(item, iterations) for item in outputs[len(initial) :]]
    return [
        with_dims(kind, lambda size: size and substitute(size, {str(iterations): count})) for kind in outputs
    ]


def _scan(call: Call) -> list[Output]:
    body, scanned = call.subgraph("body"), call.integer("num_scan_inputs")
    states = len(call.types) - scanned
    # At opset 8 every input has a batch axis as well. No exporter writes that form.
    if call.opset < 9 or scanned < 1 or not 0 <= states <= len(call.node.outputs) == len(body.outputs):
        raise Undecided
    input_axes = call.integers("scan_input_axes", [0] * scanned)
    output_axes = call.integers("scan_output_axes", [0] * (len(body.outputs) - states))
    if len(input_axes) != scanned or len(output_axes) != len(body.outputs) - states:
        raise Fault("use its scan axes", "there must be one for each scanned input and output")
    count, items = _scanned_items(call, dict(enumerate(input_axes, states)))
    initial = list(map(call.type, range(states)))
    outputs = _settle(
        call,
        lambda carried, reach: _run(call, body, [*carried, *items], reach),
        initial,
        _reach_of(call, count),
        count,
    )
    stacks = [_stacked(item, count, axis) for item, axis in zip(outputs[states:], output_axes, strict=True)]
    return [*outputs[:states], *stacks]


def _scanned_items(call: Call, axes: dict[int, int]) -> tuple[Dim | None, list[Type]]:
    count: Dim | None = None
    items: list[Type] = []
    for slot, axis in axes.items():
        if (shape := call.known_shape(slot)) is not None:
            axis = require_axis(axis, len(shape), slot)
            doing = f"scan {{{min(axes)}}} together with {{{slot}}}"
            count = shape[axis] if count is None else require_equal(call, count, shape[axis], doing)
            shape = shape[:axis] + shape[axis + 1 :]
        items.append(TensorType(call.tensor(slot).dtype, shape))
    return count, items


def _sequence_map(call: Call) -> list[Output]:
    body, count = call.subgraph("body"), sequence_in(call).length
    kinds = map(call.type, range(len(call.types)))
    items = [kind.element if isinstance(kind, SequenceType) else kind for kind in kinds]
    outputs = _settle(
        call, lambda _, reach: _run(call, body, items, reach), (), _reach_of(call, count), count
    )
    return [SequenceType(item, count) for item in outputs]


RULES: dict[str, Rule] = {"If": _if, "Loop": _loop, "Scan": _scan, "SequenceMap": _sequence_map}
