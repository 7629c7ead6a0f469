"""Types, values, attributes and names, in the few characters that a card has room for."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from onnx import AttributeProto, TensorProto

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import shorten, shorten_apart
from lsp_server.model.dtypes import dtype_name
from lsp_server.model.graph import Node, Value
from lsp_server.model.index import Model
from lsp_server.model.protos import attribute_value, stored_dtype, text_of
from lsp_server.model.tensor_data import TensorData
from lsp_server.operators.signatures import (
    DTYPE_ATTRIBUTES,
    Signature,
    default_of,
    parameter_at,
    standard_signature_of,
)
from lsp_server.shapes import Expr, TensorType, Type

_MOST_ELEMENTS = 8
_LONGEST_DIM = 28
_LONGEST_LIST = 44
_LONGEST_CHANGE = 44
_LEFT_OUT = Expr("…")
# These defaults depend on the rank, so the schemas do not state them.
_DEFAULT_ELEMENTS = {"dilations": 1, "strides": 1, "pads": 0, "output_padding": 0}


def type_phrase(kind: Type, is_brief: bool = False) -> str:
    """A brief phrase leaves out float32, the dtype of most tensors, and is empty when nothing is known."""
    if not isinstance(kind, TensorType):
        return str(kind)
    dtype = "" if is_brief and kind.dtype == TensorProto.FLOAT else dtype_name(kind.dtype) or ""
    if kind.shape is None:
        return f"{dtype}[...]" if kind.dtype else ""
    return dtype + _list_phrase(kind.shape) if kind.shape else f"{dtype} scalar".strip()


def change_phrase(before: Sequence[Type], kind: Type, is_brief: bool) -> str:
    """Nothing for a type that is among those `before`, and only the dtype if its shape is."""
    if kind in before or (is_brief and kind == TensorType(TensorProto.FLOAT, None)):
        return ""
    shapes = (each.shape for each in before if isinstance(each, TensorType))
    if isinstance(kind, TensorType) and kind.shape is not None and kind.shape in shapes:
        is_same = any(type_phrase(each) == type_phrase(kind) for each in before)
        return "" if is_same else dtype_name(kind.dtype) or ""
    return _short_phrase(kind) if is_brief else type_phrase(kind)


def _short_phrase(kind: Type) -> str:
    """The longest names and formulas give way whole, so that the fixed sizes stay."""
    while len(phrase := type_phrase(kind, is_brief=True)) > _LONGEST_CHANGE and isinstance(kind, TensorType):
        lengths = [0 if isinstance(dim, int | None) else len(str(dim)) for dim in kind.shape or ()]
        if max(lengths, default=0) <= 1:
            break
        dims = zip(kind.shape or (), lengths, strict=True)
        kind = TensorType(kind.dtype, tuple(_LEFT_OUT if size == max(lengths) else dim for dim, size in dims))
    return phrase


def stored_type(origin: Value) -> TensorType:
    assert origin.stored is not None
    return TensorType(stored_dtype(origin.stored), tuple(origin.stored.dims))


def stored_phrase(model: Model, origin: Value) -> str:
    stored = origin.stored
    return (
        _tensor_phrase(model, stored) if isinstance(stored, TensorProto) else type_phrase(stored_type(origin))
    )


def _tensor_phrase(model: Model, tensor: TensorProto) -> str:
    """The values of a small tensor, or its type where they are many or cannot be read."""
    data = TensorData(model, tensor)
    with suppress(OnnxLspError):
        if data.size <= 2 * _MOST_ELEMENTS:
            elements = data.read(0, data.size).tolist()
            return _list_phrase(elements) if tensor.dims else _element_phrase(elements[0])
    return type_phrase(TensorType(data.dtype, data.shape))


def computed_phrase(kind: Type) -> str:
    """What hidden shape arithmetic comes to."""
    if isinstance(kind, TensorType) and kind.values is not None:
        return _element_phrase(kind.values[0]) if kind.shape == () else _list_phrase(kind.values)
    return "from shapes"


def attribute_phrases(model: Model, node: Node, with_defaults: bool) -> Iterator[tuple[str, str]]:
    if node.op_type.startswith("TreeEnsemble") and not with_defaults:
        yield from _forest_phrases(node)
        return
    signature = standard_signature_of(node)
    for attribute in node.proto.attribute:
        name, value = text_of(attribute.name), attribute_value(attribute)
        if attribute.ref_attr_name:
            yield name, f"@{text_of(attribute.ref_attr_name)}"
        elif attribute.type in (AttributeProto.GRAPH, AttributeProto.GRAPHS):
            continue
        elif with_defaults or not _is_default(signature, name, value):
            is_dtype = name in DTYPE_ATTRIBUTES and isinstance(value, int)
            yield name, (is_dtype and dtype_name(value)) or _attribute_phrase(model, value)


def _forest_phrases(node: Node) -> Iterator[tuple[str, str]]:
    """The first few numbers of a forest's tables would say nothing."""
    lists = {
        "trees": node.attribute("tree_roots") or node.attribute("nodes_treeids"),
        "classes": node.attribute("classlabels_int64s") or node.attribute("classlabels_strings"),
    }
    return ((name, f"{len(set(entries)):,}") for name, entries in lists.items() if isinstance(entries, list))


def argument_name(node: Node, slot: int) -> str:
    signature = standard_signature_of(node)
    formal = signature.inputs if signature else ()
    if (found := parameter_at(formal, slot)) and found.option == "variadic":
        return f"{found.name}[{slot - len(formal) + 1}]"
    return found.name if found else f"input {slot}"


def local_name(name: str) -> str:
    """A name without the modules that it lies in."""
    return name.rstrip("/").rpartition("/")[2] or name


def distant_names(names: Iterable[str], limit: int) -> dict[str, str]:
    """Names as seen from other modules, where the likes of "Conv_output_0" alone would say nothing."""
    plain = {name: name.removesuffix("_output_0").strip("/") or name for name in names}
    if len(set(plain.values())) < len(plain):
        plain = {name: name for name in plain}
    short = shorten_apart(plain.values(), limit)
    return {name: short[each] for name, each in plain.items()}


def is_made_up(name: str, op_type: str) -> bool:
    """Whether an exporter made the name from the operator, a counter and perhaps a tensor's name."""
    return re.sub(r"^node_|_output_|[_.@\d]", "", name).lower().endswith(op_type.lower()) or not name.strip(
        "_0123456789"
    )


def _is_default(signature: Signature | None, name: str, value: object) -> bool:
    """A convolution's kernel defaults to the shape of its weight, which the card shows already."""
    if name == "kernel_shape" and signature and "Conv" in signature.name:
        return True
    if isinstance(value, list) and name in _DEFAULT_ELEMENTS:
        return all(element == _DEFAULT_ELEMENTS[name] for element in value)
    return (default := default_of(signature, name)) is not None and attribute_value(default) == value


def _attribute_phrase(model: Model, value: object) -> str:
    if isinstance(value, TensorProto):
        return _tensor_phrase(model, value)
    if isinstance(value, list):
        return _list_phrase(value)
    return _element_phrase(value)


def _list_phrase(elements: Sequence[object]) -> str:
    """A list that is too long for a card loses whole entries, so that no number is cut."""
    shown = list(map(_element_phrase, elements[:_MOST_ELEMENTS]))
    is_numeric = all(isinstance(element, int | float) for element in elements[:_MOST_ELEMENTS])
    while is_numeric and len(", ".join(shown)) > _LONGEST_LIST:
        shown.pop()
    return f"[{', '.join([*shown, '…'] if len(elements) > len(shown) else shown)}]"


def _element_phrase(element: object) -> str:
    if element is None:
        return "?"
    if isinstance(element, float):
        return f"{element:.4g}"
    # Exporters write the largest int64 for "up to the end".
    if isinstance(element, int) and abs(element) >= 2**63 - 2:
        return "max" if element > 0 else "min"
    return "…" if hasattr(element, "DESCRIPTOR") else shorten(str(element), _LONGEST_DIM)
