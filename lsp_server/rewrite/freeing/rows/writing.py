"""Writes the edits of one node, with the nodes that compute sizes from the batch."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, helper

from lsp_server.base.caching import lazy
from lsp_server.model.graph import Node, Use, Value
from lsp_server.model.sites import MAIN
from lsp_server.rewrite.editor import Editor


class ComputedSize(NamedTuple):
    """An element of a list of sizes that the graph computes."""

    tensor: Value
    position: int
    is_only: bool


class Grown(NamedTuple):
    """A size that holds the example's batch as a factor, and is to hold the real one."""

    size: int | ComputedSize


Piece = int | ComputedSize | Grown


class Writer:
    """Holds what all nodes share: the batch's size, constants, and what is computed from those alone."""

    def __init__(self, editor: Editor, source: tuple[Value, int] | None = None, example: int = 1) -> None:
        self.editor = editor
        self.example = example
        self.dropped: set[Use] = set()
        """The inputs that no longer read what they did."""
        self.entries: set[ComputedSize] = set()
        """What new nodes read of the old lists of sizes."""
        self._source = source
        self._made: dict[object, str] = {}

    @lazy
    def batch(self) -> str:
        """A list of one size."""
        assert self._source is not None
        value, axis = self._source
        return self.shared("Gather", self.shared("Shape", value.name), self.constant([axis]))

    def constant(self, values: NDArray[Any] | Sequence[int] | int) -> str:
        array = np.asarray(values, np.int64)
        if (key := (array.shape, array.tobytes())) not in self._made:
            self._made[key] = self.editor.fresh_name("sizes")
            self.editor.add_initializer(self.editor.model.main, self._made[key], array)
        return self._made[key]

    def shared(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """A node of the main graph, which is made once."""
        if (key := (op_type, inputs, *attributes.items())) not in self._made:
            main = self.editor.model.main
            self._made[key] = self.editor.fresh_name(f"batch_{op_type.lower()}")
            node = helper.make_node(op_type, inputs, [self._made[key]], **attributes)
            self.editor.add_nodes(main, [node], before=main.nodes[0])
        return self._made[key]


class NodeWriter:
    def __init__(self, writer: Writer, node: Node) -> None:
        self.writer = writer
        self.node = node
        self.inputs = list(node.input_names)
        """What it is to read."""
        self.op_type = node.op_type
        self.attributes: dict[str, Any] | None = None
        """If set, they replace all that it has."""

    def add(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """Puts a node in front of this one, and gives its output."""
        editor = self.writer.editor
        stem = next(value.name for value in self.node.outputs if value)
        name = editor.fresh_name(f"{stem}_{op_type.lower()}")
        editor.add_nodes(
            self.node.graph, [helper.make_node(op_type, inputs, [name], **attributes)], self.node
        )
        return name

    def sizes(self, pieces: Sequence[Piece]) -> str:
        """A list of sizes."""
        parts: list[str] = []
        for kind, run in groupby(pieces, type):
            alike: list[Any] = list(run)
            parts += [self.writer.constant(alike)] if kind is int else map(self._size, alike)
        is_shared = not any(map(is_computed, pieces))
        if len(parts) < 2:
            return parts[0] if parts else self.writer.constant([])
        return (self.writer.shared if is_shared else self.add)("Concat", *parts, axis=0)

    def set_sizes(self, slot: int, pieces: Sequence[Piece]) -> None:
        self.inputs += [""] * (slot + 1 - len(self.inputs))
        old = self.node.input(slot) if self.op_type == self.node.op_type else None
        is_own = old and old.stored is not None and len(old.uses) == 1 and not (old.returns or old.is_input)
        if old and is_own and all(isinstance(piece, int) for piece in pieces):
            self.writer.editor.replace_stored(old, np.array(pieces, np.int64))
        elif self.node.graph.path[0] != MAIN:
            # A function sees nothing of the main graph. Only constants are ever written there.
            name = self.writer.editor.fresh_name("sizes")
            self.writer.editor.add_initializer(self.node.graph, name, np.array(pieces, np.int64))
            self.read_instead(slot, name)
        else:
            self.read_instead(slot, self.sizes(pieces))

    def read_instead(self, slot: int, name: str) -> None:
        self.inputs[slot] = name
        self.writer.dropped.add(Use(self.node, slot))

    def finish(self) -> None:
        node, editor = self.node, self.writer.editor
        if self.op_type == node.op_type and (self.attributes is None or not node.proto.attribute):
            for slot, name in enumerate(self.inputs):
                if name != node.input_names[slot]:
                    editor.set_input(node, slot, name)
            return
        new = NodeProto()
        new.CopyFrom(node.proto)
        new.op_type, new.input[:] = self.op_type, self.inputs
        new.ClearField("attribute")
        new.attribute.extend(helper.make_attribute(*entry) for entry in (self.attributes or {}).items())
        editor.replace_node(node, [new])

    def _size(self, piece: ComputedSize | Grown) -> str:
        writer = self.writer
        if isinstance(piece, ComputedSize):
            writer.entries.add(piece)
            name = piece.tensor.name
            return name if piece.is_only else self.add("Gather", name, writer.constant([piece.position]))
        if isinstance(piece.size, int):
            factor = piece.size // writer.example
            return (
                writer.batch if factor == 1 else writer.shared("Mul", writer.batch, writer.constant([factor]))
            )
        size = self.add("Mul", self._size(piece.size), writer.batch)
        return size if writer.example == 1 else self.add("Div", size, writer.constant([writer.example]))


def is_computed(piece: Piece) -> bool:
    return isinstance(piece.size if isinstance(piece, Grown) else piece, ComputedSize)
