"""Prints nodes and their attributes."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from onnx import AttributeProto, GraphProto, NodeProto, TensorProto

from lsp_server.model.sites import GraphPath, Part
from lsp_server.syntax.page import Page
from lsp_server.syntax.source_map import GraphSpans, SpanTable
from lsp_server.syntax.spelling import is_identifier, print_name, print_operator, print_string, print_type
from lsp_server.syntax.tensor_text import LEFT_OUT, print_numbers, print_tensor_type
from lsp_server.syntax.vocabulary import ATTRIBUTE_TYPE_WORDS, ELEMENT_TYPES

VALUE_FIELDS = {
    AttributeProto.FLOAT: "f",
    AttributeProto.INT: "i",
    AttributeProto.STRING: "s",
    AttributeProto.TENSOR: "t",
    AttributeProto.GRAPH: "g",
    AttributeProto.TYPE_PROTO: "tp",
    AttributeProto.SPARSE_TENSOR: "sparse_tensor",
    **{of_list: ATTRIBUTE_TYPE_WORDS[of_list] for of_list in ELEMENT_TYPES},
}
_TYPES_BY_FIELD = {field: of_type for of_type, field in VALUE_FIELDS.items()}
_GRAPH_TYPES = (AttributeProto.GRAPH, AttributeProto.GRAPHS)
_TYPES_THAT_NEED_NAMING = (AttributeProto.TENSORS, AttributeProto.GRAPHS, AttributeProto.TYPE_PROTOS)


class NodePrinter:
    """Writes the nodes of one graph. `write_subgraph` gets no path for a graph that has no site."""

    def __init__(
        self, page: Page, spans: GraphSpans, write_subgraph: Callable[[GraphProto, GraphPath | None], None]
    ) -> None:
        self._page = page
        self._path = spans.path
        self._write_subgraph = write_subgraph
        self._nodes = spans.table(Part.NODE)
        self._inputs = spans.table(Part.NODE_INPUT)
        self._outputs = spans.table(Part.NODE_OUTPUT)
        self._attributes = spans.table(Part.ATTRIBUTE)

    def write(self, node: NodeProto, index: int) -> None:
        page = self._page
        start, exact, attributes = page.offset, page.exact, node.attribute[:]
        label = f"[{print_name(node.name, exact)}] " if node.name else ""
        self._write_names(label, node.output[:], " = " if node.output else "= ", self._outputs, index)
        operator_start = page.offset
        page.append(print_operator(node.domain, node.op_type, exact))
        operator_end = page.offset
        if node.overload:
            page.append(f":{print_name(node.overload, exact)}")
        # Subgraphs take many lines, so they go last, and the inputs stay on the node's own line.
        has_subgraphs = hold_subgraphs(attributes)
        if attributes and not has_subgraphs:
            for slot, attribute in enumerate(attributes):
                page.append(", " if slot else " <")
                self._write_attribute(attribute, index, slot)
            page.append(">")
        self._write_names(" (", node.input[:], ") " if has_subgraphs else ")", self._inputs, index)
        if has_subgraphs:
            page.block(
                "<>", range(len(attributes)), lambda at: self._write_attribute(attributes[at], index, at)
            )
        self._nodes.add(index, 0, operator_start, operator_end, start, page.offset)

    def write_function_attribute(self, attribute: str | bytes | AttributeProto) -> None:
        """One of the attributes that a function declares, with or without a default."""
        if isinstance(attribute, AttributeProto):
            self._page.append(self._page.name(attribute.name))
            self._write_value(attribute, None)
        else:
            self._page.append(self._page.name(attribute))

    def _write_names(
        self, before: str, names: Iterable[str], after: str, table: SpanTable, index: int
    ) -> None:
        page = self._page
        words = [print_name(name, page.exact) for name in names]
        start = page.offset + len(before)
        for slot, word in enumerate(words):
            end = start + len(word)
            table.add(index, slot, start, end, start, end)
            start = end + len(", ")
        page.append(f"{before}{', '.join(words)}{after}")

    def _write_attribute(self, attribute: AttributeProto, index: int, slot: int) -> None:
        page = self._page
        start = page.offset
        page.append(page.name(attribute.name))
        name_end = page.offset
        self._write_value(attribute, (*self._path, index, slot) if self._path else None)
        self._attributes.add(index, slot, start, name_end, start, page.offset)

    def _write_value(self, attribute: AttributeProto, path: GraphPath | None) -> None:
        page, of_type = self._page, _type_of(attribute)
        if attribute.ref_attr_name:
            page.append(f"{_annotation(of_type)} = @{page.name(attribute.ref_attr_name)}")
            return
        # The syntax cannot write an attribute without a value; an empty list comes nearest.
        of_type = of_type or AttributeProto.INTS
        value = getattr(attribute, VALUE_FIELDS[of_type])
        is_named = of_type in _TYPES_THAT_NEED_NAMING or (of_type in ELEMENT_TYPES and not value)
        page.append(f"{_annotation(of_type)} = " if is_named else " = ")
        if of_type == AttributeProto.GRAPH:
            self._write_subgraph(value, path and (*path, 0))
        elif of_type == AttributeProto.GRAPHS:
            page.block(
                "[]", range(len(value)), lambda at: self._write_subgraph(value[at], path and (*path, at))
            )
        elif of_type in (AttributeProto.INTS, AttributeProto.FLOATS):
            page.append(f"[{print_numbers(value, is_single=of_type == AttributeProto.FLOATS)}]")
        elif of_type in ELEMENT_TYPES:
            page.row("[]", value, lambda entry: page.append(self._single(entry, ELEMENT_TYPES[of_type])))
        else:
            page.append(self._single(value, of_type))

    def _single(self, value: Any, of_type: int) -> str:
        if of_type == AttributeProto.TENSOR:
            return self._tensor(value)
        if of_type == AttributeProto.INT:
            return str(value)
        if of_type == AttributeProto.FLOAT:
            return print_numbers([value], is_single=True)
        if of_type == AttributeProto.STRING:
            return print_string(value, self._page.exact)
        if of_type == AttributeProto.SPARSE_TENSOR:
            return f"{print_tensor_type(value.values.data_type, value.dims)} = {LEFT_OUT}"
        return print_type(value, self._page.exact) or "undefined[]"

    def _tensor(self, tensor: TensorProto) -> str:
        values = self._page.values(tensor)
        name = f" {tensor.name}" if is_identifier(tensor.name) else ""
        # Without the equals sign, square brackets would be read as more dims.
        sign = " =" if name or values.startswith("[") else ""
        return f"{print_tensor_type(tensor.data_type, tensor.dims)}{name}{sign} {values}"


def hold_subgraphs(attributes: Sequence[AttributeProto]) -> bool:
    """A node takes more than one line only then."""
    return bool(attributes) and any(_type_of(entry) in _GRAPH_TYPES for entry in attributes)


def _type_of(attribute: AttributeProto) -> int:
    """Old or broken files leave the type out. The field that is set then tells it."""
    if attribute.type in _GRAPH_TYPES and (attribute.HasField("g") or attribute.graphs):
        # The model's index goes by the field too, and the source map must describe the same graphs.
        return AttributeProto.GRAPH if attribute.HasField("g") else AttributeProto.GRAPHS
    if attribute.type:
        return attribute.type
    return next((_TYPES_BY_FIELD[f.name] for f, _ in attribute.ListFields() if f.name in _TYPES_BY_FIELD), 0)


def _annotation(of_type: int) -> str:
    return f": {ATTRIBUTE_TYPE_WORDS[of_type]}" if of_type else ""
