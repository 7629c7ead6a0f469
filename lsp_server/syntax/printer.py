"""Prints a model in ONNX's text syntax. Any proto prints, however broken, and onnx's parser accepts it."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from onnx import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    SparseTensorProto,
    TensorProto,
    ValueInfoProto,
)

from lsp_server.base.text import Span
from lsp_server.base.work import checkpoint
from lsp_server.model.sites import IN_NODE, MAIN, GraphPath, Part, Site
from lsp_server.syntax.node_printer import NodePrinter, hold_subgraphs
from lsp_server.syntax.page import Page, SupplyValues
from lsp_server.syntax.source_map import GraphSpans, SourceMap
from lsp_server.syntax.spelling import print_name, print_string, print_type, subgraph_name
from lsp_server.syntax.tensor_text import LEFT_OUT, print_pair, print_tensor_type, print_values
from lsp_server.syntax.vocabulary import FUNCTION_KEYS, MODEL_KEYS

_MOST_NAMES_IN_A_ROW = 3
_DECLARED_PARTS = {
    ValueInfoProto: Part.VALUE_INFO,
    TensorProto: Part.INITIALIZER,
    SparseTensorProto: Part.SPARSE_INITIALIZER,
}


def print_model(proto: ModelProto, only: Iterable[Site] | None = None) -> tuple[str, SourceMap]:
    """The text view: one node per line, with large weights left out.

    With `only`, the lines of those sites keep their text and their numbers, and most others are left blank.
    """
    page = Page()
    _Printer(page, only).write_model(proto)
    return page.text, page.source_map


def print_exactly(proto: ModelProto, supply_values: SupplyValues = lambda tensor: tensor) -> str:
    """Text that parses back to the same model, but for what the syntax cannot hold.

    `supply_values` is given each dense tensor. It returns one that holds the values, all of which are then
    printed, or one with external data.
    """
    page = Page(supply_values)
    _Printer(page).write_model(proto)
    return page.text


def print_node(node: NodeProto, indent: str = "", exact: bool = True) -> str:
    """One node, whose tensors must hold their values. `indent` goes before each line but the first."""
    page = Page((lambda tensor: tensor) if exact else None, indent)
    NodePrinter(page, page.source_map.add_graph((MAIN,)), _Printer(page).write_subgraph).write(node, 0)
    return page.text


def print_tensor(tensor: TensorProto, exact: bool = True) -> str:
    """An initializer, such as `float[2] bias = {0.5, 1.0}`."""
    of_type = print_tensor_type(tensor.data_type, tensor.dims)
    return f"{of_type} {print_name(tensor.name, exact)} = {print_values(tensor, exact)}"


class _Printer:
    def __init__(self, page: Page, only: Iterable[Site] | None = None) -> None:
        self._page = page
        self._is_partial = only is not None
        self._wanted = {
            (site.graph, Part.NODE if site.part in IN_NODE else site.part, site.index) for site in only or ()
        }

    def write_model(self, model: ModelProto) -> None:
        page = self._page
        spans = page.source_map.add_graph((MAIN,))
        self._write_header(model, spans, MODEL_KEYS)
        self._write_graph(model.graph, spans, page.name(model.graph.name))
        for index, function in enumerate(model.functions):
            page.write("\n\n")
            self._write_function(function, page.source_map.add_graph((index,)))
        page.write("\n")

    def write_subgraph(self, graph: GraphProto, path: GraphPath | None) -> None:
        source_map = self._page.source_map if path else SourceMap()
        self._write_graph(graph, source_map.add_graph(path or ()), subgraph_name(graph.name))

    def _write_header(
        self, proto: ModelProto | FunctionProto, spans: GraphSpans, keys: Sequence[str]
    ) -> None:
        # The IR version is where findings about the whole model are shown, so it is there even when unset.
        present = [key for key in keys if getattr(proto, key) or key in ("ir_version", "opset_import")]
        spans.brackets[Part.MODEL] = self._page.block(
            "<>", present, partial(self._write_setting, proto, spans)
        )
        self._page.new_line()

    def _write_setting(self, proto: ModelProto | FunctionProto, spans: GraphSpans, key: str) -> None:
        page, value = self._page, getattr(proto, key)
        start = page.write(f"{key}: ").start
        if key == "opset_import":
            entries = [f"{print_string(entry.domain, page.exact)} : {entry.version}" for entry in value]
            spans.brackets[Part.OPSET] = page.row(
                "[]", entries, lambda entry: spans.add(Part.OPSET, page.write(entry))
            )
        elif key == "metadata_props":
            page.block("[]", value, lambda pair: page.write(print_pair(pair, page.exact)))
        else:
            page.write(str(value) if isinstance(value, int) else print_string(value, page.exact))
        if key == "ir_version":
            spans.add(Part.MODEL, Span(start, page.offset))

    def _write_graph(self, graph: GraphProto, spans: GraphSpans, name: str) -> None:
        page = self._page
        spans.name = page.write(name)
        is_short = spans.path != (MAIN,) and len(graph.input) + len(graph.output) <= _MOST_NAMES_IN_A_ROW
        layout = page.row if is_short else page.block
        for lead, part, infos in ((" ", Part.INPUT, graph.input), (" => ", Part.OUTPUT, graph.output)):
            page.write(lead)
            spans.brackets[part] = layout("()", infos, partial(self._declare, spans, part))
        self._write_declarations([*graph.initializer, *graph.sparse_initializer, *graph.value_info], spans)
        self._write_body(graph.node, spans)
        spans.extent = Span(spans.name.start, page.offset)

    def _write_function(self, function: FunctionProto, spans: GraphSpans) -> None:
        page = self._page
        start = page.offset
        self._write_header(function, spans, FUNCTION_KEYS)
        spans.name = page.write(page.name(function.name))
        if function.attribute or function.attribute_proto:
            page.write(" ")
            nodes = NodePrinter(page, spans, self.write_subgraph)
            declared: list[str | AttributeProto] = [*function.attribute, *function.attribute_proto]
            spans.brackets[Part.ATTRIBUTE] = page.row("<>", declared, nodes.write_function_attribute)
        for lead, part, names in ((" ", Part.INPUT, function.input), (" => ", Part.OUTPUT, function.output)):
            page.write(lead)
            spans.brackets[part] = page.row("()", names, partial(self._write_untyped, spans, part))
        self._write_declarations(function.value_info, spans)
        self._write_body(function.node, spans)
        spans.extent = Span(start, page.offset)

    def _write_untyped(self, spans: GraphSpans, part: Part, name: str) -> None:
        spans.add(part, self._page.write(self._page.name(name)))

    def _write_declarations(self, entries: Sequence[Any], spans: GraphSpans) -> None:
        if entries:
            self._page.new_line()
            spans.brackets[Part.VALUE_INFO] = self._page.block(
                "<>", entries, partial(self._declare_on_line, spans)
            )

    def _declare_on_line(
        self, spans: GraphSpans, entry: ValueInfoProto | TensorProto | SparseTensorProto
    ) -> None:
        part = _DECLARED_PARTS[type(entry)]
        table = spans.table(part)
        if self._is_partial and (spans.path, part, index := len(table)) not in self._wanted:
            table.add(index, 0, *[self._page.offset] * 4)
        else:
            self._declare(spans, part, entry)

    def _declare(
        self, spans: GraphSpans, part: Part, entry: ValueInfoProto | TensorProto | SparseTensorProto
    ) -> None:
        page = self._page
        if isinstance(entry, ValueInfoProto):
            of_type, name, values = print_type(entry.type, page.exact), entry.name, ""
        elif isinstance(entry, TensorProto):
            of_type = print_tensor_type(entry.data_type, entry.dims)
            name, values = entry.name, f" = {page.values(entry)}"
        else:
            of_type = print_tensor_type(entry.values.data_type, entry.dims)
            name, values = entry.values.name, f" = {LEFT_OUT}"
        start, lead, name = page.offset, f"{of_type} " if of_type else "", page.name(name)
        page.append(f"{lead}{name}{values}")
        table, name_start = spans.table(part), start + len(lead)
        table.add(len(table), 0, name_start, name_start + len(name), start, page.offset)

    def _write_body(self, nodes: Iterable[NodeProto], spans: GraphSpans) -> None:
        page = self._page
        if len(spans.path) == 1 or Part.VALUE_INFO in spans.brackets:
            page.new_line()
        else:
            page.write(" ")
        start = page.write("{").start
        printer = NodePrinter(page, spans, self.write_subgraph)
        with page.indented():
            for index, node in enumerate(nodes):
                checkpoint()
                page.new_line()
                is_spared = self._is_partial and (spans.path, Part.NODE, index) not in self._wanted
                if not is_spared or hold_subgraphs(node.attribute[:]):
                    printer.write(node, index)
        page.new_line()
        spans.brackets[Part.NODE] = Span(start, page.write("}").end)
