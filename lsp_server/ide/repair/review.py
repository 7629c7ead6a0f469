"""Shows what an edit on offer would do, and saves it."""

from pathlib import Path

from lsp_server.api.document import ModelDocument
from lsp_server.api.saving import save
from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import absolute
from lsp_server.base.wording import quote
from lsp_server.ide.repair.edit_ids import find_offer
from lsp_server.model.reading import is_text_model_path, read_model_text
from lsp_server.model.saving import is_same_entry, replace_text, write_atomically


def preview_edit(document: ModelDocument, edit_id: str) -> str:
    """The model's text as it would be afterwards."""
    return find_offer(document, edit_id).apply().document.listing.text.content


def save_edit(document: ModelDocument, edit_id: str, target: Path) -> Path | None:
    """Saves the edited model. When it replaces the binary model itself, the result is that one's backup."""
    edited = find_offer(document, edit_id).apply().document
    is_in_place = is_same_entry(absolute(target), document.path)
    if not (document.written and is_text_model_path(target)):
        return save(edited.require_model(), target, backup=is_in_place).backup
    if not is_in_place:
        write_atomically(target, edited.listing.text.content.encode())
    elif read_model_text(target)[0] == document.written.text.content:
        replace_text(target, document.written.text.content, edited.listing.text.content)
    else:
        raise OnnxLspError(f"{quote(target.name)} differs from the text in the editor. Save it first")
    return None
