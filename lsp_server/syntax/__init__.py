"""ONNX's text syntax: a parser that recovers from errors, a printer, and the source map that both give."""

from lsp_server.syntax.parser import Parsed, SyntaxFault, parse
from lsp_server.syntax.printer import print_model
from lsp_server.syntax.source_map import SourceMap

__all__ = ["Parsed", "SourceMap", "SyntaxFault", "parse", "print_model"]
