"""Operators that make a tensor from sizes or attributes, and those that read sizes."""

import math

from onnx import AttributeProto, TensorProto

from lsp_server.model import dtypes
from lsp_server.model.protos import constant_tensor
from lsp_server.shapes import folding
from lsp_server.shapes.call import Call, Output, Rule
from lsp_server.shapes.dims import Dim, Expr, ceiling_quotient, product
from lsp_server.shapes.faults import Fault, Undecided
from lsp_server.shapes.requirements import (
    positive_attribute,
    require_at_least,
    require_axis,
    require_count,
    require_rank,
    require_rank_from,
)
from lsp_server.shapes.stored import stored_type
from lsp_server.shapes.types import Element, PartialShape, Ratio, TensorType


def requested_shape(call: Call, slot: int) -> PartialShape:
    """The sizes in an input, none of which may be negative."""
    sizes = call.sizes(slot)
    for size in sizes:
        if size is not None and not (isinstance(size, int) and size >= 0):
            require_at_least(
                call, size, 0, Fault(f"take its sizes from {{{slot}}}", f"{size} is negative", (size,))
            )
    return tuple(sizes)


def _constant(call: Call) -> Output:
    if len(call.attributes) != 1:
        raise Undecided
    ((name, attribute),) = call.attributes.items()
    if attribute.name != name:
        attribute = AttributeProto.FromString(attribute.SerializeToString())
        attribute.name = name
    tensor = constant_tensor(attribute)
    return None if tensor is None else stored_type(call.scope.model, tensor)


def _constant_of_shape(call: Call) -> Output:
    filler = TensorType(TensorProto.FLOAT, (1,), (0.0,))
    if "value" in call.attributes:
        filler = stored_type(call.scope.model, call.attribute("value", AttributeProto.TENSOR).t)
    try:
        require_rank_from(call, 0, 1)
        shape = requested_shape(call, 0)
    except Undecided:
        return TensorType(filler.dtype)
    if filler.values and len(filler.values) == 1 and folding.fits(filler.dtype, shape):
        return folding.of_elements(filler.dtype, shape, folding.stretched(filler, shape))
    return TensorType(filler.dtype, shape, None, folding.extremes_of(filler))


def _shape(call: Call) -> Output:
    if (shape := call.known_shape(0)) is None:
        return (None,)
    sizes = shape[call.integer("start", 0) : call.integer("end", len(shape))]
    return TensorType(TensorProto.INT64, (len(sizes),), sizes)


def _size(call: Call) -> Output:
    shape = call.known_shape(0)
    return TensorType(TensorProto.INT64, (), None if shape is None else (product(shape),))


def _whole(element: Element) -> Dim | None:
    if isinstance(element, float):
        return int(element) if element.is_integer() else None
    if isinstance(element, Ratio):
        return element.numerator if element.denominator == 1 else None
    return element


def range_of(call: Call) -> Output:
    for slot in range(3):
        require_count(call, slot, 1, against=slot)
    dtype = call.tensor(0).dtype or call.tensor(1).dtype
    elements = [call.first_element(slot) if call.has(slot) else 1 for slot in range(3)]
    start, limit, step = map(_whole, elements)
    if step == 0:
        raise Fault("step by {2}", "it is 0")
    if start is None or limit is None or not isinstance(step, int):
        return TensorType(dtype, (_float_range_length(*elements),))
    span = limit - start if step > 0 else start - limit
    length = call.facts.maximum(ceiling_quotient(span, abs(step)), 0)
    if dtype not in dtypes.INTEGERS:
        return TensorType(dtype, (length,))
    if isinstance(length, int) and folding.fits(dtype, (length,)):
        return TensorType(dtype, (length,), tuple(start + index * step for index in range(length)))
    last = start + (length - 1) * step
    return TensorType(dtype, (length,), None, (start, last) if step > 0 else (last, start))


def _float_range_length(start: Element, limit: Element, step: Element) -> int | None:
    if not (isinstance(start, float) and isinstance(limit, float) and isinstance(step, float)):
        return None
    steps = (limit - start) / step
    # Close to a whole number of steps, the length depends on how the runtime rounds.
    is_clear = math.isfinite(steps) and (steps.is_integer() or abs(steps - round(steps)) > 1e-3)
    return max(math.ceil(steps), 0) if is_clear else None


def _like(call: Call) -> Output:
    if call.node.op_type == "EyeLike" and call.known_shape(0) is not None:
        require_rank(call, 0, 2)
    return TensorType(dtypes.known_dtype(call.integer("dtype", call.tensor(0).dtype)), call.known_shape(0))


def _multinomial(call: Call) -> Output:
    batch, classes = require_rank(call, 0, 2)
    if 0 in (batch, classes):
        call.warn("draw from {0} in onnxruntime", "it is empty")
    dtype = dtypes.known_dtype(call.integer("dtype", TensorProto.INT32))
    return TensorType(dtype, (batch, positive_attribute(call, "sample_size", 1)))


def _one_hot(call: Call) -> Output:
    require_count(call, 1, 1, against=1)
    require_count(call, 2, 2, against=2)
    indices = call.shape(0)
    axis = require_axis(call.integer("axis", -1), len(indices) + 1)
    depth = folding.convert(call.facts, call.first_element(1), TensorProto.INT64)
    if isinstance(depth, int) and depth < 1:
        raise Fault("use {1} as its depth", f"{depth} is less than 1")
    shape = (*indices[:axis], depth if isinstance(depth, int | Expr) else None, *indices[axis:])
    hot, choices = call.scalar(0), call.tensor(2)
    if (
        isinstance(hot, int)
        and isinstance(depth, int)
        and choices.values
        and folding.fits(choices.dtype, shape)
        and hot >= 0
    ):
        # PyTorch builds the counts of `repeat_interleave` this way.
        return folding.of_elements(
            choices.dtype, shape, [choices.values[place == hot] for place in range(depth)]
        )
    return shape


RULES: dict[str, Rule] = {
    "Bernoulli EyeLike RandomNormalLike RandomUniformLike": _like,
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "Multinomial": _multinomial,
    "OneHot": _one_hot,
    "Range": range_of,
    "Shape": _shape,
    "Size": _size,
}
