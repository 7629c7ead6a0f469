"""What the cursor is on. The source map knows the sites; smaller things are found by lexing around them."""

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Literal, NamedTuple

from lsp_server.base.text import Span
from lsp_server.document.model_document import Listing, ModelDocument
from lsp_server.model.graph import Graph, Node
from lsp_server.model.index import Model
from lsp_server.model.protos import text_of
from lsp_server.model.sites import Part, Site
from lsp_server.operators.target import Target
from lsp_server.syntax.lexer import Lexeme, lexemes
from lsp_server.syntax.source_map import Row

TYPED_PARTS = (Part.INPUT, Part.OUTPUT, Part.VALUE_INFO)
ReferentKind = Literal["tensor", "operator", "attribute", "graph", "header", "label", "dim", "parameter"]
_KINDS: dict[Part, ReferentKind] = {
    Part.NODE: "operator",
    Part.ATTRIBUTE: "attribute",
    Part.GRAPH: "graph",
    Part.MODEL: "header",
    Part.OPSET: "header",
}


class Referent(NamedTuple):
    """A "label" is the name of a node. A "parameter" is an attribute of a function, inside that function."""

    kind: ReferentKind
    model: Model
    target: Target
    site: Site
    span: Span
    name: str = ""
    """That of a dim, an attribute or a parameter."""

    @property
    def graph(self) -> Graph:
        return self.model.graphs[self.site.graph]

    @property
    def node(self) -> Node:
        return self.graph.nodes[self.site.index]


def referent_at(document: ModelDocument, offset: int) -> Referent | None:
    model, target, listing = document.model, document.inference.target, document.listing
    if model is None or listing.source_map.graph_at(offset) not in model.graphs:
        return None
    if site := listing.source_map.site_at(offset):
        referent = Referent(
            _KINDS.get(site.part, "tensor"), model, target, site, listing.source_map.span_of(site)
        )
        if referent.kind == "attribute":
            return referent._replace(name=text_of(referent.node.proto.attribute[site.slot].name))
        return referent
    for kind, site, word in _words_near(listing, offset):
        if word and word.span.touches(offset):
            return Referent(kind, model, target, site, word.span, word.name or "")
    return None


def _label_in(listing: Listing, node_extent: Span) -> Lexeme | None:
    words = list(islice(lexemes(listing.text.content, node_extent), 2))
    return words[1] if len(words) == 2 and words[0].text == "[" and words[1].name else None


def dims_in(listing: Listing, declaration: Row) -> Iterator[Lexeme]:
    """The named dims in the type of an input, an output or a declaration."""
    in_shape = False
    for word in lexemes(listing.text.content, Span(declaration.extent.start, declaration.span.start)):
        in_shape = word.text == "[" or (in_shape and word.text != "]")
        if in_shape and word.name:
            yield word


def reference_in(listing: Listing, attribute: Row) -> Lexeme | None:
    """The name after the `@` of `axis: int = @axis`."""
    words = islice(lexemes(listing.text.content, attribute.extent), 6)
    return next((word for before, word in pairwise(words) if before.text == "@" and word.name), None)


def parameters_of(listing: Listing, function: tuple[int, ...]) -> Iterator[Lexeme]:
    """The names in the list of attributes that a function declares."""
    brackets = listing.source_map.brackets_of(function, Part.ATTRIBUTE)
    depth = 0
    for before, word in pairwise(lexemes(listing.text.content, brackets or Span(0, 0))):
        depth += (before.text in ("<", "[", "(", "{")) - (before.text in (">", "]", ")", "}"))
        if depth == 1 and before.text in ("<", ",") and word.name:
            yield word


def _words_near(listing: Listing, offset: int) -> Iterator[tuple[ReferentKind, Site, Lexeme | None]]:
    source_map, here = listing.source_map, Span(offset, offset)
    path = source_map.graph_at(offset)
    for row in source_map.rows(path, Part.NODE, here):
        yield "label", Site(path, Part.NODE, row.index), _label_in(listing, row.extent)
    for row in source_map.rows(path, Part.ATTRIBUTE, here):
        yield "parameter", Site(path[:1], Part.GRAPH), reference_in(listing, row)
    for part in TYPED_PARTS:
        for row in source_map.rows(path, part, here):
            yield from (("dim", Site(path, part, row.index), word) for word in dims_in(listing, row))
    yield from (("parameter", Site(path, Part.GRAPH), word) for word in parameters_of(listing, path))
