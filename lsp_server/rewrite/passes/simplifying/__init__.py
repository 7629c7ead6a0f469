"""The pass `simplify`: the same results and the same interface from fewer nodes."""

from lsp_server.rewrite.passes.simplifying.driver import simplify

__all__ = ["simplify"]
