"""Operators that work on each element by itself, with broadcasting."""

import math
from collections.abc import Callable
from functools import reduce

from onnx import TensorProto

from lsp_server.model import dtypes
from lsp_server.shapes import folding
from lsp_server.shapes.broadcasting import broadcast_inputs
from lsp_server.shapes.call import Call, Output, Rule
from lsp_server.shapes.dims import Dim, Expr
from lsp_server.shapes.facts import Facts
from lsp_server.shapes.faults import Fault
from lsp_server.shapes.requirements import (
    require_axis,
    require_count,
    require_rank_from,
    require_shape,
    require_single,
)
from lsp_server.shapes.types import Element, Shape, TensorType

_FIRST_OPSET_WITH_FLOAT_MOD = 28
_INDEX_DTYPES = (TensorProto.INT64, TensorProto.INT32)
_DOING = {
    "Add": "add {} and {}",
    "Sub": "take the difference of {} and {}",
    "Mul": "multiply {} by {}",
    "Div": "divide {} by {}",
}


def same_type(call: Call) -> TensorType:
    tensor = call.tensor(0)
    return (
        tensor
        if tensor.values is None and tensor.extremes is None
        else TensorType(tensor.dtype, tensor.shape)
    )


def _broadcast_all(call: Call) -> Shape | None:
    doing = _DOING.get(call.node.op_type, "broadcast {} with {}")
    if call.opset < 8 and call.node.is_op("Max", "Mean", "Min", "Sum"):
        # These learnt to broadcast one opset after the others.
        for slot in range(1, len(call.types)):
            require_shape(call, slot, call.shape(0))
    return broadcast_inputs(call, range(len(call.types)), doing)


def _elementwise(call: Call, dtype: int, compute: Callable[..., Element]) -> TensorType:
    shape = _broadcast_all(call)
    tensors = list(map(call.tensor, range(len(call.types))))
    if shape is None or all(tensor.values is None for tensor in tensors) or not folding.fits(dtype, shape):
        return TensorType(dtype, shape)
    columns = [folding.stretched(tensor, shape) for tensor in tensors]
    return folding.of_elements(dtype, shape, list(map(compute, *columns)))


def _arithmetic(call: Call) -> Output:
    op_type = {"Sum": "Add"}.get(call.node.op_type, call.node.op_type)
    if op_type == "Mod" and call.integer("fmod", 0):
        op_type = "Fmod"
    dtype = call.tensor(0).dtype or (call.tensor(1).dtype if op_type != "Pow" else 0)

    def compute(*elements: Element) -> Element:
        return reduce(lambda left, right: folding.compute(call.facts, op_type, dtype, left, right), elements)

    if op_type in ("Div", "Mod", "Fmod"):
        _require_divisible(call, op_type, dtype)
    if op_type == "Pow" and (dtype in dtypes.INTEGERS) != (call.tensor(1).dtype in dtypes.INTEGERS):
        return TensorType(dtype, _broadcast_all(call))
    result = _elementwise(call, dtype, compute)
    if (
        op_type in ("Add", "Sub")
        and result.values is None
        and len(call.types) == 2
        and dtype in _INDEX_DTYPES
    ):
        return TensorType(dtype, result.shape, None, _shifted_extremes(call, op_type))
    return result


def _require_divisible(call: Call, op_type: str, dtype: int) -> None:
    if dtype in dtypes.INTEGERS:
        if 0 in (call.tensor(1).values or ()) and 0 not in (call.known_shape(0) or ()):
            raise Fault("divide {0} by {1}", "an integer cannot be divided by 0")
    elif dtype and op_type == "Mod" and call.opset < _FIRST_OPSET_WITH_FLOAT_MOD:
        raise Fault("divide {0} by {1}", f"before opset {_FIRST_OPSET_WITH_FLOAT_MOD}, floats need fmod = 1")


def _shifted_extremes(call: Call, op_type: str) -> tuple[Dim, Dim] | None:
    """Positions are often a Range plus the length of a cache."""
    for slot in (0, 1) if op_type == "Add" else (0,):
        tensor, shift = call.tensor(slot), call.scalar(1 - slot)
        if tensor.extremes and shift is not None:
            return _extremes(
                [folding.compute(call.facts, op_type, tensor.dtype, end, shift) for end in tensor.extremes]
            )
    return None


def _extremes(ends: list[Element]) -> tuple[Dim, Dim] | None:
    return (
        (ends[0], ends[1])
        if ends and isinstance(ends[0], int | Expr) and isinstance(ends[1], int | Expr)
        else None
    )


def _opposite(answer: bool | None) -> bool | None:
    return None if answer is None else not answer


_PREDICATES: dict[str, Callable[[Facts, Element, Element], bool | None]] = {
    "Equal": folding.equal,
    "GreaterOrEqual": folding.at_least,
    "LessOrEqual": lambda facts, a, b: folding.at_least(facts, b, a),
    "Less": lambda facts, a, b: _opposite(folding.at_least(facts, a, b)),
    "Greater": lambda facts, a, b: _opposite(folding.at_least(facts, b, a)),
    "And": lambda _, a, b: False if False in (a, b) else None if None in (a, b) else True,
    "Or": lambda _, a, b: True if True in (a, b) else None if None in (a, b) else False,
    "Xor": lambda _, a, b: None if None in (a, b) else a != b,
}


def _predicate(call: Call) -> Output:
    decide = _PREDICATES[call.node.op_type]
    return _elementwise(call, TensorProto.BOOL, lambda left, right: decide(call.facts, left, right))


def _where(call: Call) -> Output:
    def choose(condition: Element, chosen: Element, other: Element) -> Element:
        if condition is None:
            return chosen if chosen == other else None
        return chosen if condition else other

    return _elementwise(call, call.tensor(1).dtype or call.tensor(2).dtype, choose)


def _unary_element(call: Call, element: Element) -> Element:
    op_type, dtype = call.node.op_type, call.tensor(0).dtype
    if element is None:
        return None
    if op_type == "Not":
        return not element
    if op_type in ("Floor", "Ceil"):
        return folding.whole_part(element, is_ceiling=op_type == "Ceil")
    if op_type == "Sqrt":
        return (
            folding.rounded(math.sqrt(element), dtype)
            if isinstance(element, float) and element >= 0
            else None
        )
    zero = 0 if isinstance(element, int | Expr) else 0.0
    if op_type == "Reciprocal":
        return folding.compute(call.facts, "Div", dtype, 1.0, element)
    negated = folding.compute(call.facts, "Sub", dtype, zero, element)
    if op_type == "Neg":
        return negated
    return folding.compute(call.facts, "Max", dtype, element, negated if op_type == "Abs" else zero)


def _folded_unary(call: Call) -> Output:
    return _elementwise(call, call.tensor(0).dtype, lambda element: _unary_element(call, element))


def _cast(call: Call) -> Output:
    tensor = call.tensor(0)
    dtype = call.tensor(1).dtype if call.node.op_type == "CastLike" else call.integer("to")
    if not dtypes.dtype_name(dtype):
        return TensorType(0, tensor.shape)
    if dtype == tensor.dtype:
        return tensor
    if tensor.values is None or tensor.shape is None or not folding.fits(dtype, tensor.shape):
        ends = tensor.extremes if dtype in _INDEX_DTYPES else None
        return TensorType(
            dtype,
            tensor.shape,
            None,
            _extremes([folding.convert(call.facts, end, dtype) for end in ends or ()]),
        )
    return folding.of_elements(
        dtype, tensor.shape, [folding.convert(call.facts, v, dtype) for v in tensor.values]
    )


def _clip(call: Call) -> Output:
    tensor = call.tensor(0)
    for slot in (1, 2):
        require_count(call, slot, 1, against=slot)
    if tensor.values is None or tensor.shape is None or call.attributes:
        return same_type(call)
    elements = list(tensor.values)
    for slot, op_type in ((1, "Max"), (2, "Min")):
        if call.has(slot):
            limit = call.first_element(slot)
            elements = [folding.compute(call.facts, op_type, tensor.dtype, v, limit) for v in elements]
    return folding.of_elements(tensor.dtype, tensor.shape, elements)


def _prelu(call: Call) -> Output:
    # The specification stretches only the slope, but onnxruntime stretches both.
    return _broadcast_all(call) if call.known_shape(1) is not None else same_type(call)


def _along_axis(call: Call) -> Output:
    # onnxruntime returns an empty input before it looks at the axis.
    if (shape := call.known_shape(0)) is not None and 0 not in shape:
        require_axis(call.integer("axis", -1 if call.opset >= 13 else 1), len(shape))
    return same_type(call)


def _cumulative(call: Call) -> Output:
    require_single(call, 1)
    if (shape := call.known_shape(0)) is not None and isinstance(axis := call.scalar(1), int):
        require_axis(axis, len(shape))
    return same_type(call)


def _dropout(call: Call) -> list[Output]:
    ratio = call.first_element(1)
    if isinstance(ratio, float) and not 0 <= ratio < 1:
        call.warn("use {1:name} as its ratio", f"{ratio:g} is not at least 0 and less than 1")
    return [same_type(call), call.known_shape(0)]


def _trilu(call: Call) -> Output:
    require_single(call, 1)
    require_rank_from(call, 0, 2)
    return same_type(call)


RULES: dict[str, Rule] = {
    "Acos Acosh Asin Asinh Atan Atanh BitwiseNot Celu Cos Cosh Elu Erf Exp Expm1 Gelu HardSigmoid HardSwish "
    "LeakyRelu Log Log1p Mish Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Swish Tan Tanh "
    "ThresholdedRelu": same_type,
    # onnxruntime still runs these, which onnx has dropped or never had.
    "Affine ImageScaler MemcpyFromHost MemcpyToHost ParametricSoftplus Scale ScaledTanh": same_type,
    "IsInf IsNaN RegexFullMatch": lambda call: call.known_shape(0),
    "Abs Ceil Floor Neg Not Reciprocal Relu Sqrt": _folded_unary,
    "Add Sub Mul Div Mod Pow Min Max Sum": _arithmetic,
    "BitShift BitwiseAnd BitwiseOr BitwiseXor Mean StringConcat": _broadcast_all,
    " ".join(_PREDICATES): _predicate,
    "Softmax LogSoftmax Hardmax": _along_axis,
    "CumSum CumProd": _cumulative,
    "Cast CastLike": _cast,
    "Clip": _clip,
    "Dropout": _dropout,
    "Identity": lambda call: call.type(0),
    "PRelu": _prelu,
    "Trilu": _trilu,
    "Where": _where,
}
