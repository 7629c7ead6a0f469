"""The branches of an If that onnxruntime drops, with its default options, before it looks for kernels."""

from lsp_server.model.graph import Graph, Value
from lsp_server.model.reachability import reach
from lsp_server.operators.target import Target
from lsp_server.rules.context import Context
from lsp_server.shapes import Inference, TensorType
from lsp_server.shapes.inputs import can_be_overridden

_FIRST_RELEASE_THAT_DROPS = (1, 17)


def dropped_branches(context: Context, target: Target) -> frozenset[Graph]:
    """With the graphs in them."""
    dropped: set[Graph] = set()
    for node in context.nodes_of("If") if target.release >= _FIRST_RELEASE_THAT_DROPS else ():
        kind = context.inference.type_of(condition := node.input(0))
        truth = kind.values[0] if isinstance(kind, TensorType) and kind.values else None
        if condition and truth is not None and _is_folded(condition, context):
            dead = "else_branch" if truth else "then_branch"
            dropped.update(*(branch.walk() for branch in node.subgraphs if branch.attribute_name == dead))
    return frozenset(dropped)


def has_fixed_shape(value: Value | None, inference: Inference) -> bool:
    """Then onnxruntime replaces a Shape of it by a constant. It does not do so for single axes."""
    kind = inference.type_of(value)
    shape = kind.shape if isinstance(kind, TensorType) else None
    return shape is not None and all(isinstance(size, int) for size in shape)


def _is_folded(condition: Value, context: Context) -> bool:
    def sources(value: Value) -> list[Value]:
        node = value.producer
        if node is None or (node.is_op("Shape") and has_fixed_shape(node.input(0), context.inference)):
            return []
        return node.reads

    return not any(
        value.initializer is None or can_be_overridden(value, context.model.proto.ir_version)
        for value in reach([condition], sources)
        if value.is_input
    )
