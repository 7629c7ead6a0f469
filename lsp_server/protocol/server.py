"""The server's state, and the ways in which a handler gets at the workspace."""

import asyncio
import functools
import logging
import sys
from collections.abc import Awaitable, Callable, Hashable
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from lsprotocol import types
from pygls.exceptions import FeatureNotificationError, JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer

from lsp_server import __version__
from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.base.text import Text
from lsp_server.base.wording import quote
from lsp_server.base.work import Cancelled
from lsp_server.document.model_document import ModelDocument
from lsp_server.model.reading import is_model_path
from lsp_server.protocol.documents import Documents, Kind
from lsp_server.protocol.places import Places
from lsp_server.protocol.reporter import Reporter
from lsp_server.protocol.scheduler import Job, Scheduler
from lsp_server.protocol.transport import Transport
from lsp_server.protocol.uris import path_of
from lsp_server.workspace.jobs import Priority
from lsp_server.workspace.live import Workspace
from lsp_server.workspace.snapshot import Snapshot, SourceDocument

_Result = TypeVar("_Result")
_Handler = Callable[..., Awaitable[Any]]

_NOTEBOOKS = types.NotebookDocumentSyncOptions(
    [types.NotebookDocumentFilterWithCells(cells=[types.NotebookCellLanguage("python")])]
)


class _AtPosition(Protocol):
    text_document: types.TextDocumentIdentifier
    position: types.Position


class Client(NamedTuple):
    """What the editor said of itself. Our extension sets the first three in its initialization options."""

    reports_on_views: bool = False
    """Whether a binary model's diagnostics go on its text view rather than on its file."""
    has_editor_commands: bool = False
    """Whether it has the `onnx.*` commands that lenses and actions name."""
    is_trusted: bool = True
    has_text_document_content: bool = False


class Server(LanguageServer):
    protocol: Transport

    def __init__(self) -> None:
        super().__init__("onnx-lsp", __version__, notebook_document_sync=_NOTEBOOKS, protocol_cls=Transport)
        self.scheduler = Scheduler()
        self.ide = Workspace(self.scheduler, Reporter(self))
        self.documents = Documents(self.ide)
        self.places = Places(self.documents)
        self.client = Client()

    @property
    def snapshot(self) -> Snapshot:
        return self.ide.snapshot

    def request(self, method: str, options: object = None) -> Callable[[_Handler], object]:
        """Registers a request's handler. An `OnnxLspError` from it becomes an error reply."""
        return lambda handler: self.feature(method, options)(_replying_to_refusals(handler))

    def editor_command(self, name: str) -> Callable[[_Handler], object]:
        """Like `request`, for `workspace/executeCommand`. The arguments are unchecked JSON."""
        # pygls's own decorator would pass the server for a first parameter of type `object`.
        return lambda handler: self.protocol.fm.commands.setdefault(name, _replying_to_refusals(handler))

    def report_server_error(self, error: Exception, source: object) -> None:
        """pygls logs all but a notification's failure itself. A pop-up would only repeat the log."""
        if source is FeatureNotificationError:
            logging.getLogger(__name__).error("Internal error in a notification", exc_info=sys.exception())

    def supports(self, capability: str) -> bool:
        """Whether the editor has a capability, such as "window.work_done_progress"."""
        part: object = self.client_capabilities
        for name in capability.split("."):
            part = getattr(part, name, None)
        return bool(part)

    def path_argument(self, uri: object) -> Path:
        if not isinstance(uri, str) or (path := path_of(uri)) is None:
            raise UsageError(f"{quote(str(uri))} is not the URI of a file")
        return path

    async def compute(
        self, work: Callable[[], _Result], priority: Priority = Priority.INTERACTIVE
    ) -> _Result:
        """Runs `work` on the analysis thread. Cancelling the request cancels it at its next checkpoint."""
        job = self.scheduler.submit(object(), priority, work)
        try:
            await _end_of(job)
            result: _Result = job.outcome.result()
        except (asyncio.CancelledError, Cancelled):
            self.scheduler.cancel(job)
            raise asyncio.CancelledError from None
        return result

    async def finished(self, key: Hashable) -> None:
        """Waits until no job has this key."""
        while job := self.scheduler.job(key):
            await _end_of(job)

    async def model(self, uri: object) -> ModelDocument:
        """The model behind a file's URI or a view's, as it is now. It need not be in the workspace."""
        path = self.path_argument(uri)
        self.ide.ask_for_model(path)
        await self.finished(self.ide.models.key(path))
        document = self.snapshot.models.get(path) or await self.compute(lambda: self.ide.models.load(path))
        if document is None:
            raise OnnxLspError(f"{quote(path.name)} does not exist")
        return document

    async def document(self, uri: str) -> ModelDocument | SourceDocument | None:
        """The analysis of an open document's present text. None if it is edited again in the meantime."""
        opened = self.documents.find(uri)
        if opened is None or opened.kind is Kind.VIEW:
            path = path_of(uri)
            return await self._view(uri, path) if path and (opened or is_model_path(path)) else None
        path = opened.text.path
        store = self.ide.sources if opened.kind is Kind.SOURCE else self.ide.models
        while True:
            # A job leaves the queue after it has stored its result, so the order of these two matters.
            job, analysed = self.scheduler.job(store.key(path)), self._analysis_of(opened.kind, path)
            if analysed and text_of(analysed) is opened.text:
                return analysed
            if job is None or self.documents.by_path.get(path) is not opened:
                return None
            await _end_of(job)

    async def model_document(self, uri: str) -> ModelDocument | None:
        """Like `document`, for requests that we leave to the user's Python server in Python files."""
        opened = self.documents.find(uri)
        document = None if opened and opened.kind is Kind.SOURCE else await self.document(uri)
        return document if isinstance(document, ModelDocument) else None

    def offset_in(self, document: ModelDocument | SourceDocument, params: _AtPosition) -> int:
        return self.places.offset(text_of(document), params.text_document.uri, params.position)

    async def _view(self, uri: str, path: Path) -> ModelDocument | None:
        """The version that the editor shows, even while a newer one loads."""
        document = self.snapshot.models.get(path)
        if document is None or not document.has_listing:
            try:
                document = await self.model(uri)
            except OnnxLspError:
                return None
            await self.compute(lambda: document.listing)
        return document

    def _analysis_of(self, kind: Kind, path: Path) -> ModelDocument | SourceDocument | None:
        if kind is Kind.SOURCE:
            return self.snapshot.sources.get(path)
        document = self.snapshot.models.get(path)
        return document if document and document.written else None


def text_of(document: ModelDocument | SourceDocument) -> Text:
    return document.text if isinstance(document, SourceDocument) else document.listing.text


async def _end_of(job: Job) -> None:
    """Waits for a job, however it ends. Others may wait for it too, so cancelling this leaves it alone."""
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    job.outcome.add_done_callback(lambda _: loop.call_soon_threadsafe(ended.set))
    await ended.wait()


def _replying_to_refusals(handler: _Handler) -> _Handler:
    @functools.wraps(handler)
    async def replying(*arguments: object) -> Any:
        try:
            return await handler(*arguments)
        except UsageError as error:
            raise JsonRpcInvalidParams(str(error)) from None
        except OnnxLspError as error:
            raise JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed) from None

    return replying
