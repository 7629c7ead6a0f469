"""Parses ONNX's text syntax into the proto that onnx's own parser gives, and goes on after a fault."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from onnx import FunctionProto, GraphProto, ModelProto, ValueInfoProto

from lsp_server.base.text import Span
from lsp_server.base.wording import listed
from lsp_server.model import limits
from lsp_server.model.sites import MAIN, GraphPath, Part
from lsp_server.syntax.attributes import read_attribute
from lsp_server.syntax.cursor import Cursor, Mismatch, SyntaxFault
from lsp_server.syntax.lexer import END, NAME, STRING, Lexer
from lsp_server.syntax.literals import INT64, read_number, read_pair, read_tensor, read_type, unknown_type
from lsp_server.syntax.nodes import BodyReader, check_node_count
from lsp_server.syntax.source_map import GraphSpans, SourceMap
from lsp_server.syntax.vocabulary import FUNCTION_KEYS, MODEL_KEYS, TYPE_WORDS


class Parsed(NamedTuple):
    proto: ModelProto
    source_map: SourceMap
    faults: tuple[SyntaxFault, ...]


def parse(text: str) -> Parsed:
    """Broken text gives as much of the model as can be made out, and the faults.

    Raises `LimitError` for text that nests too deeply or holds too much.
    """
    check_node_count(text)
    cursor, source_map, model = Cursor(text), SourceMap(), ModelProto()
    _Parser(cursor, source_map).read_model(model)
    return Parsed(model, source_map, tuple(cursor.faults))


class _Declared(NamedTuple):
    info: ValueInfoProto
    type_span: Span
    name_span: Span


class _Parser:
    def __init__(self, cursor: Cursor, source_map: SourceMap) -> None:
        self._cursor = cursor
        self._source_map = source_map

    def read_model(self, model: ModelProto) -> None:
        cursor = self._cursor
        spans = self._source_map.add_graph((MAIN,))
        model.graph.SetInParent()
        self._read_header(model, spans, MODEL_KEYS)
        self._read_graph(model.graph, spans)
        while cursor.kind != END:
            if cursor.token == "<" or cursor.kind in (NAME, STRING):
                spans = self._source_map.add_graph((len(model.functions),))
                self._read_function(model.functions.add(), spans)
            else:
                cursor.expected("a function or the end of the text")
                cursor.advance()
                cursor.skip_to("<")

    def _read_header(self, into: ModelProto | FunctionProto, spans: GraphSpans, keys: Sequence[str]) -> None:
        cursor = self._cursor
        if cursor.token == "<":
            spans.brackets[Part.MODEL] = cursor.entries(
                "<", lambda: self._read_setting(into, spans, keys), may_be_empty=False
            )

    def _read_setting(self, into: ModelProto | FunctionProto, spans: GraphSpans, keys: Sequence[str]) -> None:
        cursor = self._cursor
        key, start = cursor.token, cursor.start
        if key not in keys:
            raise cursor.expected(listed(keys, len(keys), "or"))
        cursor.advance()
        cursor.expect(":")
        if key == "opset_import":
            spans.brackets[Part.OPSET] = cursor.entries("[", lambda: self._read_opset(into, spans))
        elif key == "metadata_props":
            cursor.entries("[", lambda: read_pair(cursor, into.metadata_props))
        else:
            is_number = key in ("ir_version", "model_version")
            setattr(into, key, read_number(cursor, INT64) if is_number else cursor.string())
        if key == "ir_version":
            spans.add(Part.MODEL, Span(start, cursor.previous_end))

    def _read_opset(self, into: ModelProto | FunctionProto, spans: GraphSpans) -> None:
        cursor = self._cursor
        start, domain = cursor.start, cursor.string()
        cursor.expect(":")
        into.opset_import.add(domain=domain, version=read_number(cursor, INT64))
        spans.add(Part.OPSET, Span(start, cursor.previous_end))

    def _read_subgraph(self, graph: GraphProto, path: GraphPath) -> None:
        self._read_graph(graph, self._source_map.add_graph(path))

    def _read_graph(self, graph: GraphProto, spans: GraphSpans) -> None:
        start = self._cursor.start
        self._cursor.count(limits.GRAPHS)
        with self._cursor.nested():
            self._read_name(graph, spans, "a graph, such as 'main (float[2] x) => (float[2] y) {...}'")
            self._read_signature_and_body(graph, spans, lambda part: self._read_entry(graph, spans, part))
        spans.extent = Span(start, max(start, spans.brackets[Part.NODE].end))

    def _read_function(self, function: FunctionProto, spans: GraphSpans) -> None:
        cursor = self._cursor
        start = cursor.start
        cursor.count(limits.GRAPHS)
        self._read_header(function, spans, FUNCTION_KEYS)
        with cursor.nested():
            self._read_name(function, spans, "the name of a function")
            if cursor.token == "<":
                spans.brackets[Part.ATTRIBUTE] = cursor.entries(
                    "<", lambda: self._read_function_attribute(function), may_be_empty=False
                )
            self._read_signature_and_body(
                function, spans, lambda part: self._read_function_entry(function, spans, part)
            )
        spans.extent = Span(start, max(start, spans.brackets[Part.NODE].end))

    def _read_name(self, into: GraphProto | FunctionProto, spans: GraphSpans, what: str) -> None:
        cursor = self._cursor
        spans.name = Span(cursor.start, cursor.start)
        with suppress(Mismatch):
            into.name = cursor.name(what)
            spans.name = Span(spans.name.start, cursor.previous_end)

    def _read_signature_and_body(
        self, into: GraphProto | FunctionProto, spans: GraphSpans, read_entry: Callable[[Part], None]
    ) -> None:
        cursor = self._cursor
        try:
            if cursor.token != "=>" or isinstance(into, FunctionProto):
                spans.brackets[Part.INPUT] = cursor.entries("(", lambda: read_entry(Part.INPUT))
            cursor.expect("=>")
            spans.brackets[Part.OUTPUT] = cursor.entries("(", lambda: read_entry(Part.OUTPUT))
            if cursor.token == "<":
                spans.brackets[Part.VALUE_INFO] = cursor.entries("<", lambda: read_entry(Part.VALUE_INFO))
            if cursor.token != "{":
                raise cursor.expected("'{'")
        except Mismatch:
            cursor.skip_to("{", "}")
        BodyReader(cursor, spans, self._read_subgraph).read(into.node)

    def _read_entry(self, graph: GraphProto, spans: GraphSpans, part: Part) -> None:
        """An input, an output or a declaration. Values make it an initializer, and an input stays one too."""
        cursor = self._cursor
        info, type_span, name_span = self._read_declared(cursor.token in TYPE_WORDS)
        has_values = part is not Part.OUTPUT and cursor.take("=")
        if has_values:
            read_tensor(cursor, graph.initializer.add(name=info.name), info.type, type_span)
        extent = Span(type_span.start, cursor.previous_end)
        if has_values:
            spans.add(Part.INITIALIZER, name_span, extent)
        if part is Part.INPUT or not has_values:
            entries = {Part.INPUT: graph.input, Part.OUTPUT: graph.output}.get(part, graph.value_info)
            entries.append(info)
            spans.add(part, name_span, extent)

    def _read_function_entry(self, function: FunctionProto, spans: GraphSpans, part: Part) -> None:
        cursor = self._cursor
        # A function's inputs and outputs need no types, so one may be called `seq`.
        is_name = part is not Part.VALUE_INFO and Lexer(cursor.text, cursor.end).token in (",", ")")
        is_typed = cursor.token in TYPE_WORDS and not is_name
        info, type_span, name_span = self._read_declared(is_typed)
        extent = Span(type_span.start, name_span.end)
        if part is not Part.VALUE_INFO:
            (function.input if part is Part.INPUT else function.output).append(info.name)
            spans.add(part, name_span, extent)
        if part is Part.VALUE_INFO or is_typed:
            function.value_info.append(info)
            spans.add(Part.VALUE_INFO, name_span, extent)

    def _read_declared(self, is_typed: bool) -> _Declared:
        cursor = self._cursor
        info, start = ValueInfoProto(), cursor.start
        if is_typed:
            read_type(cursor, info.type)
        type_span = Span(start, cursor.previous_end if is_typed else cursor.end)
        name_span = Span(cursor.start, cursor.end)
        info.name = cursor.name("a name after the type" if is_typed else "a type or a name")
        if (
            not is_typed
            and (cursor.token == "[" or cursor.kind in (NAME, STRING))
            and not cursor.starts_line()
        ):
            raise unknown_type(cursor, info.name, name_span)
        return _Declared(info, type_span, name_span)

    def _read_function_attribute(self, function: FunctionProto) -> None:
        cursor = self._cursor
        name = cursor.name("the name of an attribute")
        if cursor.token not in (":", "="):
            function.attribute.append(name)
            return
        # The model's index does not reach a graph that is a default, so it has no place in the source map.
        read_attribute(
            cursor,
            function.attribute_proto.add(name=name),
            lambda graph, _: _Parser(cursor, SourceMap())._read_subgraph(graph, (MAIN,)),
        )
