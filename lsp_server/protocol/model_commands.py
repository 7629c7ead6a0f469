"""Commands on whole models: the text view, going to source, comparing and converting."""

from functools import partial

from lsprotocol import types

from lsp_server.base.text import Location
from lsp_server.base.wording import quote
from lsp_server.operations.conversion import convert
from lsp_server.protocol.server import Server
from lsp_server.workspace.jobs import Priority


def register(server: Server) -> None:
    _register_stand_ins(server)

    async def view(uri: object) -> str:
        return await server.ask(uri, lambda model: model.text.content)

    @server.editor_command("onnx-lsp.textView")
    async def text_view(uri: object) -> dict[str, str]:
        return {"text": await view(uri)}

    @server.request(types.WORKSPACE_TEXT_DOCUMENT_CONTENT)
    async def content(params: types.TextDocumentContentParams) -> types.TextDocumentContentResult:
        return types.TextDocumentContentResult(await view(params.uri))

    @server.editor_command("onnx-lsp.sourceOfNode")
    async def source_of_node(uri: object, position: object) -> dict[str, object] | None:
        model = await server.model(uri)
        source = await server.compute(lambda: model.source_of_node(server.offset_argument(model, position)))
        return {"uri": server.places.file_uri(source[0]), "line": source[1]} if source else None

    @server.editor_command("onnx-lsp.compare")
    async def compare_models(old_uri: object, new_uri: object) -> dict[str, str]:
        return {"markdown": await server.compare(server.ide.comparison_report, old_uri, new_uri)}

    @server.editor_command("onnx-lsp.compare.close")
    async def close_comparison(*uris: object) -> None:
        names = tuple("HEAD" if uri == "HEAD" else server.path_argument(uri) for uri in uris)
        # With the priority of comparing, it waits for one that is being made.
        await server.compute(lambda: server.ide.release_comparison(names), Priority.SAVING)

    @server.editor_command("onnx-lsp.convert")
    async def convert_model(uri: object, target_uri: object) -> dict[str, object]:
        target = server.path_argument(target_uri)
        saved = await server.save(uri, lambda model: convert(model.document, target, backup=True))
        return {"notes": saved.notes}


def _register_stand_ins(server: Server) -> None:
    """An editor that does not know the command of a lens passes it on to us."""

    async def advise(verb: str, command: str, uri: object) -> None:
        server.tell(f"To {verb} {quote(server.path_argument(uri).name)}, run `onnx-lsp {command}`.")

    async def open_as_text(uri: object) -> None:
        if not (server.places.has_views and server.supports("window.show_document.support")):
            return await advise("read", "show MODEL", uri)
        location = await server.ask(uri, lambda model: Location(model.text, None))
        await server.window_show_document_async(types.ShowDocumentParams(server.places.uri(location)))
        return None

    server.protocol.stand_ins = {
        "onnx.previewGraph": partial(advise, "draw", "graph MODEL -o graph.svg"),
        "onnx.openAsText": open_as_text,
    }
