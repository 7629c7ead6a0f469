"""Reads numbers, types and the values of tensors."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from onnx import TensorProto, TensorShapeProto, TypeProto, helper

from lsp_server.base.text import Span
from lsp_server.base.wording import closest, quote, shorten
from lsp_server.base.work import checkpoint
from lsp_server.model.dtypes import FLOATS
from lsp_server.syntax.cursor import Cursor, Mismatch
from lsp_server.syntax.lexer import NAME, NUMBER
from lsp_server.syntax.vocabulary import CONTAINER_WORDS, DTYPE_WORDS, DTYPES, FLOAT_WORDS, TYPE_WORDS

_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103
# Weights are long lists of plain numbers, which are read many at a time.
_RUN_OF_NUMBERS = re.compile(r"(?:\s*+-?[0-9]++(?:\.[0-9]*+)?(?:[eE][+-]?[0-9]++)?\s*+,){8,4096}", re.ASCII)
_DTYPE_SLIPS = {"float32": "float", "float64": "double", "half": "float16", "int": "int64", "long": "int64"}


class NumberKind(NamedTuple):
    """A kind of number. `convert` raises `ValueError` for a word that is not one."""

    description: str
    convert: Callable[[str], Any]


def _integer(description: str, least: int, most: int) -> NumberKind:
    def convert(word: str) -> int:
        if not least <= (value := int(word)) <= most:
            raise ValueError(word)
        return value

    return NumberKind(description, convert)


def _double(word: str) -> float:
    if math.isinf(value := float(word)) and not word[-1].isalpha():
        raise ValueError(word)
    return value


def _single(word: str) -> float:
    value = _double(word)
    # Rounding to a double may land halfway between two singles, and the second rounding then goes astray.
    if math.frexp(value)[0] * 2**25 % 2 == 1 and (exact := Decimal(word.strip())) != Decimal(value):
        value = math.nextafter(value, math.inf if exact > Decimal(value) else -math.inf)
    if _FLOAT32_OVERFLOW <= abs(value) < math.inf:
        raise ValueError(word)
    return value


INT64 = _integer("a 64-bit integer", -(2**63), 2**63 - 1)
FLOAT32 = NumberKind("a number that fits a float", _single)
_FIELD_NUMBERS = {
    "int32_data": _integer("a 32-bit integer", -(2**31), 2**31 - 1),
    "int64_data": INT64,
    "uint64_data": _integer("an unsigned 64-bit integer", 0, 2**64 - 1),
    "float_data": FLOAT32,
    "double_data": NumberKind("a number that fits a double", _double),
}


def read_number(cursor: Cursor, number: NumberKind) -> Any:
    if cursor.kind != NUMBER and cursor.token.lower() not in FLOAT_WORDS:
        raise cursor.expected(number.description)
    try:
        value = number.convert(cursor.token)
    except ValueError:
        raise cursor.expected(number.description) from None
    cursor.advance()
    return value


def read_type(cursor: Cursor, into: TypeProto) -> None:
    word = cursor.token
    if word not in CONTAINER_WORDS:
        _read_tensor_type(cursor, into.tensor_type)
        return
    cursor.advance()
    cursor.expect("(")
    if word == "sparse_tensor":
        _read_tensor_type(cursor, into.sparse_tensor_type)
    elif word == "opaque":
        _read_opaque(cursor, into.opaque_type)
    elif word == "map":
        into.map_type.SetInParent()
        if key_type := _read_dtype(cursor):
            into.map_type.key_type = key_type
        cursor.expect(",")
        _read_element_type(cursor, into.map_type.value_type)
    else:
        container = into.sequence_type if word == "seq" else into.optional_type
        container.SetInParent()
        _read_element_type(cursor, container.elem_type)
    cursor.expect(")")


def unknown_type(cursor: Cursor, word: str, span: Span) -> Mismatch:
    meant = _DTYPE_SLIPS.get(word) or closest(word[:40], sorted(TYPE_WORDS))
    advice = f". Did you mean {quote(meant)}?" if meant else ""
    return cursor.fault(f"{quote(shorten(word, 40))} is not a type{advice}", span)


def read_tensor(cursor: Cursor, into: TensorProto, of_type: TypeProto, type_span: Span) -> None:
    """Reads values in braces, or the entries of external data in square brackets."""
    tensor_type = of_type.tensor_type
    into.data_type = tensor_type.elem_type
    if tensor_type.HasField("shape") and all(dim.HasField("dim_value") for dim in tensor_type.shape.dim):
        into.dims.extend([dim.dim_value for dim in tensor_type.shape.dim])
    else:
        cursor.fault("A tensor with values needs a tensor type whose dims are all numbers", type_span)
    if cursor.token == "{":
        _read_values(cursor, into)
    elif cursor.token == "[":
        into.data_location = TensorProto.EXTERNAL
        cursor.entries("[", lambda: read_pair(cursor, into.external_data), may_be_empty=False)


def read_pair(cursor: Cursor, into: Any) -> None:
    """Adds an entry such as `"key": "value"` to a list of `StringStringEntryProto`."""
    key = cursor.string()
    cursor.expect(":")
    into.add(key=key, value=cursor.string())


def _read_dtype(cursor: Cursor) -> int:
    if (dtype := DTYPES.get(cursor.token)) is None:
        if cursor.kind == NAME:
            raise unknown_type(cursor, cursor.token, Span(cursor.start, cursor.end))
        raise cursor.expected("an element type, such as float")
    cursor.advance()
    return dtype


def _read_element_type(cursor: Cursor, into: TypeProto) -> None:
    if cursor.token != ")":
        with cursor.nested():
            read_type(cursor, into)


def _read_tensor_type(cursor: Cursor, into: TypeProto.Tensor | TypeProto.SparseTensor) -> None:
    into.SetInParent()
    if dtype := _read_dtype(cursor):
        into.elem_type = dtype
    if cursor.token == "[":
        # Empty brackets mean that the rank is unknown, and no brackets mean a scalar.
        cursor.entries("[", lambda: _read_dim(cursor, into.shape.dim.add()))
    else:
        into.shape.SetInParent()


def _read_dim(cursor: Cursor, into: TensorShapeProto.Dimension) -> None:
    if cursor.kind == NUMBER:
        into.dim_value = read_number(cursor, INT64)
    elif not cursor.take("?"):
        into.dim_param = cursor.name("a size, a name or '?'")


def _read_opaque(cursor: Cursor, into: TypeProto.Opaque) -> None:
    def dotted_name() -> str:
        parts = [cursor.name()]
        while cursor.take("."):
            parts.append(cursor.name())
        return ".".join(parts)

    into.SetInParent()
    if cursor.token == ")":
        return
    first = dotted_name()
    if not cursor.take(","):
        into.name = first
        return
    into.domain = first
    if cursor.token != ")":
        into.name = dotted_name()


def _read_values(cursor: Cursor, into: TensorProto) -> None:
    if into.data_type == TensorProto.UNDEFINED:
        cursor.entries("{", lambda: _refuse_value(cursor))
    elif into.data_type == TensorProto.STRING:
        cursor.entries("{", lambda: into.string_data.append(cursor.string().encode()))
    else:
        field = helper.tensor_dtype_to_field(into.data_type)
        number, values = _FIELD_NUMBERS[field], getattr(into, field)
        if field == "int32_data" and into.data_type in FLOATS:
            number = number._replace(description=f"the bits of a {DTYPE_WORDS[into.data_type]} as an integer")
        cursor.entries("{", lambda: _read_numbers(cursor, number, values))


def _refuse_value(cursor: Cursor) -> None:
    raise cursor.fault("A tensor without an element type cannot have values")


def _read_numbers(cursor: Cursor, number: NumberKind, into: Any) -> None:
    """Adds one number to a repeated field, or a long run of them with the commas between."""
    while cursor.kind == NUMBER and (run := _RUN_OF_NUMBERS.match(cursor.text, cursor.start)):
        checkpoint()
        try:
            into.extend(list(map(number.convert, run[0].split(",")[:-1])))
        except ValueError:
            _find_bad_number(cursor, number)
        # Past the most faults that are reported, the cursor has gone to the end and must stay there.
        cursor.jump_to(max(run.end(), cursor.start))
    into.append(read_number(cursor, number))


def _find_bad_number(cursor: Cursor, number: NumberKind) -> None:
    with suppress(Mismatch):
        while True:
            read_number(cursor, number)
            cursor.expect(",")
