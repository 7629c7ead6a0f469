"""Changes the name of a tensor where Python code spells it, and tells what else could depend on that."""

import keyword
import re
from collections.abc import Iterator
from functools import partial

from tree_sitter import Node

from lsp_server.base.diagnostics import TextEdit, insertion
from lsp_server.base.text import Location, Span, Text
from lsp_server.callers.name_uses import Respelling
from lsp_server.callers.python.notation import literal
from lsp_server.callers.python.parsing.tree import Source, parse_imported, span_of
from lsp_server.callers.remedies import Rename

_WRAPPERS = ("list", "tuple", "expression_list", "parenthesized_expression")
_ONLY_LOOK = ("print", "len", "debug", "info")
_TAKES_NAMES = re.compile(r"run\w*|bind_\w+")


def respell(spelling: Location, rename: Rename) -> Respelling | None:
    """None for a string that is computed, or that goes through a loop or a parameter."""
    source = parse_imported(spelling.text)
    node = source.node_at(spelling)
    if node.type == "identifier" and source[node] == rename.old:
        return _of_keyword(source, node, rename.new)
    if node.type != "string" or source[node][1:-1] != rename.old:
        return None
    edits = (TextEdit(span_of(node), literal(rename.new, source[node][0])),)
    if node.parent and node.parent.type == "pair" and node == node.parent.child_by_field_name("key"):
        return _of_key(source, edits, node.parent.parent, _variable_for(node.parent.parent))
    if node.parent and node.parent.type == "subscript" and _target_of(node.parent.parent) == node.parent:
        return _of_key(source, edits, None, node.parent.children[0])
    while node.parent and node.parent.type in _WRAPPERS:
        node = node.parent
    if (target := _target_of(node.parent)) and target.type in ("identifier", "attribute"):
        return Respelling(edits, readers=partial(_readers, source, target))
    return Respelling(edits) if _TAKES_NAMES.fullmatch(_callee_of(source, node)) else None


def _of_keyword(source: Source, name: Node, new: str) -> Respelling | None:
    argument = name.parent
    if not (argument and argument.type == "keyword_argument" and argument.parent):
        return None
    if _callee_of(source, name) not in ("dict", "update"):
        return None
    holder = _variable_for(feed := argument.parent.parent)
    if new.isascii() and new.isidentifier() and not keyword.iskeyword(new):
        return _of_key(source, (TextEdit(span_of(name), new),), feed, holder)
    start, end = argument.children[-1].byte_range
    edits = TextEdit(Span(name.start_byte, start), f"**{{{literal(new)}: "), insertion(end, "}")
    return _of_key(source, edits, feed, holder)


def _of_key(
    source: Source, edits: tuple[TextEdit, ...], feed: Node | None, holder: Node | None
) -> Respelling:
    takers = map(span_of, _takers(source, [feed] if feed else _later(source, holder)))
    return Respelling(edits, holder and source[holder], takers=tuple(takers))


def _takers(source: Source, values: list[Node]) -> Iterator[Node]:
    """Follows values through the variables and the returns of this file, to the calls that get them."""
    for value in values:
        above, found = value.parent, []
        if above and above.type == "dictionary_splat":
            found = [above]
        elif above and above.type == "return_statement":
            function = _scope_of(above).child_by_field_name("name")
            names = _occurrences(source, source[function], *source.root.byte_range) if function else []
            callees = (n.parent if n.parent and n.parent.type == "attribute" else n for n in names)
            found = [each.parent for each in callees if each.parent and each.parent.type == "call"]
        elif (holder := _variable_for(value)) and holder != value:
            found = _later(source, holder)
        elif _callee_of(source, value) not in ("", *_ONLY_LOOK):
            yield value
        values += [each for each in found if each not in values]


def _later(source: Source, holder: Node | None) -> list[Node]:
    return _occurrences(source, source[holder], holder.end_byte, _scope_of(holder).end_byte) if holder else []


def _occurrences(source: Source, code: str, start: int, end: int) -> list[Node]:
    matches = re.compile(rf"\b{re.escape(code)}\b").finditer(source.text.content, start, end)
    nodes = (source.node_at(Location(source.text, Span(*match.span()))) for match in matches)
    return [node for node in nodes if node.type in ("identifier", "attribute")]


def _callee_of(source: Source, argument: Node) -> str:
    """The last word of what is called with an argument."""
    above = argument.parent
    above = above.parent if above and above.type == "keyword_argument" else above
    call = above.parent if above and above.type == "argument_list" else None
    return source[call.children[0]].rpartition(".")[2] if call else ""


def _target_of(statement: Node | None) -> Node | None:
    """None for `a = b = value`, which has two."""
    if statement and statement.type == "assignment" and statement.parent:
        return None if statement.parent.type == "assignment" else statement.child_by_field_name("left")
    return None


def _variable_for(value: Node | None) -> Node | None:
    return _target_of(value and value.parent)


def _readers(home: Source, target: Node, text: Text) -> Iterator[Span]:
    name, scope = home[target].rpartition(".")[2], _scope_of(target)
    is_home = text.path == home.text.path
    is_local = target.type == "identifier" and scope.type == "function_definition"
    is_local = is_local and not re.search(r"\b(global|nonlocal)\b", home[scope])
    if name not in text.content or (is_local and not is_home):
        return
    source = parse_imported(text)
    start, end = scope.byte_range if is_local else (0, len(text.content))
    for match in re.compile(rf"\b{re.escape(name)}\b").finditer(text.content, start, end):
        node = source.node_at(Location(text, span := Span(*match.span())))
        statement = node.parent and node.parent.parent
        is_plain_import = statement is not None and statement.type == "import_from_statement"
        is_word = node.type in ("comment", "string_content")
        if not (is_word or is_plain_import or (is_home and span.end == target.end_byte)):
            yield span


def _scope_of(node: Node) -> Node:
    while node.parent and node.type not in ("function_definition", "class_definition"):
        node = node.parent
    return node
