"""Fits a draft's arguments to an operator's signature at one opset."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from lsp_server.base.wording import printable, quote
from lsp_server.model import dtypes
from lsp_server.model.protos import attribute_value
from lsp_server.operators.signatures import Signature, standard_signature, standard_versions
from lsp_server.rewrite.drafting.facts import Refusal


def require_signature(domain: str, op_type: str, opset: int) -> Signature | None:
    """None for an operator that onnx knows at no opset."""
    signature = standard_signature(domain, op_type, opset)
    if signature is not None and not signature.is_deprecated:
        return signature
    if later := [version for version in standard_versions(domain, op_type) if version > opset]:
        advice = "" if domain else f". `--opset {later[0]}` upgrades it"
        raise Refusal(f"{op_type} needs opset {later[0]}, and the model has opset {opset}{advice}")
    if signature is not None:
        raise Refusal(f"{op_type} no longer exists at opset {opset}")
    return None


def make_attribute(signature: Signature | None, name: str, value: Any) -> AttributeProto:
    declared = signature.attributes.get(name) if signature else None
    if signature and declared is None:
        raise Refusal(f"{signature.name} has no attribute {quote(name)} at the model's opset")
    kind: Any = declared.kind if declared else None
    try:
        attribute = helper.make_attribute(name, _attribute_content(kind, value), attr_type=kind)
    # onnx asserts that a list is given where one is needed.
    except (TypeError, ValueError, OverflowError, AssertionError, NotImplementedError) as error:
        raise Refusal(f"the attribute {quote(name)} cannot be {printable(str(value))[:60]}") from error
    if kind == AttributeProto.FLOAT and np.isinf(attribute_value(attribute)) and np.isfinite(value).all():
        raise Refusal(f"{value} is too large for the attribute {quote(name)}")
    return attribute


def _attribute_content(kind: int | None, value: Any) -> Any:
    if kind == AttributeProto.INT and isinstance(value, str):
        return dtypes.dtype_named(value) or value
    if isinstance(value, TensorProto):
        return value
    array = np.asarray(value)
    match kind:
        case AttributeProto.TENSOR:
            is_plain_float = array.dtype == np.float64 and not isinstance(value, np.ndarray)
            return numpy_helper.from_array(array.astype(np.float32) if is_plain_float else array)
        case AttributeProto.FLOAT:
            return float(array.item())
        case AttributeProto.FLOATS:
            return array.astype(np.float64).ravel().tolist()
        case AttributeProto.INT:
            return converted(array, TensorProto.INT64).item()
        case AttributeProto.INTS:
            return converted(array, TensorProto.INT64).ravel().tolist()
    return array.tolist()


def converted(value: Any, dtype: int) -> NDArray[Any]:
    """`value` as an array of `dtype`. Rounding a float is the only loss that is allowed."""
    try:
        source = np.asarray(value)
        if dtype == TensorProto.STRING and not all(isinstance(item, str) for item in source.flat):
            raise Refusal("a constant of the replacement is not made of strings")
        if dtype != TensorProto.STRING and source.dtype.kind in "OUS":
            raise Refusal("a constant of the replacement is not made of known numbers")
        with np.errstate(all="ignore"):
            result = source.astype(helper.tensor_dtype_to_np_dtype(dtype), copy=False)
    except (TypeError, ValueError, KeyError) as error:
        raise Refusal("a constant of the replacement is not an array of numbers") from error
    if result is source or dtype == TensorProto.STRING:
        return result
    is_float = dtype in dtypes.FLOATS
    if not (
        np.array_equal(np.isfinite(result), np.isfinite(source)) if is_float else (result == source).all()
    ):
        shown = source.item() if source.size == 1 else "a computed constant"
        raise Refusal(f"{shown} does not fit in {dtypes.dtype_name(dtype)}")
    return result
