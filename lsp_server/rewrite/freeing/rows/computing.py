"""The operators that compute, each with the axes whose entries it takes one by one."""

from collections.abc import Container, Iterator, Mapping, Sequence
from functools import partial
from string import ascii_letters

from lsp_server.rewrite.freeing.rows.places import BatchAxis, NodeView, Rule, Way
from lsp_server.shapes.dims import product
from lsp_server.shapes.faults import Undecided


def aligned(
    step: NodeView, slots: Sequence[int] = (0,), working: Container[int] = (), stretches: bool = True
) -> Iterator[Way]:
    """For inputs that line up at their last axes, and outputs like them. `working` axes are combined."""
    ranks = {slot: step.rank(slot) for slot in slots if step.has(slot)}
    rank = max(ranks.values())
    for axis in range(rank):
        if axis not in working:
            axes = {slot: axis - rank + own for slot, own in ranks.items()}
            yield from step.along(axes, [axis] * len(step.node.outputs), slots if stretches else ())


def _combining(step: NodeView, working: Container[int]) -> Iterator[Way]:
    if not step.degenerates(working):
        yield from aligned(step, working=working)


def _elementwise(step: NodeView) -> Iterator[Way]:
    # Before opset 7, an attribute said where the smaller input lines up.
    if step.node.attribute("broadcast") is None:
        yield from aligned(step, range(len(step.node.inputs)))


def _softmax(step: NodeView) -> Iterator[Way]:
    if (step.node.opset or 0) >= 13:
        return _combining(step, [step.axis(-1)])
    return _combining(step, range(step.axis(1), step.rank(0)))


def _layer_norm(step: NodeView) -> Iterator[Way]:
    # Runtimes differ in whether they broadcast a scale that has more axes than are normalized.
    working = range(step.axis(-1), step.rank(0))
    if all(step.rank(slot) <= len(working) for slot in (1, 2) if step.has(slot)):
        yield from _combining(step, working)


def _all_but_last(step: NodeView, count: int = 1, slots: Sequence[int] = (0,)) -> Iterator[Way]:
    if all(step.rank(slot) == step.rank(0) for slot in slots):
        yield from aligned(step, slots, range(step.rank(0) - count, step.rank(0)), stretches=False)


def _quantization(step: NodeView) -> Iterator[Way]:
    if product(step.shape(1)) == 1:
        yield from aligned(step)
    elif step.rank(1) == 1:
        yield from aligned(step, working=[step.axis(1)])


def _reduction(step: NodeView) -> Iterator[Way]:
    rank = step.rank(0)
    if step.node.is_op("ArgMax", "ArgMin"):
        reduced = {step.axis(0)}
    elif not (reduced := {axis % rank for axis in step.integers(1, "axes")}):
        reduced = set() if step.node.integer("noop_with_empty_axes") else set(range(rank))
    kept = [] if step.degenerates(reduced) else [axis for axis in range(rank) if axis not in reduced]
    for position, axis in enumerate(kept):
        yield from step.along({0: axis}, [axis if step.node.integer("keepdims", 1) else position])


def _one_hot(step: NodeView) -> Iterator[Way]:
    new = step.node.integer("axis", -1) % (step.rank(0) + 1)
    for axis in range(step.rank(0)):
        yield from step.along({0: axis}, [axis + (axis >= new)])


def _matmul(step: NodeView, second: int = 1) -> Iterator[Way]:
    node, left, right = step.node, step.rank(0), step.rank(second)
    if node.integer("transBatchA") or node.integer("transBatchB"):
        return
    stacked = max(left, right, 2) - 2
    for axis in range(stacked):
        axes = {0: axis - stacked + max(left - 2, 0), second: axis - stacked + max(right - 2, 0)}
        yield from step.along(axes, [axis], stretches=axes)
    if left > 1:
        yield from step.along({0: left - 2 + node.integer("transA")}, [stacked])
    # A quantized product may have a scale for each column.
    if right > 1 and len(node.inputs) == 2:
        yield from step.along({1: right - 1 - node.integer("transB")}, [stacked + (left > 1)])


def _gemm(step: NodeView, second: int = 1, bias: int = 2) -> Iterator[Way]:
    rank = step.rank(bias) if step.has(bias) else 0
    yield from step.along({0: int(bool(step.node.integer("transA"))), bias: rank - 2}, [0], [bias])
    if second == 1:
        yield from step.along({1: int(not step.node.integer("transB")), bias: rank - 1}, [1], [bias])


def _einsum(step: NodeView) -> Iterator[Way]:
    operands, arrow, result = str(step.node.attribute("equation", "")).replace(" ", "").partition("->")
    unused = "".join(letter for letter in ascii_letters if letter not in operands)

    def labels(term: str, rank: int) -> str:
        return term.replace("...", unused[: max(rank - len(term) + 3, 0)][::-1])

    terms = [labels(term, step.rank(slot)) for slot, term in enumerate(operands.split(","))]
    for axis, label in enumerate(labels(result, len(step.result())) if arrow else ""):
        if all(term.count(label) < 2 for term in terms):
            yield from step.along({slot: term.find(label) for slot, term in enumerate(terms)}, [axis])


def _batch_first(step: NodeView, slots: Sequence[int] = (0,), outputs: Sequence[int] = (0,)) -> Iterator[Way]:
    """An output that is not listed, such as the indices of a MaxPool, counts across the rows."""
    if not step.node.integer("training_mode"):
        yield from step.along(dict.fromkeys(slots, 0), outputs)


def _pool(step: NodeView) -> Iterator[Way]:
    yield from _batch_first(step)
    if not step.node.domain:
        yield from step.along({0: 1}, [1])


def _recurrent(step: NodeView) -> Iterator[Way]:
    if step.node.integer("layout"):
        return step.along({0: 0, 4: 0, 5: 0, 6: 0}, [0, 0, 0])
    return step.along({0: 1, 4: 0, 5: 1, 6: 1}, [2, 1, 1])


def _attention(step: NodeView, axes: Mapping[int, int], bias: int, outputs: Sequence[int]) -> Iterator[Way]:
    """A bias is broadcast to `[batch, heads, queries, keys]`."""
    return step.along({**axes, bias: step.rank(bias) - 4 if step.has(bias) else -1}, outputs, [bias])


def _rotary(step: NodeView) -> Iterator[Way]:
    if step.node.domain:
        return step.along({0: 0, 1: step.rank(1) - 2}, [0])
    return _batch_first(step, (0, 3) if step.has(3) else (0, 1, 2))


def _table_rows(step: NodeView) -> Iterator[Way]:
    """The classical operators take a list for one row."""
    if step.rank(0) == 2:
        yield from _batch_first(step, outputs=[0, 0])


def _feature_extractor(step: NodeView) -> Iterator[Way]:
    """It lays all of its indices out along the last axis. Classifiers look up their labels with it."""
    yield from _table_rows(step)
    for place in step.options(1) if step.held == [1] else ():
        outer = product(step.shape(1)[: place.axis]) * place.outer
        yield from step.way({1: place}, [BatchAxis(len(step.result()) - 1, outer)])


def _cumulative(step: NodeView) -> Iterator[Way]:
    if len(axes := step.integers(1)) != 1:
        raise Undecided
    return _combining(step, [axes[0] % step.rank(0)])


ONE_BY_ONE = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Bernoulli BitwiseNot Cast CastLike Ceil Celu Clip Cos Cosh Dropout "
    "Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Log Mish Neg Not "
    "RandomNormalLike RandomUniformLike Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus "
    "Softsign Sqrt Swish Tan Tanh ThresholdedRelu"
)
BROADCASTING = (
    "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less LessOrEqual Max "
    "Mean Min Mod Mul Or Pow PRelu Sub Sum Where Xor"
)
RULES: dict[str, Rule] = {
    ONE_BY_ONE: aligned,
    BROADCASTING: _elementwise,
    "Softmax LogSoftmax Hardmax": _softmax,
    "LayerNormalization RMSNormalization SimplifiedLayerNormalization": _layer_norm,
    "LpNormalization TopK": lambda step: _combining(step, [step.axis(-1)]),
    "CumSum CumProd": _cumulative,
    "Trilu": partial(_all_but_last, count=2),
    "QuantizeLinear DequantizeLinear": _quantization,
    "ArgMax ArgMin ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSum ReduceSumSquare": _reduction,
    "OneHot": _one_hot,
    "MatMul MatMulInteger": _matmul,
    "QLinearMatMul": partial(_matmul, second=3),
    "Gemm": _gemm,
    "Einsum": _einsum,
    "BatchNormalization Col2Im Conv ConvInteger ConvTranspose DepthToSpace GroupNormalization "
    "InstanceNormalization LRN QLinearConv SpaceToDepth STFT": _batch_first,
    "AveragePool GlobalAveragePool GlobalLpPool GlobalMaxPool LpPool MaxPool": _pool,
    "GridSample": partial(_batch_first, slots=(0, 1)),
    "DeformConv": partial(_batch_first, slots=(0, 2, 4)),
    "GRU LSTM RNN": _recurrent,
    "Attention": partial(_attention, axes=dict.fromkeys((0, 1, 2, 4, 5, 6), 0), bias=3, outputs=[0] * 4),
    "RotaryEmbedding": _rotary,
}
MICROSOFT_RULES: dict[str, Rule] = {
    "Gelu QLinearLeakyRelu QLinearSigmoid QuickGelu": aligned,
    "BiasGelu BiasSplitGelu FastGelu MatMulNBits": _all_but_last,
    "SkipLayerNormalization SkipSimplifiedLayerNormalization": partial(_all_but_last, slots=(0, 1)),
    "QuantizeLinear DequantizeLinear": _quantization,
    "QLinearAdd QLinearMul": partial(aligned, slots=(0, 3)),
    "FusedMatMul": _matmul,
    "FusedGemm": _gemm,
    "QGemm": partial(_gemm, second=3, bias=6),
    "FusedConv": partial(_batch_first, slots=(0, 3)),
    "GroupNorm QLinearAveragePool QLinearGlobalAveragePool": _batch_first,
    "EmbedLayerNormalization": partial(_batch_first, slots=(0, 1, 7, 8), outputs=[0] * 3),
    "Attention": partial(_attention, axes={0: 0, 3: 0, 4: 1}, bias=5, outputs=[0, 1]),
    "MultiHeadAttention": partial(
        _attention, axes=dict.fromkeys((0, 1, 2, 4, 6, 7), 0), bias=5, outputs=[0] * 3
    ),
    "RotaryEmbedding": _rotary,
}
CLASSICAL_RULES: dict[str, Rule] = {
    "Binarizer CategoryMapper LabelEncoder OneHotEncoder": aligned,
    "ArrayFeatureExtractor": _feature_extractor,
    "Imputer LinearClassifier LinearRegressor Normalizer Scaler SVMClassifier "
    "SVMRegressor TreeEnsemble TreeEnsembleClassifier TreeEnsembleRegressor ZipMap": _table_rows,
}
