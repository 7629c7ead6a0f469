"""Operators that join, split, pad and slice tensors along axes."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from onnx import TensorProto

from lsp_server.base.wording import plural
from lsp_server.model.declared_types import shape_text
from lsp_server.shapes import folding
from lsp_server.shapes.call import Call, Output, Rule
from lsp_server.shapes.dims import Dim, ceiling_quotient
from lsp_server.shapes.facts import Facts
from lsp_server.shapes.faults import Fault, Undecided
from lsp_server.shapes.requirements import (
    require_at_least,
    require_axes,
    require_axis,
    require_count,
    require_equal,
    require_multiple,
    require_rank,
)
from lsp_server.shapes.types import PartialShape, Shape, TensorType

# Exporters write "to the end" as a huge number, and this is the smallest in use.
_ENDLESS = 10**9


def with_size(shape: PartialShape, axis: int, size: Dim | None) -> PartialShape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def joined_shape(call: Call, slots: Sequence[int]) -> PartialShape:
    known = [(slot, shape) for slot in slots if (shape := call.known_shape(slot)) is not None]
    if not known:
        raise Undecided
    # When it runs the node, onnxruntime skips an empty input without a look at its other sizes.
    filled = [entry for entry in known if 0 not in entry[1]] or known
    first, sizes = filled[0][0], list(filled[0][1])
    axis = require_axis(call.integer("axis"), len(sizes), first)
    for slot, shape in filled[1:]:
        doing = f"join {{{first}}} and {{{slot}}} along axis {axis}"
        if len(shape) != len(sizes):
            raise Fault(doing, f"one has {plural(len(sizes), 'axis', 'axes')} and the other {len(shape)}")
        for index, size in enumerate(shape):
            sizes[index] = (
                sizes[index] + size if index == axis else require_equal(call, sizes[index], size, doing)
            )
    for slot, shape in known:
        if len(shape) != len(sizes):
            call.warn(f"join {{{first}}} and {{{slot}}}", "even an empty input must have as many axes")
    skipped = [shape for _, shape in known if 0 in shape] if filled is not known else []
    is_told = len(known) == len(slots) and all(shape[axis : axis + 1] in ((0,), ()) for shape in skipped)
    return tuple(sizes) if is_told else with_size(tuple(sizes), axis, None)


def _concat(call: Call) -> Output:
    shape = joined_shape(call, range(len(call.types)))
    tensors = list(map(call.tensor, range(len(call.types))))
    dtype = tensors[0].dtype
    if all(tensor.values is None for tensor in tensors) or not folding.fits(dtype, shape):
        return shape
    if not all(
        folding.fits(dtype, tensor.shape) and len(tensor.shape or ()) == len(shape) for tensor in tensors
    ):
        return shape
    if len(shape) == 1:
        return folding.of_elements(
            dtype, shape, [v for slot in range(len(tensors)) for v in call.elements(slot)]
        )
    arrays = [array for array in map(folding.as_array, tensors) if array.size]
    return folding.of_elements(
        dtype, shape, np.concatenate(arrays, call.integer("axis")).ravel().tolist() if arrays else []
    )


def _split(call: Call) -> list[Output]:
    shape = call.shape(0)
    axis = require_axis(call.integer("axis", 0), len(shape))
    sizes = _split_sizes(call, shape[axis], f"split axis {axis} of {{0}}")
    values = call.tensor(0).values
    constants = [size for size in sizes if isinstance(size, int)]
    if values is None or len(shape) > 1 or len(constants) < len(sizes):
        return [with_size(shape, axis, size) for size in sizes]
    ends = zip(constants, accumulate(constants), strict=True)
    return [
        folding.of_elements(call.tensor(0).dtype, (size,), values[end - size : end]) for size, end in ends
    ]


def _split_sizes(call: Call, total: Dim, doing: str) -> Sequence[Dim | None]:
    count = len(call.node.outputs)
    if count == 0 or (call.has(1) and call.known_shape(1) is None):
        return [None] * count
    if sizes := call.sizes(1, "split") if call.has(1) or "split" in call.attributes else []:
        doing = f"{doing} into {shape_text(sizes)}"
        known = [size for size in sizes if size is not None]
        if len(sizes) != count:
            raise Fault(doing, f"the node has {plural(count, 'output')}")
        if any(call.facts.highest(size) < 0 for size in known):
            raise Fault(doing, "a size is negative")
        if len(known) == count:
            require_equal(call, total, sum(known), doing, f"the parts add up to {sum(known)}, not {total}")
        return sizes
    doing = f"{doing} into {count} parts"
    if "num_outputs" not in call.attributes:
        if call.opset >= 18 and not call.has(1):
            raise Fault(doing, "from opset 18 it needs either the sizes or num_outputs")
        return [require_multiple(call, total, count, doing)] * count
    if call.integer("num_outputs") != count:
        raise Fault(doing, f"num_outputs is {call.integer('num_outputs')}", checked_from=(1, 32))
    part = ceiling_quotient(total, count)
    last = total - part * (count - 1)
    require_at_least(call, last, 0, Fault(doing, f"{total} is too small", (total,)))
    return [*[part] * (count - 1), last]


def pad(call: Call) -> Output:
    shape = call.shape(0)
    require_count(call, 2, 1, against=2)
    try:
        axes = require_axes(call.constants(3), len(shape)) if call.has(3) else list(range(len(shape)))
        pads = call.sizes(1, "pads")
    except Undecided:
        return TensorType(call.tensor(0).dtype, call.unknown_shape(len(shape)))
    doing = f"pad {{0}} by {shape_text(pads)}"
    if len(pads) != 2 * len(axes):
        raise Fault(doing, f"it needs two numbers for each of {plural(len(axes), 'axis', 'axes')}")
    sizes: list[Dim | None] = list(shape)
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        sizes[axis] = size = None if before is None or after is None else shape[axis] + before + after
        # Negative pads crop the axis first.
        kept = shape[axis] + sum(n for n in (before, after) if isinstance(n, int) and n < 0)
        if call.text("mode") == "reflect" and any(
            n and call.facts.at_least(n, kept) for n in (before, after)
        ):
            call.warn("reflect {0} in onnxruntime", f"the pads of axis {axis} must be less than {kept}")
        if size is not None and size != shape[axis]:
            require_at_least(
                call, size, 0, Fault(doing, f"axis {axis} would have size {size}", (shape[axis],))
            )
    tensor = TensorType(call.tensor(0).dtype, tuple(sizes))
    return (
        _padded_values(call, tensor, pads)
        if call.tensor(0).values is not None and len(shape) == 1
        else tensor
    )


def _padded_values(call: Call, padded: TensorType, pads: list[Dim | None]) -> TensorType:
    filler = call.scalar(2) if call.has(2) else 0
    counts = [count for count in pads if isinstance(count, int) and count >= 0]
    is_plain = len(counts) == 2 and call.text("mode", "constant") == "constant" and call.opset >= 11
    if not is_plain or padded.dtype != TensorProto.INT64 or not folding.fits(padded.dtype, padded.shape):
        return padded
    return TensorType(
        padded.dtype, padded.shape, (filler,) * counts[0] + call.elements(0) + (filler,) * counts[1]
    )


def _slice(call: Call) -> Output:
    tensor, shape = call.tensor(0), call.shape(0)
    for slot in range(1, len(call.types)):
        if call.known_shape(slot) == ():
            reason = "it must be a list. onnxruntime fails unless an optimization replaces the node"
            call.warn(f"take {{{slot}}}", reason)
        elif call.known_shape(slot) is not None:
            require_rank(call, slot, 1)
    try:
        starts, ends = call.sizes(1, "starts"), call.sizes(2, "ends")
        has_axes = call.has(3) or "axes" in call.attributes
        axes = require_axes(call.constants(3, "axes") if has_axes else range(len(starts)), len(shape))
        steps = call.sizes(4) if call.has(4) else [1] * len(starts)
    except Undecided:
        return TensorType(tensor.dtype, _without_sliced_sizes(call, shape))
    if not len(starts) == len(ends) == len(axes) == len(steps):
        counts = f"{len(starts)}, {len(ends)}, {len(axes)} and {len(steps)}"
        raise Fault("slice {0}", f"it needs as many starts as ends, axes and steps, but has {counts}")
    if 0 in steps:
        raise Fault("slice {0} in steps of {4}", "a step is 0")
    sizes: list[Dim | None] = list(shape)
    cuts = [slice(None)] * len(shape)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        sizes[axis] = _slice_length(call.facts, shape[axis], start, end, step)
        cuts[axis] = slice(start, end, step)
    if tensor.values is not None and all(isinstance(bound, int) for bound in (*starts, *ends, *steps)):
        return _sliced_values(tensor, tuple(sizes), cuts)
    return TensorType(tensor.dtype, tuple(sizes))


def _without_sliced_sizes(call: Call, shape: Shape) -> PartialShape:
    axes = call.tensor(3).values
    if axes is None or not all(isinstance(axis, int) for axis in axes):
        return call.unknown_shape(len(shape))
    sliced = require_axes(call.constants(3), len(shape))
    return tuple(None if axis in sliced else size for axis, size in enumerate(shape))


def _sliced_values(tensor: TensorType, shape: PartialShape, cuts: list[slice]) -> TensorType:
    # Going backwards from before the first element, ONNX takes that element and Python takes nothing.
    sizes = zip(cuts, tensor.shape or (), strict=True)
    if any(
        cut.step and cut.step < 0 and (cut.start + size < 0 or cut.stop >= _ENDLESS) for cut, size in sizes
    ):
        return TensorType(tensor.dtype, shape)
    if len(cuts) == 1 and tensor.values is not None:
        return folding.of_elements(tensor.dtype, shape, tensor.values[cuts[0]])
    return folding.rearranged(tensor, shape, lambda array: array[tuple(cuts)])


def _slice_length(
    facts: Facts, size: Dim, start: Dim | None, end: Dim | None, step: Dim | None
) -> Dim | None:
    if start is None or end is None or not isinstance(step, int):
        return None
    if step > 0:
        first = facts.maximum(_position(facts, size, start), 0)
        span = facts.minimum(_position(facts, size, end), size) - first
    elif isinstance(end, int) and end >= _ENDLESS:
        # onnxruntime reads this as "to the front", and the specification as "nothing".
        return None
    else:
        first = facts.minimum(facts.maximum(_position(facts, size, start), 0), size - 1)
        span = first - facts.maximum(_position(facts, size, end), -1)
    return facts.maximum(ceiling_quotient(span, abs(step)), 0)


def _position(facts: Facts, size: Dim, index: Dim) -> Dim:
    """An index counted from the front, not yet clamped."""
    if isinstance(index, int) and abs(index) >= _ENDLESS and not isinstance(size, int):
        return size if index > 0 else -1
    # The factor is 1 for a negative index and 0 for any other. That matters for `x[-n:]` when n is 0.
    return index + size * facts.minimum(facts.maximum(-index, 0), 1)


RULES: dict[str, Rule] = {"Concat": _concat, "Pad": pad, "Slice DynamicSlice": _slice, "Split": _split}
