"""Runs the parser, which reuses the parts of its last tree that an edit did not touch."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import tree_sitter_python
from tree_sitter import Language, Parser, Tree

PYTHON = Language(tree_sitter_python.language())


@dataclass
class _Latest:
    parsed: tuple[bytes, Tree] | None = None


@lru_cache(maxsize=4)
def _latest(path: Path) -> _Latest:
    return _Latest()


def tree_of(path: Path, code: bytes) -> Tree:
    parser, latest = Parser(PYTHON), _latest(path)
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
