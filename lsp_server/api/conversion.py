"""Converts a model between the binary format and the text formats, without losing weights."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from onnx import ModelProto

from lsp_server import syntax
from lsp_server.api.document import ModelDocument
from lsp_server.api.saving import check_target, save
from lsp_server.api.text_losses import text_losses
from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.base.files import absolute
from lsp_server.base.wording import listed, quote
from lsp_server.base.work import collector_paused
from lsp_server.model import limits
from lsp_server.model.index import Model
from lsp_server.model.reading import (
    BINARY_SUFFIXES,
    JSON_SUFFIXES,
    TEXT_SUFFIXES,
    TEXTPROTO_SUFFIXES,
    read_model_text,
)
from lsp_server.model.saving import atomic, bytes_on_disk, check_unchanged, side_files
from lsp_server.model.saving.encoding import chunks_of, size_of
from lsp_server.model.saving.layout import LARGEST_MODEL_BYTES, Layout


class Conversion(NamedTuple):
    path: Path
    side_file: Path | None = None
    notes: tuple[str, ...] = ()
    """What the user should know about the result."""


def convert(document: ModelDocument, target: Path) -> Conversion:
    """Writes the model in the format that the suffix of `target` names."""
    model, target = document.require_model(), absolute(target)
    _check(document, model, target)
    if target.suffix.lower() in TEXT_SUFFIXES:
        return _to_text(model, target)
    # A text's side file is there only because text cannot hold weights, so they move back in if they fit.
    fits = model.proto.ByteSize() + bytes_on_disk(model) < LARGEST_MODEL_BYTES
    saved = save(model, target, external=False if document.written and fits else None)
    return Conversion(saved.path, saved.side_file, _side_file_notes(saved.side_file))


def _check(document: ModelDocument, model: Model, target: Path) -> None:
    check_target(target)
    if target.suffix.lower() not in BINARY_SUFFIXES | TEXT_SUFFIXES | JSON_SUFFIXES | TEXTPROTO_SUFFIXES:
        raise UsageError(f"{quote(target.name)} names no format. Use .onnx, .onnxtxt, .json or .textproto")
    if any(side_files.same_file(target, source) for source in _sources(model) | {document.path}):
        raise OnnxLspError(
            f"Cannot write {quote(target.name)}: the model is read from it. Choose another name"
        )
    if any(extent.location == syntax.LEFT_OUT_LOCATION for extent in side_files.extents_in(model.proto)):
        raise OnnxLspError(
            f"{quote(document.path.name)} is a copy of a text view, which leaves large weights out. "
            "Convert the binary model to text instead: that keeps them"
        )


def _sources(model: Model) -> set[Path]:
    return side_files.files_of(side_files.extents_in(model.proto), model.path) if model.path else set()


def _to_text(model: Model, target: Path) -> Conversion:
    """Like a binary save, it switches from the old pair of files to the new with one rename."""
    layout, usual = Layout(model, "external"), side_files.usual_path(target)
    side_file, replaced = atomic.unused_path(usual), _own_side_files(target)
    with atomic.explaining_failure(target):
        losses = _write_text(model, layout, target, side_file)
    # The model is saved. A failure from here on costs only room, or the side file's usual name.
    with suppress(OSError, OnnxLspError):
        side_files.remove_unshared(replaced - {side_file}, target, _sources(model))
        if layout.has_side_file and not os.path.lexists(usual):
            _write_text(model, layout, target, usual)
            atomic.discard(side_file)
            side_file = usual
    written = side_file if layout.has_side_file else None
    notes = (f"Left out, since the text syntax cannot hold them: {listed(losses, 10)}.",) if losses else ()
    return Conversion(target, written, (*_side_file_notes(written), *notes))


def _write_text(model: Model, layout: Layout, target: Path, side_file: Path) -> list[str]:
    pieces = layout.model_pieces(side_file.name)
    limits.TEXT_BYTES.check(size_of(pieces))
    proto = ModelProto.FromString(b"".join(chunks_of(pieces)))
    with collector_paused():
        text = syntax.print_exactly(proto, lambda tensor: tensor)
        limits.TEXT_BYTES.check(len(text))
        losses = text_losses(proto, text)
    with atomic.switching(target, [text.encode()]) as switch:
        if layout.has_side_file:
            switch.add_file(side_file, chunks_of(layout.side_pieces))
        check_unchanged(model)
    return losses


def _own_side_files(target: Path) -> set[Path]:
    """Those of the text that is about to be replaced."""
    with suppress(OnnxLspError):
        proto = syntax.parse(read_model_text(target)[0]).proto
        return side_files.own_files(side_files.extents_in(proto), target)
    return set()


def _side_file_notes(side_file: Path | None) -> tuple[str, ...]:
    return (f"Large weights are in {quote(side_file.name)}. Keep it beside the model.",) if side_file else ()
