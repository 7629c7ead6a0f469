"""Where a tensor has the batch, and what an operator's rule is given and gives."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from lsp_server.base.errors import OnnxLspError
from lsp_server.model.graph import Node, Value
from lsp_server.model.index import Model
from lsp_server.model.tensor_data import TensorData
from lsp_server.rewrite.freeing.rows.writing import ComputedSize, Grown, NodeWriter, Piece
from lsp_server.shapes import Dim, Inference, TensorType
from lsp_server.shapes.dims import exact_quotient
from lsp_server.shapes.faults import Undecided
from lsp_server.shapes.types import Element, Shape


class BatchAxis(NamedTuple):
    """The axis is laid out as `[outer, batch, inner]`, for a batch merged with positions or heads."""

    axis: int
    outer: Dim = 1


Edit = Callable[[NodeWriter], None]


class Way(NamedTuple):
    places: dict[Value, BatchAxis]
    edits: tuple[Edit, ...] = ()
    cost: int = 0
    """Higher for what a network's author is less likely to have meant."""


class Liberty(IntEnum):
    """How far the new model may depart from what the old one shows."""

    NONE = 0
    """For an axis such as a sequence's, whose entries were hardly meant to be rows of a batch."""
    REPEAT = 1
    """Each row may get its copy of what they share, and any axis of size 1 may be the batch."""
    MOVE = 2
    """A Reshape may have been a Transpose."""


@dataclass
class Batch:
    """What is known while the places are sought."""

    model: Model
    inference: Inference
    """At the example's size."""
    example: int
    targets: Mapping[Node, list[int]]
    """What some Reshape nodes are to have in the place of their own targets."""
    liberty: Liberty
    held: Container[Value] = ()
    """The values that depend on the rows."""
    options: dict[Value, dict[BatchAxis, None]] = field(default_factory=dict)
    """For each of those, the likeliest first."""
    places: dict[Value, BatchAxis] = field(default_factory=dict)
    """Empty until they are chosen."""

    def shape_of(self, value: Value | None) -> Shape:
        kind = self.inference.type_of(value)
        if not isinstance(kind, TensorType) or kind.shape is None or None in kind.shape:
            raise Undecided
        return tuple(size for size in kind.shape if size is not None)

    def array_of(self, value: Value | None) -> NDArray[Any] | None:
        return known_array(self.model, self.inference, value)

    def inner(self, size: Dim, outer: Dim) -> Dim | None:
        """None unless an axis of that size has room for the batch behind `outer`."""
        return exact_quotient(size, outer * self.example) or None


def known_array(model: Model, inference: Inference, value: Value | None) -> NDArray[Any] | None:
    kind = inference.type_of(value)
    if isinstance(kind, TensorType) and kind.values and all(isinstance(n, int) for n in kind.values):
        return np.reshape(np.array(kind.values), [n for n in kind.shape or () if isinstance(n, int)])
    try:
        stored = value and value.stored
        return TensorData(model, stored).array() if isinstance(stored, TensorProto) else None
    except OnnxLspError:
        return None


class NodeView:
    """One node, as its rule sees it. What is not known raises `Undecided`."""

    def __init__(self, batch: Batch, node: Node) -> None:
        self.batch = batch
        self.node = node
        self.held = [slot for slot, value in enumerate(node.inputs) if value in batch.held]
        if node.is_op("CastLike"):
            self.held = [0]

    def has(self, slot: int) -> bool:
        return self.node.input(slot) is not None

    def shape(self, slot: int) -> Shape:
        return self.batch.shape_of(self.node.input(slot))

    def rank(self, slot: int) -> int:
        return len(self.shape(slot))

    def result(self, slot: int = 0) -> Shape:
        return self.batch.shape_of(self.node.outputs[slot])

    def axis(self, default: int) -> int:
        return self.node.integer("axis", default) % self.rank(0)

    def elements(self, slot: int, attribute: str = "") -> Sequence[Element]:
        """Those of a list that is an attribute in older opsets. Empty if the node has neither."""
        if not self.has(slot):
            return tuple(self.node.attribute(attribute, ()))
        kind = self.batch.inference.type_of(self.node.input(slot))
        if isinstance(kind, TensorType) and kind.values is not None:
            return kind.values
        if len(shape := self.shape(slot)) != 1 or not isinstance(shape[0], int):
            raise Undecided
        return (None,) * shape[0]

    def integers(self, slot: int, attribute: str = "") -> list[int]:
        elements = self.elements(slot, attribute)
        if len(known := [each for each in elements if isinstance(each, int)]) < len(elements):
            raise Undecided
        return known

    def pieces(self, slot: int) -> list[Piece]:
        """A list of sizes as it is, for an edit to change some of them."""
        return [n if isinstance(n, int) else self.entry(slot, at) for at, n in enumerate(self.elements(slot))]

    def entry(self, slot: int, position: int) -> ComputedSize:
        """An element of a list, from the part that holds it if a Concat made the list."""
        value = self.node.inputs[slot]
        parts = (
            value.producer.inputs if value and value.producer and value.producer.is_op("Concat") else [value]
        )
        for part in parts:
            if part is None or not isinstance(length := self.batch.shape_of(part)[0], int):
                break
            if position < length:
                return ComputedSize(part, position, length == 1)
            position -= length
        raise Undecided

    def degenerates(self, working: Container[int]) -> bool:
        """Whether the node works along the axis that is most likely the batch. At size 1 it then does next to
        nothing, so another place may well be proved, but its author meant it to combine the rows.
        """
        axis = next(iter(self.options(0))).axis
        return axis in working and self.shape(0)[axis] == self.batch.example

    def options(self, slot: int) -> Iterable[BatchAxis]:
        """Where the input may have the batch. One that has none can be repeated along an axis."""
        if (value := self.node.inputs[slot]) in self.batch.options and value:
            return self.batch.options[value]
        sizes = enumerate(self.shape(slot))
        return [BatchAxis(axis) for axis, size in sizes if size == self.batch.example or axis == 0]

    def way(
        self,
        inputs: Mapping[int, BatchAxis],
        outputs: Sequence[BatchAxis],
        edit: Edit | None = None,
        stretches: Container[int] = (),
        cost: int = 0,
    ) -> Iterator[Way]:
        """The way, if the inputs allow it. The operator broadcasts the inputs among `stretches`."""
        node, places, edits = self.node, dict[Value, BatchAxis](), list[Edit]()
        if any(slot not in inputs for slot in self.held):
            return
        for slot, place in inputs.items():
            if slot in self.held and (value := node.inputs[slot]):
                if place not in self.batch.options[value] or places.setdefault(value, place) != place:
                    return
            elif slot not in stretches or self.shape(slot)[place.axis] != 1:
                if (repeat := self.repetition(slot, place, slot in stretches)) is None:
                    return
                edits.append(repeat)
        made = {value: place for value, place in zip(node.outputs, outputs, strict=False) if value}
        if all(value in made for value in node.outputs if value in self.batch.held):
            yield Way(places | made, (*edits, *filter(None, [edit])), cost + len(edits))

    def along(
        self,
        axes: Mapping[int, int],
        outputs: Sequence[int],
        stretches: Container[int] = (),
        edit: Edit | None = None,
    ) -> Iterator[Way]:
        """The ways for axes whose entries the operator takes one by one. A negative axis is not there."""
        axes = {slot: axis for slot, axis in axes.items() if axis >= 0 and self.has(slot)}
        if (first := self.held[0]) not in axes:
            return
        if not (outers := [place.outer for place in self.options(first) if place.axis == axes[first]]):
            return
        size = self.shape(first)[axes[first]]
        for slot, axis in axes.items():
            own = self.shape(slot)[axis]
            if own != size and (own != 1 or slot in self.held or slot not in stretches):
                return
        for outer in outers:
            inputs = {slot: BatchAxis(axis, outer) for slot, axis in axes.items()}
            yield from self.way(inputs, [BatchAxis(axis, outer) for axis in outputs], edit, stretches)

    def repetition(self, slot: int, place: BatchAxis, stretches: bool, shift: Any = 0) -> Edit | None:
        """Gives each row its copy of an input that is the same for all, but for `shift` from row to row."""
        batch, shape = self.batch, self.shape(slot)
        if (inner := batch.inner(shape[place.axis], place.outer)) is None or not batch.liberty:
            return None
        if place.outer == batch.example == 1:
            return partial(_tile, slot, place.axis, len(shape))
        if not isinstance(inner, int) or not isinstance(place.outer, int):
            return None
        layout = (place.outer, batch.example, inner)
        if batch.example > 1 and not _is_alike(batch, self.node.inputs[slot], place.axis, layout, shift):
            return None
        return partial(_gather_first_row, slot, place.axis, layout, stretches)


Rule = Callable[[NodeView], Iterable[Way]]


def _is_alike(batch: Batch, value: Value | None, axis: int, layout: tuple[int, ...], shift: Any) -> bool:
    """Whether the example's rows are the same in a tensor that does not depend on them."""
    if (array := batch.array_of(value)) is not None:
        rows = np.moveaxis(array.reshape(*array.shape[:axis], *layout, *array.shape[axis + 1 :]), axis + 1, 0)
        return all(
            np.array_equal(row, rows[0] + at * shift if np.any(shift) else rows[0])
            for at, row in enumerate(rows)
        )
    if np.any(shift) or value is None or (node := value.producer) is None:
        return False
    if node.is_op("Expand"):
        source = batch.shape_of(node.inputs[0])
        axis -= len(batch.shape_of(value)) - len(source)
        return axis < 0 or source[axis] == 1
    return node.is_op("ConstantOfShape")


def _tile(slot: int, axis: int, rank: int, out: NodeWriter) -> None:
    repeats = out.sizes([Grown(1) if each == axis else 1 for each in range(rank)])
    out.inputs[slot] = out.add("Tile", out.inputs[slot], repeats)


def _gather_first_row(
    slot: int, axis: int, layout: tuple[int, int, int], stretches: bool, out: NodeWriter
) -> None:
    writer, first = out.writer, np.arange(np.prod(layout)).reshape(layout)[:, :1]
    if stretches and first.size == 1:
        indices = writer.constant([0])
    else:
        rows = writer.shared("Tile", writer.constant(first), out.sizes([1, Grown(writer.example), 1]))
        indices = writer.shared("Reshape", rows, writer.constant([-1]))
    out.inputs[slot] = out.add("Gather", out.inputs[slot], indices, axis=axis)
