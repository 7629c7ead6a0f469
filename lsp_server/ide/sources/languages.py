"""Picks the completion that knows a document's language."""

from lsp_server.callers.languages import JAVASCRIPT, TRITON, Language, language_of
from lsp_server.ide.records import Completion
from lsp_server.ide.sources.completion import Completer
from lsp_server.ide.sources.javascript import JavaScriptCompleter
from lsp_server.ide.sources.python.names import PythonCompleter
from lsp_server.ide.sources.triton import TritonCompleter
from lsp_server.workspace.snapshot import Snapshot, SourceDocument

_COMPLETERS: dict[Language, type[Completer]] = {JAVASCRIPT: JavaScriptCompleter, TRITON: TritonCompleter}


def complete(snapshot: Snapshot, document: SourceDocument, offset: int) -> list[Completion]:
    completer = _COMPLETERS.get(language_of(document.text), PythonCompleter)
    return completer.complete(snapshot, document, offset)
