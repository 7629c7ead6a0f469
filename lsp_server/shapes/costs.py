"""What a model costs, without running it: parameters, multiply-accumulates and activation memory.

A multiply-accumulate (MAC) is counted for matrix products, convolutions, recurrent layers and attention.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

from onnx import TensorProto

from lsp_server.base.wording import byte_size, plural
from lsp_server.base.work import checkpoint
from lsp_server.model import dtypes, limits
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.model.protos import element_count, stored_dtype
from lsp_server.shapes.dims import Dim, evaluate, names_in, product
from lsp_server.shapes.inference import Inference
from lsp_server.shapes.types import Shape, TensorType, Type, innermost
from lsp_server.shapes.walk import MOST_NESTING

_PACKED_PRODUCTS = ("MatMulNBits", "MatMulBnb4")
_EXAMPLE_SIZE = 128
_LONGEST_WRAPPING = 3
_MOST_COSTLIEST = 5


class Peak(NamedTuple):
    """The most memory that the main graph's activations hold at one time."""

    size: int
    node: Node | None
    """The one that runs at that time."""
    uncounted: int
    """How many tensors are left out, since they lie in bodies or their size depends on the data."""

    def __str__(self) -> str:
        if not self.uncounted:
            return byte_size(self.size)
        return f"at least {byte_size(self.size)} ({plural(self.uncounted, 'tensor')} not counted)"


class Estimate(NamedTuple):
    """The costs that can be compared only at definite sizes."""

    sizes: dict[str, int]
    costliest: list[tuple[Node, int]]
    """The nodes of the main graph that do the most MACs, with their counts."""
    unranked: int
    """How many nodes cannot be among those, since their count is not known."""
    peak: Peak


def _value_parameters(value: Value | None) -> int:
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
    return sum(map(_value_parameters, dict.fromkeys(map(_behind_dequantization, node.inputs))))


def model_parameters(model: Model) -> int:
    total = 0
    for value in model.values():
        checkpoint()
        total += _value_parameters(value)
    return total


def parameters_by_node(model: Model) -> Counter[Node]:
    """Each weight counts once, for the first node that computes with it and for the nodes around that."""
    counts: Counter[Node] = Counter()
    for value in model.values():
        checkpoint()
        node = _first_reader(value) if (count := _value_parameters(value)) else None
        while node:
            counts[node] += count
            node = node.graph.owner
    return counts


def example_sizes(model: Model, inference: Inference) -> dict[str, int]:
    """Sizes at which costs can be compared: a batch of 1 and 128 elsewhere, or the nearest that may work."""
    shapes = [innermost(inference.type_of(value)).shape or () for value in model.main.required_inputs]
    leading = names_in(*(shape[0] for shape in shapes if shape))
    inner = names_in(*(size for shape in shapes for size in shape[1:]))
    sizes = {}
    for name, needs in inference.needs.items():
        if name in leading | inner:
            sizes[name] = max(needs.lowest, min(_EXAMPLE_SIZE if name in inner else 1, needs.highest))
    return sizes


def sizes_text(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{name}={size}" for name, size in sizes.items())


def macs_by_node(
    nodes: Iterable[Node], inference: Inference, sizes: Mapping[str, int]
) -> dict[Node, int | None]:
    """The counts of those that do any, at these sizes. None where it is not known."""
    counted: dict[Graph, Dim | None] = {}
    at_sizes = cache(partial(evaluate, sizes=sizes))
    counts = ((node, _total([node], inference, counted, depth=0)) for node in nodes)
    return {node: at_sizes(count) for node, count in counts if count != 0}


def estimate(model: Model, inference: Inference) -> Estimate:
    sizes = example_sizes(model, inference)
    counts = macs_by_node(model.main.nodes, inference, sizes)
    costliest = Counter({node: count for node, count in counts.items() if count}).most_common(_MOST_COSTLIEST)
    unranked = sum(count is None for count in counts.values())
    return Estimate(sizes, costliest, unranked, _peak_memory(model, inference, sizes))


def _peak_memory(model: Model, inference: Inference, sizes: Mapping[str, int]) -> Peak:
    """Nodes run in their stored order, and a tensor is freed after its last reader.

    What follows from stored tensors alone is no activation: a runtime computes it once, on loading.
    """
    nodes, bytes_of = model.main.sorted_nodes, cache(partial(_bytes_of, sizes=sizes))
    last_reader = {value: node for node in nodes for value in node.reads}
    live = {value: bytes_of(inference.type_of(value)) for value in model.main.required_inputs}
    uncounted = sum(size is None for size in live.values())
    uncounted += sum(len(graph.nodes) for graph in model.graphs.values() if graph is not model.main)
    held = sum(filter(None, live.values()))
    peak: tuple[int, Node | None] = held, None
    for node in nodes:
        checkpoint()
        if not (reads := [value for value in node.reads if value in live]):
            continue
        made = list(filter(None, node.outputs))
        for value in made:
            size = live[value] = bytes_of(inference.type_of(value))
            held, uncounted = held + (size or 0), uncounted + (size is None)
        if held > peak[0]:
            peak = held, node
        for value in (*reads, *made):
            if last_reader.get(value, node) is node and not (value.is_input or value.returns):
                held -= live.pop(value, None) or 0
    return Peak(*peak, uncounted)


def _bytes_of(kind: Type, sizes: Mapping[str, int]) -> int | None:
    if not isinstance(kind, TensorType) or kind.shape is None:
        return None
    bits, shape = dtypes.element_bits(kind.dtype), [evaluate(size, sizes) for size in kind.shape]
    known = [size for size in shape if size is not None and size >= 0]
    return -(-element_count(known) * bits // 8) if bits and len(known) == len(shape) else None


def _first_reader(value: Value) -> Node | None:
    node = value.uses[0].node if value.uses else None
    for _ in range(_LONGEST_WRAPPING):
        passed_on = node.outputs[0] if node and node.outputs else None
        if node and passed_on and passed_on.uses and node.op_type in ("Identity", "DequantizeLinear"):
            node = passed_on.uses[0].node
    return node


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
