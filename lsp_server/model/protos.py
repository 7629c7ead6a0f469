"""Tolerant access to the fields of onnx's protos."""

import math
from collections.abc import Sequence
from typing import Any

from onnx import AttributeProto, GraphProto, SparseTensorProto, TensorProto, helper

from lsp_server.base.wording import with_article
from lsp_server.model import limits

_MAY_HOLD_GRAPHS = (AttributeProto.GRAPH, AttributeProto.GRAPHS, AttributeProto.UNDEFINED)
# For each attribute of Constant that is not a tensor: its element type, and the tensor's field for it.
_CONSTANT_FORMS = {
    "value_float": (AttributeProto.FLOAT, TensorProto.FLOAT, "float_data"),
    "value_floats": (AttributeProto.FLOATS, TensorProto.FLOAT, "float_data"),
    "value_int": (AttributeProto.INT, TensorProto.INT64, "int64_data"),
    "value_ints": (AttributeProto.INTS, TensorProto.INT64, "int64_data"),
    "value_string": (AttributeProto.STRING, TensorProto.STRING, "string_data"),
    "value_strings": (AttributeProto.STRINGS, TensorProto.STRING, "string_data"),
}


def text_of(name: str | bytes) -> str:
    """A string field of a proto. The runtime gives bytes for one that is not UTF-8."""
    return name if isinstance(name, str) else name.decode("utf-8", "backslashreplace")


def domain_of(domain: str | bytes) -> str:
    """The default domain has two spellings. We use the empty one."""
    return "" if domain == "ai.onnx" else text_of(domain)


def element_count(dims: Sequence[int]) -> int:
    """0 when a dim is negative. Past the limit on rank, a count too large for any file may come out short."""
    if min(dims, default=1) <= 0:
        return 0
    return math.prod([size for size in dims if size > 1][: limits.RANK.most])


def attribute_value(attribute: AttributeProto) -> Any:
    """The value, with strings decoded. None for an attribute that has no type or refers to another."""
    if attribute.ref_attr_name:
        return None
    if attribute.type == AttributeProto.STRING:
        return text_of(attribute.s)
    if attribute.type == AttributeProto.STRINGS:
        return list(map(text_of, attribute.strings))
    return helper.get_attribute_value(attribute)


def graphs_in(attribute: AttributeProto) -> Sequence[GraphProto]:
    """A graph in an attribute that claims to hold something else is no part of the model."""
    if attribute.type not in _MAY_HOLD_GRAPHS:
        return ()
    return [attribute.g] if attribute.HasField("g") else attribute.graphs


def constant_tensor(attribute: AttributeProto) -> TensorProto | SparseTensorProto | None:
    """The tensor that an attribute of a Constant node stands for."""
    if attribute.HasField("t"):
        return attribute.t
    if attribute.HasField("sparse_tensor"):
        return attribute.sparse_tensor
    form = _CONSTANT_FORMS.get(attribute.name)
    if form is None or form[0] != attribute.type or attribute.ref_attr_name:
        return None
    value = helper.get_attribute_value(attribute)
    is_list = isinstance(value, list)
    tensor = TensorProto(data_type=form[1], dims=[len(value)] if is_list else [])
    getattr(tensor, form[2]).extend(value if is_list else [value])
    return tensor


def attribute_type_name(kind: int) -> str:
    """Such as "a float" or "a list of integers"."""
    if kind == AttributeProto.UNDEFINED:
        return "untyped"
    noun = AttributeProto.AttributeType.Name(kind).lower().replace("_proto", "").replace("_", " ")
    noun = noun.replace("int", "integer")
    return f"a list of {noun}" if noun.endswith("s") else with_article(noun)


def stored_dtype(tensor: TensorProto | SparseTensorProto) -> int:
    return tensor.data_type if isinstance(tensor, TensorProto) else tensor.values.data_type
