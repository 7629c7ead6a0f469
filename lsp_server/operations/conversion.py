"""Converts a model between the binary format and the text formats, without losing weights."""

from pathlib import Path

from lsp_server import syntax
from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.base.files import absolute
from lsp_server.base.wording import quote
from lsp_server.document.model_document import ModelDocument
from lsp_server.model.index import Model
from lsp_server.model.reading import BINARY_SUFFIXES, PROTOBUF_TEXT_SUFFIXES, TEXT_SUFFIXES
from lsp_server.model.saving import Saved, bytes_on_disk, side_files
from lsp_server.model.saving.layout import LARGEST_MODEL_BYTES
from lsp_server.operations.saving import check_target, save


def convert(document: ModelDocument, target: Path, backup: bool = False) -> Saved:
    """Writes the model in the format that the suffix of `target` names."""
    model, target = document.require_model(), absolute(target)
    _check(document, model, target)
    if target.suffix.lower() in TEXT_SUFFIXES:
        return save(model, target, external=True, backup=backup)
    # A text's side file is there only because text cannot hold weights, so they move back in if they fit.
    fits = model.proto.ByteSize() + bytes_on_disk(model) < LARGEST_MODEL_BYTES
    return save(model, target, external=False if document.written and fits else None, backup=backup)


def _check(document: ModelDocument, model: Model, target: Path) -> None:
    check_target(target)
    if target.suffix.lower() not in BINARY_SUFFIXES | TEXT_SUFFIXES | PROTOBUF_TEXT_SUFFIXES:
        raise UsageError(f"{quote(target.name)} names no format. Use .onnx, .onnxtxt, .json or .textproto")
    if any(side_files.same_file(target, source) for source in side_files.read_by(model) | {document.path}):
        raise OnnxLspError(
            f"Cannot write {quote(target.name)}: the model is read from it. Choose another name"
        )
    if any(extent.location == syntax.LEFT_OUT_LOCATION for extent in side_files.extents_in(model.proto)):
        raise OnnxLspError(
            f"{quote(document.path.name)} is a copy of a text view, which leaves large weights out. "
            "Convert the binary model to text instead: that keeps them"
        )
