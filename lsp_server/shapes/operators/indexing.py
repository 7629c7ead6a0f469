"""Operators that read or write elements at indices."""

import numpy as np

from lsp_server.shapes import folding
from lsp_server.shapes.call import Call, Output, Rule
from lsp_server.shapes.dims import Dim, product
from lsp_server.shapes.faults import Fault, Undecided
from lsp_server.shapes.operators.elementwise import same_type
from lsp_server.shapes.operators.joining import with_size
from lsp_server.shapes.requirements import (
    require_at_least,
    require_axis,
    require_equal,
    require_rank,
    require_rank_from,
    require_shape,
)
from lsp_server.shapes.types import Shape, TensorType


def require_indices(call: Call, size: Dim, axis: int, table: int = 0, indices: int = 1) -> None:
    """Demands that the indices in one input, as far as they are known, lie in an axis of another."""
    extremes, shape = folding.extremes_of(call.tensor(indices)), call.known_shape(indices)
    if extremes is None or shape is None or 0 in shape:
        return
    lowest, highest = extremes
    doing = f"index axis {axis} of {{{table}}} with {{{indices}}}"
    for index, needed in ((highest, highest + 1), (lowest, -lowest)):
        if not (isinstance(size, int) and isinstance(needed, int) and needed <= size):
            fault = Fault(doing, f"index {index} is out of range for size {size}", (size, index))
            require_at_least(call, size, needed, fault)


def gathered_shape(call: Call, axis: int) -> Shape:
    shape = require_rank_from(call, 0, 1)
    axis = require_axis(axis, len(shape))
    require_indices(call, shape[axis], axis)
    return (*shape[:axis], *call.shape(1), *shape[axis + 1 :])


def _constant_indices(call: Call) -> list[int] | None:
    values = call.tensor(1).values
    indices = [index for index in values or () if isinstance(index, int)]
    return indices if values is not None and len(indices) == len(values) else None


def _gather(call: Call) -> Output:
    tensor, axis = call.tensor(0), call.integer("axis", 0)
    shape, indices = gathered_shape(call, axis), _constant_indices(call)
    if tensor.values is None or indices is None or not folding.fits(tensor.dtype, shape):
        return shape
    if len(call.shape(0)) == 1:
        return folding.of_elements(tensor.dtype, shape, [tensor.values[index] for index in indices])
    return folding.rearranged(tensor, shape, lambda array: array.take(np.array(indices, np.int64), axis))


def _require_elementwise_indices(call: Call) -> None:
    shape, indices = call.known_shape(0), call.known_shape(1)
    if shape is None or indices is None:
        return
    doing = "index {0} with {1}"
    if len(shape) != len(indices):
        raise Fault(doing, "they must have the same number of axes")
    axis = require_axis(call.integer("axis", 0), len(shape))
    for index, (size, count) in enumerate(zip(shape, indices, strict=True)):
        if index != axis:
            require_at_least(
                call, size, count, Fault(doing, f"on axis {index}, {count} is over {size}", (size, count))
            )
    require_indices(call, shape[axis], axis)


def _gather_elements(call: Call) -> Output:
    _require_elementwise_indices(call)
    return call.known_shape(1) or call.unknown_shape(len(call.shape(0)))


def _scatter_elements(call: Call) -> Output:
    _require_elementwise_indices(call)
    if (indices := call.known_shape(1)) is not None:
        require_shape(call, 2, indices, against=1)
    return same_type(call)


def _slices_at_indices(call: Call, batch_axes: int) -> Shape:
    """The shape of what the index tuples in input 1 select of input 0."""
    shape, (*outer, depth) = require_rank_from(call, 0, 1), require_rank_from(call, 1, 1)
    if not isinstance(depth, int):
        raise Undecided
    if not 0 <= batch_axes <= len(outer) or batch_axes + depth > len(shape):
        raise Fault("index {0} with {1}", f"each index has {depth} parts, for {len(shape) - batch_axes} axes")
    values = call.tensor(1).values or ()
    for place, index in enumerate(values):
        size = shape[axis := batch_axes + place % depth]
        if isinstance(index, int) and isinstance(size, int) and not -size <= index < size:
            reason = f"index {index} is out of range for size {size}"
            raise Fault(f"index axis {axis} of {{0}} with {{1}}", reason, (size, index))
    return (*outer, *shape[batch_axes + depth :])


def gather_nd(call: Call) -> Output:
    return TensorType(call.tensor(0).dtype, _slices_at_indices(call, call.integer("batch_dims", 0)))


def _scatter_nd(call: Call) -> Output:
    try:
        require_shape(call, 2, _slices_at_indices(call, 0), against=1)
    except Undecided:
        return same_type(call)
    tensor, indices, updates = call.tensor(0), _constant_indices(call), call.tensor(2).values
    is_plain = len(call.shape(0)) == call.shape(1)[-1] == 1 and call.text("reduction", "none") == "none"
    if not is_plain or tensor.values is None or indices is None or updates is None:
        return same_type(call)
    elements = list(tensor.values)
    for index, update in zip(indices, updates, strict=True):
        elements[index] = update
    return folding.of_elements(tensor.dtype, call.shape(0), elements)


def _non_zero(call: Call) -> Output:
    tensor, shape = call.tensor(0), call.known_shape(0)
    count: Dim | None = None
    if tensor.values is not None and all(isinstance(value, int | float) for value in tensor.values):
        count = sum(map(bool, tensor.values))
    elif shape is not None and tensor.values is None and tensor.extremes == (1, 1):
        # Before opset 11, PyTorch writes `arange(n)` as the places of n ones.
        count = product(shape)
    # For a scalar the specification gives no rows, and onnxruntime one.
    return (len(shape) if shape else None, count)


def _compress(call: Call) -> Output:
    if "axis" not in call.attributes:
        return (None,)
    return with_size(call.shape(0), require_axis(call.integer("axis"), len(call.shape(0))), None)


def _unique(call: Call) -> list[Output]:
    count = call.scope.names.arising_at(call.node, "the number of unique items")
    if "axis" not in call.attributes:
        return [(count,), (count,), (None,), (count,)]
    shape = call.shape(0)
    axis = require_axis(call.integer("axis"), len(shape))
    return [with_size(shape, axis, count), (count,), (shape[axis],), (count,)]


def _top_k(call: Call) -> list[Output]:
    shape = call.shape(0)
    axis = require_axis(call.integer("axis", -1), len(shape))
    require_shape(call, 1, (1,), against=1)
    count = call.scalar(1) if call.has(1) else call.integer("k")
    if count is None:
        count = call.scope.names.arising_at(call.node, "k")
    elif call.facts.highest(count) < 0:
        raise Fault(f"take the top {count} of {{0}}", "k is negative")
    else:
        fault = Fault(
            f"take the top {count} along axis {axis} of {{0}}", f"it has {shape[axis]}", (shape[axis],)
        )
        require_at_least(call, shape[axis], count, fault)
    return [with_size(shape, axis, count)] * 2


def _tensor_scatter(call: Call) -> Output:
    shape = call.shape(0)
    axis = require_axis(call.integer("axis", -2), len(shape))
    require_shape(call, 1, with_size(shape, axis, None))
    require_shape(call, 2, shape[:1])
    if update := call.known_shape(1):
        starts = folding.extremes_of(call.tensor(2)) if call.text("mode", "linear") == "linear" else None
        end = update[axis] + (starts[1] if starts else 0)
        fault = Fault("write {1} into {0}", f"it would end at {end}, past {shape[axis]}", (end, shape[axis]))
        require_at_least(call, shape[axis], end, fault)
    return shape


def _reverse_sequence(call: Call) -> Output:
    shape = require_rank_from(call, 0, 2)
    batch, time = call.integer("batch_axis", 1), call.integer("time_axis", 0)
    if {batch, time} != {0, 1}:
        call.warn(f"use batch_axis {batch} and time_axis {time}", "one must be 0 and the other 1")
        return shape
    require_shape(call, 1, (shape[batch],))
    lengths = folding.extremes_of(call.tensor(1))
    if lengths and (
        call.facts.highest(lengths[0]) < 0 or call.facts.at_least(shape[time], lengths[1]) is False
    ):
        raise Fault("reverse {0} by {1}", f"each length must be from 0 to {shape[time]}")
    return shape


def _non_max_suppression(call: Call) -> Output:
    if call.known_shape(0) is not None and call.known_shape(1) is not None:
        batch, boxes, corners = require_rank(call, 0, 3)
        require_equal(call, corners, 4, "take the boxes {0}")
        require_shape(call, 1, (batch, None, boxes))
    overlap = call.first_element(3)
    if isinstance(overlap, float) and not 0 <= overlap <= 1:
        raise Fault("use {3:name} as its IoU threshold", f"{overlap:g} is not between 0 and 1")
    return (None, 3)


RULES: dict[str, Rule] = {
    "Compress": _compress,
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": gather_nd,
    "NonMaxSuppression": _non_max_suppression,
    "NonZero": _non_zero,
    "ReverseSequence": _reverse_sequence,
    "Scatter ScatterElements": _scatter_elements,
    "ScatterND": _scatter_nd,
    "TensorScatter": _tensor_scatter,
    "TopK": _top_k,
    "Unique": _unique,
}
