"""Requests that help to change a text: completion, signature help, rename and code actions."""

from collections.abc import Sequence

from lsprotocol import types

from lsp_server.ide import records
from lsp_server.ide.facade import Analysis, ModelAnalysis
from lsp_server.protocol import conversion
from lsp_server.protocol.model_commands import REVIEW_EDIT
from lsp_server.protocol.server import Server

_COMPLETION = types.CompletionOptions(trigger_characters=list("\"'/{<@"))
_SIGNATURES = types.SignatureHelpOptions(trigger_characters=list("(,<"))
_SIGNATURE_SUPPORT = "text_document.signature_help.signature_information"
_APPLY_EDIT = "onnx-lsp.applyEdit"
_ACTION_KINDS = [types.CodeActionKind.QuickFix, types.CodeActionKind.RefactorRewrite]


def register(server: Server) -> None:
    _register_actions(server)

    @server.query(types.TEXT_DOCUMENT_COMPLETION, _COMPLETION)
    async def complete(analysis: Analysis, params: types.CompletionParams) -> types.CompletionList | None:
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

    @server.model_query(types.TEXT_DOCUMENT_PREPARE_RENAME)
    async def prepare_rename(model: ModelAnalysis, params: types.PrepareRenameParams) -> types.Range | None:
        span = await server.compute(lambda: model.prepare_rename(server.offset_in(model, params)))
        return server.places.range(model.text, span) if span else None

    @server.model_query(types.TEXT_DOCUMENT_RENAME)
    async def rename(model: ModelAnalysis, params: types.RenameParams) -> types.WorkspaceEdit:
        edits = await server.compute(lambda: model.rename(server.offset_in(model, params), params.new_name))
        return server.places.workspace_edit(model.text, edits)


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
        offered = [
            conversion.code_action(server.places, analysis.text, runnable(action))
            for action in await server.compute(lambda: analysis.actions(span))
        ]
        kinds = tuple(params.context.only or [""])
        wanted = [action for action in offered if (action.kind or "").startswith(kinds)]
        takes_literals = server.supports("text_document.code_action.code_action_literal_support")
        return (
            wanted if takes_literals or server.client.has_editor_commands else list(map(as_command, wanted))
        )
