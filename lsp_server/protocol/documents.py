"""The documents that are open in the editor, kept in step with its edits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lsprotocol import types

from lsp_server.base.text import Encoding, Text, join_cells
from lsp_server.callers.languages import CELL_IDS, is_notebook_path, is_source_path
from lsp_server.ide.facade import AnalysisHost
from lsp_server.ide.records import DocumentKind
from lsp_server.model.reading import is_model_path, is_text_model_path
from lsp_server.protocol.uris import is_view_uri, path_of, untitled_path


@dataclass(frozen=True)
class OpenDocument:
    uri: str
    """As the editor spells it."""
    kind: DocumentKind
    text: Text
    version: int | None


@dataclass
class _Notebook:
    path: Path
    cells: list[types.NotebookCell]
    contents: dict[str, types.TextDocumentItem]


class Documents:
    def __init__(self, ide: AnalysisHost) -> None:
        self._ide = ide
        self.encoding: Encoding = "utf-16"
        self.by_path: dict[Path, OpenDocument] = {}
        self.folder: Path | None = None
        """Where documents that were never saved are taken to lie."""
        self._notebooks: dict[str, _Notebook] = {}
        self._untitled: dict[str, Path] = {}

    def find(self, uri: str) -> OpenDocument | None:
        """The document of a file's URI, or the notebook of a cell's."""
        holder = next((notebook for notebook in self._notebooks.values() if uri in notebook.contents), None)
        path = holder.path if holder else path_of(uri) or self._untitled.get(uri)
        return self.by_path.get(path) if path else None

    def open(self, params: types.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        if (path := self._path_for(item.uri)) and (kind := _kind_of(item, path)):
            content = "" if kind is DocumentKind.VIEW else item.text
            self._put(
                OpenDocument(item.uri, kind, Text(path, content, language_id=item.language_id), item.version)
            )

    def change(self, params: types.DidChangeTextDocumentParams) -> None:
        old = self.find(params.text_document.uri)
        if old and old.kind is not DocumentKind.VIEW and not old.text.cells:
            text = self._edited(old.text, params.content_changes)
            self._put(OpenDocument(old.uri, old.kind, text, params.text_document.version))

    def close(self, params: types.DidCloseTextDocumentParams) -> None:
        uri = params.text_document.uri
        # A notebook may also be open as JSON, and a binary model both as a file and as a view.
        if (old := self.find(uri)) and not old.text.cells and is_view_uri(old.uri) == is_view_uri(uri):
            self._drop(old.text.path)

    def open_notebook(self, params: types.DidOpenNotebookDocumentParams) -> None:
        notebook = params.notebook_document
        if path := self._path_for(notebook.uri):
            contents = {item.uri: item for item in params.cell_text_documents}
            self._notebooks[notebook.uri] = _Notebook(path, list(notebook.cells), contents)
            self._join(notebook.uri)

    def change_notebook(self, params: types.DidChangeNotebookDocumentParams) -> None:
        notebook, cells = self._notebooks.get(params.notebook_document.uri), params.change.cells
        if notebook is None or cells is None:
            return
        if structure := cells.structure:
            splice = structure.array
            notebook.cells[splice.start : splice.start + splice.delete_count] = splice.cells or ()
            for closed in structure.did_close or ():
                notebook.contents.pop(closed.uri, None)
            notebook.contents |= {item.uri: item for item in structure.did_open or ()}
        updated = {cell.document: cell for cell in cells.data or ()}
        notebook.cells = [updated.get(cell.document, cell) for cell in notebook.cells]
        for edit in cells.text_content or ():
            if item := notebook.contents.get(edit.document.uri):
                item.text = self._edited(Text(notebook.path, item.text), edit.changes).content
        self._join(params.notebook_document.uri)

    def close_notebook(self, params: types.DidCloseNotebookDocumentParams) -> None:
        if notebook := self._notebooks.pop(params.notebook_document.uri, None):
            self._drop(notebook.path)

    def _path_for(self, uri: str) -> Path | None:
        if stand_in := untitled_path(uri, self.folder or Path.cwd()):
            self._untitled[uri] = stand_in
        return stand_in or path_of(uri)

    def _join(self, uri: str) -> None:
        notebook = self._notebooks[uri]
        code = [
            (number, item)
            for number, cell in enumerate(notebook.cells, 1)
            if (item := notebook.contents.get(cell.document)) and cell.kind == types.NotebookCellKind.Code
        ]
        language = max(CELL_IDS, key=[item.language_id for _, item in code].count)
        cells = [(number, item.text, item.uri) for number, item in code if item.language_id == language]
        text = replace(join_cells(notebook.path, cells), language_id=language)
        self._put(OpenDocument(uri, DocumentKind.SOURCE, text, None))

    def _edited(self, text: Text, changes: Sequence[types.TextDocumentContentChangeEvent]) -> Text:
        for change in changes:
            content = change.text
            if isinstance(change, types.TextDocumentContentChangePartial):
                ends = (change.range.start, change.range.end)
                start, end = sorted(text.offset(at.line, at.character, self.encoding) for at in ends)
                content = text.content[:start] + content + text.content[end:]
            text = replace(text, content=content)
        return text

    def _put(self, document: OpenDocument) -> None:
        self.by_path[document.text.path] = document
        self._ide.edit(document.kind, document.text.path, document.text)

    def _drop(self, path: Path) -> None:
        if document := self.by_path.pop(path, None):
            self._ide.edit(document.kind, path, None)


def _kind_of(item: types.TextDocumentItem, path: Path) -> DocumentKind | None:
    if is_view_uri(item.uri) or (is_model_path(path) and not is_text_model_path(path)):
        return DocumentKind.VIEW
    if is_text_model_path(path) or item.language_id == "onnx-text":
        return DocumentKind.TEXT_MODEL
    # A notebook that is open as JSON is not the code that it holds.
    is_source = is_source_path(path, item.language_id) and not is_notebook_path(path)
    return DocumentKind.SOURCE if is_source else None
