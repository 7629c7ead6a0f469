"""How names, strings and types are written."""

import re

from onnx import TensorShapeProto, TypeProto, ValueInfoProto

from lsp_server.base.wording import printable
from lsp_server.model.protos import text_of
from lsp_server.syntax.vocabulary import DTYPE_WORDS, TYPE_WORDS

# Our parser reads CR LF in a string as a line break, unless the CR is escaped.
_NEEDS_ESCAPE = re.compile(r'[\\"\r]')
_NOT_IN_IDENTIFIER = re.compile(r"[^A-Za-z0-9_]")
# onnx's parser takes these letters for a number unless a letter or a digit follows.
_LIKE_A_FLOAT = re.compile(r"(?:inf|infinity|nan)(?![a-z0-9])", re.IGNORECASE)


def is_identifier(text: str | bytes) -> bool:
    return isinstance(text, str) and text.isidentifier() and text.isascii()


def print_string(text: str | bytes, exact: bool = False) -> str:
    """The syntax has no escape for control characters. Unless `exact`, they are spelled out instead."""
    text = text_of(text)
    if text.isprintable() and '"' not in text and "\\" not in text and "##" not in text:
        return f'"{text}"'
    return '"' + _NEEDS_ESCAPE.sub(r"\\\g<0>", text if exact else printable(text)) + '"'


def print_name(name: str | bytes, exact: bool = False) -> str:
    if isinstance(name, str) and name.isidentifier() and name.isascii() and name not in TYPE_WORDS:
        return name
    return print_string(name, exact)


def print_operator(domain: str | bytes, op_type: str | bytes, exact: bool = False) -> str:
    return f"{_dotted(domain, exact)}.{print_name(op_type, exact)}" if domain else print_name(op_type, exact)


def subgraph_name(name: str | bytes) -> str:
    """The nearest name that onnx's parser accepts for a subgraph, where a quoted one would be a string."""
    word = _NOT_IN_IDENTIFIER.sub("_", text_of(name))
    is_usable = word.isidentifier() and word not in TYPE_WORDS and not _LIKE_A_FLOAT.match(word)
    return word if is_usable else f"graph_{word}".rstrip("_")


def print_dtype(dtype: int) -> str:
    return DTYPE_WORDS.get(dtype, "undefined")


def print_type(of_type: TypeProto, exact: bool = False) -> str:
    """Empty for a type that says nothing."""
    match of_type.WhichOneof("value"):
        case "tensor_type":
            return _tensor_type(of_type.tensor_type, exact)
        case "sparse_tensor_type":
            return f"sparse_tensor({_tensor_type(of_type.sparse_tensor_type, exact)})"
        case "sequence_type":
            return f"seq({print_type(of_type.sequence_type.elem_type, exact)})"
        case "optional_type":
            return f"optional({print_type(of_type.optional_type.elem_type, exact)})"
        case "map_type":
            key, value = of_type.map_type.key_type, of_type.map_type.value_type
            return f"map({print_dtype(key)}, {print_type(value, exact)})"
        case "opaque_type":
            domain, name = of_type.opaque_type.domain, of_type.opaque_type.name
            parts = [domain, name] if domain else [name] if name else []
            return f"opaque({', '.join(_dotted(part, exact) for part in parts)})"
    return ""


def print_value_info(info: ValueInfoProto, exact: bool = False) -> str:
    return f"{print_type(info.type, exact)} {print_name(info.name, exact)}".lstrip()


def _dotted(name: str | bytes, exact: bool) -> str:
    is_plain = isinstance(name, str) and all(map(is_identifier, name.split(".")))
    return text_of(name) if is_plain else print_string(name, exact)


def _tensor_type(of_type: TypeProto.Tensor | TypeProto.SparseTensor, exact: bool) -> str:
    dims = ", ".join([_dim(dim, exact) for dim in of_type.shape.dim[:]])
    is_scalar = not dims and of_type.HasField("shape")
    return print_dtype(of_type.elem_type) + ("" if is_scalar else f"[{dims}]")


def _dim(dim: TensorShapeProto.Dimension, exact: bool) -> str:
    match dim.WhichOneof("value"):
        case "dim_value":
            return str(dim.dim_value)
        case "dim_param":
            return dim.dim_param if is_identifier(dim.dim_param) else print_string(dim.dim_param, exact)
    return "?"
