"""Quantization operators, whose scales and zero points must fit their tensors."""

from onnx import TensorProto

from lsp_server.model.dtypes import dtype_name, known_dtype
from lsp_server.shapes.call import Call, Output, Rule
from lsp_server.shapes.dims import Dim, ceiling_quotient, product
from lsp_server.shapes.faults import DTYPE_MISMATCH, Fault
from lsp_server.shapes.operators.convolution import conv_shape
from lsp_server.shapes.operators.joining import with_size
from lsp_server.shapes.operators.matrices import matmul_shape
from lsp_server.shapes.requirements import require_axis, require_count, require_shape, require_single
from lsp_server.shapes.types import PartialShape, TensorType


def require_per_channel(call: Call, channels: Dim, against: int, *slots: int) -> None:
    """Demands one value, or one for each channel. With more axes, the values may differ by batch as well."""
    for slot in slots:
        if len(call.known_shape(slot) or ()) == 1:
            require_count(call, slot, channels, 1, against=against)


def _require_parameters(call: Call) -> None:
    shape, scale, block = call.known_shape(0), call.known_shape(1), call.integer("block_size", 0)
    if shape is None or scale is None:
        return
    if block > 0:
        axis = require_axis(call.integer("axis", 1), len(shape))
        require_shape(call, 1, with_size(shape, axis, ceiling_quotient(shape[axis], block)))
        require_shape(call, 2, scale, against=1)
    elif call.facts.equal(product(scale), 1) is False:
        require_shape(call, 1, (shape[require_axis(call.integer("axis", 1), len(shape))],))
        require_shape(call, 2, scale, against=1)
    elif product(scale) == 1:
        require_count(call, 2, 1, against=1)


def quantize(call: Call) -> Output:
    stated, zero_point = call.integer("output_dtype", 0), call.tensor(2).dtype
    if stated and zero_point and stated != zero_point:
        raise Fault("use {2}", f"output_dtype is {dtype_name(stated) or stated}", rule=DTYPE_MISMATCH)
    _require_parameters(call)
    dtype = zero_point if call.has(2) else stated or TensorProto.UINT8
    return TensorType(known_dtype(dtype), call.known_shape(0))


def dequantize(call: Call) -> Output:
    _require_parameters(call)
    dtype = call.integer("output_dtype", 0) or call.tensor(1).dtype
    return TensorType(known_dtype(dtype), call.known_shape(0))


def _conv_integer(call: Call) -> Output:
    shape = conv_shape(call, bias=None)
    require_single(call, 2)
    require_per_channel(call, call.shape(1)[0], 1, 3)
    return shape


def linear_conv_shape(call: Call) -> PartialShape:
    shape = conv_shape(call, weight=3, bias=8)
    require_single(call, 1, 2, 6, 7)
    require_per_channel(call, call.shape(3)[0], 3, 4, 5)
    return shape


def _matmul_integer(call: Call) -> Output:
    shape = matmul_shape(call)
    require_per_channel(call, product(call.shape(0)[-2:-1]), 0, 2)
    _require_per_column(call, 1, 3)
    _require_for_onnxruntime(call, 2)
    return shape


def _linear_matmul(call: Call) -> Output:
    shape = matmul_shape(call, weight=3)
    require_per_channel(call, product(call.shape(0)[-2:-1]), 0, 1, 2, 6, 7)
    _require_per_column(call, 3, 4, 5)
    _require_for_onnxruntime(call, 1, 2, 6, 7)
    return shape


def _require_per_column(call: Call, weight: int, *slots: int) -> None:
    shape = call.shape(weight)
    require_per_channel(call, shape[-1], weight, *slots)
    for slot in slots:
        if len(call.known_shape(slot) or ()) > 1 and len(shape) > 1:
            require_shape(call, slot, with_size(shape, len(shape) - 2, 1), against=weight)


def _require_for_onnxruntime(call: Call, *slots: int) -> None:
    """The specification allows a value for each row."""
    for slot in slots:
        if (shape := call.known_shape(slot)) and (len(shape) > 1 or call.facts.equal(shape[0], 1) is False):
            call.warn(f"take {{{slot}}} in onnxruntime", "it must be a scalar, or a list of one value")


RULES: dict[str, Rule] = {
    "ConvInteger": _conv_integer,
    "DequantizeLinear": dequantize,
    "DynamicQuantizeLinear": lambda call: [call.known_shape(0), (), ()],
    "MatMulInteger": _matmul_integer,
    "QLinearConv": linear_conv_shape,
    "QLinearMatMul": _linear_matmul,
    "QuantizeLinear": quantize,
}
