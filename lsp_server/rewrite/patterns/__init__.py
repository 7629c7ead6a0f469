"""Pattern passes: written as Python functions, traced to data, and matched against models."""

from lsp_server.rewrite.patterns.specs import TensorSpec
from lsp_server.rewrite.patterns.terms import PatternPass
from lsp_server.rewrite.patterns.tracing import pattern_pass

__all__ = ["PatternPass", "TensorSpec", "pattern_pass"]
