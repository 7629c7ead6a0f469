"""Requests that help to change a text: completion, signature help, rename and code actions."""

from lsprotocol import types

from lsp_server.ide import python, records, repair, text
from lsp_server.protocol import conversion
from lsp_server.protocol.model_commands import REVIEW_EDIT
from lsp_server.protocol.server import Server, text_of
from lsp_server.workspace.snapshot import SourceDocument

_ACTION_KINDS = [types.CodeActionKind.QuickFix, types.CodeActionKind.RefactorRewrite]


def register(server: Server) -> None:
    _register_typing(server)
    _register_rename(server)
    _register_actions(server)


def _register_typing(server: Server) -> None:
    @server.request(
        types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=list("\"'/{<@"))
    )
    async def complete(params: types.CompletionParams) -> types.CompletionList | None:
        if (document := await server.document(params.text_document.uri)) is None:
            return None
        offset = server.offset_in(document, params)
        if isinstance(document, SourceDocument):
            items = python.complete(server.snapshot, document, offset)
        else:
            items = text.complete(server.snapshot, document, offset)
        if not server.supports("text_document.completion.completion_item.snippet_support"):
            items = [item for item in items if not item.is_snippet]
        content = text_of(document)
        converted = [
            conversion.completion(server.places, content, item, rank) for rank, item in enumerate(items)
        ]
        return types.CompletionList(is_incomplete=False, items=converted) if items else None

    @server.request(
        types.TEXT_DOCUMENT_SIGNATURE_HELP, types.SignatureHelpOptions(trigger_characters=list("(,<"))
    )
    async def signature_help(params: types.SignatureHelpParams) -> types.SignatureHelp | None:
        document = await server.model_document(params.text_document.uri)
        signature = document and text.signature_help(document, server.offset_in(document, params))
        return conversion.signature_help(signature) if signature else None


def _register_rename(server: Server) -> None:
    @server.request(types.TEXT_DOCUMENT_PREPARE_RENAME)
    async def prepare_rename(params: types.PrepareRenameParams) -> types.Range | None:
        if (document := await server.model_document(params.text_document.uri)) is None:
            return None
        span = await server.compute(lambda: text.prepare_rename(document, server.offset_in(document, params)))
        return server.places.range(text_of(document), span) if span else None

    @server.request(types.TEXT_DOCUMENT_RENAME)
    async def rename(params: types.RenameParams) -> types.WorkspaceEdit | None:
        if (document := await server.model_document(params.text_document.uri)) is None:
            return None
        offset = server.offset_in(document, params)
        edits = await server.compute(lambda: text.rename(document, offset, params.new_name))
        return server.places.workspace_edit(text_of(document), edits)


def _register_actions(server: Server) -> None:
    def runnable(action: records.Action) -> records.Action:
        """Our extension reviews an edit to a binary model itself. In other editors the server asks."""
        if action.command is None or server.client.has_editor_commands:
            return action
        return action._replace(command=action.command._replace(name=REVIEW_EDIT))

    @server.request(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions(code_action_kinds=_ACTION_KINDS))
    async def actions(params: types.CodeActionParams) -> list[types.CodeAction] | None:
        if (document := await server.document(uri := params.text_document.uri)) is None:
            return None
        content, snapshot = text_of(document), server.snapshot
        span = server.places.span(content, uri, params.range)

        def compute() -> list[records.Action]:
            if isinstance(document, SourceDocument):
                return python.actions(snapshot, document, span)
            return repair.actions(snapshot, document, span)

        offered = [
            conversion.code_action(server.places, content, runnable(action))
            for action in await server.compute(compute)
        ]
        kinds = tuple(params.context.only or [""])
        return [action for action in offered if (action.kind or "").startswith(kinds)]
