"""Start-up, workspace folders, settings, watched files and document synchronisation."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from lsp_server.callers.languages import SEARCHED_SUFFIXES
from lsp_server.protocol.places import Places
from lsp_server.protocol.server import Client, Server
from lsp_server.protocol.uris import VIEW_SCHEME, file_uri, path_of

SECTION = "onnx-lsp"
# An editor that is slow to answer, or never says that it is initialized, must not keep us from starting.
_SETTINGS_TIMEOUT_SECONDS = 2.0
# Besides models and sources: side files, settings, lock files, and the files that code reads paths from.
_WATCHED_SUFFIXES = (
    *("[oO][nN][nN][xX]", "onnxtxt", "onnxtext", *(suffix[1:] for suffix in SEARCHED_SUFFIXES)),
    *("data", "onnx_data", "gitignore", "toml", "lock", "txt", "cfg", "ini", "json", "yaml", "yml", "env"),
)
_WATCHED_CONTENTS = "**/*.{" + ",".join(_WATCHED_SUFFIXES) + "}"


def register(server: Server) -> None:
    session = _Session(server)
    documents = server.documents
    notifications: dict[str, Callable[[Any], object]] = {
        types.INITIALIZE: session.initialize,
        types.WORKSPACE_DID_CHANGE_WATCHED_FILES: session.files_changed,
        types.TEXT_DOCUMENT_DID_SAVE: session.saved,
        types.INITIALIZED: session.initialized,
        types.WORKSPACE_DID_CHANGE_CONFIGURATION: session.settings_changed,
        types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: session.folders_changed,
        types.TEXT_DOCUMENT_DID_OPEN: documents.open,
        types.TEXT_DOCUMENT_DID_CHANGE: documents.change,
        types.TEXT_DOCUMENT_DID_CLOSE: documents.close,
        types.NOTEBOOK_DOCUMENT_DID_OPEN: documents.open_notebook,
        types.NOTEBOOK_DOCUMENT_DID_CHANGE: documents.change_notebook,
        types.NOTEBOOK_DOCUMENT_DID_CLOSE: documents.close_notebook,
    }
    for method, handler in notifications.items():
        # pygls sets attributes on a handler, which a bound method does not allow.
        server.feature(method)(partial(handler))


class _Session:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._roots: list[Path] = []
        self._pushed: Mapping[str, object] = {}
        """The settings that the editor sent of its own accord."""
        self._answers: Mapping[Path | None, object] = {}
        """Those that it sent when we last asked."""
        self._is_watched = False
        self._asking: asyncio.Task[None] | None = None
        self._timeout: asyncio.TimerHandle | None = None

    def initialize(self, params: types.InitializeParams) -> None:
        server, options = self._server, _as_mapping(params.initialization_options)
        server.documents.encoding = types.PositionEncodingKind(server.workspace.position_encoding).value
        server.client = Client(
            reports_on_views=options.get("textView") is True,
            has_editor_commands=options.get("editorCommands") is True,
            reviews_callers=options.get("reviewsCallers") is True,
            views_tensors=options.get("tensorViewer") is True,
            is_trusted=options.get("trusted") is not False,
        )
        has_views = server.client.reports_on_views or server.has_text_document_content
        server.places = Places(server.documents, has_views)
        uris = [folder.uri for folder in params.workspace_folders or ()] or [server.workspace.root_uri or ""]
        self._roots = [path for uri in uris if (path := path_of(uri))]
        self._pushed = _as_mapping(options.get("settings"))
        self._pass_settings_on()
        self._set_timeout()

    def initialized(self, _params: object) -> None:
        # A folder that is moved or deleted matches no suffix, so those events are asked for by any name.
        watchers = [
            types.FileSystemWatcher("**/*", types.WatchKind.Create | types.WatchKind.Delete),
            types.FileSystemWatcher(_WATCHED_CONTENTS, types.WatchKind.Change),
        ]
        wanted: dict[str, tuple[str, object]] = {
            "did_change_watched_files": (
                types.WORKSPACE_DID_CHANGE_WATCHED_FILES,
                types.DidChangeWatchedFilesRegistrationOptions(watchers),
            ),
            "did_change_configuration": (types.WORKSPACE_DID_CHANGE_CONFIGURATION, {"section": SECTION}),
            "text_document_content": (types.WORKSPACE_TEXT_DOCUMENT_CONTENT, {"schemes": [VIEW_SCHEME]}),
        }
        if self._server.client.reports_on_views:
            del wanted["text_document_content"]
        registrations = [
            types.Registration(method, method, options)
            for name, (method, options) in wanted.items()
            if self._server.supports(f"workspace.{name}.dynamic_registration")
        ]
        if registrations:
            self._server.client_register_capability(types.RegistrationParams(registrations))
        self._is_watched = self._server.supports("workspace.did_change_watched_files.dynamic_registration")
        self._reconfigure()

    def settings_changed(self, params: types.DidChangeConfigurationParams) -> None:
        self._pushed = _as_mapping(_as_mapping(params.settings).get(SECTION, self._pushed))
        self._reconfigure()

    def folders_changed(self, params: types.DidChangeWorkspaceFoldersParams) -> None:
        removed = {path_of(folder.uri) for folder in params.event.removed}
        added = [path for folder in params.event.added if (path := path_of(folder.uri))]
        self._roots = list(dict.fromkeys([*(root for root in self._roots if root not in removed), *added]))
        self._reconfigure()

    def files_changed(self, params: types.DidChangeWatchedFilesParams) -> None:
        self._server.ide.files_changed(filter(None, (path_of(change.uri) for change in params.changes)))

    def saved(self, params: types.DidSaveTextDocumentParams) -> None:
        self._server.ide.files_changed(filter(None, [path_of(params.text_document.uri)]))

    def _reconfigure(self) -> None:
        if self._asking:
            self._asking.cancel()
        self._set_timeout()
        self._asking = asyncio.create_task(self._ask_for_settings())

    def _set_timeout(self) -> None:
        if self._timeout:
            self._timeout.cancel()
        self._timeout = self._server.protocol.loop.call_later(_SETTINGS_TIMEOUT_SECONDS, self._configure)

    async def _ask_for_settings(self) -> None:
        if self._server.supports("workspace.configuration"):
            scopes: list[Path | None] = [None, *self._roots]
            items = [types.ConfigurationItem(file_uri(scope) if scope else None, SECTION) for scope in scopes]
            with suppress(JsonRpcException):
                answers = await self._server.workspace_configuration_async(types.ConfigurationParams(items))
                self._answers = dict(zip(scopes, answers or (), strict=False))
        self._configure()

    def _configure(self) -> None:
        if self._timeout:
            self._timeout.cancel()
        self._pass_settings_on()
        self._server.ide.scan(self._is_watched)

    def _pass_settings_on(self) -> None:
        self._server.documents.folder = self._roots[0] if self._roots else None
        scopes = (None, *self._roots)
        editor = {scope: _as_mapping(self._answers.get(scope)) or self._pushed for scope in scopes}
        self._server.ide.configure(self._roots, editor, self._server.client.is_trusted)


def _as_mapping(value: object) -> Mapping[str, object]:
    return value if isinstance(value, dict) else {}
