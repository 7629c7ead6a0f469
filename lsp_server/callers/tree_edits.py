"""The edits that look alike in every language that tree-sitter parses."""

from collections.abc import Iterable

from tree_sitter import Node

from lsp_server.base.diagnostics import TextEdit, insertion
from lsp_server.base.text import Span, Text


def wrapped(node: Node, before: str, after: str) -> list[TextEdit]:
    return [insertion(at, code) for at, code in ((node.start_byte, before), (node.end_byte, after)) if code]


def appended(text: Text, last: Node, codes: Iterable[str]) -> list[TextEdit]:
    """Adds items after the last of a list, on lines of their own if that one has its own."""
    indent = text.content[text.line_starts[text.line_of(last.start_byte)] : last.start_byte]
    separator = f",{text.newline}{indent}" if indent.isspace() else ", "
    return [insertion(last.end_byte, "".join(separator + code for code in codes))]


def without(item: Node) -> list[TextEdit]:
    """Takes an item and its comma out of a list. Empty for an only item."""
    if following := item.next_named_sibling:
        return [TextEdit(Span(item.start_byte, following.start_byte), "")]
    if (previous := item.prev_named_sibling) and not previous.is_extra:
        return [TextEdit(Span(previous.end_byte, item.end_byte), "")]
    return []
