"""The operators that move, repeat, join and cut tensors."""

from collections.abc import Iterator, Sequence

from onnx import TensorProto

from lsp_server.rewrite.freeing.rows.computing import aligned
from lsp_server.rewrite.freeing.rows.places import BatchAxis, Edit, NodeView, Rule, Way
from lsp_server.rewrite.freeing.rows.writing import Grown, Piece
from lsp_server.shapes import Dim, Expr, TensorType
from lsp_server.shapes.dims import exact_quotient

_OPEN_END = 2**63 - 1
_FAR = 2**31 - 1


def _setting(slot: int, pieces: Sequence[Piece]) -> Edit:
    return lambda out: out.set_sizes(slot, pieces)


def _changing(step: NodeView, slot: int, position: int, piece: Piece) -> Edit:
    pieces = step.pieces(slot)
    pieces[position] = piece
    return _setting(slot, pieces)


def _block(step: NodeView, slot: int, place: BatchAxis) -> Dim:
    """How many neighbouring entries cover each row once. The axis can be cut only between such blocks."""
    return exact_quotient(step.shape(slot)[place.axis], place.outer) or 0


def _transpose(step: NodeView) -> Iterator[Way]:
    order = step.node.attribute("perm") or range(step.rank(0))[::-1]
    for new, axis in enumerate(order):
        yield from step.along({0: axis}, [new])


def _expand(step: NodeView) -> Iterator[Way]:
    source, shape, target = step.shape(0), step.result(), step.elements(1)
    for axis in range(-len(source), 0):
        if source[axis] == shape[axis]:
            edit = _changing(step, 1, axis, 1) if -axis <= len(target) and target[axis] != 1 else None
            yield from step.along({0: len(source) + axis}, [len(shape) + axis], edit=edit)


def _tile(step: NodeView) -> Iterator[Way]:
    for place in step.options(0):
        if isinstance(times := step.elements(1)[place.axis], int | Expr) and times != 0:
            yield from step.way({0: place}, [BatchAxis(place.axis, times * place.outer)])


def _concat(step: NodeView) -> Iterator[Way]:
    slots, axis = range(len(step.node.inputs)), step.axis(0)
    yield from aligned(step, slots, [axis], stretches=False)
    for place in step.options(first := step.held[0]):
        if place.axis == axis:
            counts = [
                exact_quotient(step.shape(slot)[axis], _block(step, first, place)) or 0 for slot in slots
            ]
            if all(counts):
                inputs = {slot: BatchAxis(axis, count) for slot, count in enumerate(counts)}
                yield from step.way(inputs, [BatchAxis(axis, sum(counts))])


def _split(step: NodeView) -> Iterator[Way]:
    axis = step.axis(0)
    yield from aligned(step, working=[axis])
    for place in step.options(0):
        if place.axis != axis:
            continue
        sizes = [step.result(slot)[axis] for slot in range(len(step.node.outputs))]
        counts = [exact_quotient(size, _block(step, 0, place)) or 0 for size in sizes]
        outputs = [BatchAxis(axis, count) for count in counts]
        if all(counts) and step.has(1):
            pieces = [Grown(each) for each in step.pieces(1) if not isinstance(each, Grown)]
            yield from step.way({0: place}, outputs, _setting(1, pieces))
        elif all(counts) and len(set(counts)) == 1 and step.node.attribute("split") is None:
            yield from step.way({0: place}, outputs)


def _slice(step: NodeView) -> Iterator[Way]:
    source, starts, ends = step.shape(0), step.elements(1, "starts"), step.elements(2, "ends")
    axes = [axis % len(source) for axis in step.integers(3, "axes") or range(len(starts))]
    yield from aligned(step, working=axes)
    bounds = step.batch.inference.type_of(step.node.input(2))
    can_change = isinstance(bounds, TensorType) and bounds.dtype == TensorProto.INT64
    for place in step.options(0):
        if place.axis not in axes:
            continue
        at, size = axes.index(place.axis), source[place.axis]
        start, end = starts[at], ends[at]
        if step.has(4) and step.elements(4)[at] != 1:
            continue
        if start == 0 and isinstance(end, int) and end >= _FAR:
            yield from step.way({0: place}, [place])
        elif can_change and start == 0 and step.result()[place.axis] == size:
            yield from step.way({0: place}, [place], _changing(step, 2, at, _OPEN_END))
        elif can_change and isinstance(start, int) and isinstance(end, int) and isinstance(size, int):
            start, end, _ = slice(start, end).indices(size)
            block = _block(step, 0, place)
            if start < end and start % block == 0 and end % block == 0:
                edits = _changing(step, 1, at, start and Grown(start)), _changing(step, 2, at, Grown(end))
                for way in step.way({0: place}, [BatchAxis(place.axis, (end - start) // block)]):
                    yield way._replace(edits=edits)


def _pad(step: NodeView) -> Iterator[Way]:
    rank, pads = step.rank(0), step.elements(1, "pads")
    axes = [axis % rank for axis in step.integers(3) or range(rank)]
    widths = zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True)
    return aligned(step, working=[axis for axis, before, after in widths if before != 0 or after != 0])


def _resize(step: NodeView) -> Iterator[Way]:
    node, source = step.node, step.shape(0)
    axes = [axis % len(source) for axis in node.attribute("axes") or range(len(source))]
    mode = node.attribute("coordinate_transformation_mode")
    is_shifted = mode == "tf_half_pixel_for_nn" and node.attribute("nearest_mode") != "floor"
    if 0 not in axes:
        yield from step.along({0: 0}, [0])
    elif mode == "tf_crop_and_resize" or is_shifted or source[0] != step.result()[0]:
        return
    elif not step.has(3) or step.shape(3) == (0,):
        if step.elements(2 if step.has(2) else 1, "scales")[axes.index(0)] == 1:
            yield from step.along({0: 0}, [0])
    elif node.attribute("keep_aspect_ratio_policy", "stretch") == "stretch":
        size = source[0] if isinstance(source[0], int) else step.entry(3, axes.index(0))
        yield from step.along({0: 0}, [0], edit=_changing(step, 3, axes.index(0), Grown(size)))


RULES: dict[str, Rule] = {
    "Transpose": _transpose,
    "Expand": _expand,
    "Tile": _tile,
    "Concat": _concat,
    "Split": _split,
    "Slice": _slice,
    "Pad": _pad,
    "Resize Upsample": _resize,
}
