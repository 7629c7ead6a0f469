"""What the front ends that parse with tree-sitter share. A tree's byte offsets are its text's offsets."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Generic, NamedTuple, Self, TypeVar

from tree_sitter import Language, Node, Parser, Tree

from lsp_server.base.records import new_tuple
from lsp_server.base.text import Location, Span, Text


@dataclass(frozen=True, eq=False)
class ParsedText:
    text: Text
    root: Node

    def __getitem__(self, node: Node) -> str:
        start, end = node.byte_range
        return self.text.content[start:end]

    def node_over(self, span: Span) -> Node:
        return self.root.named_descendant_for_byte_range(*span) or self.root

    def node_at(self, location: Location) -> Node:
        """The node that a location of this text was taken from."""
        return self.node_over(location.span or Span(0, 0))


_Source = TypeVar("_Source", bound=ParsedText)


class PlaceIn(NamedTuple, Generic[_Source]):
    source: _Source
    node: Node

    @property
    def span(self) -> Span:
        return new_tuple(Span, self.node.byte_range)

    @property
    def location(self) -> Location:
        return new_tuple(Location, (self.source.text, new_tuple(Span, self.node.byte_range)))

    @property
    def code(self) -> str:
        return self.source[self.node]

    def holds(self, other: Self) -> bool:
        return (
            other.source is self.source
            and self.node.start_byte <= other.node.start_byte <= self.node.end_byte
        )


def span_of(node: Node) -> Span:
    return new_tuple(Span, node.byte_range)


@dataclass
class _Latest:
    parsed: tuple[bytes, Tree] | None = None


@lru_cache(maxsize=4)
def _latest(language: Language, path: Path) -> _Latest:
    return _Latest()


def tree_of(language: Language, path: Path, code: bytes) -> Tree:
    """Reuses the parts of the file's last tree that an edit did not touch."""
    parser, latest = Parser(language), _latest(language, path)
    tree = parser.parse(code, _edited(*latest.parsed, code)) if latest.parsed else None
    # Recovery from an error depends on the old tree, and a text must always give the same diagnostics.
    if tree is None or tree.root_node.has_error:
        tree = parser.parse(code)
    if not tree.root_node.has_error:
        latest.parsed = code, tree
    return tree


def _edited(old: bytes, tree: Tree, new: bytes) -> Tree:
    start = _common_length(old, new)
    kept = _common_length(old[start:][::-1], new[start:][::-1])
    old_end, new_end = len(old) - kept, len(new) - kept
    tree = tree.copy()
    tree.edit(start, old_end, new_end, _point(old, start), _point(old, old_end), _point(new, new_end))
    return tree


def _common_length(first: bytes, second: bytes) -> int:
    """Of their beginnings. Bisection keeps the comparing of bytes out of Python."""
    lengths = range(1, min(len(first), len(second)) + 1)
    return bisect_left(lengths, True, key=lambda length: first[:length] != second[:length])


def _point(code: bytes, offset: int) -> tuple[int, int]:
    return code.count(b"\n", 0, offset), offset - code.rfind(b"\n", 0, offset) - 1
