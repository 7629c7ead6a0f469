"""Operators that repeat a subgraph: Loop, Scan and SequenceMap."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import cast

from onnx import TensorProto

from lsp_server.base.diagnostics import Severity
from lsp_server.base.wording import plural
from lsp_server.model.declared_types import declared_type
from lsp_server.model.graph import Graph
from lsp_server.shapes.call import Call, Detour, Output, Reach, Rule
from lsp_server.shapes.dims import Dim, Expr, names_in, substitute
from lsp_server.shapes.faults import DTYPE_MISMATCH, Fault, Undecided
from lsp_server.shapes.operators.branching import run_apart
from lsp_server.shapes.operators.sequences import sequence_in
from lsp_server.shapes.requirements import require_axis, require_count, require_equal, require_rank_from
from lsp_server.shapes.types import (
    UNKNOWN,
    PartialShape,
    SequenceType,
    Shape,
    TensorType,
    Type,
    conflict,
    innermost,
    join,
    with_dims,
)

_MOST_PASSES = 5

Step = Callable[[Sequence[Type], Reach], list[Type]]
"""Runs a body once from the carried values, and returns their next types followed by the other outputs."""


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


def _truth(condition: Type) -> bool | None:
    value = (innermost(condition).values or (None,))[0]
    return None if value is None else bool(value)


def _single_shape(body: Graph, slot: int, given: PartialShape | None) -> PartialShape | None:
    """onnxruntime gives the counter and the condition the rank that the body declares for them."""
    dims = declared_type(body.inputs[slot].declared).dims if slot < len(body.inputs) else None
    return given if dims is None else (1,) if dims else ()


def _reach_of_iteration(call: Call, index: int, condition: bool | None) -> Reach:
    """How sure it is that a Loop which has got this far goes on."""
    if condition is False:
        return Reach.SKIPPED
    limit = call.scalar(0) if call.has(0) else index + 1
    reach = _reach_of(call, None if limit is None else limit - index)
    return reach if condition else min(reach, Reach.POSSIBLE)


def _changed_size(carried: Sequence[Type], outputs: Sequence[Type]) -> str | None:
    """Describes the first carried value that an iteration gives another fixed size."""
    for before, after in zip(carried, outputs, strict=False):
        pairs = zip(innermost(before).shape or (), innermost(after).shape or (), strict=False)
        if any(isinstance(old, int) and isinstance(new, int) and old != new for old, new in pairs):
            return f"turns {before} into {after}"
    return None


def _try_second_iteration(call: Call, inputs: Sequence[Type], change: str, reach: Reach) -> None:
    """A body that changes a size may be unable to take its own result."""
    if reach < Reach.POSSIBLE:
        return
    run_apart(call, call.subgraph("body"), inputs, Reach.SKIPPED, detour := Detour())
    if detour.failure:
        reason = f"the first {change}, on which {detour.failure.label} fails"
        severity = Severity.ERROR if reach is Reach.CERTAIN else Severity.WARNING
        call.remarks.append(Fault("run a second iteration", reason, severity=severity))


def _loop(call: Call) -> list[Output]:
    body, initial = call.subgraph("body"), list(map(call.type, range(2, len(call.types))))
    if len(body.outputs) != len(call.node.outputs) + 1 or len(initial) > len(call.node.outputs):
        raise Undecided
    for slot in (0, 1):
        require_count(call, slot, 1, against=slot)
    if call.known_shape(1) not in (None, _single_shape(body, 1, call.known_shape(1))):
        call.warn("take the condition {1}", "its body declares it with another rank")
    starts, limit = _truth(call.type(1)) if call.has(1) else True, call.scalar(0)
    counter = TensorType(TensorProto.INT64, _single_shape(body, 0, ()))
    shape = _single_shape(body, 1, call.known_shape(1) if call.has(1) else ())
    flag = TensorType(TensorProto.BOOL, shape, (True,) if shape in ((), (1,)) else None)
    continues: list[bool | None] = []
    general: list[Type] = []

    def step(carried: Sequence[Type], reach: Reach) -> list[Type]:
        count = counter if continues else replace(counter, values=(0,))
        again, *outputs = run_apart(call, body, [count, flag, *carried], reach, detour := Detour())
        continues.append(_truth(again))
        general[:] = carried
        if len(continues) == 1 and not detour.failure and (change := _changed_size(carried, outputs)):
            reach = min(reach, _reach_of_iteration(call, 1, continues[0]))
            _try_second_iteration(call, [counter, flag, *outputs[: len(carried)]], change, reach)
        return outputs

    # Whether the body ever ends the loop early shows only once it is settled, so a name stands for the count.
    iterations = call.scope.names.arising_at(call.node, "the number of iterations")
    outputs = _settle(call, step, initial, _reach_of_iteration(call, 0, starts), iterations)
    count = call.facts.maximum(limit, 0) if limit is not None and starts and continues[-1] else iterations
    if isinstance(count, int) and count > 1 and body.inputs[0].uses:
        # An index that follows the counter is largest in the last iteration.
        with call.scope.keeping_types(body):
            run_apart(call, body, [replace(counter, values=(count - 1,)), flag, *general], Reach.CERTAIN)
    # What a loop stacks in no iteration has the shape that its body declares, which may be any.
    is_skipped = starts is False or count == 0
    outputs[len(initial) :] = [
        TensorType(innermost(item).dtype) if is_skipped else _stacked(item, iterations)
        for item in outputs[len(initial) :]
    ]
    return [
        with_dims(kind, lambda size: size and substitute(size, {str(iterations): count})) for kind in outputs
    ]


def _scan(call: Call) -> list[Output]:
    if call.opset >= 9:
        return [*_scan_inputs(call, {slot: call.tensor(slot) for slot in range(len(call.types))})]
    # At opset 8 the first input holds lengths, and each other has a batch axis that the body does not see.
    shapes = {slot: require_rank_from(call, slot, 1) for slot in range(1, len(call.types))}
    batch = call.shape(1)[0]
    for slot, shape in shapes.items():
        batch = require_equal(call, batch, shape[0], f"scan {{1}} together with {{{slot}}}")
    rows = {slot: TensorType(call.tensor(slot).dtype, shape[1:]) for slot, shape in shapes.items()}
    return [_stacked(output, batch) for output in _scan_inputs(call, rows)]


def _scan_inputs(call: Call, inputs: Mapping[int, TensorType]) -> list[Type]:
    body, scanned = call.subgraph("body"), call.integer("num_scan_inputs")
    states = len(inputs) - scanned
    if scanned < 1 or states < 0:
        raise Fault(f"scan {scanned} of its inputs", f"num_scan_inputs must be from 1 to {len(inputs)}")
    if not states <= len(call.node.outputs) == len(body.outputs):
        raise Undecided
    input_axes = call.integers("scan_input_axes", [0] * scanned)
    output_axes = call.integers("scan_output_axes", [0] * (len(body.outputs) - states))
    if len(input_axes) != scanned or len(output_axes) != len(body.outputs) - states:
        raise Fault("use its scan axes", "there must be one for each scanned input and output")
    for name, many in (("scan_input_directions", scanned), ("scan_output_directions", len(output_axes))):
        if len(directions := call.integers(name, [0] * many)) != many or set(directions) - {0, 1}:
            call.warn(f"use its {name}", f"it needs a 0 or a 1 for each of {plural(many, 'tensor')}")
    count, items = _scanned_items(call, inputs, dict(zip(list(inputs)[states:], input_axes, strict=True)))

    def step(carried: Sequence[Type], reach: Reach) -> list[Type]:
        outputs = run_apart(call, body, [*carried, *items], reach)
        if reach is Reach.CERTAIN and (change := _changed_size(carried, outputs)):
            raise Fault("change the shape of a state", f"its body {change}")
        return outputs

    outputs = _settle(call, step, list(inputs.values())[:states], _reach_of(call, count), count)
    stacks = [_stacked(item, count, axis) for item, axis in zip(outputs[states:], output_axes, strict=True)]
    return [*outputs[:states], *stacks]


def _scanned_items(
    call: Call, inputs: Mapping[int, TensorType], axes: Mapping[int, int]
) -> tuple[Dim | None, list[Type]]:
    count: Dim | None = None
    items: list[Type] = []
    for slot, axis in axes.items():
        if (shape := cast(Shape | None, inputs[slot].shape)) is not None:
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
        call, lambda _, reach: run_apart(call, body, items, reach), (), _reach_of(call, count), count
    )
    return [SequenceType(item, count) for item in outputs]


RULES: dict[str, Rule] = {"Loop": _loop, "Scan": _scan, "SequenceMap": _sequence_map}
