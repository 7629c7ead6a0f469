"""The one edit layer. Passes, quick fixes, extraction and the public API all change models through it."""

from lsp_server.rewrite.editor.editor import Editor, spilled
from lsp_server.rewrite.editor.unused import remove_unused

__all__ = ["Editor", "remove_unused", "spilled"]
