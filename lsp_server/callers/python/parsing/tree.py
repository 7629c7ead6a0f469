"""The parsed form of one text, and places in it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar, cast

import tree_sitter_python
from tree_sitter import Language, Node

from lsp_server.base.text import Span, Text
from lsp_server.callers.pragmas import Pragmas
from lsp_server.callers.python.notation import PRAGMAS
from lsp_server.callers.python.parsing.lines import Layout, broken_spans, layout_of
from lsp_server.callers.python.parsing.masking import ascii_code, timed_spans, with_placeholders
from lsp_server.callers.trees import ParsedText, PlaceIn, tree_of
from lsp_server.callers.trees import span_of as span_of

PYTHON = Language(tree_sitter_python.language())
# The parser's scanner keeps one entry for each level of indentation, in a buffer of fixed size.
_MOST_INDENT_LEVELS = 200
MOST_CHARACTERS = 1_000_000
"""A tree takes up to 300 bytes for each character, and the parser ends the process when memory runs out."""
_Entry = TypeVar("_Entry")


@dataclass(frozen=True, eq=False)
class Source(ParsedText):
    layout: Layout
    broken: dict[int, Span]
    """The text behind each placeholder statement, by its offset."""
    pragmas: Pragmas
    statements: tuple[Span, ...]
    timed: tuple[Span, ...]
    """The code under `%timeit`."""


class Place(PlaceIn[Source]):
    __slots__ = ()


def parts(node: Node) -> list[Node]:
    """A node's named children, without comments and line continuations."""
    if node.named_child_count == 1 and (only := node.named_child(0)) and not only.is_extra:
        return [only]
    children = node.named_children
    for child in children:
        if child.is_extra:
            return [each for each in children if not each.is_extra or each.is_error]
    return children.copy()


field = cast("Callable[[Node, str], Node]", Node.child_by_field_name)
"""A child that the grammar requires. The interpreter never looks into a node with syntax errors."""


def by_kind(table: Mapping[str, _Entry]) -> dict[int, _Entry]:
    """A table by `Node.type` as one by `Node.kind_id`, which makes no string at each look."""
    names = enumerate(map(PYTHON.node_kind_for_id, range(PYTHON.node_kind_count)))
    return {kind: table[name] for kind, name in names if name and name in table}


def parse(text: Text) -> Source:
    code = ascii_code(text)
    is_too_long = len(code) > MOST_CHARACTERS
    layout = Layout() if is_too_long else layout_of(code)
    is_too_deep = len(set(layout.indents)) > _MOST_INDENT_LEVELS
    broken = [Span(0, len(code))] if is_too_long or is_too_deep else list(broken_spans(layout))
    tree = tree_of(PYTHON, text.path, with_placeholders(code, broken).encode("ascii"))
    by_start = {span.start: span for span in broken}
    statements = tuple(layout.lines)
    pragmas = PRAGMAS.read(text, layout.comments, statements)
    return Source(text, tree.root_node, layout, by_start, pragmas, statements, timed_spans(text))


@lru_cache(maxsize=64)
def parse_imported(text: Text) -> Source:
    """Imported files rarely change between two edits of the file that imports them."""
    return parse(text)
