"""Requests that help to change a text: completion, signature help, rename and code actions."""

from collections.abc import Sequence

from lsprotocol import types

from lsp_server.ide import records
from lsp_server.ide.facade import Analysis, ModelAnalysis
from lsp_server.protocol import conversion
from lsp_server.protocol.reviewing import REVIEW_EDIT, rename_port
from lsp_server.protocol.server import Server

_COMPLETION = types.CompletionOptions(trigger_characters=list("\"'/{<@."))
_SIGNATURES = types.SignatureHelpOptions(trigger_characters=list("(,<"))
_SIGNATURE_SUPPORT = "text_document.signature_help.signature_information"
_APPLY_EDIT = "onnx-lsp.applyEdit"
_ACTION_KINDS = [types.CodeActionKind.QuickFix, types.CodeActionKind.RefactorRewrite]


def register(server: Server) -> None:
    _register_actions(server)
    _register_rename(server)

    @server.position_query(types.TEXT_DOCUMENT_COMPLETION, _COMPLETION)
    async def complete(analysis: Analysis, params: types.CompletionParams) -> types.CompletionList | None:
        if params.context and params.context.trigger_character == "." and not analysis.completes_after_dot:
            return None
        items = analysis.complete(server.offset_in(analysis, params))
        if not server.supports("text_document.completion.completion_item.snippet_support"):
            items = [item for item in items if not item.is_snippet]
        markup = server.markup("text_document.completion.completion_item.documentation_format")
        converted = [
            conversion.completion(server.places, analysis.text, item, rank, markup)
            for rank, item in enumerate(items)
        ]
        return types.CompletionList(is_incomplete=False, items=converted) if items else None

    @server.model_query(types.TEXT_DOCUMENT_SIGNATURE_HELP, _SIGNATURES)
    async def signature(
        model: ModelAnalysis, params: types.SignatureHelpParams
    ) -> types.SignatureHelp | None:
        found = model.signature_help(server.offset_in(model, params))
        markup = server.markup(f"{_SIGNATURE_SUPPORT}.documentation_format")
        has_offsets = server.supports(f"{_SIGNATURE_SUPPORT}.parameter_information.label_offset_support")
        return conversion.signature_help(found, markup, has_offsets) if found else None


def _register_rename(server: Server) -> None:
    @server.position_query(types.TEXT_DOCUMENT_PREPARE_RENAME)
    async def prepare_rename(
        analysis: Analysis, params: types.PrepareRenameParams
    ) -> types.PrepareRenameResult | None:
        offset = server.offset_in(analysis, params)
        if isinstance(analysis, ModelAnalysis) and analysis.document.written:
            span = await server.compute(lambda: analysis.prepare_rename(offset))
            return server.places.range(analysis.text, span) if span else None
        port = await server.compute(lambda: analysis.port_at(offset))
        return port and types.PrepareRenamePlaceholder(
            server.places.range(analysis.text, port.span), port.name
        )

    @server.position_query(types.TEXT_DOCUMENT_RENAME)
    async def rename(analysis: Analysis, params: types.RenameParams) -> types.WorkspaceEdit | None:
        offset = server.offset_in(analysis, params)
        port = await server.compute(lambda: analysis.port_at(offset))
        if not isinstance(analysis, ModelAnalysis) or (port and not analysis.document.written):
            return port and await rename_port(server, port, params.new_name)
        edits = await server.compute(lambda: analysis.rename(offset, params.new_name))
        if port and edits:
            return await rename_port(server, port, analysis.unquoted(params.new_name), edits)
        return server.places.workspace_edit(analysis.text, edits)


def _register_actions(server: Server) -> None:
    def as_command(action: types.CodeAction) -> types.Command:
        return action.command or types.Command(
            title=action.title, command=_APPLY_EDIT, arguments=[action.edit]
        )

    @server.editor_command(_APPLY_EDIT)
    async def apply_edit(edit: object) -> None:
        params = server.protocol.from_json({"edit": edit}, types.ApplyWorkspaceEditParams)
        await server.workspace_apply_edit_async(params)

    def runnable(action: records.Action) -> records.Action:
        """Our extension reviews an edit to a binary model itself. In other editors the server asks."""
        if action.command is None or server.client.has_editor_commands:
            return action
        return action._replace(command=action.command._replace(name=REVIEW_EDIT))

    @server.query(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions(code_action_kinds=_ACTION_KINDS))
    async def actions(analysis: Analysis, params: types.CodeActionParams) -> Sequence[object]:
        span = server.places.span(analysis.text, params.text_document.uri, params.range)
        found = await server.compute(lambda: analysis.actions(span))
        if isinstance(analysis, ModelAnalysis):
            can_ask = server.client.reviews_callers
            found += await server.compute(lambda: analysis.edit_actions(span.start, can_ask))
        offered = [conversion.code_action(server.places, analysis.text, runnable(action)) for action in found]
        kinds = tuple(params.context.only or [""])
        wanted = [action for action in offered if (action.kind or "").startswith(kinds)]
        takes_literals = server.supports("text_document.code_action.code_action_literal_support")
        return (
            wanted if takes_literals or server.client.has_editor_commands else list(map(as_command, wanted))
        )
