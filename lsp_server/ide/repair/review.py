"""Shows what an edit on offer would do to a model and its callers, and saves it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lsp_server.base.diagnostics import TextEdit
from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import absolute
from lsp_server.base.text import Text
from lsp_server.base.wording import quote
from lsp_server.callers.following import Callers, Following, follow_rename
from lsp_server.callers.remedies import Rename
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.repair.edit_ids import find_model_edit, find_offer, model_edit_id
from lsp_server.ide.repair.model_edits import ModelEdit, apply_edit
from lsp_server.model.interface import interface_of
from lsp_server.model.reading import read_model_text
from lsp_server.model.saving import Saved, is_same_entry
from lsp_server.operations.fixing import Edited
from lsp_server.operations.saving import save_edited
from lsp_server.workspace.fingerprints import digest_of

FindCallers = Callable[[ModelDocument, str], Callers]
"""Takes the renamed model and the old name."""


class Change(NamedTuple):
    """An edit that is worked out and checked. Nothing has been changed yet."""

    document: ModelDocument
    edited: Edited
    edit_id: str
    """Holds for this very change, so also for no other version of a caller."""
    title: str
    notes: Sequence[str] = ()
    callers: Following = Following()

    @property
    def text_edits(self) -> Mapping[Text, Sequence[TextEdit]]:
        """Those that go with changing the model in place."""
        written = self.document.written
        return {**({written.text: self.edited.edits} if written else {}), **self.callers.edits}

    def save(self, target: Path) -> Saved:
        """Saves the edited model. Whatever file that replaces is kept as a backup."""
        written = self.document.written
        is_own_text = written and replaces(self.document, target)
        if written and is_own_text and read_model_text(target)[0] != written.text.content:
            raise OnnxLspError(f"{quote(target.name)} differs from the text in the editor. Save it first")
        return save_edited(self.document, self.edited.document, target, backup=True)


def replaces(document: ModelDocument, target: Path) -> bool:
    return is_same_entry(absolute(target), document.path)


def plan_change(
    document: ModelDocument, edit_id: str, find_callers: FindCallers | None = None, answer: str | None = None
) -> Change:
    """Without `find_callers`, the change is for a copy, which no caller loads."""
    if (found := find_model_edit(document, edit_id)) is None:
        offer = find_offer(document, edit_id)
        return Change(document, offer.apply(), edit_id, offer.title)
    edit, reviewed = found
    edit = edit if answer is None else ModelEdit(edit.kind, edit.subject, answer.strip())
    edited, notes = apply_edit(document, edit)
    callers = _following(document, edited, edit, find_callers) if find_callers else Following()
    seal = _seal(callers)
    if find_callers and reviewed and reviewed != seal:
        name = quote(document.path.name)
        raise OnnxLspError(f"The code that calls {name} has changed since the review. Nothing was changed")
    return Change(document, edited, model_edit_id(document, edit, seal), edit.title, notes, callers)


def _following(document: ModelDocument, edited: Edited, edit: ModelEdit, find: FindCallers) -> Following:
    interface = interface_of(document.require_model())
    ports = {"input": interface.accepted, "output": interface.outputs}
    sides = [side for side, names in ports.items() if edit.subject in names]
    if edit.kind != "rename" or not sides:
        return Following()
    callers = find(edited.document, edit.subject)
    return follow_rename(callers, document.path, sides, Rename(edit.subject, edit.answer))


def _seal(callers: Following) -> str:
    edits = [(text.path, text.content, edits) for text, edits in callers.edits.items()]
    return digest_of(repr((edits, [(place.path, place.span, why) for place, why in callers.left_alone])))
