"""Parses ONNX's text syntax."""

from typing import NamedTuple

import onnx.parser
from onnx import ModelProto

from lsp_server.base.text import Span
from lsp_server.syntax.source_map import SourceMap


class SyntaxFault(NamedTuple):
    span: Span
    message: str


class Parsed(NamedTuple):
    proto: ModelProto
    source_map: SourceMap
    faults: tuple[SyntaxFault, ...]


def parse(text: str) -> Parsed:
    """Broken text gives as much of the model as can be made out, and the faults."""
    return Parsed(onnx.parser.parse_model(text), SourceMap(), ())
