"""Commands for drawing a model: `onnx-lsp.graph` for any client, and those of our own panel."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import TypeVar

from lsprotocol import types

from lsp_server.base.errors import UsageError
from lsp_server.draw import DrawOptions, options_from
from lsp_server.ide import preview
from lsp_server.ide.preview import Preview, Selectable
from lsp_server.ide.records import Command
from lsp_server.operations.saving import check_target, save
from lsp_server.protocol import conversion
from lsp_server.protocol.server import Server
from lsp_server.workspace.jobs import Priority

_Result = TypeVar("_Result")


class _Asker:
    """Runs a query on the analysis thread, for the present version of a model."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._previews = preview.Previews()

    async def __call__(
        self, uri: object, query: Callable[[Preview], _Result], priority: Priority = Priority.INTERACTIVE
    ) -> _Result:
        document = await self._server.model(uri)
        return await self._server.compute(lambda: query(self._previews.of(document)), priority)


def register(server: Server) -> None:
    ask = _Asker(server)
    _register_views(server, ask)
    _register_cursor(server, ask)

    @server.editor_command("onnx-lsp.graph.extract")
    async def extract(uri: str, given: object, target_uri: object) -> dict[str, object]:
        options, target = _options(given), server.path_argument(target_uri)

        def write(shown: Preview) -> list[str]:
            check_target(target)
            part, document = preview.extract_focus(shown, options)
            save(document.require_model(), target)
            return list(part.notes)

        notes = await ask(uri, write, Priority.SAVING)
        server.ide.files_changed([target])
        return {"notes": notes}


def _register_views(server: Server, ask: _Asker) -> None:
    @server.editor_command("onnx-lsp.graph")
    async def graph(uri: str, given: object = None) -> dict[str, str]:
        options = _options(given)
        return {"dot": await ask(uri, lambda shown: shown.drawer.draw(options).dot.to_string())}

    @server.editor_command("onnx-lsp.graph.view")
    async def view(uri: str, given: object) -> object:
        table = _table(given)
        request = preview.ViewRequest(
            _options(table.get("options")),
            unhide=bool(table.get("unhide")),
            **{name: _target(table.get(name)) for name in ("selected", "open", "close", "reveal")},
        )
        return await ask(uri, lambda shown: _plain(preview.graph_view(shown, request)))

    @server.editor_command("onnx-lsp.graph.search")
    async def search(uri: str, given: object) -> object:
        table = _table(given)
        options, query = _options(table.get("options")), str(table.get("query", ""))
        return await ask(uri, lambda shown: _plain(preview.search(shown.drawer, options, query)))

    @server.editor_command("onnx-lsp.graph.details")
    async def details(uri: str, given: object) -> object:
        table = _table(given)
        options, target = _options(table.get("options")), _target(table.get("selected"))
        return await ask(
            uri, lambda shown: _plain(preview.details_of(server.snapshot, shown, options, target))
        )


def _register_cursor(server: Server, ask: _Asker) -> None:
    @server.editor_command("onnx-lsp.graph.at")
    async def at(uri: str, position: object) -> str | None:
        line, character = (_table(position).get(name) for name in ("line", "character"))
        if not isinstance(line, int) or not isinstance(character, int) or min(line, character) < 0:
            raise UsageError("A position needs a line and a character")

        def find(shown: Preview) -> str | None:
            offset = shown.document.listing.text.offset(line, character, server.documents.encoding)
            target = preview.target_at(shown, offset)
            return str(target) if target else None

        return await ask(uri, find)

    @server.editor_command("onnx-lsp.graph.locate")
    async def locate(uri: str, given: object) -> types.Range | None:
        target = Selectable.parse(str(given))

        def find(shown: Preview) -> types.Range | None:
            span = preview.span_of(shown, target)
            return server.places.range(shown.document.listing.text, span) if span else None

        return await ask(uri, find)


def _table(given: object) -> Mapping[str, object]:
    if given is not None and not isinstance(given, Mapping):
        raise UsageError("The argument after the model's URI must be an object")
    return given or {}


def _options(given: object) -> DrawOptions:
    return options_from(_table(given))


def _target(given: object) -> Selectable | None:
    return None if given is None else Selectable.parse(str(given))


def _plain(record: object) -> object:
    """A record as JSON. pygls would rename the fields of a dataclass, and leave out those that are None."""
    if isinstance(record, Command):
        return conversion.command(record)
    if dataclasses.is_dataclass(record):
        return {field.name: _plain(getattr(record, field.name)) for field in dataclasses.fields(record)}
    return list(map(_plain, record)) if isinstance(record, list | tuple) else record
