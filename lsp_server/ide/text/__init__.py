"""Editor queries on a model's text, be it written by the user or the view of a binary model."""

from lsp_server.ide.text.annotations import inlay_hints, lenses, semantic_tokens
from lsp_server.ide.text.completion import complete
from lsp_server.ide.text.exported_lines import exported_line_hover
from lsp_server.ide.text.folds import folding
from lsp_server.ide.text.hovers import hover
from lsp_server.ide.text.navigation import definition, highlights, references
from lsp_server.ide.text.origins import source_of_node
from lsp_server.ide.text.renaming import prepare_rename, rename
from lsp_server.ide.text.signatures import signature_help
from lsp_server.ide.text.symbols import outline, workspace_symbols

__all__ = [
    "complete",
    "definition",
    "exported_line_hover",
    "folding",
    "highlights",
    "hover",
    "inlay_hints",
    "lenses",
    "outline",
    "prepare_rename",
    "references",
    "rename",
    "semantic_tokens",
    "signature_help",
    "source_of_node",
    "workspace_symbols",
]
