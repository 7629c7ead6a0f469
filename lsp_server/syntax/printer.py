"""Prints a model in ONNX's text syntax."""

from onnx import ModelProto

from lsp_server.syntax.source_map import SourceMap


def print_model(proto: ModelProto) -> tuple[str, SourceMap]:
    """The text view: one node per line, with large weights left out."""
    return "", SourceMap()
