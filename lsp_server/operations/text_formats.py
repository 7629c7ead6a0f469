"""Prints a model in ONNX's text syntax, or in onnx's JSON or textproto form, for saving."""

from contextlib import suppress
from pathlib import Path

from google.protobuf import json_format, text_format
from onnx import ModelProto

from lsp_server import syntax
from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import byte_size, quote
from lsp_server.base.work import collector_paused
from lsp_server.model import limits
from lsp_server.model.external import External
from lsp_server.model.reading import JSON_SUFFIXES, is_text_model_path, read_model_text
from lsp_server.model.saving import Content, Format
from lsp_server.model.saving.encoding import Piece, chunks_of, size_of
from lsp_server.model.saving.side_files import extents_in
from lsp_server.operations.text_losses import schema_losses, text_losses
from lsp_server.syntax.parser import parse


def _render(path: Path, pieces: list[Piece]) -> Content:
    _require_readable(path, size_of(pieces))
    proto = ModelProto.FromString(b"".join(chunks_of(pieces)))
    with collector_paused():
        text = _print(path, proto)
        _require_readable(path, len(data := text.encode()))
        losses = text_losses(proto, text) if is_text_model_path(path) else schema_losses(proto)
    return Content([data], tuple(losses))


def _print(path: Path, proto: ModelProto) -> str:
    if is_text_model_path(path):
        return syntax.print_exactly(proto)
    if path.suffix.lower() in JSON_SUFFIXES:
        return json_format.MessageToJson(proto, preserving_proto_field_name=True) + "\n"
    return text_format.MessageToString(proto)


def _require_readable(path: Path, size: int) -> None:
    if size > limits.TEXT_BYTES.most:
        raise OnnxLspError(
            f"Cannot write {quote(path.name)}: {byte_size(size)} is too much for text. Use .onnx"
        )


def _extents_of_file(path: Path) -> set[External]:
    with suppress(OnnxLspError):
        if is_text_model_path(path):
            return extents_in(parse(read_model_text(path)[0]).proto)
    return set()


TEXT = Format(_render, _extents_of_file)
