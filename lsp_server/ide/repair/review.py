"""Shows what an edit on offer would do, and saves it."""

from pathlib import Path

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import absolute
from lsp_server.base.wording import quote
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.repair.edit_ids import find_offer
from lsp_server.model.reading import read_model_text
from lsp_server.model.saving import is_same_entry
from lsp_server.operations.saving import save_edited


def preview_edit(document: ModelDocument, edit_id: str) -> str:
    """The model's text as it would be afterwards."""
    return find_offer(document, edit_id).apply().document.listing.text.content


def save_edit(document: ModelDocument, edit_id: str, target: Path) -> Path | None:
    """Saves the edited model. When it replaces the binary model itself, the result is that one's backup."""
    edited = find_offer(document, edit_id).apply().document
    is_in_place = is_same_entry(absolute(target), document.path)
    if document.written is None:
        return save_edited(document, edited, target, backup=is_in_place).backup
    if is_in_place and read_model_text(target)[0] != document.written.text.content:
        raise OnnxLspError(f"{quote(target.name)} differs from the text in the editor. Save it first")
    save_edited(document, edited, target)
    return None
