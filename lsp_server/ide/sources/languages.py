"""Picks the completion that knows a document's language."""

from lsp_server.callers.languages import JAVASCRIPT, language_of
from lsp_server.ide.records import Completion
from lsp_server.ide.sources.javascript import JavaScriptCompleter
from lsp_server.ide.sources.python.names import PythonCompleter
from lsp_server.workspace.snapshot import Snapshot, SourceDocument


def complete(snapshot: Snapshot, document: SourceDocument, offset: int) -> list[Completion]:
    completer = JavaScriptCompleter if language_of(document.text) is JAVASCRIPT else PythonCompleter
    return completer.complete(snapshot, document, offset)
