"""Arithmetic on the elements of small tensors, which is how graphs compute shapes.

An element of an integer tensor is a `Dim`, and one of a float tensor is a `float` or a `Ratio`.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from lsp_server.model import dtypes
from lsp_server.shapes.dims import Dim, Expr, ceiling_quotient, exact_quotient
from lsp_server.shapes.facts import Facts
from lsp_server.shapes.stored import FOLLOWED_FLOATS, most_values
from lsp_server.shapes.types import Element, PartialShape, Ratio, TensorType

_WIDE_INTEGERS = (TensorProto.INT64, TensorProto.INT32)
# A size times a float with a short binary fraction is exact, so rounding cannot change a later Floor.
_LARGEST_EXACT_DENOMINATOR = 1024
_LONGEST_ELEMENT = 400

_PLAIN: dict[str, Callable[[Any, Any], Any]] = {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul}
_ON_FLOATS: dict[str, Callable[[Any, Any], Any]] = {
    **_PLAIN,
    "Div": operator.truediv,
    "Pow": math.pow,
    "Min": min,
    "Max": max,
}


def fits(dtype: int, shape: PartialShape | None) -> bool:
    """Whether the engine follows the elements of such a tensor."""
    sizes = [size for size in shape or () if isinstance(size, int) and size >= 0]
    is_fixed = shape is not None and len(sizes) == len(shape) <= 8
    return is_fixed and max(math.prod(sizes), *sizes, 0) <= most_values(dtype)


def as_array(tensor: TensorType) -> NDArray[np.object_]:
    """For a tensor that `fits`. Elements that are not known are None."""
    shape = [size for size in tensor.shape or () if isinstance(size, int)]
    array = np.empty(math.prod(shape), object)
    if tensor.values is not None:
        array[:] = tensor.values
    return array.reshape(shape)


def of_elements(dtype: int, shape: PartialShape, elements: Sequence[Element]) -> TensorType:
    is_informative = not elements or any(element is not None for element in elements)
    return TensorType(dtype, shape, tuple(elements) if is_informative else None)


def rearranged(
    tensor: TensorType, shape: PartialShape, arrange: Callable[[NDArray[np.object_]], Any]
) -> TensorType:
    """A tensor of `shape` whose elements `arrange` picks from those of `tensor`, where both are small."""
    if tensor.values is None or not fits(tensor.dtype, tensor.shape) or not fits(tensor.dtype, shape):
        return TensorType(tensor.dtype, shape)
    return of_elements(tensor.dtype, shape, np.asarray(arrange(as_array(tensor)), object).ravel().tolist())


def stretched(tensor: TensorType, shape: PartialShape) -> Sequence[Element]:
    """The elements after broadcasting to a shape that `fits`."""
    sizes = [size for size in shape if isinstance(size, int)]
    count = math.prod(sizes)
    if tensor.values is None or not count or not fits(tensor.dtype, tensor.shape):
        return [None] * count
    if len(tensor.values) in (1, count):
        return tensor.values * (count // len(tensor.values))
    return list(np.broadcast_to(as_array(tensor), sizes).ravel().tolist())


def extremes_of(tensor: TensorType) -> tuple[Dim, Dim] | None:
    """The smallest and the largest element that an integer tensor is known to hold."""
    if not tensor.values or tensor.dtype not in dtypes.INTEGERS:
        return tensor.extremes
    if isinstance(only := tensor.values[0], Expr) and len(tensor.values) == 1:
        return only, only
    constants = [value for value in tensor.values if isinstance(value, int)]
    return (min(constants), max(constants)) if constants else None


def compute(facts: Facts, op_type: str, dtype: int, left: Element, right: Element) -> Element:
    if left is None or right is None:
        return None
    if isinstance(left, int | Expr) and isinstance(right, int | Expr):
        return _in_range(_compute_integers(facts, op_type, left, right), dtype)
    if isinstance(left, float) and isinstance(right, float):
        try:
            return rounded(_ON_FLOATS[op_type](left, right), dtype) if op_type in _ON_FLOATS else None
        except (ArithmeticError, ValueError):
            return None
    first, second = _as_ratio(left), _as_ratio(right)
    return _compute_ratios(facts, op_type, first, second) if first and second else None


def at_least(facts: Facts, left: Element, right: Element) -> bool | None:
    if isinstance(left, int | float) and isinstance(right, int | float):
        return None if math.isnan(left) or math.isnan(right) else left >= right
    sides = _on_one_scale(left, right)
    return sides and facts.at_least(*sides)


def equal(facts: Facts, left: Element, right: Element) -> bool | None:
    if isinstance(left, int | float) and isinstance(right, int | float):
        return left == right
    sides = _on_one_scale(left, right)
    return sides and facts.equal(*sides)


def convert(facts: Facts, element: Element, dtype: int) -> Element:
    if element is None:
        return None
    if dtype == TensorProto.BOOL:
        is_zero = equal(facts, element, 0)
        return None if is_zero is None else not is_zero
    if dtype in FOLLOWED_FLOATS:
        if isinstance(element, int | float):
            return rounded(element, dtype)
        # float16 cannot hold the sizes over 2,048.
        return None if dtype == TensorProto.FLOAT16 else _as_ratio(element)
    if isinstance(element, Ratio):
        return _in_range(_truncated(facts, element.numerator, element.denominator), dtype)
    if isinstance(element, Expr):
        return _in_range(element, dtype)
    return _in_range(int(element), dtype) if math.isfinite(element) else None


def whole_part(element: Element, is_ceiling: bool) -> Element:
    if isinstance(element, Ratio):
        divide = ceiling_quotient if is_ceiling else operator.floordiv
        return _ratio(divide(element.numerator, element.denominator), 1)
    if isinstance(element, float) and math.isfinite(element):
        return float(math.ceil(element) if is_ceiling else math.floor(element))
    return None


def rounded(number: float, dtype: int) -> float:
    with np.errstate(all="ignore"):
        return float(helper.tensor_dtype_to_np_dtype(dtype or TensorProto.DOUBLE).type(number))


def scaled(size: Dim, scale: Element) -> Dim | None:
    """`floor(size * scale)`, rounded as float32 arithmetic rounds it."""
    if isinstance(size, int) and isinstance(scale, float):
        exact = rounded(size * scale, TensorProto.FLOAT)
        return math.floor(exact) if math.isfinite(exact) else None
    ratio = _as_ratio(scale)
    return size * ratio.numerator // ratio.denominator if ratio and _is_exact(ratio) else None


def _compute_integers(facts: Facts, op_type: str, left: Dim, right: Dim) -> Dim | None:
    if op_type in _PLAIN:
        return facts.simplified(_PLAIN[op_type](left, right))
    if op_type in ("Min", "Max"):
        return facts.minimum(left, right) if op_type == "Min" else facts.maximum(left, right)
    if op_type == "Pow":
        return math.prod([left] * right) if isinstance(right, int) and 0 <= right <= 8 else None
    if right == 0:
        return None
    if op_type == "Mod":
        return left % right
    quotient = _truncated(facts, left, right)
    return quotient if op_type == "Div" or quotient is None else left - right * quotient


def _truncated(facts: Facts, dividend: Dim, divisor: Dim) -> Dim | None:
    """Integer division in ONNX rounds towards zero."""
    if (quotient := exact_quotient(dividend, divisor)) is not None:
        return quotient
    if facts.lowest(divisor) < 0:
        return _truncated(facts, -dividend, -divisor) if facts.highest(divisor) < 0 else None
    if facts.lowest(dividend + divisor) > 0 and facts.lowest(dividend) < 0:
        return facts.maximum(dividend // divisor, 0)
    return facts.maximum(dividend, 0) // divisor - facts.maximum(-dividend, 0) // divisor


def _in_range(number: Dim | None, dtype: int) -> Dim | None:
    """None for a result that would wrap around."""
    if isinstance(number, Expr):
        return number if dtype in _WIDE_INTEGERS and len(str(number)) <= _LONGEST_ELEMENT else None
    bits = dtypes.element_bits(dtype)
    if number is None or bits is None or dtype not in dtypes.INTEGERS:
        return None
    lowest = 0 if (dtypes.dtype_name(dtype) or "").startswith("u") else -(1 << (bits - 1))
    return number if lowest <= number < lowest + (1 << bits) else None


def _as_ratio(element: Element) -> Ratio | None:
    if isinstance(element, int | Expr):
        return Ratio(element)
    if not isinstance(element, float):
        return element
    ratio = Ratio(*element.as_integer_ratio()) if math.isfinite(element) else None
    return ratio if ratio and ratio.denominator <= _LARGEST_EXACT_DENOMINATOR else None


def _ratio(numerator: Dim, denominator: int) -> Element:
    if isinstance(numerator, int):
        return numerator / denominator
    return (
        Ratio(numerator, denominator)
        if len(str(numerator)) + denominator.bit_length() <= _LONGEST_ELEMENT
        else None
    )


def _is_exact(ratio: Ratio) -> bool:
    return ratio.denominator.bit_count() == 1


def _on_one_scale(left: Element, right: Element) -> tuple[Dim, Dim] | None:
    first, second = _as_ratio(left), _as_ratio(right)
    if first is None or second is None:
        return None
    return first.numerator * second.denominator, second.numerator * first.denominator


def _compute_ratios(facts: Facts, op_type: str, left: Ratio, right: Ratio) -> Element:
    common = left.denominator * right.denominator
    first, second = left.numerator * right.denominator, right.numerator * left.denominator
    if op_type in ("Add", "Sub", "Min", "Max") and (_is_exact(left) or _is_exact(right)):
        result = _compute_integers(facts, op_type, first, second)
        return None if result is None else _ratio(result, common)
    if not (_is_exact(left) and _is_exact(right)):
        return None
    if op_type == "Mul":
        return _ratio(left.numerator * right.numerator, common)
    if op_type == "Div" and (quotient := exact_quotient(first, second)) is not None:
        return _ratio(quotient, 1)
    return _ratio(first, second) if op_type == "Div" and isinstance(second, int) and second > 0 else None
