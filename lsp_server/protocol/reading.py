"""Requests that explain a text: hover, inlay hints, lenses, semantic tokens and folding."""

from lsprotocol import types

from lsp_server.base.text import Span
from lsp_server.ide import records
from lsp_server.ide.facade import Analysis, ModelAnalysis
from lsp_server.protocol import conversion
from lsp_server.protocol.server import Server

_LEGEND = types.SemanticTokensLegend(list(records.TOKEN_TYPES), list(records.TOKEN_MODIFIERS))


def register(server: Server) -> None:
    _register_layout(server)

    @server.position_query(types.TEXT_DOCUMENT_HOVER)
    async def hover(analysis: Analysis, params: types.HoverParams) -> types.Hover | None:
        if (found := analysis.hover(server.offset_in(analysis, params))) is None:
            return None
        markup = server.markup("text_document.hover.content_format")
        text = conversion.hover_text(found) if server.client.views_tensors else found.markdown
        return types.Hover(markup(text), server.places.range(analysis.text, found.span))

    @server.query(types.TEXT_DOCUMENT_INLAY_HINT)
    async def inlay_hints(analysis: Analysis, params: types.InlayHintParams) -> list[types.InlayHint] | None:
        text, places = analysis.text, server.places
        span = places.span(text, params.text_document.uri, params.range)

        def compute() -> list[types.InlayHint]:
            return [
                types.InlayHint(places.position(text, offset), label, types.InlayHintKind.Type)
                for offset, label in analysis.inlay_hints(span)
                if span.touches(offset)
            ]

        return await server.compute(compute) if analysis.has_inlay_hints else None

    @server.query(types.TEXT_DOCUMENT_CODE_LENS)
    async def lenses(analysis: Analysis, params: types.CodeLensParams) -> list[types.CodeLens]:
        return [
            types.CodeLens(server.places.range(analysis.text, span), conversion.command(command))
            for span, command in await server.compute(analysis.lenses)
            if server.places.extent(analysis.text, params.text_document.uri).touches(span.start)
        ]


def _register_layout(server: Server) -> None:
    @server.model_query(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, _LEGEND)
    async def all_tokens(model: ModelAnalysis, _params: object) -> types.SemanticTokens:
        return await tokens(model, None)

    @server.model_query(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_RANGE, _LEGEND)
    async def range_tokens(
        model: ModelAnalysis, params: types.SemanticTokensRangeParams
    ) -> types.SemanticTokens:
        return await tokens(model, server.places.span(model.text, params.text_document.uri, params.range))

    async def tokens(model: ModelAnalysis, span: Span | None) -> types.SemanticTokens:
        return await server.compute(
            lambda: conversion.semantic_tokens(server.places, model.text, model.semantic_tokens(span))
        )

    @server.model_query(types.TEXT_DOCUMENT_FOLDING_RANGE)
    async def folding(model: ModelAnalysis, _params: object) -> list[types.FoldingRange]:
        spans, line_of = await server.compute(model.folding), model.text.line_of
        return [types.FoldingRange(line_of(start), line_of(end)) for start, end in spans]
