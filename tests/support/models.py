"""Small models for tests, written in ONNX's text syntax."""

from pathlib import Path

import onnx
import onnx.parser

from lsp_server.base.settings import Settings
from lsp_server.base.text import Text
from lsp_server.document.model_document import document_of_text


def with_header(text, opset=18):
    """Adds a header that onnxruntime accepts, on the first line, unless the text has its own."""
    if text.lstrip().startswith("<"):
        return text
    return f'<ir_version: 10, opset_import: ["" : {opset}]> {text}'


def proto_of(text, opset=18):
    return onnx.parser.parse_model(with_header(text, opset))


def save_model(path, model, opset=18):
    """Writes a proto, or a model given as text, as a binary file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((proto_of(model, opset) if isinstance(model, str) else model).SerializeToString())
    return path


def document_of(text, opset=18, **settings):
    return document_of_text(Text(Path("model.onnxtxt"), with_header(text, opset)), Settings(**settings))
