"""The server's state, and the ways in which a handler gets at the workspace."""

import asyncio
import functools
import logging
import sys
from collections.abc import Awaitable, Callable, Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from lsprotocol import types
from pygls.exceptions import FeatureNotificationError, JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer

from lsp_server import __version__
from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.base.wording import quote
from lsp_server.base.work import Cancelled
from lsp_server.callers.languages import CELL_IDS
from lsp_server.ide.facade import Analysis, AnalysisHost, ModelAnalysis
from lsp_server.ide.records import DocumentKind
from lsp_server.model.reading import is_model_path
from lsp_server.model.saving import Saved
from lsp_server.protocol.conversion import Markup, as_markdown, as_plain_text
from lsp_server.protocol.documents import Documents
from lsp_server.protocol.places import Places
from lsp_server.protocol.scheduler import Job, Scheduler
from lsp_server.protocol.transport import Transport
from lsp_server.protocol.uris import path_of
from lsp_server.workspace.jobs import Listener, Priority

_Result = TypeVar("_Result")
_Found = TypeVar("_Found")
_Handler = Callable[..., Awaitable[Any]]
_Query = Callable[[_Found, Any], Awaitable[object]]

# Away from a model's path and calls, a request is probably for the language's own server, and some editors
# show its answer only together with ours. So it waits no longer than this for models to load.
_LOADING_GRACE_SECONDS = 0.15
# Cells of every language are asked for, since a message numbers them as the user sees them.
_NOTEBOOKS = types.NotebookDocumentSyncOptions(
    [
        types.NotebookDocumentFilterWithCells(
            cells=list(map(types.NotebookCellLanguage, [*CELL_IDS, "markdown", "*"]))
        )
    ]
)


class _AtPosition(Protocol):
    text_document: types.TextDocumentIdentifier
    position: types.Position


class Client(NamedTuple):
    """What the editor said of itself. Our extension sets these in its initialization options."""

    reports_on_views: bool = False
    """Whether a binary model's diagnostics go on its text view rather than on its file."""
    has_editor_commands: bool = False
    """Whether it has the `onnx.*` commands that lenses and actions name."""
    is_trusted: bool = True
    reviews_callers: bool = False
    """Whether its review can ask for a name or a shape, and shows the edits to callers."""
    views_tensors: bool = False
    """Whether it has the tensor viewer, which hovers link to and for which runs keep whole values."""


class Server(LanguageServer):
    protocol: Transport

    def __init__(self, listener_for: Callable[["Server"], Listener]) -> None:
        super().__init__("onnx-lsp", __version__, notebook_document_sync=_NOTEBOOKS, protocol_cls=Transport)
        self.scheduler = Scheduler()
        self.ide = AnalysisHost(self.scheduler, listener_for(self))
        self.documents = Documents(self.ide)
        self.places = Places(self.documents)
        self.client = Client()

    @property
    def has_text_document_content(self) -> bool:
        return self.supports("workspace.text_document_content.dynamic_registration")

    def request(self, method: str, options: object = None) -> Callable[[_Handler], object]:
        """Registers a request's handler. An `OnnxLspError` from it becomes an error reply."""
        return lambda handler: self.feature(method, options)(_replying_to_refusals(handler))

    def query(self, method: str, options: object = None) -> Callable[[_Query[Analysis]], object]:
        """Like `request`, for a handler that takes the document's analysis too. With none, it is not run."""
        return lambda handler: self.request(method, options)(_about(self.analysis, handler))

    def position_query(self, method: str, options: object = None) -> Callable[[_Query[Analysis]], object]:
        """Like `query`, for what the user asks at one place. No editor asks again when a model has loaded."""

        def register(handler: _Query[Analysis]) -> object:
            async def with_models(analysis: Analysis, params: _AtPosition) -> object:
                found = await self._once_loaded(analysis, params)
                return None if found is None else await handler(found, params)

            return self.query(method, options)(with_models)

        return register

    def model_query(self, method: str, options: object = None) -> Callable[[_Query[ModelAnalysis]], object]:
        return lambda handler: self.request(method, options)(_about(self._model_analysis, handler))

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
        return bool(self._capability(capability))

    def markup(self, formats: str) -> Markup:
        """`formats` is the capability in which the editor lists what it can show in some place."""
        return (
            as_markdown if types.MarkupKind.Markdown in (self._capability(formats) or ()) else as_plain_text
        )

    def _capability(self, name: str) -> Any:
        part: object = self.client_capabilities
        for key in name.split("."):
            part = getattr(part, key, None)
        return part

    def path_argument(self, uri: object) -> Path:
        if not isinstance(uri, str) or (path := path_of(uri)) is None:
            raise UsageError(f"{quote(str(uri))} is not the URI of a file")
        return path

    @staticmethod
    def table_argument(given: object) -> Mapping[str, object]:
        if not isinstance(given, Mapping | None):
            raise UsageError("The argument after the model's URI must be an object")
        return given or {}

    def tell(self, message: str, kind: types.MessageType = types.MessageType.Info) -> None:
        self.window_show_message(types.ShowMessageParams(kind, message))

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

    async def model(self, uri: object) -> ModelAnalysis:
        """The model behind a file's URI or a view's, as it is now. It need not be in the workspace.

        For `{"old": ..., "new": ...}` it is the new model, whose panel draws the comparison.
        """
        if isinstance(uri, Mapping):
            return await self.compare(self.ide.compared, uri.get("old"), uri.get("new"))
        path = self.path_argument(uri)
        self.ide.ask_for_model(path)
        await self.finished(self.ide.job_key(DocumentKind.VIEW, path))
        model = self.ide.model(path) or await self.compute(lambda: self.ide.load_model(path))
        if model is None:
            raise OnnxLspError(f"{quote(path.name)} does not exist")
        return model

    async def compare(self, work: Callable[..., _Result], *sides: object) -> _Result:
        """One side may be "HEAD", for the version of the other that git has."""
        if not all(isinstance(side, str) for side in sides) or set(sides) == {"HEAD"}:
            raise UsageError('A comparison takes the URIs of two models, or one and "HEAD"')
        found: list[ModelAnalysis | str] = [
            "HEAD" if side == "HEAD" else await self.model(side) for side in sides
        ]
        if "HEAD" in sides and not self.client.is_trusted:
            raise OnnxLspError("git is not run in a workspace that is not trusted")
        return await self.compute(lambda: work(*found), Priority.SAVING)

    async def ask(
        self, uri: object, work: Callable[[ModelAnalysis], _Result], priority: Priority = Priority.INTERACTIVE
    ) -> _Result:
        """Like `compute`, for work on the model that a command names."""
        return await self.compute(functools.partial(work, await self.model(uri)), priority)

    async def save(self, uri: object, write: Callable[[ModelAnalysis], Saved]) -> Saved:
        """Like `ask`, for work that writes a model."""
        saved = await self.ask(uri, write, Priority.SAVING)
        self.ide.files_changed([saved.path])
        return saved

    async def analysis(self, uri: str) -> Analysis | None:
        """That of an open document's present text. None if it is edited again in the meantime."""
        opened = self.documents.find(uri)
        if opened is None or opened.kind is DocumentKind.VIEW:
            path = path_of(uri)
            return await self._view(uri, path) if path and (opened or is_model_path(path)) else None
        while True:
            # A job leaves the queue after it has stored its result, so the order of these two matters.
            job = self.scheduler.job(self.ide.job_key(opened.kind, opened.text.path))
            if analysis := self.ide.analysis_of(opened.text):
                return analysis
            if job is None or self.documents.by_path.get(opened.text.path) is not opened:
                return None
            await _end_of(job)

    def offset_in(self, analysis: Analysis, params: _AtPosition) -> int:
        return self.places.offset(analysis.text, params.text_document.uri, params.position)

    def offset_argument(self, model: ModelAnalysis, position: object) -> int:
        match position:
            case {"line": int(line), "character": int(character)} if line >= 0 and character >= 0:
                return model.text.offset(line, character, self.documents.encoding)
        raise UsageError("A position needs a line and a character")

    async def _once_loaded(self, analysis: Analysis, params: _AtPosition) -> Analysis | None:
        """The analysis of the same text with the models that it names. None if it is edited meanwhile."""
        opened = self.documents.find(uri := params.text_document.uri)
        if not opened or not (awaited := self.ide.awaited_jobs(opened.text.path)):
            return analysis
        is_near = analysis.is_near_model(self.offset_in(analysis, params))
        with suppress(TimeoutError):
            async with asyncio.timeout(None if is_near else _LOADING_GRACE_SECONDS):
                for key in awaited:
                    await self.finished(key)
        return await self.analysis(uri) if self.documents.find(uri) is opened else None

    async def _model_analysis(self, uri: str) -> ModelAnalysis | None:
        opened = self.documents.find(uri)
        analysis = None if opened and opened.kind is DocumentKind.SOURCE else await self.analysis(uri)
        return analysis if isinstance(analysis, ModelAnalysis) else None

    async def _view(self, uri: str, path: Path) -> ModelAnalysis | None:
        """The version that the editor shows, even while a newer one loads."""
        model = self.ide.model(path)
        if model is None or not model.document.has_listing:
            try:
                model = await self.model(uri)
            except OnnxLspError:
                return None
            await self.compute(lambda: model.text)
        return model


def _about(find: Callable[[str], Awaitable[_Found | None]], handler: _Query[_Found]) -> _Handler:
    async def answer(params: Any) -> object:
        found = await find(params.text_document.uri)
        return None if found is None else await handler(found, params)

    return answer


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
