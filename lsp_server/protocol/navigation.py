"""Requests that lead somewhere: definitions, references, highlights and symbols."""

from lsprotocol import types

from lsp_server.ide.facade import Analysis, ModelAnalysis
from lsp_server.protocol import conversion
from lsp_server.protocol.server import Server


def register(server: Server) -> None:
    @server.position_query(types.TEXT_DOCUMENT_DEFINITION)
    async def definition(analysis: Analysis, params: types.DefinitionParams) -> list[types.Location] | None:
        offset = server.offset_in(analysis, params)
        return (
            await server.compute(lambda: [*map(server.places.location, analysis.definition(offset))]) or None
        )

    @server.model_query(types.TEXT_DOCUMENT_REFERENCES)
    async def references(model: ModelAnalysis, params: types.ReferenceParams) -> list[types.Location]:
        offset, declared = server.offset_in(model, params), params.context.include_declaration
        return await server.compute(
            lambda: [*map(server.places.location, model.references(offset, declared))]
        )

    @server.model_query(types.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT)
    async def highlights(model: ModelAnalysis, params: types.DocumentHighlightParams) -> object:
        kinds, offset = types.DocumentHighlightKind, server.offset_in(model, params)
        return [
            types.DocumentHighlight(
                server.places.range(model.text, span), kinds.Write if is_write else kinds.Read
            )
            for span, is_write in await server.compute(lambda: model.highlights(offset))
        ]

    @server.model_query(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
    async def outline(model: ModelAnalysis, params: types.DocumentSymbolParams) -> list[object]:
        is_nested = server.supports("text_document.document_symbol.hierarchical_document_symbol_support")

        def compute() -> list[object]:
            nested = (conversion.document_symbol(server.places, model.text, each) for each in model.outline())
            symbols = nested if is_nested else conversion.flat_symbols(params.text_document.uri, nested)
            return list(map(server.protocol.as_json, symbols))

        return await server.compute(compute)

    @server.request(types.WORKSPACE_SYMBOL)
    async def workspace_symbols(params: types.WorkspaceSymbolParams) -> list[types.SymbolInformation]:
        symbols = await server.compute(lambda: server.ide.workspace_symbols(params.query))
        return [conversion.workspace_symbol(server.places, symbol) for symbol in symbols]
