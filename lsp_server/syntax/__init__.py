"""ONNX's text syntax: a parser that recovers from errors, a printer, and the source map that both give.

The parser is imported from `parser`, so that placing a finding in a binary model does not load it.
"""

from lsp_server.syntax.printer import print_exactly, print_model, print_node, print_tensor
from lsp_server.syntax.source_map import SourceMap
from lsp_server.syntax.spelling import print_name, print_string, print_value_info
from lsp_server.syntax.tensor_text import LEFT_OUT_LOCATION

__all__ = [
    "LEFT_OUT_LOCATION",
    "SourceMap",
    "print_exactly",
    "print_model",
    "print_name",
    "print_node",
    "print_string",
    "print_tensor",
    "print_value_info",
]
