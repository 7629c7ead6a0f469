"""Opens model files. Telling them by their names does not import onnx, which a cached check does without."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import FileChangedError, Stamp, open_regular, read_at, stamp_of
from lsp_server.base.text import decode
from lsp_server.base.wording import printable, quote, shorten
from lsp_server.model import limits

if TYPE_CHECKING:
    from onnx import ModelProto

    from lsp_server.model.index import Model

BINARY_SUFFIXES = frozenset({".onnx"})
TEXT_SUFFIXES = frozenset({".onnxtxt", ".onnxtext"})
# Other programs use these suffixes too, so such a file is read only when the user names it.
JSON_SUFFIXES = frozenset({".json", ".onnxjson"})
TEXTPROTO_SUFFIXES = frozenset({".textproto", ".txtpb", ".prototxt", ".pbtxt"})
PROTOBUF_TEXT_SUFFIXES = JSON_SUFFIXES | TEXTPROTO_SUFFIXES


class NotAModelError(OnnxLspError):
    """The file holds something else, or only a part of a model."""

    def __init__(self, path: Path, description: str) -> None:
        super().__init__(f"{quote(path.name)} is {description}")


def is_model_path(path: Path) -> bool:
    """Whether the suffix belongs to ONNX alone."""
    return path.suffix.lower() in BINARY_SUFFIXES or is_text_model_path(path)


def is_text_model_path(path: Path) -> bool:
    return path.suffix.lower() in TEXT_SUFFIXES


def restored_path(path: Path) -> Path:
    """For a backup, the model that it was made of. Any other path stays as it is."""
    return path.with_name(re.sub(r"(?<=.)(\.\d+)?\.bak$", "", path.name)) if path.name else path


def is_backup_path(path: Path) -> bool:
    return restored_path(path) != path and is_model_path(restored_path(path))


def read_model(path: Path) -> "Model":
    """Reads a binary model without its weights, or onnx's JSON or textproto form by its suffix."""
    from onnx import ModelProto

    from lsp_server.model.impostors import HEAD_BYTES, describe_impostor
    from lsp_server.model.index import Model
    from lsp_server.model.skeleton import read_skeleton
    from lsp_server.model.wire import WireError

    if path.suffix.lower() in PROTOBUF_TEXT_SUFFIXES:
        content, stamp = read_model_text(path)
        return Model(parse_protobuf_text(path, content), path, stamp)
    with open_regular(path) as file:
        stamp = Stamp.of(os.fstat(file.fileno()))
        proto, fault = ModelProto(), None
        try:
            proto = read_skeleton(file, stamp.size)
        except WireError as error:
            fault = error
        if stamp_of(path) != stamp:
            raise FileChangedError(path)
        if not proto.HasField("graph"):
            raise NotAModelError(path, describe_impostor(read_at(file, 0, HEAD_BYTES), stamp.size, fault))
    return Model(proto, path, stamp)


def read_model_text(path: Path) -> tuple[str, Stamp]:
    with open_regular(path) as file:
        stamp = Stamp.of(os.fstat(file.fileno()))
        limits.TEXT_BYTES.check(stamp.size)
        return decode(file.read()), stamp


def parse_protobuf_text(path: Path, content: str) -> "ModelProto":
    from google.protobuf import json_format, text_format
    from onnx import ModelProto

    is_json = path.suffix.lower() in JSON_SUFFIXES
    not_a_model = f"not a model in onnx's {'JSON' if is_json else 'textproto'} form"
    # Each record opens with a brace, or in textproto with an angle bracket.
    limits.TEXT_ENTRIES.check(content.count("{") + content.count("[" if is_json else "<"))
    try:
        proto = (
            json_format.Parse(content, ModelProto()) if is_json else text_format.Parse(content, ModelProto())
        )
    except (json_format.ParseError, text_format.ParseError, RecursionError) as error:
        cause = printable(shorten(str(error).partition("\n")[0], 200))
        raise NotAModelError(path, f"{not_a_model}: {cause}") from error
    if not proto.HasField("graph"):
        raise NotAModelError(path, f"{not_a_model}: it holds no graph")
    return proto
