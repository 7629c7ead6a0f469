"""Some nodes run at any size, and yet hold the example's: as a bound, an index, a count or a window."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from lsp_server.model.graph import Node
from lsp_server.model.index import Model
from lsp_server.rewrite.freeing.refusal import Unproved
from lsp_server.rewrite.freeing.rows.places import known_array
from lsp_server.shapes import Expr, Inference, evaluate
from lsp_server.shapes.dims import names_in
from lsp_server.shapes.types import PartialShape, innermost


def refuse_hidden_sizes(model: Model, node: Node, after: Inference, traced: Mapping[str, int]) -> None:
    """`traced` holds the example's size of each dim that is freed."""
    shape = innermost(after.type_of(node.input(0))).shape or ()
    if names_in(*shape).isdisjoint(traced):
        return
    if not node.namesake and after.target.resolve(node) is None:
        raise Unproved(f"nothing is known of the sizes that {node.label} takes")
    if node.is_op("Resize", "ConvTranspose") and node.outputs:
        _refuse_fixed_result(node, shape, innermost(after.type_of(node.outputs[0])).shape or (), traced)
    for axis, end in _reaches(model, node, after, len(shape)):
        with suppress(IndexError):
            size = shape[axis] if isinstance(axis, int) else None
            if isinstance(size, Expr) and isinstance(end, int) and evaluate(size, traced) == end:
                raise _holding(node, end, axis)


def _reaches(model: Model, node: Node, after: Inference, rank: int) -> Iterator[tuple[object, object]]:
    """Axes of the first input, each with a size at which the node's constants reach just across it."""

    def listed(slot: int, attribute: str = "") -> list[object]:
        return list(innermost(after.type_of(node.input(slot))).values or node.attribute(attribute, ()))

    if node.is_op("Slice"):
        axes = listed(3, "axes") or ([] if node.input(3) else list(range(rank)))
        yield from zip(axes, listed(2, "ends"), strict=False)
        for axis, start in zip(axes, listed(1, "starts"), strict=False):
            # To skip the first entry or to take the last one is natural at any size.
            if isinstance(start, int) and abs(start) > 1:
                yield axis, max(start + 1, -start)
    elif node.is_op("TopK"):
        yield from ((node.integer("axis", -1), k) for k in listed(1) or [node.attribute("k")])
    elif node.is_op("GRU", "LSTM", "RNN"):
        yield from ((node.integer("layout"), length) for length in listed(4))
    elif node.is_op("AveragePool", "LpPool", "MaxPool") and not any(node.attribute("pads", ())):
        yield from enumerate(node.attribute("kernel_shape", ()), 2)
    elif node.is_op("Gather", "GatherElements", "Scatter", "ScatterElements"):
        extremes = innermost(after.type_of(node.input(1))).extremes
        last = extremes[1:] if extremes else listed(1)
        yield from ((node.integer("axis"), index + 1) for index in last if isinstance(index, int))
    elif node.is_op("GatherND", "ScatterND"):
        paths = known_array(model, after, node.input(1))
        if paths is not None and paths.ndim and paths.size and paths.dtype.kind == "i":
            ends = paths.reshape(-1, paths.shape[-1]).max(axis=0) + 1
            yield from enumerate(ends.tolist(), node.integer("batch_dims"))


def _refuse_fixed_result(
    node: Node, source: PartialShape, result: PartialShape, traced: Mapping[str, int]
) -> None:
    """Only an input's own axis may be brought to a fixed size, and only to one unlike the example's."""
    for axis, (old, new) in enumerate(zip(source, result, strict=False)):
        if isinstance(old, Expr) and isinstance(new, int) and not old.names.isdisjoint(traced):
            example = traced.get(old.name or "")
            if not example or not new or example % new == 0 or new % example == 0:
                raise _holding(node, new, axis)


def _holding(node: Node, size: int, axis: object) -> Unproved:
    return Unproved(f"{node.label} holds the example's size {size} of axis {axis}")
