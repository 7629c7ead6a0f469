"""Shows what an edit on offer would do, and saves it."""

from pathlib import Path

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import absolute
from lsp_server.base.wording import quote
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.repair.edit_ids import find_offer
from lsp_server.model.reading import read_model_text
from lsp_server.model.saving import Saved, is_same_entry
from lsp_server.operations.saving import save_edited


def preview_edit(document: ModelDocument, edit_id: str) -> str:
    """The model's text as it would be afterwards."""
    return find_offer(document, edit_id).apply().document.listing.text.content


def save_edit(document: ModelDocument, edit_id: str, target: Path) -> Saved:
    """Saves the edited model. Whatever file that replaces is kept as a backup."""
    edited = find_offer(document, edit_id).apply().document
    is_in_place = is_same_entry(absolute(target), document.path)
    if is_in_place and document.written and read_model_text(target)[0] != document.written.text.content:
        raise OnnxLspError(f"{quote(target.name)} differs from the text in the editor. Save it first")
    return save_edited(document, edited, target, backup=True)
