"""Fits arguments to an operator's signature at one opset."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto, TensorProto, defs, helper, numpy_helper

from lsp_server.base.wording import printable, quote
from lsp_server.model import dtypes
from lsp_server.model.protos import attribute_value
from lsp_server.model.schemas import find_schema
from lsp_server.rewrite.drafting.facts import Refusal

Formal = defs.OpSchema.FormalParameter
_Option = defs.OpSchema.FormalParameterOption


def require_schema(domain: str, op_type: str, opset: int) -> defs.OpSchema | None:
    """None for an operator that onnx knows at no opset."""
    schema = find_schema(domain, op_type, opset)
    if schema is not None and not schema.deprecated:
        return schema
    later = [
        s.since_version for s in history_of(domain, op_type) if s.since_version > opset and not s.deprecated
    ]
    if later:
        advice = "" if domain else f". `--opset {min(later)}` upgrades it"
        raise Refusal(f"{op_type} needs opset {min(later)}, and the model has opset {opset}{advice}")
    if schema is not None:
        raise Refusal(f"{op_type} no longer exists at opset {opset}")
    return None


def history_of(domain: str, op_type: str) -> Sequence[defs.OpSchema]:
    """Every version of an operator, oldest first."""
    return _histories().get((domain, op_type), ())


def operator_names(domain: str) -> list[str]:
    return [name for its_domain, name in _histories() if its_domain == domain]


@cache
def _histories() -> Mapping[tuple[str, str], Sequence[defs.OpSchema]]:
    histories: dict[tuple[str, str], list[defs.OpSchema]] = {}
    for schema in sorted(defs.get_all_schemas_with_history(), key=lambda schema: schema.since_version):
        histories.setdefault((schema.domain, schema.name), []).append(schema)
    return histories


def input_slot(schema: defs.OpSchema | None, keyword: str) -> int | None:
    """The input that a keyword names. Many attributes, such as `axes`, became inputs in later opsets."""
    if schema is None or keyword in schema.attributes:
        return None
    return next((slot for slot, formal in enumerate(schema.inputs) if formal.name.lower() == keyword), None)


def formal_at(formals: Sequence[Formal], slot: int) -> Formal | None:
    if slot < len(formals):
        return formals[slot]
    return formals[-1] if formals and is_variadic(formals[-1]) else None


def is_variadic(formal: Formal) -> bool:
    return formal.option == _Option.Variadic


def is_optional(formal: Formal) -> bool:
    return formal.option == _Option.Optional


def allowed_dtypes(formal: Formal) -> Sequence[int]:
    return _dtypes_among(frozenset(formal.types))


@cache
def _dtypes_among(kinds: frozenset[str]) -> Sequence[int]:
    names = (kind[len("tensor(") : -1].upper() for kind in kinds if kind.startswith("tensor("))
    return sorted(map(TensorProto.DataType.Value, names))


def default_of(schema: defs.OpSchema | None, name: str) -> AttributeProto | None:
    declared = schema.attributes.get(name) if schema else None
    return declared.default_value if declared and declared.default_value.type else None


def attribute_kind(declared: defs.OpSchema.Attribute) -> int:
    """Its type as an `AttributeProto.AttributeType`."""
    native: Any = declared.type
    return int(native.value)


def make_attribute(schema: defs.OpSchema | None, name: str, value: Any) -> AttributeProto:
    declared = schema.attributes.get(name) if schema else None
    if schema and declared is None:
        raise Refusal(f"{schema.name} has no attribute {quote(name)} at the model's opset")
    kind: Any = attribute_kind(declared) if declared else None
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
