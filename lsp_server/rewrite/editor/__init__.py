"""The one edit layer. Passes, quick fixes, extraction and the public API all change models through it."""

from lsp_server.rewrite.editor.editor import Editor, spilled
from lsp_server.rewrite.editor.unused import Unused, find_unused, remove_unused

__all__ = ["Editor", "Unused", "find_unused", "remove_unused", "spilled"]
