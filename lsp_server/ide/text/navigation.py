"""Go to definition, references and highlights."""

from lsp_server.base.text import Location
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.records import Highlight
from lsp_server.ide.text.occurrences import Occurrence, function_of, occurrences
from lsp_server.ide.text.origins import origin_of
from lsp_server.ide.text.referents import referent_at
from lsp_server.workspace.snapshot import Snapshot


def definition(snapshot: Snapshot, document: ModelDocument, offset: int) -> list[Location]:
    """A node that calls no local function is defined by the line of Python that made it."""
    if (referent := referent_at(document, offset)) is None:
        return []
    if referent.kind == "tensor":
        value = referent.model.value_at(referent.site)
        return [document.locate(value.site)] if value else []
    is_call = referent.kind == "operator" and function_of(referent)
    if referent.kind in ("operator", "label") and not is_call:
        origin = origin_of(snapshot, document, referent.node)
        return [origin] if origin else []
    found = occurrences(document.listing, referent)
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
    referent = referent_at(document, offset)
    return occurrences(document.listing, referent) if referent else []
