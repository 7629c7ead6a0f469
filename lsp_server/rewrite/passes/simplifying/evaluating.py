"""Runs one node with `onnx.reference`, where that is known to give what onnxruntime gives.

The tests hold every operator here to that. They differ on much else, such as old opsets of Softmax, Resize
and pooling. Random operators and those of quantization are left out on purpose.
"""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, NodeProto, ValueInfoProto, helper, numpy_helper

from lsp_server.base.wording import printable, shorten
from lsp_server.model import dtypes
from lsp_server.model.graph import Node, Value
from lsp_server.model.tensor_data import TensorData
from lsp_server.rewrite.drafting.facts import Facts, Refusal

_MOVING = frozenset(
    {"Concat", "ConstantOfShape", "Expand", "Flatten", "Gather", "GatherElements", "GatherND", "Pad"}
    | {"Reshape", "ScatterND", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Trilu", "Unsqueeze"}
)
_CHOOSING = frozenset({"Clip", "Max", "Min", "ReduceMax", "ReduceMin", "Relu", "Sign", "Where"})
_SUMMING = frozenset({"CumSum", "MatMul", "ReduceMean", "ReduceProd", "ReduceSum", "ReduceL2", "Sum"})
_CURVES = frozenset({"Cos", "Exp", "Log", "Pow", "Reciprocal", "Sigmoid", "Sin", "Sqrt", "Tanh"})
FOLDED_OPERATORS = frozenset(
    {"Abs", "Add", "Cast", "Ceil", "Div", "Floor", "Mod", "Mul", "Neg", "NonZero", "Range", "Round", "Sub"}
    | {"And", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Not", "Or", "Xor"}
    | {*_MOVING, *_CHOOSING, *_SUMMING, *_CURVES}
)
_ON_FLOATS_ONLY = _CURVES | {"ReduceMean", "ReduceL2"}
_LARGEST_SUMMAND = np.float64(1e15)
_MOST_LOOPED_ELEMENTS = 1 << 16
_LOOPED_IN_PYTHON = ("GatherElements", "GatherND", "ScatterND", "Sigmoid")

_Array = NDArray[Any]


def evaluate(facts: Facts, node: Node, inputs: Mapping[Value, _Array]) -> dict[Value, _Array]:
    if reason := _disagreement(node, [inputs[value] for value in node.inputs if value]):
        raise Refusal(reason)
    outputs = _run(facts, node, inputs)
    results = {value: np.asarray(array) for value, array in zip(node.outputs, outputs, strict=False) if value}
    for value in filter(None, node.outputs):
        kind, array = facts.type_of(value), results.get(value)
        if array is None or array.dtype.name != dtypes.dtype_name(kind.dtype) or not _is_plain(array):
            raise Refusal("onnx's reference gives it another dtype")
        if array.shape != kind.shape and not node.is_op("NonZero"):
            raise Refusal("onnx's reference gives it another shape")
    if node.op_type not in _MOVING and not all(map(_is_finite, results.values())):
        # Runtimes may compute float16 in a wider type, and differ in what they make of a NaN.
        is_narrow = any(array.dtype == np.float16 for array in results.values())
        if is_narrow or any(np.isnan(array).any() for array in results.values()):
            raise Refusal("its result is not finite")
    return results


def _run(facts: Facts, node: Node, inputs: Mapping[Value, _Array]) -> Any:
    from onnx.reference import ReferenceEvaluator

    proto = NodeProto(op_type=node.op_type, input=node.input_names, attribute=node.proto.attribute)
    proto.output.extend(f"{slot}:{node.subject}" for slot in range(len(node.outputs)))
    for attribute in proto.attribute:
        if attribute.HasField("t"):
            attribute.t.CopyFrom(numpy_helper.from_array(TensorData(facts.model, attribute.t).array()))
    graph = GraphProto(node=[proto], output=[ValueInfoProto(name=name) for name in proto.output])
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            evaluator = ReferenceEvaluator(graph, opsets={"": node.opset or 0})
            return evaluator.run(None, {value.name: array for value, array in inputs.items()})
    # It raises all kinds of errors for what it lacks.
    except Exception as error:
        raise Refusal(f"onnx's reference cannot run it: {printable(shorten(str(error), 120))}") from error


def _disagreement(node: Node, arrays: list[_Array]) -> str | None:
    """Why runtimes may not agree on the result."""
    first, op_type = arrays[0], node.op_type
    if not all(map(_is_plain, arrays)):
        return "only booleans, integers, float16, float32 and float64 are computed in advance"
    if op_type in _LOOPED_IN_PYTHON and max(array.size for array in arrays) > _MOST_LOOPED_ELEMENTS:
        return "onnx's reference would take too long"
    if op_type == "ScatterND" and node.attribute("reduction", "none") != "none":
        return "runtimes differ on its reductions"
    if op_type in _MOVING:
        return None
    floats = [array for array in arrays if array.dtype.kind == "f"]
    if any(np.isnan(array).any() for array in floats):
        return "runtimes differ on NaN"
    if op_type in _CHOOSING and any((np.signbit(array) & (array == 0)).any() for array in floats):
        return "runtimes differ on the sign of zero"
    if op_type in _ON_FLOATS_ONLY and first.dtype.kind != "f":
        return "runtimes differ in how they round integers"
    if op_type in _SUMMING | _CHOOSING and not all(array.size for array in arrays):
        return "runtimes differ on empty tensors"
    if op_type in _SUMMING and any(np.abs(array).max() > _LARGEST_SUMMAND for array in floats):
        return "runtimes differ in when a sum overflows"
    if op_type == "Cast" and first.dtype.kind == "f" and (to := node.integer("to")) in dtypes.INTEGERS:
        kind = helper.tensor_dtype_to_np_dtype(to)
        if not (np.trunc(first).astype(np.float64) == _quietly_as(first, kind)).all():
            return "runtimes differ on numbers that the new dtype cannot hold"
    return None


def _quietly_as(array: _Array, dtype: np.dtype[Any]) -> _Array:
    with np.errstate(all="ignore"):
        return array.astype(dtype)


def _is_plain(array: _Array) -> bool:
    return array.dtype.kind in "biuf" and array.dtype.isbuiltin == 1


def _is_finite(array: _Array) -> bool:
    return array.dtype.kind != "f" or bool(np.isfinite(array).all())
