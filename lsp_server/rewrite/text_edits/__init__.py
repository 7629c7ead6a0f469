"""Turns an edit of a model into small edits of the text that it was parsed from. No comment is lost."""

from lsp_server.rewrite.text_edits.graphs import is_same_in_text, text_edits

__all__ = ["is_same_in_text", "text_edits"]
