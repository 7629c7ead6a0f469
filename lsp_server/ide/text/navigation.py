"""Go to definition, references and highlights."""

from lsp_server.base.text import Location
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.records import Highlight
from lsp_server.ide.text.occurrences import Occurrence, occurrences
from lsp_server.ide.text.origins import origin_of
from lsp_server.ide.text.targets import target_at
from lsp_server.workspace.snapshot import Snapshot


def definition(snapshot: Snapshot, document: ModelDocument, offset: int) -> list[Location]:
    """A node that calls no local function is defined by the line of Python that made it."""
    if (target := target_at(document, offset)) is None:
        return []
    if target.kind == "tensor":
        value = target.model.value_at(target.site)
        return [document.locate(value.site)] if value else []
    is_call = target.kind == "operator" and target.node.function_key in target.model.functions
    if target.kind in ("operator", "label") and not is_call:
        origin = origin_of(snapshot, document, target.node)
        return [origin] if origin else []
    found = occurrences(document.listing, target)
    return [Location(document.listing.text, entry.span) for entry in found if entry.is_definition]


def references(document: ModelDocument, offset: int, include_declaration: bool) -> list[Location]:
    return [
        Location(document.listing.text, entry.span)
        for entry in _occurrences_at(document, offset)
        if include_declaration or not entry.is_definition
    ]


def highlights(document: ModelDocument, offset: int) -> list[Highlight]:
    return [Highlight(entry.span, entry.is_definition) for entry in _occurrences_at(document, offset)]


def _occurrences_at(document: ModelDocument, offset: int) -> list[Occurrence]:
    target = target_at(document, offset)
    return occurrences(document.listing, target) if target else []
