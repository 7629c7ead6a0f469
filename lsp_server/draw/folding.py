"""Decides which tensors and nodes are drawn as rows of their consumers' cards instead of as boxes."""

import math
from collections.abc import Collection, Iterable

from onnx import TensorProto

from lsp_server.base.work import checkpoint
from lsp_server.model import protos
from lsp_server.model.graph import Node, Value
from lsp_server.shapes import Inference, TensorType

_LONGEST_CONSTANT = 16
_LONGEST_SHAPE = 64
_LONGEST_WRAPPING = 3
_WRAPPERS = ("Identity", "DequantizeLinear")
_STORING = ("Constant", *_WRAPPERS)
_MAKE_DATA_FROM_SIZES = ("ConstantOfShape", "Expand", "Range", "Tile", "RandomNormal", "RandomUniform")


def stored_origin(value: Value) -> Value | None:
    """The stored tensor that `value` is, or that it merely renames or dequantizes."""
    for _ in range(_LONGEST_WRAPPING):
        node = value.producer
        if node is None or node.is_op("Constant"):
            return None if value.stored is None else value
        if not node.is_op(*_WRAPPERS) or not node.inputs or node.inputs[0] is None:
            return None
        if any(other and other.stored is None and not _renames_stored(other) for other in node.inputs[1:]):
            return None
        value = node.inputs[0]
    return None


def _renames_stored(value: Value) -> bool:
    node = value.producer
    return node is not None and node.is_op("Identity") and any(v and v.stored for v in node.inputs)


def stored_size(origin: Value) -> int:
    stored = origin.stored
    return protos.element_count(stored.dims) if stored is not None else 0


def is_weight(origin: Value) -> bool:
    """Whether a stored tensor is worth knowing by its shape. A constant is worth knowing by its values."""
    count, stored = stored_size(origin), origin.stored
    if count > _LONGEST_CONSTANT or not isinstance(stored, TensorProto):
        return True
    is_index = stored.data_type in (TensorProto.INT64, TensorProto.BOOL)
    if count <= 1 or is_index or origin.producer is not None:
        return False
    return not (origin.uses and origin.uses[0].node.is_op("Resize", "Upsample"))


def wraps_stored(node: Node) -> bool:
    """Whether the node only hands a stored tensor to other nodes."""
    is_candidate = len(node.outputs) == 1 and node.op_type in _STORING
    value = node.outputs[0] if is_candidate else None
    return value is not None and bool(value.uses) and not value.returns and stored_origin(value) is not None


def shape_arithmetic(ordered: Iterable[Node], inference: Inference, kept: Collection[Node]) -> set[Node]:
    """The nodes that compute sizes, axes and pads from nothing but shapes and constants."""
    found: set[Node] = set()
    for node in ordered:
        checkpoint()
        # Most nodes are told by their first input, which comes from a node that works on data.
        maker = node.inputs[0].producer if node.inputs and node.inputs[0] else None
        is_sizing = node.is_op("Shape", "Size") or (
            bool(node.inputs)
            and (maker is None or maker in found or maker.op_type in _STORING)
            and all(value.producer in found or _is_constant(value) for value in node.reads)
            and not _makes_data(node, inference)
        )
        if is_sizing and node not in kept and not node.subgraphs and _only_feeds_nodes(node):
            found.add(node)
    return found


def _is_constant(value: Value) -> bool:
    origin = stored_origin(value)
    return origin is not None and not is_weight(origin)


def _only_feeds_nodes(node: Node) -> bool:
    values = list(filter(None, node.outputs))
    return any(value.uses for value in values) and not any(value.returns for value in values)


def _makes_data(node: Node, inference: Inference) -> bool:
    made = inference.type_of(node.outputs[0] if node.outputs else None)
    if not isinstance(made, TensorType):
        return True
    if made.shape is None:
        return node.is_op(*_MAKE_DATA_FROM_SIZES) or bool(node.domain)
    sizes = [dim for dim in made.shape if isinstance(dim, int)]
    if len(sizes) < len(made.shape):
        return node.is_op(*_MAKE_DATA_FROM_SIZES)
    return math.prod(sizes) > _LONGEST_SHAPE
