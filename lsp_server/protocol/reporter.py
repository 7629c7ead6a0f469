"""Tells the editor what the workspace found: diagnostics, progress, and that its views are out of date."""

import asyncio
import uuid
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from lsp_server.base.diagnostics import Diagnostic
from lsp_server.base.filtering import fold_housekeeping
from lsp_server.base.text import Text
from lsp_server.callers.languages import is_source_path
from lsp_server.ide.records import DocumentKind
from lsp_server.protocol import conversion
from lsp_server.protocol.server import Server
from lsp_server.protocol.uris import is_untitled, is_view_uri

MODEL_CHANGED = "onnx-lsp/modelChanged"
_REFRESHES = {
    "workspace.inlay_hint.refresh_support": types.WORKSPACE_INLAY_HINT_REFRESH,
    "workspace.code_lens.refresh_support": types.WORKSPACE_CODE_LENS_REFRESH,
}
_REFRESH_DELAY_SECONDS = 0.1


class Reporter:
    """The workspace's `Listener`. It converts on the analysis thread and sends on the event loop."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._uris: dict[Path, set[str]] = {}
        """For each file, the URIs that now carry its diagnostics."""
        self._refresh: asyncio.TimerHandle | None = None
        self._progress = (0, 0)
        self._progress_changed = asyncio.Event()
        self._progress_task: asyncio.Task[None] | None = None

    def diagnosed(self, path: Path, diagnostics: tuple[Diagnostic, ...], buffer: Text | None) -> None:
        by_uri: dict[str, list[types.Diagnostic]] = {}
        for found in fold_housekeeping(diagnostics):
            converted = conversion.diagnostic(self._server.places, found)
            for uri in self._uris_of(found):
                by_uri.setdefault(uri, []).append(converted)
        self._server.protocol.loop.call_soon_threadsafe(self._publish, path, by_uri, buffer)

    def changed(self, path: Path) -> None:
        self._server.protocol.loop.call_soon_threadsafe(self._announce, path)

    def progressed(self, done: int, total: int) -> None:
        self._server.protocol.loop.call_soon_threadsafe(self._note_progress, done, total)

    def misconfigured(self, problem: str) -> None:
        # VS Code would show a "[label](target)" in a setting's value as a link.
        message = problem.replace("](", "] (")
        self._server.protocol.loop.call_soon_threadsafe(self._server.tell, message, types.MessageType.Warning)

    def _uris_of(self, found: Diagnostic) -> list[str]:
        places, path = self._server.places, found.location.path
        if not found.location.text.is_view or self._server.client.reports_on_views:
            return [places.uri(found.location)]
        opened = places.documents.by_path.get(path)
        return [places.file_uri(path), *([opened.uri] if opened and is_view_uri(opened.uri) else [])]

    def _publish(self, path: Path, by_uri: dict[str, list[types.Diagnostic]], buffer: Text | None) -> None:
        document = self._server.documents.by_path.get(path)
        current = document.text if document and document.kind is not DocumentKind.VIEW else None
        if buffer is not current:
            return
        # Editors ask again only about the cell that was edited.
        if current is not None and len(current.cells) > 1:
            self._refresh_soon()
        # A workspace may hold thousands of sources that have nothing to do with ONNX.
        if not (by_uri or document or path in self._uris) and (is_source_path(path) or is_untitled(path)):
            return
        version = document.version if document and current else None
        emptied = self._uris.pop(path, set()) or (set() if by_uri else {self._server.places.file_uri(path)})
        if current is not None:
            emptied |= {cell.uri for cell in current.cells if cell.uri and not by_uri}
        # An editor may spell a URI differently than we do, so clearing the old one could clear the new one.
        for uri in [*sorted(emptied - by_uri.keys()), *by_uri]:
            params = types.PublishDiagnosticsParams(uri=uri, diagnostics=by_uri.get(uri, []), version=version)
            self._server.text_document_publish_diagnostics(params)
        if by_uri:
            self._uris[path] = set(by_uri)

    def _announce(self, path: Path) -> None:
        server, document = self._server, self._server.documents.by_path.get(path)
        if server.client.has_editor_commands and not (document and document.kind is DocumentKind.SOURCE):
            server.protocol.notify(MODEL_CHANGED, {"uri": server.places.file_uri(path)})
        if document and document.kind is DocumentKind.VIEW and server.has_text_document_content:
            view = types.TextDocumentContentRefreshParams(server.places.view_uri(path))
            server.workspace_text_document_content_refresh(view)
        if document:
            self._refresh_soon()

    def _refresh_soon(self) -> None:
        if self._refresh is None:
            self._refresh = self._server.protocol.loop.call_later(
                _REFRESH_DELAY_SECONDS, self._request_refresh
            )

    def _request_refresh(self) -> None:
        self._refresh = None
        for capability, method in _REFRESHES.items():
            if self._server.supports(capability):
                self._server.protocol.send_request(method)

    def _note_progress(self, done: int, total: int) -> None:
        self._progress = done, total
        self._progress_changed.set()
        is_supported = self._server.supports("window.work_done_progress")
        if is_supported and done < total and (self._progress_task is None or self._progress_task.done()):
            self._progress_task = asyncio.create_task(self._show_progress())

    async def _show_progress(self) -> None:
        token = uuid.uuid4().hex
        try:
            await self._server.window_work_done_progress_create_async(
                types.WorkDoneProgressCreateParams(token)
            )
        except JsonRpcException:
            return

        def send(value: object) -> None:
            self._server.progress(types.ProgressParams(token, value))

        send(types.WorkDoneProgressBegin("Checking ONNX models", percentage=0))
        while self._progress[0] < self._progress[1]:
            done, total = self._progress
            send(types.WorkDoneProgressReport(message=f"{done} of {total}", percentage=100 * done // total))
            self._progress_changed.clear()
            await self._progress_changed.wait()
        send(types.WorkDoneProgressEnd())
