"""What the syntax of a piece of code tells without running it. Comments and docstrings tell nothing."""

import re
from collections import OrderedDict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tree_sitter import Node, Query, QueryCursor

from lsp_server.callers.python.parsing.tree import PYTHON, Place, Source, parts

_PATTERNS = """
(identifier) @word
["return" "break" "import" "def" "global" "nonlocal" "raise" "if" "except" "for" "while" "with"] @word
(yield) @yield
(string_content) @text
(call) @call
(type) @hint
(function_definition name: (_) @defined)
(class_definition name: (_) @defined)
[(assignment) (augmented_assignment) (for_statement) (for_in_clause) (named_expression)] @binding
[(as_pattern_target) (delete_statement)] @target
[(global_statement) (nonlocal_statement)] @outer
"""
_FUNCTIONS = ("function_definition", "lambda")
_FILLERS = ("append", "extend", "update", "pop", "insert", "setdefault", "bind_")
_MOST_KEPT = 2048


class Outline(NamedTuple):
    words: frozenset[str] = frozenset()
    """Its names, the strings that could be names, and its telling keywords."""
    assigned: frozenset[str] = frozenset()
    """The attributes and outer variables that it assigns to."""
    bound: frozenset[str] = frozenset()
    """The variables that it assigns to."""
    called: frozenset[str] = frozenset()
    """The last part of each callee's name."""
    called_on_self: frozenset[str] = frozenset()
    model_files: frozenset[str] = frozenset()
    """The names of those that stand in its strings."""
    filled: frozenset[str] = frozenset()
    """The variables through which it changes what a list, a dict or an object holds."""
    defined: frozenset[str] = frozenset()
    """Its functions and classes."""
    hints: frozenset[str] = frozenset()
    """The words that stand only in its annotations."""
    is_generator: bool = False


_kept: OrderedDict[tuple[str, str], Outline] = OrderedDict()


def outline_at(place: Place) -> Outline:
    """An edit changes one function, so the outlines of the others are kept."""
    key = place.node.type, place.code
    outline = _kept[key] = _kept.pop(key) if key in _kept else _outline(*place)
    if len(_kept) > _MOST_KEPT:
        _kept.popitem(last=False)
    return outline


@cache
def _query() -> Query:
    return Query(PYTHON, _PATTERNS)


def _outline(source: Source, root: Node) -> Outline:
    found, code = QueryCursor(_query()).captures(root), source.__getitem__
    texts = [code(node) for node in found.get("text", ())]
    callees = [callee for call in found.get("call", ()) if (callee := call.child_by_field_name("function"))]
    methods = [callee for callee in callees if callee.type == "attribute"]
    lefts = (node.child_by_field_name("left") or node.child(0) for node in found.get("binding", ()))
    targets = [each for node in (*lefts, *found.get("target", ())) if node for each in _targets(node)]
    attributes = {last_name(source, node) for node in targets if node.type == "attribute"}
    outer = {code(name) for node in found.get("outer", ()) for name in parts(node)}
    called = frozenset(last_name(source, callee) for callee in callees)
    fillings = [node for node in targets if node.type != "identifier"]
    fillings += [method for method in methods if last_name(source, method).startswith(_FILLERS)]
    # A statement that does not parse may do anything with the names in it.
    broken = (span for start, span in source.broken.items() if root.start_byte <= start < root.end_byte)
    unread = frozenset(word for span in broken for word in re.findall(r"\w+", source.text[span]))
    words = unread.union(map(code, found.get("word", ())), filter(str.isidentifier, texts))
    return Outline(
        words=words | {"yield"} if "yield" in found else words,
        assigned=unread | attributes | outer,
        bound=unread.union(code(node) for node in targets if node.type == "identifier"),
        called=unread | called,
        called_on_self=frozenset(last_name(source, m) for m in methods if code(parts(m)[0]) == "self"),
        model_files=frozenset(re.split(r"[/\\]", text)[-1] for text in texts if text.endswith(".onnx")),
        filled=frozenset(code(_first_name(node)) for node in fillings),
        defined=frozenset(map(code, found.get("defined", ()))),
        hints=_only_within(source, found.get("hint", []), [*found.get("word", ()), *found.get("text", ())]),
        is_generator=any(_function_around(node) == root for node in found.get("yield", ())),
    )


def _only_within(source: Source, regions: list[Node], words: list[Node]) -> frozenset[str]:
    if not regions:
        return frozenset()
    offsets = {at for region in regions for at in range(*region.byte_range)}
    inside = frozenset(source[word] for word in words if word.start_byte in offsets)
    return inside.difference(source[word] for word in words if word.start_byte not in offsets)


def _targets(pattern: Node) -> Iterator[Node]:
    waiting = [pattern]
    for node in waiting:
        if node.type in ("identifier", "attribute", "subscript"):
            yield node
        else:
            waiting += parts(node)


def _first_name(node: Node) -> Node:
    while node.type in ("attribute", "subscript", "call"):
        node = parts(node)[0]
    return node


def _function_around(node: Node) -> Node | None:
    outer = node.parent
    while outer and outer.type not in _FUNCTIONS:
        outer = outer.parent
    return outer


def last_name(source: Source, node: Node) -> str:
    """`c` for `a.b.c` and for `a.b.c(d)`. Empty for code that ends in no name."""
    named = node.child_by_field_name("function") or node
    named = named.child_by_field_name("attribute") or named
    return source[named] if named.type == "identifier" else ""


def identifiers(
    source: Source, pattern: re.Pattern[str], start: int = 0, end: int | None = None
) -> Iterator[Node]:
    """The names that match. A search of the text finds them quickly, and the tree has the last word."""
    for match in pattern.finditer(source.text.content, start, source.root.end_byte if end is None else end):
        node = source.root.descendant_for_byte_range(*match.span())
        if node and node.type == "identifier" and node.byte_range == match.span():
            yield node
