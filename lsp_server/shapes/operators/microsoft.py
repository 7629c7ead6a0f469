"""onnxruntime's fused and quantized operators. onnx has no signatures for them, so the rules give dtypes."""

from onnx import TensorProto

from lsp_server.shapes.broadcasting import broadcast_inputs
from lsp_server.shapes.call import Call, Output, Rule
from lsp_server.shapes.dims import ceiling_quotient
from lsp_server.shapes.faults import Fault, Undecided
from lsp_server.shapes.operators.convolution import conv_shape, pooled_sizes
from lsp_server.shapes.operators.creation import range_of
from lsp_server.shapes.operators.elementwise import same_type
from lsp_server.shapes.operators.indexing import gather_nd, gathered_shape
from lsp_server.shapes.operators.joining import joined_shape, with_size
from lsp_server.shapes.operators.matrices import gemm_shape, matmul_shape, product_shape, transposed_if
from lsp_server.shapes.operators.quantization import (
    dequantize,
    linear_conv_shape,
    quantize,
    require_per_channel,
)
from lsp_server.shapes.operators.recurrent import recurrent_shapes
from lsp_server.shapes.operators.reshaping import unsqueeze
from lsp_server.shapes.requirements import (
    demanded_from,
    positive_attribute,
    require_at_least,
    require_axis,
    require_count,
    require_equal,
    require_multiple,
    require_rank,
    require_rank_from,
    require_same_dtype,
    require_shape,
    require_single,
)
from lsp_server.shapes.types import Shape, TensorType


def _biased_activation(call: Call) -> Output:
    require_same_dtype(call, 0, 1)
    if shape := call.known_shape(0):
        require_shape(call, 1, shape[-1:])
    return same_type(call)


def _bias_split_gelu(call: Call) -> Output:
    *outer, width = require_rank_from(call, 0, 1)
    require_shape(call, 1, (width,))
    return TensorType(require_same_dtype(call, 0, 1), (*outer, require_multiple(call, width, 2, "halve {0}")))


def _skip_layer_norm(call: Call) -> list[Output]:
    result = TensorType(
        require_same_dtype(call, *range(len(call.types))), call.known_shape(0) or call.known_shape(1)
    )
    if call.known_shape(0) is not None:
        shape = require_rank(call, 0, 2, 3)
        if skip := call.known_shape(1):
            require_shape(call, 1, (*call.unknown_shape(len(skip) - 2), *shape[-2:]))
        for slot in range(2, len(call.types)):
            require_shape(call, slot, shape[-1:])
    elif result.shape is not None:
        result = TensorType(result.dtype)
    statistics = TensorType(TensorProto.FLOAT, result.shape and (*result.shape[:-1], 1))
    return [result, statistics, statistics, result]


def _embed_layer_norm(call: Call) -> list[Output]:
    (batch, length), hidden = require_rank(call, 0, 2), require_rank(call, 2, 2)[1]
    for slot in (1, 7):
        require_shape(call, slot, (batch, length))
    for slot in (3, 4):
        require_shape(call, slot, (None, hidden), against=2)
    for slot in (5, 6):
        require_shape(call, slot, (hidden,), against=2)
    is_quantized = call.node.op_type.startswith("Q")
    if (positions := call.known_shape(3)) and (is_quantized or not call.has(8)):
        fault = Fault("embed {0} with {3}", f"it has {positions[0]} positions", (length, positions[0]))
        require_at_least(call, positions[0], length, fault)
    dtype = TensorProto.FLOAT if is_quantized else require_same_dtype(call, 2, 3, 4, 5, 6)
    result = TensorType(dtype, (batch, length, hidden))
    return [result, TensorType(TensorProto.INT32, (batch,)), result]


def _group_norm(call: Call) -> list[Output]:
    channels = require_rank(call, 0, 4)[-1 if call.integer("channels_last", 1) else 1]
    groups = positive_attribute(call, "groups")
    require_multiple(call, channels, groups, f"divide the channels of {{0}} into {groups} groups")
    for slot in (1, 2):
        require_shape(call, slot, (channels,))
    return [same_type(call)] * 2


def _transposed(call: Call, slot: int, side: str) -> Shape:
    shape = call.shape(slot)
    if call.integer(f"transBatch{side}", 0) and len(shape) > 2:
        shape = (*shape[1:-1], shape[0], shape[-1])
    return transposed_if(call, f"trans{side}", shape)


def _fused_matmul(call: Call) -> Output:
    dtype = require_same_dtype(call, 0, 1)
    return TensorType(dtype, product_shape(call, _transposed(call, 0, "A"), _transposed(call, 1, "B")))


def _matmul_to_float(call: Call) -> Output:
    shape, columns = matmul_shape(call), call.shape(1)[-1]
    is_dynamic = call.node.op_type == "DynamicQuantizeMatMul"
    require_per_channel(call, columns, 1, *((2, 3) if is_dynamic else (3, 5)))
    require_count(call, 4 if is_dynamic else 6, columns, against=1)
    return TensorType(call.tensor(2).dtype, shape)


def _packed_matmul(call: Call) -> TensorType:
    inner, columns = positive_attribute(call, "K"), positive_attribute(call, "N")
    if not (shape := call.known_shape(0)):
        return TensorType(call.tensor(0).dtype)
    if not call.integer("transB", 1):
        inner, columns = columns, inner
    require_equal(
        call, shape[-1], inner, "multiply {0} by {1}", f"the weight is packed for {inner}, not {shape[-1]}"
    )
    return TensorType(call.tensor(0).dtype, (*shape[:-1], columns))


def _matmul_n_bits(call: Call) -> Output:
    require_same_dtype(call, 0, 2, 5)
    result = _packed_matmul(call)
    bits, block = positive_attribute(call, "bits", 4), positive_attribute(call, "block_size")
    columns, blocks = call.integer("N"), ceiling_quotient(call.integer("K"), block)
    if not call.integer("weight_prepacked", 0):
        require_count(call, 1, columns * blocks * (width := ceiling_quotient(block * bits, 8)), against=1)
        with demanded_from(call, (1, 23)):
            require_shape(call, 1, (columns, blocks, width), against=1)
    require_count(call, 2, columns * blocks, against=1)
    if dtype := call.tensor(3).dtype:
        per_column = ceiling_quotient(blocks * bits, 8) if dtype == TensorProto.UINT8 else blocks
        with demanded_from(call, (1, 23)):
            require_count(call, 3, columns * per_column, against=1)
    require_shape(call, 5, (columns,), against=1)
    return result


def _gather_block_quantized(call: Call) -> Output:
    data, shape = call.shape(0), gathered_shape(call, call.integer("gather_axis", 0))
    # Bytes hold several values each, along the last axis.
    packing = 8 // positive_attribute(call, "bits", 4) if call.tensor(0).dtype == TensorProto.UINT8 else 1
    data = (*data[:-1], data[-1] * packing)
    axis = require_axis(call.integer("quantize_axis", 1), len(data))
    require_shape(
        call,
        2,
        with_size(data, axis, ceiling_quotient(data[axis], positive_attribute(call, "block_size", 128))),
    )
    if not shape:
        raise Undecided
    return TensorType(call.tensor(2).dtype, (*shape[:-1], shape[-1] * packing))


def _quantized_gemm(call: Call) -> Output:
    shape = gemm_shape(call, weight=3, bias=6)
    if shape and shape[1] is not None:
        require_per_channel(call, shape[1], 3, 4, 5)
    return TensorType(call.tensor(8).dtype if call.has(8) else TensorProto.FLOAT, shape)


def _quantized_arithmetic(call: Call) -> Output:
    dtype = require_same_dtype(call, 0, 2, 3, 5, 7)
    require_same_dtype(call, 1, 4, 6)
    require_single(call, 1, 2, 4, 5, 6, 7)
    return TensorType(dtype, broadcast_inputs(call, (0, 3)))


def _quantized_conv(call: Call) -> Output:
    given = call.tensor(0)
    if not call.integer("channels_last", 0):
        return TensorType(call.tensor(7).dtype, linear_conv_shape(call))
    batch, *sizes, channels = require_rank_from(call, 0, 3)
    call.types[0] = TensorType(given.dtype, (batch, channels, *sizes))
    try:
        shape = linear_conv_shape(call)
    finally:
        call.types[0] = given
    return TensorType(call.tensor(7).dtype, (shape[0], *shape[2:], shape[1]))


def _quantized_pool(call: Call) -> Output:
    batch, *rest = require_rank_from(call, 0, 3)
    is_channels_last = call.integer("channels_last", 0) or call.node.op_type == "NhwcMaxPool"
    sizes = tuple(rest[:-1] if is_channels_last else rest[1:])
    pooled = (1,) * len(sizes) if "Global" in call.node.op_type else pooled_sizes(call, sizes)
    return TensorType(
        call.tensor(0).dtype, (batch, *pooled, rest[-1]) if is_channels_last else (batch, rest[0], *pooled)
    )


def _distances(call: Call) -> Output:
    rows, features = require_rank(call, 0, 2)
    require_shape(call, 1, (None, features))
    return TensorType(require_same_dtype(call, 0, 1), (rows, call.shape(1)[0]))


RULES: dict[str, Rule] = {
    "BiasAdd BiasSoftmax Gelu Inverse MoE QMoE QuickGelu Trilu": same_type,
    "QLinearLeakyRelu QLinearSigmoid QLinearSoftmax": same_type,
    "BiasGelu FastGelu": _biased_activation,
    "BiasSplitGelu": _bias_split_gelu,
    "CDist": _distances,
    "DequantizeLinear": dequantize,
    "DynamicQuantizeLSTM": lambda call: [
        TensorType(TensorProto.FLOAT, shape) for shape in recurrent_shapes(call)
    ],
    "DynamicQuantizeMatMul MatMulIntegerToFloat": _matmul_to_float,
    "EmbedLayerNormalization QEmbedLayerNormalization": _embed_layer_norm,
    "ExpandDims": unsqueeze,
    "FusedConv": lambda call: TensorType(require_same_dtype(call, 0, 1, 2), conv_shape(call)),
    "FusedGemm": lambda call: TensorType(require_same_dtype(call, 0, 1, 2), gemm_shape(call)),
    "FusedMatMul FusedMatMulActivation GemmFastGelu TransposeMatMul": _fused_matmul,
    "GatherBlockQuantized": _gather_block_quantized,
    "GatherND": gather_nd,
    "GroupNorm SkipGroupNorm": _group_norm,
    "MatMulBnb4": _packed_matmul,
    "MatMulInteger16": lambda call: TensorType(0, matmul_shape(call)),
    "MatMulNBits": _matmul_n_bits,
    "QGemm": _quantized_gemm,
    "QLinearAdd QLinearMul": _quantized_arithmetic,
    "QLinearConv": _quantized_conv,
    "NhwcMaxPool QLinearAveragePool QLinearGlobalAveragePool": _quantized_pool,
    "QLinearConcat": lambda call: TensorType(
        call.tensor(1).dtype, joined_shape(call, range(2, len(call.types), 3))
    ),
    "QLinearWhere": lambda call: TensorType(call.tensor(1).dtype, broadcast_inputs(call, (0, 1, 4))),
    "QuantizeLinear": quantize,
    "Range": range_of,
    "SkipLayerNormalization SkipSimplifiedLayerNormalization": _skip_layer_norm,
}
