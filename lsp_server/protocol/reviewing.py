"""The review of an edit: showing it, and then changing the model and its callers together or not at all."""

import asyncio
import itertools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from lsprotocol import types

from lsp_server.base.diagnostics import TextEdit, apply_edits, edited_text
from lsp_server.base.errors import OnnxLspError
from lsp_server.base.text import Location, Span, Text
from lsp_server.base.wording import listed, plural, quote
from lsp_server.ide.facade import Change
from lsp_server.ide.records import NamedPort
from lsp_server.model.saving import Saved
from lsp_server.protocol.server import Server
from lsp_server.workspace.jobs import Priority

REVIEW_EDIT = "onnx-lsp.reviewEdit"
_SAVE_COPY, _REPLACE, _APPLY = "Save a copy", "Replace it, keeping a backup", "Apply"


def register(server: Server) -> None:
    @server.editor_command("onnx-lsp.previewEdit")
    async def preview_edit(uri: object, edit: object, answer: object = None) -> dict[str, object]:
        change = await _plan(server, uri, str(edit), None if answer is None else str(answer))
        return await server.compute(lambda: _preview(server, change), Priority.NEEDED)

    @server.editor_command("onnx-lsp.saveEdit")
    async def save_edit(uri: object, edit: object, target_uri: object) -> dict[str, object]:
        saved = await _save(server, uri, str(edit), server.path_argument(target_uri))
        return {
            "backup": server.places.file_uri(saved.backup) if saved.backup else None,
            "notes": saved.notes,
        }

    @server.editor_command("onnx-lsp.editText")
    async def edit_text(uri: object, edit: object) -> None:
        await _edit_text(server, uri, str(edit))

    @server.editor_command(REVIEW_EDIT)
    async def review_edit(uri: object, edit: object, _title: object) -> None:
        await _ask_and_apply(server, await _plan(server, uri, str(edit)))


async def rename_port(
    server: Server, port: NamedPort, new_name: str, own_edits: Sequence[TextEdit] = ()
) -> types.WorkspaceEdit:
    """Renames an input or an output with its callers. The edit is empty if a review takes over.

    `own_edits` rename it in the text model in which the user asked. They will do if no code is affected.
    """
    uri = server.places.file_uri(port.model)
    review = {"uri": uri, "edit": port.edit_id, "title": f"Rename {quote(port.name)}", "answer": new_name}
    if server.client.reviews_callers and not own_edits:
        server.protocol.notify("onnx-lsp/reviewEdit", review)
        return types.WorkspaceEdit(changes={})
    change = await _plan(server, uri, port.edit_id, new_name)
    if own_edits and not any(change.callers):
        return server.places.workspace_edit(change.document.listing.text, own_edits)
    if server.client.reviews_callers:
        server.protocol.notify("onnx-lsp/reviewEdit", review)
    elif change.document.written:
        if change.callers.left_alone:
            server.tell(_left_alone(change), types.MessageType.Warning)
        return _workspace_edit(server, change.text_edits)
    else:
        await _ask_and_apply(server, change)
    return types.WorkspaceEdit(changes={})


async def _plan(server: Server, uri: object, edit: str, answer: str | None = None) -> Change:
    await server.finished(server.ide.scan_key)
    return await server.ask(uri, lambda model: model.plan_change(edit, answer=answer), Priority.NEEDED)


def _preview(server: Server, change: Change) -> dict[str, object]:
    return {
        "edit": change.edit_id,
        "title": change.title,
        "notes": list(change.notes),
        "before": change.document.listing.text.content,
        "after": change.edited.document.listing.text.content,
        "callers": [
            {
                "uri": server.places.file_uri(text.path),
                "before": text.content,
                "after": apply_edits(text.content, tuple(edits)),
            }
            for text, edits in change.callers.edits.items()
        ],
        "leftAlone": [
            {"location": server.places.location(place), "label": _label(place), "reason": reason}
            for place, reason in change.callers.left_alone
        ],
    }


async def _save(server: Server, uri: object, edit: str, target: Path) -> Saved:
    if not (await server.model(uri)).is_replaced_by(target):
        return await server.save(uri, lambda model: model.plan_copy(edit).save(target))
    change = await _plan(server, uri, edit)
    if not change.callers.edits:
        return await server.save(uri, lambda _: change.save(target))
    # Once the callers have changed, to stop halfway would leave them broken.
    return await asyncio.shield(_save_with_callers(server, uri, change, target))


async def _save_with_callers(server: Server, uri: object, change: Change, target: Path) -> Saved:
    """The callers go first, since the editor may refuse their edits, and since those can be taken back."""
    edits = change.callers.edits
    await _apply(server, change.title, edits)
    try:
        return await server.save(uri, lambda _: change.save(target))
    except OnnxLspError as error:
        try:
            await _apply(server, f"Undo: {change.title}", dict(map(_reversal, edits.items())), is_undo=True)
        except OnnxLspError:
            names = listed([quote(text.path.name) for text in edits])
            raise OnnxLspError(f"{error}. The model is as it was, so undo the edits to {names}") from error
        raise


async def _edit_text(server: Server, uri: object, edit: str) -> None:
    change = await _plan(server, uri, edit)
    if change.document.written is None:
        raise OnnxLspError(f"{quote(change.document.path.name)} is not a text model")
    await _apply(server, change.title, change.text_edits)


async def _apply(
    server: Server, label: str, edits: Mapping[Text, Sequence[TextEdit]], is_undo: bool = False
) -> None:
    for text in edits:
        opened = server.documents.by_path.get(text.path)
        # An editor need not tell of a closed file that it has edited and not yet saved.
        is_same = opened.text.content == text.content if opened else is_undo or server.ide.is_on_disk(text)
        if not is_same:
            raise OnnxLspError(f"{quote(text.path.name)} has changed since the review. Nothing was changed")
    params = types.ApplyWorkspaceEditParams(_workspace_edit(server, edits), label)
    if not (await server.workspace_apply_edit_async(params)).applied:
        raise OnnxLspError("The editor did not accept the edits. Nothing was changed")


def _workspace_edit(server: Server, edits: Mapping[Text, Sequence[TextEdit]]) -> types.WorkspaceEdit:
    """With the versions of open documents where possible, so that the editor refuses it if they move on."""
    changes, versions = dict[str, Sequence[types.TextEdit]](), dict[str, int | None]()
    for text, own in edits.items():
        changes |= server.places.workspace_edit(text, own).changes or {}
        if opened := server.documents.by_path.get(text.path):
            versions[opened.uri] = opened.version
    if not server.supports("workspace.workspace_edit.document_changes"):
        return types.WorkspaceEdit(changes=changes)
    return types.WorkspaceEdit(
        document_changes=[
            types.TextDocumentEdit(types.OptionalVersionedTextDocumentIdentifier(uri, versions.get(uri)), own)
            for uri, own in changes.items()
        ]
    )


def _reversal(change: tuple[Text, Sequence[TextEdit]]) -> tuple[Text, list[TextEdit]]:
    text, edits = change
    undoing, shift = [], 0
    for span, new in edits:
        undoing.append(TextEdit(Span(span.start + shift, span.start + shift + len(new)), text[span]))
        shift += len(new) - (span.end - span.start)
    return edited_text(text, edits), undoing


async def _ask_and_apply(server: Server, change: Change) -> None:
    """The review for an editor that has none of its own."""
    path, is_text = change.document.path, change.document.written is not None
    uri, callers = server.places.file_uri(path), [quote(text.path.name) for text in change.callers.edits]
    question = [f"{change.title}. This changes {quote(path.name)}.", *(f"{note}." for note in change.notes)]
    question += [f"Unless you save a copy, it also changes {listed(callers, 20)}."] * bool(callers)
    choices = list(map(types.MessageActionItem, [_SAVE_COPY, _APPLY if is_text else _REPLACE]))
    message = " ".join([*question, _left_alone(change)]).strip()
    choice = await server.window_show_message_request_async(
        types.ShowMessageRequestParams(types.MessageType.Info, message, choices)
    )
    if choice and choice.title == _APPLY:
        await _edit_text(server, uri, change.edit_id)
    elif choice:
        target = path if choice.title == _REPLACE else _unused_sibling(path)
        saved = await _save(server, uri, change.edit_id, target)
        unsaved = [f"Save the edits to {listed(callers, 20)} too."] if callers and target == path else []
        server.tell(" ".join([f"Saved {quote(target.name)}.", *saved.notes, *unsaved]))


def _left_alone(change: Change) -> str:
    places = [f"{_label(place)}: {reason}." for place, reason in change.callers.left_alone]
    return " ".join([f"{plural(len(places), 'place')} left alone.", *places]) if places else ""


def _label(place: Location) -> str:
    text, span = place
    start = span.start if span else 0
    if cell := text.cell_at(start):
        return f"{text.path.name}, cell {cell.number}"
    return f"{text.path.name}:{text.line_of(start) + 1}"


def _unused_sibling(path: Path) -> Path:
    names = (f"{path.stem}-fixed{number if number > 1 else ''}{path.suffix}" for number in itertools.count(1))
    return next(sibling for sibling in map(path.with_name, names) if not os.path.lexists(sibling))
