"""Reads what follows the name of an attribute."""

from collections.abc import Callable

from onnx import AttributeProto, GraphProto, TensorProto, TypeProto

from lsp_server.base.text import Span
from lsp_server.syntax.cursor import Cursor
from lsp_server.syntax.lexer import NAME, NUMBER, STRING, Lexer
from lsp_server.syntax.literals import FLOAT32, INT64, read_number, read_tensor, read_type, unknown_type
from lsp_server.syntax.vocabulary import (
    ATTRIBUTE_TYPE_WORDS,
    ATTRIBUTE_TYPES,
    ELEMENT_TYPES,
    FLOAT_WORDS,
    LIST_TYPES,
    TYPE_WORDS,
)

ReadGraph = Callable[[GraphProto, int], None]
"""Reads a subgraph, given its place among the graphs of the attribute."""


def read_attribute(cursor: Cursor, into: AttributeProto, read_graph: ReadGraph) -> None:
    if cursor.take(":"):
        if cursor.token not in ATTRIBUTE_TYPES:
            raise cursor.expected("the type of an attribute, such as int, ints, float or string")
        into.type = ATTRIBUTE_TYPES[cursor.token]
        cursor.advance()
    cursor.expect("=")
    if cursor.at_next_node():
        raise cursor.expected("a value")
    if cursor.take("@"):
        into.ref_attr_name = cursor.name("the name of one of the function's attributes")
    elif cursor.token == "[":
        _read_list(cursor, into, read_graph)
    else:
        into.type = _read_value(cursor, into, read_graph, into.type, in_list=False)


def _read_list(cursor: Cursor, into: AttributeProto, read_graph: ReadGraph) -> None:
    def read_element() -> None:
        expected = ELEMENT_TYPES.get(into.type, into.type)
        into.type = LIST_TYPES[_read_value(cursor, into, read_graph, expected, in_list=True)]

    span = cursor.entries("[", read_element)
    if into.type not in ELEMENT_TYPES:
        cursor.fault("An empty list needs the type of a list, as in 'axes: ints = []'", span)


def _read_value(
    cursor: Cursor, into: AttributeProto, read_graph: ReadGraph, expected: int, in_list: bool
) -> AttributeProto.AttributeType:
    """Stores one value in the attribute's field for it, and returns its type."""
    start = cursor.start
    if cursor.token in TYPE_WORDS:
        found = _read_tensor_or_type(cursor, into, in_list)
    elif cursor.kind == NAME and cursor.token.lower() not in FLOAT_WORDS:
        _require_graph(cursor)
        read_graph(into.graphs.add() if in_list else into.g, len(into.graphs) - 1 if in_list else 0)
        found = AttributeProto.GRAPH
    else:
        found = _read_scalar(cursor, into, expected, in_list)
    if expected and expected != found:
        wanted, given = ATTRIBUTE_TYPE_WORDS[expected], ATTRIBUTE_TYPE_WORDS[found]
        message = f"Expected a value of type {wanted}, but this one has type {given}"
        raise cursor.fault(message, Span(start, cursor.previous_end))
    return found


def _require_graph(cursor: Cursor) -> None:
    """A word that is not a type can only name a graph, but is more often a slip."""
    following = Lexer(cursor.text, cursor.end).token
    if following in ("[", "{"):
        raise unknown_type(cursor, cursor.token, Span(cursor.start, cursor.end))
    if following not in ("(", "=>"):
        raise cursor.expected("a number, a string in double quotes, a list, a tensor or a graph")


def _read_scalar(
    cursor: Cursor, into: AttributeProto, expected: int, in_list: bool
) -> AttributeProto.AttributeType:
    value: bytes | float
    if cursor.kind == STRING:
        found, fields, value = AttributeProto.STRING, ("s", "strings"), cursor.string().encode()
    elif cursor.kind not in (NUMBER, NAME):
        raise cursor.expected("a value")
    elif expected != AttributeProto.FLOAT and cursor.token.lstrip("-").isdigit():
        found, fields, value = AttributeProto.INT, ("i", "ints"), read_number(cursor, INT64)
    else:
        found, fields, value = AttributeProto.FLOAT, ("f", "floats"), read_number(cursor, FLOAT32)
    if in_list:
        getattr(into, fields[1]).append(value)
    else:
        setattr(into, fields[0], value)
    return found


def _read_tensor_or_type(cursor: Cursor, into: AttributeProto, in_list: bool) -> AttributeProto.AttributeType:
    start, of_type = cursor.start, TypeProto()
    read_type(cursor, of_type)
    type_span = Span(start, cursor.previous_end)
    if (cursor.token not in ("{", "=") and cursor.kind != NAME) or cursor.at_next_node():
        (into.type_protos.add() if in_list else into.tp).CopyFrom(of_type)
        return AttributeProto.TYPE_PROTO
    tensor: TensorProto = into.tensors.add() if in_list else into.t
    tensor.name = cursor.name() if cursor.kind == NAME else ""
    cursor.take("=")
    read_tensor(cursor, tensor, of_type, type_span)
    return AttributeProto.TENSOR
