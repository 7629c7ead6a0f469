"""Parameter and multiply-accumulate counts.

A multiply-accumulate (MAC) is counted for matrix products, convolutions, recurrent layers and attention.
"""

import math
from collections.abc import Callable, Sequence

from onnx import TensorProto

from lsp_server.base.work import checkpoint
from lsp_server.model import dtypes, limits
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.model.protos import stored_dtype
from lsp_server.shapes.dims import Dim, product
from lsp_server.shapes.inference import Inference
from lsp_server.shapes.types import Shape, TensorType
from lsp_server.shapes.walk import MOST_NESTING

_PACKED_PRODUCTS = ("MatMulNBits", "MatMulBnb4")


def value_parameters(value: Value | None) -> int:
    """The elements of a stored weight. Sizes, indices, masks and scalars in Constant nodes are no weights."""
    stored = value.stored if value else None
    if (
        value is None
        or stored is None
        or len(stored.dims) > limits.RANK.most
        or min(stored.dims, default=0) < 0
    ):
        return 0
    dtype = stored_dtype(stored)
    if dtype in (TensorProto.INT64, TensorProto.BOOL, TensorProto.STRING) or not dtypes.dtype_name(dtype):
        return 0
    for node, slot in value.uses[:1]:
        if slot == 1 and node.op_type in _PACKED_PRODUCTS:
            return max(node.integer("K"), 0) * max(node.integer("N"), 0)
    count = math.prod(stored.dims)
    return 0 if value.producer and count == 1 else count


def node_parameters(node: Node) -> int:
    """The weights that it reads, directly or through a DequantizeLinear."""
    return sum(map(value_parameters, dict.fromkeys(map(_behind_dequantization, node.inputs))))


def model_parameters(model: Model) -> int:
    total = 0
    for value in model.values():
        checkpoint()
        total += value_parameters(value)
    return total


def node_macs(node: Node, inference: Inference) -> Dim | None:
    """0 for a node that does none, and None when the count is not known."""
    return _total([node], inference, {}, depth=0)


def model_macs(model: Model, inference: Inference) -> Dim | None:
    """The count for one run. None when that of some node is not known."""
    return _total(model.main.nodes, inference, {}, depth=0)


def _total(
    nodes: Sequence[Node], inference: Inference, counted: dict[Graph, Dim | None], depth: int
) -> Dim | None:
    def count_in(graph: Graph) -> Dim | None:
        if graph not in counted:
            # A graph that is being counted has no count yet, which ends a recursion.
            counted[graph] = None
            counted[graph] = (
                _total(graph.nodes, inference, counted, depth + 1) if depth < MOST_NESTING else None
            )
        return counted[graph]

    total: Dim = 0
    try:
        for node in nodes:
            checkpoint()
            body = inference.target.called_function(node)
            count = (
                count_in(body) if body else _own_count(node, inference, list(map(count_in, node.subgraphs)))
            )
            if count is None:
                return None
            total += count
    except (LookupError, ArithmeticError):
        return None
    return total


def _own_count(node: Node, inference: Inference, inner: list[Dim | None]) -> Dim | None:
    if any(count != 0 for count in inner):
        # Which branch runs, and how often a body does, depends on the data.
        return inner[0] if node.is_op("If") and len(set(inner)) == 1 else None
    if node.op_type not in _COUNTERS or node.domain not in ("", "com.microsoft", "com.microsoft.nchwc"):
        return 0
    return _COUNTERS[node.op_type](node, _Shapes(node.inputs, inference), _Shapes(node.outputs, inference))


class _Shapes:
    """The shapes of a node's inputs or outputs by slot. One that is not fully known raises `LookupError`."""

    def __init__(self, values: Sequence[Value | None], inference: Inference) -> None:
        self._types = list(map(inference.type_of, values))

    def __getitem__(self, slot: int) -> Shape:
        kind = self._types[slot]
        if not isinstance(kind, TensorType) or kind.shape is None or None in kind.shape:
            raise LookupError
        return tuple(size for size in kind.shape if size is not None)

    def has(self, slot: int) -> bool:
        return slot < len(self._types) and self._types[slot] != TensorType()


def _behind_dequantization(value: Value | None) -> Value | None:
    node = value.producer if value else None
    return node.inputs[0] if node and node.op_type == "DequantizeLinear" and node.inputs else value


def _matrix_product(node: Node, inputs: _Shapes, outputs: _Shapes) -> Dim:
    return product(outputs[0]) * inputs[0][-2 if max(node.integer("transA"), 0) else -1]


def _convolution(node: Node, inputs: _Shapes, outputs: _Shapes) -> Dim:
    positions = inputs[0] if node.op_type == "ConvTranspose" else outputs[0]
    return product(positions) * product(inputs[3 if node.op_type == "QLinearConv" else 1][1:])


def _recurrent(node: Node, inputs: _Shapes, outputs: _Shapes) -> Dim:
    return product(inputs[0][:2]) * (product(inputs[1]) + product(inputs[2]))


def _einsum(node: Node, inputs: _Shapes, outputs: _Shapes) -> Dim:
    operands, arrow, result = str(node.attribute("equation", "")).replace(" ", "").partition("->")
    terms = operands.split(",")
    if len(terms) == 1:
        return 0
    if len(terms) > 2:
        raise LookupError
    front, _, back = terms[0].partition("...")
    sizes = dict(zip(front, inputs[0], strict=False)) | dict(zip(back[::-1], inputs[0][::-1], strict=False))
    summed = [
        size for letter, size in sizes.items() if letter in terms[1] and not (arrow and letter in result)
    ]
    return product(outputs[0]) * product(summed)


def _attention(node: Node, inputs: _Shapes, outputs: _Shapes) -> Dim:
    """Each element of the queries and of the result meets every key once."""
    if node.domain and node.op_type in ("Attention", "QAttention"):
        keys = outputs[1][3] if outputs.has(1) else inputs[0][1]
        return product(inputs[0]) * inputs[1][1] + 2 * product(outputs[0]) * keys
    if outputs.has(1):
        keys = outputs[1][2]
    else:
        shape = inputs[1 if inputs.has(1) else 0]
        keys = shape[2 if len(shape) == 4 else 1]
    queries = outputs[0] if node.domain else inputs[0]
    return (product(queries) + product(outputs[0])) * keys


_FAMILIES: dict[str, Callable[[Node, _Shapes, _Shapes], Dim]] = {
    "MatMul Gemm MatMulInteger QLinearMatMul FusedMatMul FusedGemm QGemm MatMulNBits MatMulBnb4 "
    "DynamicQuantizeMatMul MatMulIntegerToFloat": _matrix_product,
    "Conv ConvInteger ConvTranspose DeformConv FusedConv QLinearConv": _convolution,
    "LSTM GRU RNN DynamicQuantizeLSTM": _recurrent,
    "Einsum": _einsum,
    "Attention QAttention MultiHeadAttention GroupQueryAttention": _attention,
}
_COUNTERS = {op_type: counter for op_types, counter in _FAMILIES.items() for op_type in op_types.split()}
