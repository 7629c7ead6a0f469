"""Reads the body of a graph or a function."""

import re
from collections.abc import Callable
from typing import Any

from onnx import GraphProto, NodeProto

from lsp_server.base.text import Span
from lsp_server.base.work import checkpoint
from lsp_server.model import limits
from lsp_server.model.sites import GraphPath, Part
from lsp_server.syntax.attributes import read_attribute
from lsp_server.syntax.cursor import Cursor, Mismatch
from lsp_server.syntax.lexer import END, NAME, NAME_PATTERN, ONE_LINE_STRING_PATTERN, STRING, unquote
from lsp_server.syntax.source_map import GraphSpans, SpanTable

_STRING_COMMENT_OR_CALL = re.compile(rf"{ONE_LINE_STRING_PATTERN}|#.*|(=)\s*+{NAME_PATTERN}\s*+[(<.]")
_Names = list[tuple[str, int, int]]
"""Each name with its start and end."""


def check_node_count(text: str) -> None:
    """Refuses too many nodes at a glance, since parsing as far as the limit takes many seconds."""
    if text.count("=") > limits.NODES.most:
        calls = (match for match in _STRING_COMMENT_OR_CALL.finditer(text) if match[1])
        for count, _ in enumerate(calls, 1):
            checkpoint()
            limits.NODES.check(count)


class BodyReader:
    """A node that is only half there is kept, so that its outputs stay defined while it is being typed."""

    def __init__(
        self, cursor: Cursor, spans: GraphSpans, read_subgraph: Callable[[GraphProto, GraphPath], None]
    ) -> None:
        self._cursor = cursor
        self._spans = spans
        self._read_subgraph = read_subgraph
        self._nodes = spans.table(Part.NODE)
        self._inputs = spans.table(Part.NODE_INPUT)
        self._outputs = spans.table(Part.NODE_OUTPUT)
        self._attributes = spans.table(Part.ATTRIBUTE)

    def read(self, nodes: Any) -> None:
        """Adds the nodes to a repeated field. The opening brace may be missing."""
        cursor = self._cursor
        start = cursor.start
        is_opened = cursor.take("{")
        while cursor.token != "}" and cursor.kind != END:
            cursor.count(limits.NODES)
            node_start = cursor.start
            try:
                self._read_node(nodes)
            except Mismatch:
                if cursor.start == node_start:
                    cursor.advance()
                cursor.skip_to("}")
        is_closed = cursor.take("}")
        if is_opened and not is_closed:
            cursor.expected("'}'")
        self._spans.brackets[Part.NODE] = Span(start, cursor.previous_end if is_closed else cursor.end)

    def _read_node(self, nodes: Any) -> None:
        cursor = self._cursor
        start, label = cursor.start, None
        if cursor.take("["):
            label = cursor.name() if cursor.token != "]" else ""
            cursor.expect("]")
        outputs = self._read_names(is_first=True)
        if not cursor.take("="):
            raise self._no_equals_sign(outputs)
        index = len(nodes)
        node = nodes.add(name=label, output=[name for name, _, _ in outputs])
        _record(self._outputs, index, outputs)
        operator = (cursor.previous_end, cursor.previous_end)
        try:
            operator = self._read_operator(node)
            self._read_arguments(node, index)
        finally:
            self._nodes.add(index, 0, *operator, start, cursor.previous_end)

    def _no_equals_sign(self, outputs: _Names) -> Mismatch:
        cursor = self._cursor
        if not outputs:
            return cursor.expected("a node, such as 'y = Relu (x)'")
        if cursor.starts_line():
            return cursor.fault("Expected '=' and an operator", Span(*outputs[-1][1:]))
        return cursor.expected("'='")

    def _read_operator(self, node: NodeProto) -> tuple[int, int]:
        cursor = self._cursor
        start = cursor.start
        if cursor.at_next_node():
            raise cursor.expected("an operator")
        parts = [cursor.name("an operator")]
        while cursor.take("."):
            if cursor.at_next_node():
                raise cursor.expected("an operator")
            parts.append(cursor.name("an operator"))
        node.op_type = parts.pop()
        node.domain = ".".join(parts)
        end = cursor.previous_end
        if cursor.take(":"):
            node.overload = cursor.name("the name of an overload")
        return start, end

    def _read_arguments(self, node: NodeProto, index: int) -> None:
        cursor = self._cursor
        if cursor.token == "<":
            self._read_attributes(node, index)
        cursor.expect("(")
        inputs = self._read_names(is_first=False)
        node.input.extend([name for name, _, _ in inputs])
        _record(self._inputs, index, inputs)
        if not cursor.take(")"):
            raise self._unclosed_inputs(inputs)
        if cursor.token == "<" and not node.attribute:
            self._read_attributes(node, index)

    def _unclosed_inputs(self, inputs: _Names) -> Mismatch:
        cursor = self._cursor
        is_inside_name = (
            bool(inputs) and inputs[-1][2] == cursor.start and cursor.token in (".", "/", ":", "-")
        )
        if is_inside_name:
            return cursor.fault(f"A name that holds '{cursor.token}' must stand in double quotes")
        after_name = inputs and inputs[-1][2] == cursor.previous_end
        return cursor.expected("',' or ')'" if after_name else "the name of a tensor or ')'")

    def _read_names(self, is_first: bool) -> _Names:
        """Nothing before a comma is an empty name, and nothing after the last comma is no name."""
        cursor = self._cursor
        names: _Names = []
        while True:
            if cursor.kind in (NAME, STRING):
                if not is_first and cursor.at_next_node():
                    return names
                name = cursor.token if cursor.kind == NAME else unquote(cursor.token)
                names.append((name, cursor.start, cursor.end))
                cursor.advance()
            elif cursor.token == ",":
                names.append(("", cursor.start, cursor.start))
            if cursor.token != ",":
                return names
            cursor.count(limits.SLOTS)
            cursor.advance()

    def _read_attributes(self, node: NodeProto, index: int) -> None:
        self._cursor.entries("<", lambda: self._read_attribute(node, index), may_be_empty=False)

    def _read_attribute(self, node: NodeProto, index: int) -> None:
        cursor = self._cursor
        start, end, slot = cursor.start, cursor.end, len(node.attribute)
        attribute = node.attribute.add(name=cursor.name("the name of an attribute"))
        path = (*self._spans.path, index, slot)
        try:
            read_attribute(cursor, attribute, lambda graph, place: self._read_subgraph(graph, (*path, place)))
        finally:
            self._attributes.add(index, slot, start, end, start, cursor.previous_end)


def _record(table: SpanTable, index: int, names: _Names) -> None:
    for slot, (_, start, end) in enumerate(names):
        table.add(index, slot, start, end, start, end)
