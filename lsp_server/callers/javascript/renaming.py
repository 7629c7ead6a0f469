"""Changes the name of a tensor where JavaScript spells it, and tells what else could depend on that."""

import re
from collections.abc import Iterator
from functools import partial

from tree_sitter import Node

from lsp_server.base.diagnostics import TextEdit
from lsp_server.base.text import Location, Span, Text
from lsp_server.callers.javascript.edits import spell
from lsp_server.callers.javascript.parsing import Source, method_name, parse
from lsp_server.callers.name_uses import Respelling
from lsp_server.callers.remedies import Remedy, Rename
from lsp_server.callers.trees import span_of

_WRAPPERS = ("array", "parenthesized_expression", "as_expression", "satisfies_expression")
_KEYED = ("pair", "pair_pattern")
_TARGET_FIELDS = {
    "variable_declarator": "name",
    "assignment_expression": "left",
    "field_definition": "property",
    "public_field_definition": "name",
}


def respell(spelling: Location, rename: Rename) -> Respelling | None:
    """None for a string that is computed, or that goes through a loop or a parameter."""
    source = parse(spelling.text)
    node = source.node_at(spelling)
    is_spelt = source[node].strip("\"'`") == rename.old and node.type != "identifier"
    fix = spell(source, Remedy("", spelling, rename._replace(spelling=spelling))) if is_spelt else None
    if fix is None or (above := node.parent) is None:
        return None
    if node.type.startswith("shorthand") or (above.type in _KEYED and above.children[0] == node):
        holder = above if node.type.startswith("shorthand") else above.parent
        target = _target_of(holder) if holder and holder.type == "object" else None
        return _of_key(source, fix.edits, target)
    if above.type in ("member_expression", "subscript_expression"):
        is_set = above.parent is not None and above.parent.child_by_field_name("left") == above
        return _of_key(source, fix.edits, above.children[0] if is_set else None)
    while node.parent and node.parent.type in _WRAPPERS:
        node = node.parent
    if (target := _target_of(node)) and target.type.endswith(("identifier", "member_expression")):
        return Respelling(fix.edits, readers=partial(_readers, source, target))
    call = node.parent.parent if node.parent and node.parent.type == "arguments" else None
    method = method_name(call) if call else None
    return Respelling(fix.edits) if method and source[method] == "run" else None


def keys_named(text: Text, name: str) -> Iterator[Span]:
    """Those without quotes, in objects, patterns and types."""
    for node in _occurrences(text, name):
        above = node.parent
        is_key = above and above.type in (*_KEYED, "property_signature") and "property_id" in node.type
        if is_key or node.type.startswith("shorthand"):
            yield span_of(node)


def _occurrences(text: Text, code: str) -> Iterator[Node]:
    matches = re.finditer(rf"(?<![\w$]){re.escape(code)}(?![\w$])", text.content)
    return (parse(text).node_over(Span(*match.span())) for match in matches)


def _of_key(source: Source, edits: tuple[TextEdit, ...], holder: Node | None) -> Respelling:
    if holder is None:
        return Respelling(edits)
    block = holder
    while block.parent and block.type != "statement_block":
        block = block.parent
    takers = (
        span_of(node)
        for node in _occurrences(source.text, source[holder])
        if holder.end_byte < node.start_byte < block.end_byte
        if node.parent and node.parent.type == "arguments" and (call := node.parent.parent)
        if not source[call].startswith("console.")
    )
    return Respelling(edits, source[holder], takers=tuple(takers))


def _target_of(value: Node) -> Node | None:
    """None for `a = b = value`, which has two."""
    above = value.parent
    if above is None or above.type not in _TARGET_FIELDS or _target_of(above):
        return None
    return above.child_by_field_name(_TARGET_FIELDS[above.type])


def _readers(home: Source, target: Node, text: Text) -> Iterator[Span]:
    name = home[target].rpartition(".")[2]
    for match in re.finditer(rf"(?<![\w$]){re.escape(name)}(?![\w$])", text.content):
        node = parse(text).node_over(span := Span(*match.span()))
        above = node.parent
        is_passed_on = above and above.type.endswith("port_specifier") and above.named_child_count == 1
        is_passed_on = is_passed_on or node.type == "shorthand_property_identifier_pattern"
        is_own = text.path == home.text.path and span.end == target.end_byte
        if not (is_passed_on or is_own or node.type in ("comment", "string_fragment")):
            yield span
