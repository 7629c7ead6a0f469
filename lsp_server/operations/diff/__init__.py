"""What changed between two models: signature, opsets, metadata, nodes and weights."""

from lsp_server.operations.diff.changes import Change, Comparison
from lsp_server.operations.diff.comparison import compare
from lsp_server.operations.diff.history import open_revision
from lsp_server.operations.diff.rendering import as_json, as_markdown, as_text

__all__ = ["Change", "Comparison", "as_json", "as_markdown", "as_text", "compare", "open_revision"]
