"""Every place where the text names the same thing. References, highlights and rename all rest on it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lsp_server.base.text import Span
from lsp_server.base.work import checkpoint
from lsp_server.document.model_document import Listing
from lsp_server.ide.text.referents import TYPED_PARTS, Referent, dims_in, parameters_of, reference_in
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.model.protos import text_of
from lsp_server.model.sites import Part, Site
from lsp_server.syntax.lexer import Lexeme, lexemes

_ARITHMETIC = re.compile(r"[-+*/%(]")


class Occurrence(NamedTuple):
    span: Span
    is_definition: bool = False
    is_in_string: bool = False
    """Whether it is a dim inside an expression, such as "past + seq"."""


def occurrences(listing: Listing, referent: Referent) -> list[Occurrence]:
    """In the order of the text."""
    by_span: dict[Span, Occurrence] = {}
    for found in _find(listing, referent):
        checkpoint()
        by_span.setdefault(found.span, found)
    return sorted(by_span.values())


def function_of(referent: Referent) -> Graph | None:
    """The local function that the referent declares, calls, or names an attribute of."""
    if referent.kind in ("operator", "attribute"):
        return referent.target.called_function(referent.node)
    return referent.graph if referent.kind in ("graph", "parameter") and referent.graph.is_function else None


def _find(listing: Listing, referent: Referent) -> Iterator[Occurrence]:
    model, function = referent.model, function_of(referent)
    if function and referent.kind in ("attribute", "parameter"):
        yield from _of_parameter(listing, referent, function)
    elif function:
        yield Occurrence(listing.source_map.span_of(function.site), is_definition=True)
        yield from (Occurrence(_operator_name(listing, node)) for node in _callers(referent, function))
    elif referent.kind == "operator":
        alike = (node for node in model.nodes() if node.function_key == referent.node.function_key)
        yield from (Occurrence(listing.source_map.span_of(node.site)) for node in alike)
    elif referent.kind == "dim":
        yield from _of_dim(listing, model, referent.name)
    elif referent.kind == "tensor" and (value := model.value_at(referent.site)):
        for site in _sites_of(value):
            yield Occurrence(listing.source_map.span_of(site), site == value.site or site.part is Part.INPUT)
    elif referent.kind in ("label", "graph"):
        yield Occurrence(referent.span, is_definition=True)


def _sites_of(value: Value) -> Iterator[Site]:
    yield value.site
    yield from (
        Site(value.graph.path, Part.INPUT, at) for at, it in enumerate(value.graph.inputs) if it is value
    )
    yield from (use.site for use in value.uses)
    yield from value.returns
    for graph in value.graph.walk():
        if graph.lookup(value.name) is value:
            for index, info in enumerate(graph.proto.value_info):
                if text_of(info.name) == value.name:
                    yield Site(graph.path, Part.VALUE_INFO, index)


def _callers(referent: Referent, function: Graph) -> Iterator[Node]:
    return (node for node in referent.model.nodes() if referent.target.called_function(node) is function)


def _operator_name(listing: Listing, node: Node) -> Span:
    """The operator without its domain."""
    span = listing.source_map.span_of(node.site)
    return max((word.span for word in lexemes(listing.text.content, span)), default=span)


def _of_parameter(listing: Listing, referent: Referent, function: Graph) -> Iterator[Occurrence]:
    source_map, name = listing.source_map, referent.name
    for declared in parameters_of(listing, function.path):
        if declared.name == name:
            yield Occurrence(declared.span, is_definition=True)
    for graph in function.walk():
        for row in source_map.rows(graph.path, Part.ATTRIBUTE, source_map.extent_of(graph.site)):
            if (word := reference_in(listing, row)) and word.name == name:
                yield Occurrence(word.span)
    for node in _callers(referent, function):
        if (site := node.attribute_site(name)).part is Part.ATTRIBUTE:
            yield Occurrence(source_map.span_of(site))


def _of_dim(listing: Listing, model: Model, name: str) -> Iterator[Occurrence]:
    """Dim names are shared by the whole model. The first one counts as the definition."""
    is_first = True
    for word in named_dims(listing, model):
        if word.name == name:
            yield Occurrence(word.span, is_definition=is_first)
            is_first = False
        elif name.isidentifier() and _ARITHMETIC.search(word.text):
            for match in re.finditer(rf"(?<![\w./]){name}(?![\w.(])", word.text):
                start = word.span.start + match.start()
                yield Occurrence(Span(start, start + len(name)), is_in_string=True)


def named_dims(listing: Listing, model: Model) -> Iterator[Lexeme]:
    everything = Span(0, len(listing.text.content))
    for path in model.graphs:
        for part in TYPED_PARTS:
            for row in listing.source_map.rows(path, part, everything):
                checkpoint()
                yield from dims_in(listing, row)
