"""What the editor draws over a model's text: inlay hints, lenses and semantic tokens."""

from collections.abc import Iterator

from lsp_server.base.text import Span
from lsp_server.base.wording import printable, shorten
from lsp_server.base.work import checkpoint
from lsp_server.document.model_document import Listing, ModelDocument
from lsp_server.ide.cards.observed import observed_hint
from lsp_server.ide.cards.parts import DOT
from lsp_server.ide.records import Command, InlayHint, Lens, Token
from lsp_server.ide.text.referents import TYPED_PARTS, dims_in, parameters_of, reference_in
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.model.sites import Part, Site
from lsp_server.operators.signatures import standard_signature_of
from lsp_server.shapes import TensorType, Type
from lsp_server.shapes.types import UNKNOWN
from lsp_server.syntax.source_map import Row
from lsp_server.workspace.snapshot import Snapshot

_HINT_CHARACTERS = 80
_LEAST_TYPE_CHARACTERS = 24
_MOST_HINTED_VALUES = 8
_TENSOR_PARTS = (*TYPED_PARTS, Part.INITIALIZER, Part.SPARSE_INITIALIZER, Part.NODE_INPUT, Part.NODE_OUTPUT)


def inlay_hints(snapshot: Snapshot, document: ModelDocument, span: Span) -> list[InlayHint]:
    """The inferred type after each output of a node, and what runs have found of it."""
    hints, results = [], snapshot.results_of(document)
    for graph in document.model.graphs.values() if document.model else ():
        for row in document.listing.source_map.rows(graph.path, Part.NODE_OUTPUT, span):
            checkpoint()
            node = graph.nodes[row.index]
            if (value := node.outputs[row.slot]) is None or _states_its_type(node):
                continue
            inferred, observed = document.inference.type_of(value), observed_hint(results, value)
            sizes = "" if observed.startswith("=") else _computed_sizes(inferred)
            # VS Code cuts the end off a long hint, and that is where the results are.
            room = max(
                _HINT_CHARACTERS - len(observed) - len(f": {DOT}") * bool(observed), _LEAST_TYPE_CHARACTERS
            )
            typed = "" if inferred == UNKNOWN else shorten(f"{inferred}{sizes}", room)
            if label := (" " if observed.startswith("=") else DOT).join(filter(None, [typed, observed])):
                hints.append(InlayHint(row.span.end, f": {printable(label)}"))
    return sorted(hints)


def lenses(snapshot: Snapshot, document: ModelDocument) -> list[Lens]:
    if document.model is None:
        return []
    command = Command("Preview graph", "onnx.previewGraph", (document.path,))
    return [Lens(document.listing.source_map.span_of(document.model.main.site), command)]


def semantic_tokens(document: ModelDocument, span: Span | None = None) -> list[Token]:
    """What the grammar cannot know: which tensors are inputs or stored, and which operators are local."""
    if (model := document.model) is None:
        return []
    listing = document.listing
    span = span or Span(0, len(listing.text.content))
    tokens: dict[Span, Token] = {}
    for graph in model.graphs.values():
        for token in _tokens_of(listing, model, graph, span):
            checkpoint()
            # Not every editor can draw a token that is empty or that goes on to another line.
            if token.span.overlaps(span) and (word := listing.text[token.span]) and "\n" not in word:
                tokens.setdefault(token.span, token)
    return sorted(tokens.values())


def _states_its_type(node: Node) -> bool:
    return node.is_op("Constant") and any(attribute.HasField("t") for attribute in node.proto.attribute)


def _computed_sizes(inferred: Type) -> str:
    """Such as " = [batch, 12]" for a tensor that holds a shape."""
    if not isinstance(inferred, TensorType) or inferred.shape is None or len(inferred.shape) > 1:
        return ""
    values = inferred.values or ()
    if not 0 < len(values) <= _MOST_HINTED_VALUES or any(isinstance(value, float | None) for value in values):
        return ""
    return f" = [{', '.join(map(str, values))}]" if inferred.shape else f" = {values[0]}"


def _tokens_of(listing: Listing, model: Model, graph: Graph, span: Span) -> Iterator[Token]:
    def rows(part: Part) -> Iterator[Row]:
        return listing.source_map.rows(graph.path, part, span)

    name = listing.source_map.span_of(graph.site)
    yield Token(name, "function" if graph.is_function else "namespace", ("declaration",))
    yield from (
        Token(word.span, "parameter", ("declaration",)) for word in parameters_of(listing, graph.path)
    )
    for row in rows(Part.NODE):
        yield Token(row.span, "function", _operator_modifiers(graph.nodes[row.index]))
    for row in rows(Part.ATTRIBUTE):
        yield Token(row.span, "property")
        if graph.nodes[row.index].proto.attribute[row.slot].ref_attr_name and (
            word := reference_in(listing, row)
        ):
            yield Token(word.span, "parameter")
    for part in _TENSOR_PARTS:
        for row in rows(part):
            site = Site(graph.path, part, row.index, row.slot)
            if value := model.value_at(site):
                yield _tensor_token(row.span, value, site)
            if part in TYPED_PARTS:
                yield from (Token(word.span, "typeParameter") for word in dims_in(listing, row))


def _operator_modifiers(node: Node) -> tuple[str, ...]:
    if (signature := standard_signature_of(node)) is None:
        return ()
    return ("defaultLibrary", "deprecated") if signature.is_deprecated else ("defaultLibrary",)


def _tensor_token(span: Span, value: Value, site: Site) -> Token:
    is_stored = value.initializer is not None or (
        value.producer is not None and value.producer.is_op("Constant")
    )
    modifiers = (("declaration",) if site == value.site else ()) + (("readonly",) if is_stored else ())
    return Token(span, "parameter" if value.is_input else "variable", modifiers)
