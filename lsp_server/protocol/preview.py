"""Commands for drawing a model: `onnx-lsp.graph` for any client, and those of our own panel."""

import dataclasses

from lsprotocol import types

from lsp_server.draw import DrawOptions, options_from
from lsp_server.ide.facade import ModelAnalysis
from lsp_server.ide.preview.records import Selectable, ViewRequest
from lsp_server.ide.records import Command
from lsp_server.model.saving import Saved
from lsp_server.operations.saving import check_target, save
from lsp_server.protocol import conversion
from lsp_server.protocol.server import Server


def register(server: Server) -> None:
    _register_views(server)

    @server.editor_command("onnx-lsp.graph.extract")
    async def extract(uri: str, given: object, target_uri: object) -> dict[str, object]:
        options, target = _options(given), server.path_argument(target_uri)
        notes: list[str] = []

        def write(model: ModelAnalysis) -> Saved:
            check_target(target)
            part, document = model.panel().extract_focus(options)
            notes.extend(f"{note}." for note in part.notes)
            return save(document.require_model(), target, backup=True)

        saved = await server.save(uri, write)
        return {"notes": [*notes, *saved.notes]}


def _register_views(server: Server) -> None:
    @server.editor_command("onnx-lsp.graph")
    async def graph(uri: str, given: object = None) -> dict[str, str]:
        options = _options(given)
        return {"dot": await server.ask(uri, lambda model: model.panel().draw(options).dot.to_string())}

    @server.editor_command("onnx-lsp.graph.view")
    async def view(uri: str, given: object) -> object:
        table = server.table_argument(given)
        request = ViewRequest(
            _options(table.get("options")),
            unhide=bool(table.get("unhide")),
            ranked=ranked if isinstance(ranked := table.get("ranked"), int) else 0,
            **{name: _target(table.get(name)) for name in ("selected", "open", "close", "reveal")},
        )
        return await server.ask(uri, lambda model: _plain(model.panel().view(request)))

    @server.editor_command("onnx-lsp.graph.search")
    async def search(uri: str, given: object) -> object:
        table = server.table_argument(given)
        options, query = _options(table.get("options")), str(table.get("query", ""))
        return await server.ask(uri, lambda model: _plain(model.panel().search(options, query)))

    @server.editor_command("onnx-lsp.graph.details")
    async def details(uri: str, given: object) -> object:
        table = server.table_argument(given)
        options, target = _options(table.get("options")), _target(table.get("selected"))
        asked = server.table_argument(table.get("limits"))
        limits = {title: n for title, n in asked.items() if isinstance(n, int)}
        return await server.ask(uri, lambda model: _plain(model.panel().details(options, target, limits)))

    @server.editor_command("onnx-lsp.graph.at")
    async def at(uri: str, position: object) -> str | None:
        model = await server.model(uri)
        found = await server.compute(lambda: model.panel().target_at(server.offset_argument(model, position)))
        return str(found) if found else None

    @server.editor_command("onnx-lsp.graph.locate")
    async def locate(uri: str, given: object) -> types.Range | None:
        target, model = Selectable.parse(str(given)), await server.model(uri)
        span = await server.compute(lambda: model.panel().span_of(target))
        return server.places.range(model.text, span) if span else None


def _options(given: object) -> DrawOptions:
    return options_from(Server.table_argument(given))


def _target(given: object) -> Selectable | None:
    return None if given is None else Selectable.parse(str(given))


def _plain(record: object) -> object:
    """A record as JSON. pygls would rename the fields of a dataclass, and leave out those that are None."""
    if isinstance(record, Command):
        return conversion.command(record)
    if dataclasses.is_dataclass(record):
        return {field.name: _plain(getattr(record, field.name)) for field in dataclasses.fields(record)}
    return list(map(_plain, record)) if isinstance(record, list | tuple) else record
