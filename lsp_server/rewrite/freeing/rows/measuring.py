"""Keeps what Shape nodes give, since all that the graph computes from sizes was meant for the example's."""

from collections.abc import Container, Iterable

from onnx import NodeProto, helper

from lsp_server.model.graph import Node, Use, Value
from lsp_server.model.reachability import reach
from lsp_server.rewrite.freeing.rows.places import Batch, NodeView
from lsp_server.rewrite.freeing.rows.writing import Grown, NodeWriter, Writer
from lsp_server.shapes.faults import Undecided


def restore_shapes(batch: Batch, writer: Writer) -> None:
    """Runs after the other edits, which leave most sizes of the batch without a reader."""
    needed = _needed(batch, writer)
    taken = {entry[:2] for entry in writer.entries}
    for node in batch.model.nodes():
        if not node.is_op("Shape") or (value := node.inputs[0]) not in batch.places or value is None:
            continue
        shape, axis, result = batch.shape_of(value), batch.places[value].axis, node.outputs[0]
        axes = range(len(shape))[node.integer("start") : node.integer("end", len(shape))]
        if result is None or result not in needed or axis not in axes:
            continue
        uses = [use for use in result.uses if use not in writer.dropped and use.node in needed]
        is_read = any(_reads(batch, use, axes.index(axis), len(axes)) for use in uses)
        if not (is_read or result.returns or (result, axes.index(axis)) in taken):
            continue
        out, measure = NodeWriter(writer, node), NodeProto()
        measure.CopyFrom(node.proto)
        measure.output[0] = writer.editor.fresh_name(f"{result.name}_whole")
        if isinstance(size := shape[axis], int):
            others = out.add("Mul", measure.output[0], writer.constant([int(each != axis) for each in axes]))
            last = "Add", [others, writer.constant([size * (each == axis) for each in axes])]
        else:
            example = writer.constant([batch.example if each == axis else 1 for each in axes])
            divisors = out.sizes([Grown(batch.example) if each == axis else 1 for each in axes])
            last = "Div", [out.add("Mul", measure.output[0], example), divisors]
        writer.editor.replace_node(node, [measure, helper.make_node(*last, [result.name])])


def _needed(batch: Batch, writer: Writer) -> Container[Node | Value]:
    """What stays after pruning. A node that was dead before stays too, and still runs."""

    def needs(item: Node | Value) -> Iterable[Node | Value]:
        if isinstance(item, Value):
            return [item.producer] if item.producer else []
        return [v for slot, v in enumerate(item.inputs) if v and Use(item, slot) not in writer.dropped]

    model = batch.model
    dead = [node for node in model.nodes() if not any(value.uses for value in node.outputs if value)]
    returned = [value for value in model.values() if value.returns]
    return reach([*dead, *returned, *(entry.tensor for entry in writer.entries)], needs)


def _reads(batch: Batch, use: Use, position: int, count: int) -> bool:
    """Whether a reader of a list of sizes may take the one at `position`."""
    step = NodeView(batch, use.node)
    try:
        if use.slot == 0 and use.node.is_op("Gather"):
            return position in [index % count for index in step.integers(1)]
        if use.slot == 0 and use.node.is_op("Slice") and step.integers(4) in ([], [1]):
            return position in range(count)[step.integers(1, "starts")[0] : step.integers(2, "ends")[0]]
    except Undecided:
        pass
    return True
