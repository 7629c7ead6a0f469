"""Finds out how a tensor's integers stand for real numbers, from the nodes around it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from onnx import GraphProto, TensorProto

from lsp_server.model.declared_types import declared_type
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.model.protos import text_of
from lsp_server.model.reachability import reach

Granularity = Literal["tensor", "channel", "block"]
INTEGER_RANGES: dict[int, tuple[int, int]] = {
    TensorProto.UINT4: (0, 15),
    TensorProto.INT4: (-8, 7),
    TensorProto.UINT8: (0, 255),
    TensorProto.INT8: (-128, 127),
    TensorProto.UINT16: (0, 65535),
    TensorProto.INT16: (-32768, 32767),
}

_DOMAINS = ("", "com.microsoft")
# The first readers tell as much as all would, and a hover must not wait for a hundred thousand.
_MOST_READERS = 32
_MOST_REARRANGEMENTS = 3


@dataclass(frozen=True)
class Quantization:
    """A real value is `(stored - zero_point) * scale`."""

    scheme: str
    """The operator that reads or makes the integers, or else "QDQ" or "annotation"."""
    scale: Value | None
    zero_point: Value | None
    granularity: Granularity = "tensor"
    axis: int | None = None
    block_size: int | None = None
    packed_bits: int | None = None
    """The bits of one number, when the operator packs several into each uint8 along the last axis."""
    real_shape: tuple[int, ...] | None = None
    """The shape of the real values, when the numbers are packed."""
    input_scale: Value | None = None
    """A bias is added to products of integers, so its `scale`, the weight's, is multiplied by the input's."""
    factor: float = 1.0
    """A further factor of the scale: QGemm's alpha."""

    @property
    def parameters(self) -> list[Value]:
        return [value for value in (self.scale, self.zero_point) if value]

    def __str__(self) -> str:
        bits = f"{self.packed_bits}-bit " if self.packed_bits else ""
        block = f" of {self.block_size}" if self.block_size else ""
        axis = "" if self.axis is None else f" on axis {self.axis}"
        return f"{bits}per {self.granularity}{block}{axis}"


class _Slots(NamedTuple):
    """The inputs that hold an operand's parameters, and its axis when they are not scalars."""

    scale: int | None
    zero_point: int
    axis: int | None = None


_OUTPUT = -1
_UNARY = {0: _Slots(1, 2), _OUTPUT: _Slots(3, 4)}
_BINARY = {0: _Slots(1, 2), 3: _Slots(4, 5), _OUTPUT: _Slots(6, 7)}
_OPERANDS: dict[str, dict[int, _Slots]] = {
    "QLinearConv": {**_BINARY, 3: _Slots(4, 5, 0)},
    "QLinearMatMul": {**_BINARY, 0: _Slots(1, 2, -2), 3: _Slots(4, 5, -1)},
    "QGemm": {0: _Slots(1, 2), 3: _Slots(4, 5, 1), _OUTPUT: _Slots(7, 8)},
    "QLinearWhere": {1: _Slots(2, 3), 4: _Slots(5, 6), _OUTPUT: _Slots(7, 8)},
    "QLinearConcat": {_OUTPUT: _Slots(0, 1)},
    "QAttention": {0: _Slots(3, 6), 1: _Slots(4, 7, -1)},
    "MatMulInteger": {0: _Slots(None, 2, -2), 1: _Slots(None, 3, -1)},
    "ConvInteger": {0: _Slots(None, 2), 1: _Slots(None, 3, 0)},
    "MatMulIntegerToFloat": {0: _Slots(2, 4), 1: _Slots(3, 5, -1)},
    "DynamicQuantizeMatMul": {1: _Slots(2, 3, -1)},
    "DynamicQuantizeLSTM": {1: _Slots(8, 9, 0), 2: _Slots(10, 11, 0)},
    **dict.fromkeys(("QLinearAdd", "QLinearMul"), _BINARY),
    **dict.fromkeys(("QLinearAveragePool", "QLinearGlobalAveragePool", "QLinearReduceMean"), _UNARY),
    **dict.fromkeys(("QLinearLeakyRelu", "QLinearSigmoid", "QLinearSoftmax"), _UNARY),
}


def quantization_of(model: Model, value: Value) -> Quantization | None:
    """None for a tensor that nothing treats as quantized."""
    return next(filter(None, _candidates(model, value)), None)


def _candidates(model: Model, value: Value) -> Iterator[Quantization | None]:
    if value.producer and value.producer.outputs[0] is value:
        yield as_output(value.producer)
    uses = value.uses[:_MOST_READERS]
    for node, slot in uses:
        yield as_operand(node, slot)
    # A quantized embedding table is looked up first, and only the rows found are dequantized.
    for copy in list(reach([value], _rearranged, _MOST_REARRANGEMENTS))[1:]:
        found = (as_operand(*use) for use in copy.uses[:_MOST_READERS])
        yield next((each for each in found if each and each.granularity == "tensor"), None)
    yield _as_annotated(model, value)


def _rearranged(value: Value) -> Iterator[Value]:
    for node, slot in value.uses[:_MOST_READERS]:
        if slot == 0 and node.is_op("Gather", "Transpose", "Reshape", "Squeeze", "Unsqueeze"):
            yield from filter(None, node.outputs)


def as_output(node: Node) -> Quantization | None:
    """How the node writes its first output."""
    if node.domain not in _DOMAINS:
        return None
    if node.op_type == "QuantizeLinear":
        return _of_linear_node(node)
    if node.op_type == "DynamicQuantizeLinear" and len(node.outputs) == 3:
        return Quantization(node.op_type, node.outputs[1], node.outputs[2])
    return _from_slots(node, _OUTPUT)


def as_operand(node: Node, slot: int) -> Quantization | None:
    """How the node reads an input."""
    if node.domain not in _DOMAINS:
        return None
    match node.op_type, slot:
        case "DequantizeLinear", 0:
            return _of_linear_node(node)
        case "MatMulNBits", 1:
            return _of_matmul_nbits(node)
        case "GatherBlockQuantized", 0:
            return _of_gather_block(node)
        case ("QLinearConv", 8) | ("QGemm", 6):
            return _of_bias(node)
        case "QLinearConcat", _ if slot % 3 == 2:
            return Quantization(node.op_type, node.input(slot + 1), node.input(slot + 2))
    return _from_slots(node, slot)


def _of_linear_node(node: Node) -> Quantization:
    scale, zero_point, axis = node.input(1), node.input(2), node.integer("axis", 1)
    if (block_size := node.integer("block_size", 0)) > 0:
        return Quantization("QDQ", scale, zero_point, "block", axis, block_size)
    return _per_tensor_or_channel("QDQ", scale, zero_point, axis)


def _of_bias(node: Node) -> Quantization | None:
    input_scale, alpha = node.input(1), node.attribute("alpha", 1.0)
    if input_scale is None or not isinstance(alpha, float):
        return None
    of_weight = _per_tensor_or_channel(node.op_type, node.input(4), None, -1)
    return replace(of_weight, input_scale=input_scale, factor=alpha)


def _from_slots(node: Node, operand: int) -> Quantization | None:
    slots = _OPERANDS.get(node.op_type, {}).get(operand)
    if slots is None:
        return None
    scale = _scale_applied_later(node, operand) if slots.scale is None else node.input(slots.scale)
    if scale is None and operand == _OUTPUT:
        return None
    axis = 0 if node.op_type == "QGemm" and node.attribute("transB") else slots.axis
    return _per_tensor_or_channel(node.op_type, scale, node.input(slots.zero_point), axis)


def _scale_applied_later(node: Node, operand: int) -> Value | None:
    """Dynamic quantization ends in `Cast(result) * (input scale * weight scale)`. A bias may come first."""
    sums = [node, *(child for child in _readers(node) if child.is_op("Add"))]
    casts = [child for each in sums for child in _readers(each) if child.is_op("Cast")]
    products = [child for cast in casts for child in _readers(cast) if child.is_op("Mul")]
    for factor in (value.producer for product in products for value in product.inputs if value):
        if factor and factor.is_op("Mul"):
            scales = sorted(filter(None, factor.inputs), key=lambda value: value.stored is not None)
            if [value.stored is not None for value in scales] == [False, True]:
                return scales[operand]
    return None


def _of_matmul_nbits(node: Node) -> Quantization:
    return Quantization(
        node.op_type,
        node.input(2),
        node.input(3),
        "block",
        axis=1,
        block_size=node.integer("block_size", 0),
        packed_bits=node.integer("bits", 4),
        real_shape=(node.integer("N", 0), node.integer("K", 0)),
    )


def _of_gather_block(node: Node) -> Quantization:
    table, bits = node.input(0), node.integer("bits", 4)
    tensor = table.stored if table else None
    real_shape = None
    if isinstance(tensor, TensorProto) and tensor.dims and tensor.data_type == TensorProto.UINT8 and bits > 0:
        real_shape = (*tensor.dims[:-1], tensor.dims[-1] * 8 // bits)
    return Quantization(
        node.op_type,
        node.input(2),
        node.input(3),
        "block",
        axis=node.integer("quantize_axis", 1),
        block_size=node.integer("block_size", 128),
        packed_bits=bits if real_shape else None,
        real_shape=real_shape,
    )


def _as_annotated(model: Model, value: Value) -> Quantization | None:
    names = _annotations(model, value.graph).get(value.name)
    if names is None:
        return None
    scale, zero_point = (
        value.graph.lookup(names.get(key, "")) for key in ("SCALE_TENSOR", "ZERO_POINT_TENSOR")
    )
    # An annotation names no axis, so we take the one that has as many entries as the scale, if only one has.
    axes = [axis for axis, size in enumerate(_shape(value)) if (size,) == _shape(scale)]
    return _per_tensor_or_channel("annotation", scale, zero_point, axes[0] if len(axes) == 1 else None)


def _annotations(model: Model, graph: Graph) -> dict[str, dict[str, str]]:
    if not isinstance(graph.proto, GraphProto) or not graph.proto.quantization_annotation:
        return {}
    key = (_annotations, graph)
    if key not in model.memo:
        model.memo[key] = {
            text_of(note.tensor_name): {
                pair.key: text_of(pair.value) for pair in note.quant_parameter_tensor_names
            }
            for note in graph.proto.quantization_annotation
        }
    annotations: dict[str, dict[str, str]] = model.memo[key]
    return annotations


def _per_tensor_or_channel(
    scheme: str, scale: Value | None, zero_point: Value | None, axis: int | None
) -> Quantization:
    if all(size == 1 for size in (*_shape(scale), *_shape(zero_point))):
        return Quantization(scheme, scale, zero_point)
    return Quantization(scheme, scale, zero_point, "channel", axis)


def _shape(value: Value | None) -> tuple[int, ...]:
    """The stored or declared shape, with 0 for a symbolic size. An unknown shape counts as a scalar's."""
    if value is None:
        return ()
    if (stored := value.stored) is not None:
        return tuple(stored.dims)
    return tuple(dim if isinstance(dim, int) else 0 for dim in declared_type(value.declared).dims or ())


def _readers(node: Node) -> list[Node]:
    return [use.node for output in node.outputs if output for use in output.uses[:_MOST_READERS]]
