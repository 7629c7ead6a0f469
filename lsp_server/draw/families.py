"""Operators that do similar work share a hue. Any other operator gets a stable hue from its name."""

import zlib
from typing import NamedTuple


class Tint(NamedTuple):
    """A colour before a theme has given it a lightness."""

    hue: float
    """In degrees."""
    strength: float = 1.0
    """0 is grey."""


INPUT = Tint(145)
OUTPUT = Tint(330)
WEIGHT = Tint(48)
OUTER = Tint(220, 0.15)
MODULE = Tint(240, 0.5)
NEUTRAL = Tint(220, 0.05)
"""While a measure gives the colours, no other colour may compete with them."""

_LINEAR = Tint(213)
_ATTENTION = Tint(262)
_ACTIVATION = Tint(22)
_NORMALIZATION = Tint(172)
_LAYOUT = Tint(36, 0.5)
_SELECTION = Tint(192, 0.75)
_ARITHMETIC = Tint(220, 0.1)
_QUANTIZATION = Tint(290, 0.5)

_FAMILIES = {
    _LINEAR: """Conv ConvTranspose ConvInteger DeformConv QLinearConv FusedConv MatMul MatMulInteger
        QLinearMatMul MatMulNBits FusedMatMul Gemm QGemm FusedGemm Einsum LSTM GRU RNN LinearClassifier
        LinearRegressor SVMClassifier SVMRegressor TreeEnsemble TreeEnsembleClassifier
        TreeEnsembleRegressor""",
    _ATTENTION: "Attention MultiHeadAttention GroupQueryAttention QAttention RotaryEmbedding",
    _ACTIVATION: """Relu LeakyRelu PRelu ThresholdedRelu Elu Selu Celu Gelu FastGelu BiasGelu QuickGelu Erf
        Sigmoid HardSigmoid Swish HardSwish Mish Tanh Softplus Softsign Softmax LogSoftmax Hardmax Clip""",
    _NORMALIZATION: """BatchNormalization InstanceNormalization LayerNormalization GroupNormalization
        GroupNorm RMSNormalization LpNormalization MeanVarianceNormalization LRN SimplifiedLayerNormalization
        SkipLayerNormalization SkipSimplifiedLayerNormalization EmbedLayerNormalization Normalizer Scaler""",
    Tint(100, 0.8): """MaxPool AveragePool LpPool GlobalMaxPool GlobalAveragePool GlobalLpPool MaxUnpool
        RoiAlign ReduceMean ReduceSum ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceLogSum
        ReduceLogSumExp ReduceSumSquare ArgMax ArgMin TopK CumSum""",
    _LAYOUT: """Reshape Flatten Squeeze Unsqueeze Transpose Expand Tile Pad Resize Upsample Shape Size
        DepthToSpace SpaceToDepth Identity Cast CastLike Dropout""",
    _SELECTION: """Concat Split Slice Gather GatherElements GatherND ScatterElements ScatterND Compress
        NonZero OneHot Trilu Where""",
    _ARITHMETIC: """Add Sub Mul Div Pow Sqrt Neg Abs Exp Log Sin Cos Reciprocal Floor Ceil Round Sign Mod
        Min Max Sum Mean Equal Less LessOrEqual Greater GreaterOrEqual And Or Xor Not IsNaN IsInf
        Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh BitShift BitwiseAnd BitwiseOr BitwiseXor BitwiseNot""",
    _QUANTIZATION: "QuantizeLinear DequantizeLinear DynamicQuantizeLinear",
    Tint(62, 0.8): "If Loop Scan SequenceMap",
    WEIGHT: "Constant ConstantOfShape Range",
}
_COMPUTING = ("Resize", "Upsample", "Shape", "Size", "Cast", "CastLike", "NonZero", "OneHot", "Where")
_TINTS = {operator: tint for tint, operators in _FAMILIES.items() for operator in operators.split()}


def operator_tint(op_type: str) -> Tint:
    # Python's own hash differs from run to run. Reds are left out, since they mean a fault.
    return _TINTS.get(op_type) or Tint(30 + zlib.crc32(op_type.encode("utf-8", "replace")) % 290, 0.7)


def is_plumbing(op_type: str) -> bool:
    """Whether the operator says little about what a part of a model is for."""
    return _TINTS.get(op_type) in (_LAYOUT, _ARITHMETIC, _QUANTIZATION, WEIGHT)


def is_layer(op_type: str) -> bool:
    """Whether the operator is of the kind that does a network's real work."""
    return _TINTS.get(op_type) in (_LINEAR, _ATTENTION, None)


def is_glue(op_type: str) -> bool:
    """Whether the operator is plumbing, or picks and joins parts of tensors."""
    return is_plumbing(op_type) or _TINTS.get(op_type) == _SELECTION


def is_rearranging(op_type: str) -> bool:
    """Whether the operator moves, picks or joins elements, and computes none."""
    return _TINTS.get(op_type) in (_LAYOUT, _SELECTION) and op_type not in _COMPUTING


def is_activation(op_type: str) -> bool:
    """Whether it bends each element on its own, as Softmax does not."""
    return _TINTS.get(op_type) == _ACTIVATION and not op_type.endswith("max")


def is_normalization(op_type: str) -> bool:
    return _TINTS.get(op_type) == _NORMALIZATION
