"""Operators on sequences and optionals."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

from onnx import AttributeProto, TensorProto

from lsp_server.base.wording import plural
from lsp_server.model.declared_types import shape_text
from lsp_server.model.dtypes import known_dtype
from lsp_server.shapes.call import Call, Output, Rule
from lsp_server.shapes.dims import Dim, ceiling_quotient, product
from lsp_server.shapes.faults import DTYPE_MISMATCH, Fault, Undecided
from lsp_server.shapes.operators.joining import with_size
from lsp_server.shapes.requirements import require_axis, require_equal
from lsp_server.shapes.stored import MOST_VALUES
from lsp_server.shapes.type_protos import type_from_proto
from lsp_server.shapes.types import (
    UNKNOWN,
    OptionalType,
    SequenceType,
    TensorType,
    Type,
    conflict,
    innermost,
    join,
    with_dims,
)


def sequence_in(call: Call) -> SequenceType:
    kind = call.type(0)
    return kind if isinstance(kind, SequenceType) else SequenceType(UNKNOWN)


def _of_items(items: Sequence[Type], dtype: int) -> SequenceType:
    element = with_dims(reduce(join, items), lambda size: size) if items else TensorType(dtype)
    return SequenceType(element, len(items), tuple(items) if len(items) <= MOST_VALUES else None)


def _position(call: Call, slot: int, count: int, last: int) -> int | None:
    """The constant position in an input, counted from the front. `last` is the highest that is allowed."""
    if call.facts.equal(product(call.known_shape(slot) or ()), 1) is False:
        call.warn(f"use {{{slot}}} as a position", "it must be a scalar")
    position = call.scalar(slot) if call.has(slot) else last
    if not isinstance(position, int):
        return None
    if not -count <= position <= last:
        raise Fault(f"use position {position} in {{0}}", f"its length is {count}")
    return position + count if position < 0 else position


def _empty(call: Call) -> Output:
    return _of_items([], known_dtype(call.integer("dtype", TensorProto.FLOAT)))


def _insert(call: Call) -> Output:
    sequence, item = sequence_in(call), call.tensor(1)
    if conflict(sequence.element, item):
        raise Fault("extend {0} with {1}", "they must have the same dtype", rule=DTYPE_MISMATCH)
    items = sequence.items
    if items is not None and (position := _position(call, 2, len(items), len(items))) is not None:
        return _of_items([*items[:position], item, *items[position:]], item.dtype)
    element = join(item if sequence.length == 0 else sequence.element, TensorType(item.dtype, item.shape))
    return SequenceType(element, None if sequence.length is None else sequence.length + 1)


def _at(call: Call) -> Output:
    sequence = sequence_in(call)
    position = (
        _position(call, 1, sequence.length, sequence.length - 1) if isinstance(sequence.length, int) else None
    )
    return sequence.element if position is None or sequence.items is None else sequence.items[position]


def _erase(call: Call) -> Output:
    sequence = sequence_in(call)
    items = sequence.items
    if items is not None and (position := _position(call, 1, len(items), len(items) - 1)) is not None:
        return _of_items(items[:position] + items[position + 1 :], innermost(sequence).dtype)
    return SequenceType(sequence.element, None if sequence.length is None else sequence.length - 1)


def _split(call: Call) -> Output:
    dtype, shape, parts = call.tensor(0).dtype, call.known_shape(0), call.known_shape(1)
    if shape is None:
        return SequenceType(TensorType(dtype))
    axis = require_axis(call.integer("axis", 0), len(shape))
    total = shape[axis]
    keeps_axis = call.integer("keepdims", 1)
    if not call.has(1):
        kept = with_size(shape, axis, 1) if keeps_axis else shape[:axis] + shape[axis + 1 :]
        return SequenceType(TensorType(dtype, kept), total)
    if not keeps_axis and not parts:
        # The specification ignores keepdims when there is a split. onnxruntime heeds it for a scalar.
        if call.scalar(1) == 1 and parts == ():
            return SequenceType(TensorType(dtype, shape[:axis] + shape[axis + 1 :]), total)
        if isinstance(call.scalar(1), int) and call.facts.equal(total, 1) is False:
            call.warn("split {0} by {1} in onnxruntime", "with keepdims = 0 each part must have size 1")
        return SequenceType(TensorType(dtype))
    sizes = _part_sizes(call, total, axis) if parts is not None else None
    if sizes is not None:
        return _of_items([TensorType(dtype, with_size(shape, axis, size)) for size in sizes], dtype)
    part = call.scalar(1) if parts == () else None
    count = ceiling_quotient(total, part) if part else None
    is_even = part and count is not None and count * part == total
    return SequenceType(TensorType(dtype, with_size(shape, axis, part if is_even else None)), count)


def _part_sizes(call: Call, total: Dim, axis: int) -> Sequence[Dim | None] | None:
    if call.shape(1):
        sizes = call.sizes(1) if call.tensor(1).values is not None else None
        if sizes and None not in sizes:
            added = sum(filter(None, sizes))
            require_equal(
                call, total, added, f"split axis {axis} of {{0}} by {{1}}", f"the parts add up to {added}"
            )
        return sizes
    part = call.scalar(1)
    if isinstance(part, int) and part < 1:
        raise Fault("split {0} by {1}", f"{part} is less than 1")
    count = ceiling_quotient(total, part) if part else None
    if part is None or not isinstance(count, int) or not 0 < count <= MOST_VALUES:
        return None
    return [*[part] * (count - 1), total - part * (count - 1)]


def _concat(call: Call) -> Output:
    sequence = sequence_in(call)
    element = innermost(sequence)
    ranks = {
        len(shape)
        for item in sequence.items or ()
        if (shape := innermost(item).shape) is not None and 0 not in shape
    }
    if len(ranks) > 1:
        raise Fault(
            "join the items of {0:name}",
            f"one has {plural(min(ranks), 'axis', 'axes')} and another {max(ranks)}",
        )
    if sequence.length == 0:
        raise Fault("join the items of {0:name}", "it has none")
    if element.shape is None:
        return element
    if call.integer("new_axis", 0):
        _require_alike(call, sequence, None)
        axis = require_axis(call.integer("axis"), len(element.shape) + 1)
        return TensorType(element.dtype, (*element.shape[:axis], sequence.length, *element.shape[axis:]))
    axis = require_axis(call.integer("axis"), len(element.shape))
    _require_alike(call, sequence, axis)
    size = element.shape[axis]
    total = None if size is None or sequence.length is None else size * sequence.length
    sizes = [shape[axis] for item in sequence.items or () if (shape := innermost(item).shape)]
    if sizes and None not in sizes:
        total = sum(filter(None, sizes))
    return TensorType(element.dtype, with_size(element.shape, axis, total))


def _require_alike(call: Call, sequence: SequenceType, free_axis: int | None) -> None:
    # As in a Concat, onnxruntime skips an empty item.
    shapes = [shape for item in sequence.items or () if (shape := innermost(item).shape) and 0 not in shape]
    for before, after in pairwise(shapes):
        doing = f"join items of {{0:name}} with the shapes {shape_text(before)} and {shape_text(after)}"
        for axis, (left, right) in enumerate(zip(before, after, strict=False)):
            if axis != free_axis and left is not None and right is not None:
                require_equal(call, left, right, doing)


def _optional(call: Call) -> Output:
    if call.has(0):
        return OptionalType(call.type(0))
    return OptionalType(type_from_proto(call.attribute("type", AttributeProto.TYPE_PROTO).tp, lambda _: None))


def _get_element(call: Call) -> Output:
    if not call.has(0):
        raise Undecided
    kind = call.type(0)
    return kind.element if isinstance(kind, OptionalType) else kind


RULES: dict[str, Rule] = {
    "ConcatFromSequence": _concat,
    "Optional": _optional,
    "OptionalGetElement": _get_element,
    "OptionalHasElement": lambda _: (),
    "SequenceAt": _at,
    "SequenceConstruct": lambda call: _of_items(list(map(call.tensor, range(len(call.types)))), 0),
    "SequenceEmpty": _empty,
    "SequenceErase": _erase,
    "SequenceInsert": _insert,
    "SequenceLength": lambda call: TensorType(TensorProto.INT64, (), (sequence_in(call).length,)),
    "SplitToSequence": _split,
}
