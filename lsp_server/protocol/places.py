"""Converts places between our offsets and the protocol's URIs and positions."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types

from lsp_server.base.diagnostics import TextEdit
from lsp_server.base.text import Location, Span, Text
from lsp_server.ide.records import DocumentKind
from lsp_server.protocol.documents import Documents
from lsp_server.protocol.uris import file_uri, is_view_uri, view_uri

_TOP = types.Range(types.Position(0, 0), types.Position(0, 0))


@dataclass(frozen=True)
class Places:
    documents: Documents
    has_views: bool = False
    """Whether the editor can open the text view of a binary model."""

    def file_uri(self, path: Path) -> str:
        document = self.documents.by_path.get(path)
        return document.uri if document and document.kind is not DocumentKind.VIEW else file_uri(path)

    def view_uri(self, path: Path) -> str:
        document = self.documents.by_path.get(path)
        return document.uri if document and is_view_uri(document.uri) else view_uri(path)

    def uri(self, location: Location) -> str:
        text, span = location
        if (cell := text.cell_at(span.start if span else 0)) and cell.uri:
            return cell.uri
        return self.view_uri(text.path) if text.is_view and self.has_views else self.file_uri(text.path)

    def position(self, text: Text, offset: int) -> types.Position:
        line, column = text.position(offset, self.documents.encoding)
        cell = text.cell_at(offset)
        return types.Position(line - (text.line_of(cell.span.start) if cell else 0), column)

    def range(self, text: Text, span: Span | None) -> types.Range:
        if span is None:
            return _TOP
        cell = text.cell_at(span.start)
        end = max(span.start, min(span.end, cell.span.end)) if cell else span.end
        return types.Range(self.position(text, span.start), self.position(text, end))

    def location(self, location: Location) -> types.Location:
        is_in_closed_notebook = bool(location.text.cells) and location.text.cells[0].uri is None
        return types.Location(self.uri(location), _TOP if is_in_closed_notebook else self.range(*location))

    def extent(self, text: Text, uri: str) -> Span:
        """The part of `text` that a URI stands for: one cell of a notebook, or all of a file."""
        return next((cell.span for cell in text.cells if cell.uri == uri), Span(0, len(text.content)))

    def offset(self, text: Text, uri: str, position: types.Position) -> int:
        extent = self.extent(text, uri)
        line = position.line + text.line_of(extent.start)
        return min(text.offset(line, position.character, self.documents.encoding), extent.end)

    def span(self, text: Text, uri: str, asked: types.Range) -> Span:
        return Span(*sorted((self.offset(text, uri, asked.start), self.offset(text, uri, asked.end))))

    def text_edit(self, text: Text, edit: TextEdit) -> types.TextEdit:
        return types.TextEdit(self.range(text, edit.span), edit.new_text)

    def workspace_edit(self, text: Text, edits: Iterable[TextEdit]) -> types.WorkspaceEdit:
        changes: dict[str, list[types.TextEdit]] = {}
        for edit in edits:
            changes.setdefault(self.uri(Location(text, edit.span)), []).append(self.text_edit(text, edit))
        return types.WorkspaceEdit(changes=changes)
