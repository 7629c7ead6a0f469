"""Requests that lead somewhere: definitions, references, highlights and symbols."""

from lsprotocol import types

from lsp_server.ide import python, text
from lsp_server.protocol import conversion
from lsp_server.protocol.server import Server, text_of
from lsp_server.workspace.snapshot import SourceDocument


def register(server: Server) -> None:
    @server.request(types.TEXT_DOCUMENT_DEFINITION)
    async def definition(params: types.DefinitionParams) -> list[types.Location] | None:
        if (document := await server.document(params.text_document.uri)) is None:
            return None
        snapshot, offset = server.snapshot, server.offset_in(document, params)

        def compute() -> list[types.Location]:
            if isinstance(document, SourceDocument):
                return list(map(server.places.location, python.definition(snapshot, document, offset)))
            return list(map(server.places.location, text.definition(snapshot, document, offset)))

        return await server.compute(compute) or None

    @server.request(types.TEXT_DOCUMENT_REFERENCES)
    async def references(params: types.ReferenceParams) -> list[types.Location] | None:
        if (document := await server.model_document(params.text_document.uri)) is None:
            return None
        offset, with_declaration = server.offset_in(document, params), params.context.include_declaration
        return await server.compute(
            lambda: list(map(server.places.location, text.references(document, offset, with_declaration)))
        )

    @server.request(types.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT)
    async def highlights(params: types.DocumentHighlightParams) -> list[types.DocumentHighlight] | None:
        if (document := await server.model_document(params.text_document.uri)) is None:
            return None
        kinds, offset = types.DocumentHighlightKind, server.offset_in(document, params)
        return [
            types.DocumentHighlight(
                server.places.range(text_of(document), span), kinds.Write if is_write else kinds.Read
            )
            for span, is_write in await server.compute(lambda: text.highlights(document, offset))
        ]

    @server.request(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
    async def outline(params: types.DocumentSymbolParams) -> list[object] | None:
        if (document := await server.model_document(params.text_document.uri)) is None:
            return None
        content = text_of(document)
        return await server.compute(
            lambda: [
                server.protocol.as_json(conversion.document_symbol(server.places, content, symbol))
                for symbol in text.outline(document)
            ]
        )

    @server.request(types.WORKSPACE_SYMBOL)
    async def workspace_symbols(params: types.WorkspaceSymbolParams) -> list[types.SymbolInformation]:
        symbols = await server.compute(lambda: text.workspace_symbols(server.snapshot, params.query))
        return [conversion.workspace_symbol(server.places, symbol) for symbol in symbols]
