"""The operators that keep the order of the elements, and so keep how many come before the batch."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

from lsp_server.rewrite.freeing.refusal import Unproved
from lsp_server.rewrite.freeing.rows.places import BatchAxis, Edit, Liberty, NodeView, Rule, Way
from lsp_server.rewrite.freeing.rows.targets import OldTarget, with_open_batch
from lsp_server.rewrite.freeing.rows.writing import Grown, NodeWriter, Piece, is_computed
from lsp_server.shapes.dims import Dim, exact_quotient, product
from lsp_server.shapes.types import Element, Shape

_COST_OF_MERGING = 4
_COST_OF_REPLACING = 16
_COST_OF_MOVING = 64


def regrouped(step: NodeView, natural: Sequence[int | None] | None = None) -> Iterator[Way]:
    """`natural` says where each axis of the input goes while the node stays what it is.

    Among axes of size 1, the example does not show which is the batch. So the node may also become a
    Reshape that puts it on another.
    """
    batch, source, shape = step.batch, step.shape(0), step.result()
    whole = [BatchAxis(axis) for axis, size in enumerate(shape) if size == batch.example]
    for place in step.options(0):
        places = _places_in(shape, _before(source, place), batch.example)
        if batch.liberty is Liberty.NONE and natural is None and len({*places} & {*whole}) > 1:
            if source[: place.axis + 1] != shape[: place.axis + 1]:
                raise Unproved(f"at size 1, {step.node.label} does not show which of its axes that is")
            places = (place,)
        for new in places:
            merges = (shape[new.axis] != batch.example) + (new.outer != 1)
            cost = (new.axis != place.axis) + _COST_OF_MERGING * merges
            if natural is not None and natural[place.axis] == new.axis:
                yield from step.way({0: place}, [new])
            elif natural is None and _stays(step, place, new):
                yield from step.way({0: place}, [new], cost=cost)
            elif (natural is None or batch.liberty) and (edit := _retargeting(step, place, new)):
                yield from step.way({0: place}, [new], edit, cost=cost + _COST_OF_REPLACING * bool(natural))
        for new in whole or [BatchAxis(0)] if batch.liberty is Liberty.MOVE and natural is None else ():
            if new not in places and (edit := _moving(step, place, new)):
                yield from step.way({0: place}, [new], edit, cost=_COST_OF_MOVING)


def _before(shape: Shape, place: BatchAxis) -> Dim:
    return product(shape[: place.axis]) * place.outer


@lru_cache(maxsize=1024)
def _places_in(shape: Shape, before: Dim, example: int) -> tuple[BatchAxis, ...]:
    places: list[BatchAxis] = []
    outer: Dim | None = before
    for axis, size in enumerate(shape):
        if not outer:
            break
        if exact_quotient(size, outer * example):
            places.append(BatchAxis(axis, outer))
        outer = exact_quotient(outer, size)
    return tuple(places)


def _written(step: NodeView) -> Sequence[Element]:
    if not step.node.is_op("Reshape"):
        return step.result()
    return step.batch.targets.get(step.node) or step.elements(1)


def _copies(step: NodeView) -> bool:
    """Whether a 0 in what is written stands for the input's axis."""
    node = step.node
    return node in step.batch.targets or (node.is_op("Reshape") and not node.integer("allowzero"))


def _stays(step: NodeView, place: BatchAxis, new: BatchAxis) -> bool:
    """Whether the target of a Reshape leaves the batch open as it is."""
    written, copies = _written(step), _copies(step)
    if step.node in step.batch.targets:
        return False
    if copies and place.axis < len(written) and written[place.axis] in (0, None):
        return place.axis == new.axis and written[new.axis] == 0
    return written[new.axis] == -1


def _retargeting(step: NodeView, place: BatchAxis | None, new: BatchAxis) -> Edit | None:
    """Without a place, the node reads a tensor of another shape, whose axes it cannot copy."""
    has_own = step.node.is_op("Reshape") and step.node not in step.batch.targets
    old = OldTarget(step.shape(0), step.result(), tuple(_written(step)), _copies(step), has_own)
    if (target := with_open_batch(old, place and place.axis, new.axis)) is None:
        return None
    pieces: list[Piece] = []
    for axis, size in enumerate(target.entries):
        piece = step.entry(1, axis) if size is None else size
        pieces.append(Grown(piece) if axis == new.axis and size not in (0, -1) else piece)
    return partial(_keeping_or_setting, step, new, pieces, target.keeps_attributes)


def _keeping_or_setting(
    step: NodeView, new: BatchAxis, pieces: Sequence[Piece], keeps_attributes: bool, out: NodeWriter
) -> None:
    """`x.reshape(y.shape)` is right as it is, if `y` turned out to have the batch in the same place."""
    target = (
        step.node.input(1) if step.node.is_op("Reshape") and step.node not in step.batch.targets else None
    )
    shape = target.producer if target else None
    model = shape.inputs[0] if shape and shape.is_op("Shape") and not shape.proto.attribute else None
    if model and step.batch.places.get(model) == new and any(map(is_computed, pieces)):
        out.read_instead(1, out.add("Shape", model.name))
    else:
        reshape_to(pieces, keeps_attributes, out)


def reshape_to(pieces: Sequence[Piece], keeps_attributes: bool, out: NodeWriter) -> None:
    out.op_type, out.attributes = "Reshape", None if keeps_attributes else {}
    out.set_sizes(1, pieces)


def _moving(step: NodeView, place: BatchAxis, new: BatchAxis) -> Edit | None:
    """Simplifiers turn a Transpose that moves only axes of size 1 into a Reshape. This takes that back."""
    if not (shape := step.result()):
        return None
    source = step.shape(0)
    others = [axis for axis in range(len(source)) if axis != place.axis]
    order = [*others[: new.axis], place.axis, *others[new.axis :]]
    is_whole = source[place.axis] == 1 and step.node not in step.batch.targets
    if is_whole and tuple(source[axis] for axis in order) == shape:
        return partial(_transpose, order)
    old, wanted = _before(source, place), _before(shape, new)
    goes_back = exact_quotient(old, wanted) is not None
    near, far = (wanted, old) if goes_back else (old, wanted)
    sizes = [near, exact_quotient(far, near), exact_quotient(product(source), far)]
    pieces: list[Piece] = [size if isinstance(size, int) else -1 for size in sizes]
    if not all(sizes) or pieces.count(-1) > 1 or (retarget := _retargeting(step, None, new)) is None:
        return None
    pieces.insert(1 + goes_back, Grown(1))

    def move(out: NodeWriter) -> None:
        parts = out.add("Reshape", out.inputs[0], out.sizes(pieces))
        out.inputs[0] = out.add("Transpose", parts, perm=[0, 2, 1, 3])
        retarget(out)

    return move


def _transpose(order: Sequence[int], out: NodeWriter) -> None:
    out.read_instead(1, "")
    out.op_type, out.attributes, out.inputs = "Transpose", {"perm": order}, out.inputs[:1]


def _unsqueeze(step: NodeView) -> Iterator[Way]:
    rank = len(step.result())
    added = {axis % rank for axis in step.integers(1, "axes")}
    return regrouped(step, [axis for axis in range(rank) if axis not in added])


def _squeeze(step: NodeView) -> Iterator[Way]:
    rank = step.rank(0)
    # Without axes, it would also remove a batch of 1.
    removed = {axis % rank for axis in step.integers(1, "axes")} or range(rank)
    kept = [axis for axis in range(rank) if axis not in removed]
    return regrouped(step, [kept.index(axis) if axis in kept else None for axis in range(rank)])


def _flatten(step: NodeView) -> Iterator[Way]:
    rank, split = step.rank(0), step.node.integer("axis", 1)
    return regrouped(step, [int(axis >= (split + rank if split < 0 else split)) for axis in range(rank)])


RULES: dict[str, Rule] = {
    "Reshape": regrouped,
    "Unsqueeze": _unsqueeze,
    "Squeeze": _squeeze,
    "Flatten": _flatten,
}
