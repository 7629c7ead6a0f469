"""Saves a model in the format that the file's suffix names."""

from pathlib import Path

from google.protobuf import json_format, text_format
from onnx import ModelProto

from lsp_server import syntax
from lsp_server.api.text_losses import text_losses
from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.base.files import absolute
from lsp_server.base.wording import byte_size, quote
from lsp_server.model import limits, saving
from lsp_server.model.index import Model
from lsp_server.model.reading import JSON_SUFFIXES, TEXT_SUFFIXES, TEXTPROTO_SUFFIXES
from lsp_server.model.saving import Progress, Saved


def check_target(path: Path) -> None:
    """Refuses a path that cannot be saved to, so that no work is done in vain."""
    if path.suffix.lower() == ".ort":
        raise UsageError(
            f"Cannot write {quote(path.name)}: only onnxruntime writes its own format. Use .onnx"
        )
    saving.check_target(absolute(path))


def save(
    model: Model,
    path: Path,
    *,
    external: bool | None = None,
    backup: bool = False,
    progress: Progress | None = None,
) -> Saved:
    """Any suffix that names no text format gives a binary model. The options are those of `save_model`."""
    check_target(path := absolute(path))
    if path.suffix.lower() not in TEXT_SUFFIXES | JSON_SUFFIXES | TEXTPROTO_SUFFIXES:
        return saving.save_model(model, path, external=external, backup=backup, progress=progress)
    if external:
        raise UsageError(f"Cannot write {quote(path.name)}: only a binary model gets external data")
    if (size := saving.bytes_on_disk(model)) > limits.TEXT_BYTES.most:
        cause = f"{byte_size(size)} of weights is too much for text"
        raise OnnxLspError(f"Cannot write {quote(path.name)}: {cause}. Use .onnx")
    text, losses = _as_text(saving.inlined(model), path.suffix.lower())
    return saving.save_bytes(model, path, text.encode(), backup)._replace(losses=losses)


def _as_text(proto: ModelProto, suffix: str) -> tuple[str, tuple[str, ...]]:
    if suffix in JSON_SUFFIXES:
        return json_format.MessageToJson(proto, preserving_proto_field_name=True) + "\n", ()
    if suffix in TEXTPROTO_SUFFIXES:
        return text_format.MessageToString(proto), ()
    text = syntax.print_exactly(proto, lambda tensor: tensor)
    return text, tuple(text_losses(proto, text))
