"""Requests that explain a text: hover, inlay hints, lenses, semantic tokens and folding."""

import asyncio
from contextlib import suppress

from lsprotocol import types

from lsp_server.ide import python, records, text
from lsp_server.protocol import conversion
from lsp_server.protocol.server import Server, text_of
from lsp_server.workspace.snapshot import SourceDocument

_LEGEND = types.SemanticTokensLegend(list(records.TOKEN_TYPES), list(records.TOKEN_MODIFIERS))
# A hover that finds nothing waits this long for the models that its file names to load.
_LOADING_GRACE_SECONDS = 0.15


def register(server: Server) -> None:
    _register_hover(server)
    _register_annotations(server)
    _register_layout(server)


def _register_hover(server: Server) -> None:
    async def find(uri: str, position: types.Position) -> types.Hover | None:
        if (document := await server.document(uri)) is None:
            return None
        content, snapshot = text_of(document), server.snapshot
        offset = server.places.offset(content, uri, position)
        if isinstance(document, SourceDocument):
            found = python.hover(snapshot, document, offset) or text.exported_line_hover(
                snapshot, content, offset
            )
        else:
            found = text.hover(snapshot, document, offset)
        return found and types.Hover(
            conversion.markup(found.markdown), server.places.range(content, found.span)
        )

    @server.request(types.TEXT_DOCUMENT_HOVER)
    async def hover(params: types.HoverParams) -> types.Hover | None:
        uri = params.text_document.uri
        found, opened = await find(uri, params.position), server.documents.find(uri)
        if found or not opened or not (awaited := server.ide.sources.awaited_by(opened.text.path)):
            return found
        with suppress(TimeoutError):
            async with asyncio.timeout(_LOADING_GRACE_SECONDS):
                for model in awaited:
                    await server.finished(server.ide.models.key(model))
                await server.finished(server.ide.sources.key(opened.text.path))
        return await find(uri, params.position)


def _register_annotations(server: Server) -> None:
    @server.request(types.TEXT_DOCUMENT_INLAY_HINT)
    async def inlay_hints(params: types.InlayHintParams) -> list[types.InlayHint] | None:
        document = await server.document(uri := params.text_document.uri)
        if document is None or not document.settings.inlay_hints:
            return None
        content, snapshot = text_of(document), server.snapshot
        span = server.places.span(content, uri, params.range)

        def compute() -> list[types.InlayHint]:
            if isinstance(document, SourceDocument):
                hints = python.inlay_hints(snapshot, document, span)
            else:
                hints = text.inlay_hints(snapshot, document, span)
            return [
                types.InlayHint(server.places.position(content, offset), label, types.InlayHintKind.Type)
                for offset, label in hints
                if span.touches(offset)
            ]

        return await server.compute(compute)

    @server.request(types.TEXT_DOCUMENT_CODE_LENS)
    async def lenses(params: types.CodeLensParams) -> list[types.CodeLens] | None:
        document = await server.document(uri := params.text_document.uri)
        if document is None:
            return None
        content, snapshot = text_of(document), server.snapshot

        def compute() -> list[records.Lens]:
            if isinstance(document, SourceDocument):
                return python.lenses(snapshot, document)
            return text.lenses(snapshot, document)

        return [
            types.CodeLens(server.places.range(content, span), conversion.command(command))
            for span, command in await server.compute(compute)
            if server.places.extent(content, uri).touches(span.start)
        ]


def _register_layout(server: Server) -> None:
    async def tokens(uri: str, asked: types.Range | None) -> types.SemanticTokens | None:
        if (document := await server.model_document(uri)) is None:
            return None
        content = text_of(document)
        span = server.places.span(content, uri, asked) if asked else None
        return await server.compute(
            lambda: conversion.semantic_tokens(server.places, content, text.semantic_tokens(document, span))
        )

    @server.request(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, _LEGEND)
    async def all_tokens(params: types.SemanticTokensParams) -> types.SemanticTokens | None:
        return await tokens(params.text_document.uri, None)

    @server.request(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_RANGE, _LEGEND)
    async def range_tokens(params: types.SemanticTokensRangeParams) -> types.SemanticTokens | None:
        return await tokens(params.text_document.uri, params.range)

    @server.request(types.TEXT_DOCUMENT_FOLDING_RANGE)
    async def folding(params: types.FoldingRangeParams) -> list[types.FoldingRange] | None:
        if (document := await server.model_document(params.text_document.uri)) is None:
            return None
        line_of = text_of(document).line_of
        spans = await server.compute(lambda: text.folding(document))
        return [types.FoldingRange(line_of(start), line_of(end)) for start, end in spans]
