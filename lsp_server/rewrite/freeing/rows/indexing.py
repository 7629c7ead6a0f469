"""Gather and Scatter. Where indices pick along the batch's axis, each row's are moved to its own part."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from onnx import TensorProto

from lsp_server.rewrite.freeing.rows.computing import aligned
from lsp_server.rewrite.freeing.rows.places import BatchAxis, Edit, NodeView, Rule, Way
from lsp_server.rewrite.freeing.rows.reshaping import regrouped
from lsp_server.rewrite.freeing.rows.writing import Grown, NodeWriter
from lsp_server.shapes.faults import Undecided
from lsp_server.shapes.types import innermost

_FIRST_OPSET_WITH_RANGE = 11


def _gather(step: NodeView) -> Iterator[Way]:
    axis, rank = step.axis(0), step.rank(1)
    for other in range(step.rank(0)):
        if other != axis:
            yield from step.along({0: other}, [other if other < axis else other + rank - 1])
    for other in range(rank):
        yield from step.along({1: other}, [axis + other])
    if 0 not in step.held:
        return
    if rank == 0 and step.shape(0)[axis] == 1:
        # It can only take the one entry, as a Squeeze does.
        ways = regrouped(step, [None] * step.rank(0))
        yield from (way for way in ways if any(way.places[v].axis == axis for v in step.node.inputs[:1] if v))
    for place in step.options(1) if rank else ():
        yield from _shifted(step, [axis], axis, place, {}, BatchAxis(axis + place.axis, place.outer))


def _gather_elements(step: NodeView) -> Iterator[Way]:
    axis = step.axis(0)
    yield from aligned(step, (0, 1), [axis], stretches=False)
    yield from step.along({1: axis}, [axis])


def _indexed_axes(step: NodeView) -> range:
    if not isinstance(depth := step.shape(1)[-1], int):
        raise Undecided
    first = step.node.integer("batch_dims")
    return range(first, first + depth)


def _gather_nd(step: NodeView) -> Iterator[Way]:
    indexed, last = _indexed_axes(step), step.rank(1) - 1
    for axis in range(last):
        yield from step.along({0: axis, 1: axis} if axis < indexed.start else {1: axis}, [axis])
    for axis in range(indexed.stop, step.rank(0)):
        yield from step.along({0: axis}, [last + axis - indexed.stop])
    for place in step.options(1) if 0 in step.held else ():
        for axis in indexed if indexed.start <= place.axis < last else ():
            yield from _shifted(step, indexed, axis, place, {}, place)


def _scatter_nd(step: NodeView) -> Iterator[Way]:
    indexed, last = _indexed_axes(step), step.rank(1) - 1
    for axis in range(indexed.stop, step.rank(0)):
        yield from step.along({0: axis, 2: last + axis - indexed.stop}, [axis])
    for place in step.options(step.held[-1] or 1):
        for axis in indexed if place.axis < last else ():
            yield from _shifted(step, indexed, axis, place, {2: place}, BatchAxis(axis))


def _shifted(
    step: NodeView,
    indexed: Sequence[int],
    axis: int,
    place: BatchAxis,
    others: dict[int, BatchAxis],
    result: BatchAxis,
) -> Iterator[Way]:
    """For data with the batch outermost on `axis`, and indices that have it, or get it, at `place`."""
    batch, node, source = step.batch, step.node, step.shape(0)
    size, stride = batch.inner(step.shape(1)[place.axis], place.outer), batch.inner(source[axis], 1)
    if (
        (node.opset or 0) < _FIRST_OPSET_WITH_RANGE
        or BatchAxis(axis) not in step.options(0)
        or stride is None
    ):
        return
    if not isinstance(size, int) or not isinstance(place.outer, int) or not batch.liberty:
        return
    inputs, edits = {0: BatchAxis(axis), **others}, list[Edit]()
    if 1 in step.held and batch.example == 1:
        inputs[1] = place
    elif batch.example > 1:
        # Each row of the example must pick from its own part, and the same entries of it.
        if (array := batch.array_of(node.inputs[1])) is None or not isinstance(stride, int):
            return
        shift = np.array([stride * (each == axis) for each in indexed])
        repeat = step.repetition(1, place, True, shift)
        if repeat is None or array.min(initial=0) < 0:
            return
        edits.append(repeat)
    elif (size, place.outer) != (1, 1):
        edits += filter(None, [step.repetition(1, place, False)])
    edits.append(partial(_shift_indices, step, indexed, axis, place, size))
    for way in step.way(inputs, [result], cost=1 + ((size, place.outer) != (1, 1))):
        yield way._replace(edits=(*way.edits, *edits))


def _shift_indices(
    step: NodeView, indexed: Sequence[int], axis: int, place: BatchAxis, inner: int, out: NodeWriter
) -> None:
    writer, source, indices = out.writer, step.shape(0), out.inputs[1]
    kind = innermost(step.batch.inference.type_of(step.node.inputs[1]))
    assert isinstance(place.outer, int)
    if kind.dtype != TensorProto.INT64:
        indices = out.add("Cast", indices, to=TensorProto.INT64)
    count = writer.shared("Gather", writer.batch, writer.constant(0))
    rows = writer.shared("Range", writer.constant(0), count, writer.constant(1))
    if (place.outer, inner) != (1, 1):
        column = writer.shared("Reshape", rows, writer.constant([1, -1, 1]))
        rows = writer.shared("Tile", column, writer.constant([place.outer, 1, inner]))
    rows = writer.shared("Reshape", rows, writer.constant([-1] + [1] * (step.rank(1) - place.axis - 1)))
    picked = [int(each == axis) for each in indexed]
    fixed = [size for each in indexed if isinstance(size := source[each], int)]
    array = step.batch.array_of(step.node.inputs[1])
    # A negative index counts from the end of its own row.
    may_be_negative = array is None or array.min(initial=0) < 0
    if len(fixed) == len(indexed):
        fixed[picked.index(1)] //= writer.example
        sizes = writer.constant(fixed) if may_be_negative else ""
        strides = writer.constant(np.multiply(fixed, picked))
    else:
        whole = out.add("Gather", out.add("Shape", out.inputs[0]), writer.constant(indexed))
        sizes = out.add("Div", whole, out.sizes([Grown(writer.example) if each else 1 for each in picked]))
        strides = out.add("Mul", sizes, writer.constant(picked))
    if may_be_negative:
        indices = out.add("Mod", indices, sizes)
    out.inputs[1] = out.add("Add", indices, out.add("Mul", rows, strides))


RULES: dict[str, Rule] = {
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "ScatterND": _scatter_nd,
    "Scatter ScatterElements": lambda step: aligned(step, (0, 1, 2), [step.axis(0)], stretches=False),
}
