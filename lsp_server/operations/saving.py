"""Saves a model in the format that the file's suffix names."""

import os
from functools import partial
from pathlib import Path
from typing import TypedDict, Unpack

from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.base.files import absolute
from lsp_server.base.wording import quote
from lsp_server.document.model_document import ModelDocument
from lsp_server.model import saving
from lsp_server.model.index import Model
from lsp_server.model.reading import (
    PROTOBUF_TEXT_SUFFIXES,
    is_backup_path,
    is_text_model_path,
    read_model_text,
)
from lsp_server.model.saving import Progress, Saved, side_files
from lsp_server.operations.fixing import adopt
from lsp_server.operations.text_formats import TEXT
from lsp_server.syntax.lexer import has_comments

# Written out as numbers, weights take three times the room, and parsing them takes seconds for each MiB.
_MOST_BYTES_AS_NUMBERS = 1 << 20


def check_target(path: Path) -> None:
    """Refuses a path that cannot be saved to, so that no work is done in vain."""
    if path.suffix.lower() == ".ort":
        raise UsageError(
            f"Cannot write {quote(path.name)}: only onnxruntime writes its own format. Use .onnx"
        )
    if is_backup_path(path) and os.path.lexists(path):
        raise UsageError(f"Cannot write {quote(path.name)}: it is a backup. Save under another name")
    saving.check_writable(absolute(path))


class SaveOptions(TypedDict, total=False):
    external: bool | None
    backup: bool
    progress: Progress | None


def save(model: Model, path: Path, **options: Unpack[SaveOptions]) -> Saved:
    """Any suffix that names no text format gives a binary model. The options are those of `save_model`."""
    check_target(path := absolute(path))
    form, external, backup = saving.BINARY, options.get("external"), options.get("backup", False)
    if is_text_model_path(path):
        if not backup and _is_own_file(model, path) and has_comments(read_model_text(path)[0]):
            raise OnnxLspError(
                f"Cannot write {quote(path.name)}: it must be printed anew, which would lose its comments. "
                "Save it under another name"
            )
        form = TEXT
        external = saving.bytes_on_disk(model) > _MOST_BYTES_AS_NUMBERS if external is None else external
    elif path.suffix.lower() in PROTOBUF_TEXT_SUFFIXES:
        if external:
            raise UsageError(f"Cannot write {quote(path.name)}: this format gets no external data")
        form, external = TEXT, False
    return saving.save_model(model, path, form=form, **options | {"external": external})


def save_edited(
    source: ModelDocument, edited: ModelDocument, path: Path, **options: Unpack[SaveOptions]
) -> Saved:
    """Like `save`, but from text to text the user's layout and comments stay where small edits will do."""
    check_target(path := absolute(path))
    model = edited.require_model()
    if source.written is None or not is_text_model_path(path):
        return save(model, path, **options)
    old, backup = source.written.text.content, options.get("backup", False)
    if options.get("external") is not None or (new := _edited_text(source, edited, path)) is None:
        saved = save(model, path, **options)
        return saved._replace(losses=("comments", *saved.losses)) if has_comments(old) else saved
    if not _is_own_file(model, path):
        return saving.save_bytes(model, path, new.encode, backup)
    # The user's own text is changed as an editor would change it: through a link, and in its encoding.
    render = partial(saving.encoded_like, path, old, new)
    return saving.save_bytes(model, Path(os.path.realpath(path)), render, backup)._replace(path=path)


def _edited_text(source: ModelDocument, edited: ModelDocument, path: Path) -> str | None:
    """None unless small edits to the user's text give a model that works at `path`."""
    model = edited.require_model()
    if side_files.extents_in(model.proto) and not side_files.same_file(path.parent, source.path.parent):
        return None
    if edited.written:
        return edited.written.text.content
    if model.scratch.size > _MOST_BYTES_AS_NUMBERS:
        return None
    try:
        return adopt(source, model).document.listing.text.content
    except OnnxLspError:
        return None


def _is_own_file(model: Model, path: Path) -> bool:
    if model.path is None:
        return False
    return saving.is_same_entry(model.path, path) or saving.is_same_entry(model.path.resolve(), path)
