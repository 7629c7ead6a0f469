"""Numbers, strings, displays and comprehensions."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

from tree_sitter import Node

from lsp_server.callers.linking import HOLE
from lsp_server.callers.python.interpreter import alternatives, functions, loops, provenance
from lsp_server.callers.python.library import containers, strings
from lsp_server.callers.python.library.operators import truth
from lsp_server.callers.python.machine import Frame, Machine
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.parsing.tree import field, parts
from lsp_server.callers.python.values import (
    ABOUT_MODEL,
    MOST_ITEMS,
    UNKNOWN,
    Entry,
    ItemRow,
    List,
    Scope,
    Table,
    Value,
    number,
)

_MOST_CHARACTERS = 20_000
"""A longer display is a table of data, which is not worth the time."""
_MOST_CLAUSES = 6
_PLAIN_STRING = re.compile(r"""(["'])([^"'\\]+)\1""")
"""One without a prefix, an escape or a quote in it, as most are."""
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|\r?\n|.)")
_ESCAPED = dict(zip("\\'\"abfnrtv", "\\'\"\a\b\f\n\r\t\v", strict=True)) | {"\n": "", "\r\n": ""}


def evaluate_number(machine: Machine, node: Node) -> Value:
    return _number(machine.code(node), node.type)


@lru_cache(maxsize=256)
def _number(code: str, kind: str) -> Value:
    try:
        return number(int(code, 0) if kind == "integer" else float(code))
    except ValueError:
        return UNKNOWN


def evaluate_string(machine: Machine, node: Node) -> Value:
    place = machine.place(node)
    if plain := _PLAIN_STRING.fullmatch(machine.code(node)):
        return String(plain[2], place)
    start, *pieces, _ = node.children
    prefix = machine.code(start).lower()
    if "b" in prefix or "t" in prefix:
        return UNKNOWN
    if len(pieces) == 1 and pieces[0].type == "string_content":
        return String(_unescaped(machine.code(pieces[0]), prefix), place)
    found = [_piece(machine, piece, prefix) for piece in pieces]

    def whole(*values: Value) -> Value:
        joined = strings.concatenated([strings.string_of(value) for value in values])
        return joined if pieces and pieces[-1].type == "interpolation" else replace(joined, place=place)

    return alternatives.across(machine, whole, *found)


def _piece(machine: Machine, node: Node, prefix: str) -> String:
    if node.type == "interpolation":
        value = machine.evaluate(field(node, "expression"))
        is_plain = node.child_count == 3
        return (
            value
            if is_plain and isinstance(value, String)
            else strings.string_of(value if is_plain else UNKNOWN)
        )
    return String(_unescaped(machine.code(node), prefix))


def _unescaped(text: str, prefix: str) -> str:
    if "f" in prefix:
        text = text.replace("{{", "{").replace("}}", "}")
    return text if "r" in prefix or "\\" not in text else _ESCAPE.sub(_character, text)


def _character(escape: re.Match[str]) -> str:
    code = escape[1]
    if len(code) > 2:
        return chr(int(code[1:], 16))
    return HOLE if code in "01234567xuUN" else _ESCAPED.get(code, escape[0])


def evaluate_concatenation(machine: Machine, node: Node) -> Value:
    return strings.concatenated([strings.string_of(machine.evaluate(piece)) for piece in parts(node)])


def evaluate_sequence(machine: Machine, node: Node) -> Value:
    row, kind = _row(machine, node), node.type
    return machine.store.new_list(row, kind == "set") if kind in ("list", "set") else row


def _row(machine: Machine, node: Node) -> ItemRow:
    if node.end_byte - node.start_byte > _MOST_CHARACTERS:
        return ItemRow()
    items: list[Value] = []
    rest: ItemRow | None = None
    for child in parts(node):
        if child.type not in ("list_splat", "parenthesized_list_splat"):
            items.append(machine.evaluate(child))
        elif (spread := containers.iterated(machine.evaluate(parts(child)[0]))).items is None:
            rest = ItemRow(None, machine.store.join(rest.element, spread.element)) if rest else spread
        else:
            items += spread.items
    row = machine.store.row(items)
    return containers.chained(machine.store, row, rest) if rest else row


def evaluate_dictionary(machine: Machine, node: Node) -> Value:
    is_huge = node.named_child_count > MOST_ITEMS or node.end_byte - node.start_byte > _MOST_CHARACTERS
    table = Table(is_open=is_huge)
    for child in () if is_huge else parts(node):
        if child.type == "pair":
            table = containers.with_entry(table, _entry(machine, child))
        else:
            table = containers.updated(table, machine.evaluate(parts(child)[0]))
    return machine.store.new_dict(table, machine.place(node))


def _entry(machine: Machine, pair: Node) -> Entry:
    key, value = field(pair, "key"), field(pair, "value")
    return Entry(
        machine.evaluate(key), machine.evaluate(value), True, machine.place(value), machine.place(key)
    )


def evaluate_comprehension(machine: Machine, node: Node) -> Value:
    store, frame = machine.store, machine.frame
    body, *clauses = parts(node)
    is_set = node.type == "set_comprehension"
    result = store.new_dict(Table()) if body.type == "pair" else store.new_list(ItemRow(()), is_set)
    route = machine.route
    if is_lazy := node.type == "generator_expression":
        result, route = store.new_series(ItemRow(())), functions.lazy_route(machine, machine.place(node))

    def add() -> None:
        if isinstance(result, List):
            containers.append(store, result, machine.evaluate(body))
        else:
            containers.set_item(store, result, _entry(machine, body))

    scope = Scope(store.clock, frame.scope)
    with machine.inside(Frame(frame.source, scope, frame.function, frame.receiver, caller=frame), route):
        _follow_clauses(machine, clauses[:_MOST_CLAUSES], add)
    if is_lazy and functions.runs_later(machine.place(node)):
        store.lose(result)
    return result if len(clauses) <= _MOST_CLAUSES else UNKNOWN


def _follow_clauses(machine: Machine, clauses: list[Node], add: Callable[[], None]) -> bool:
    if not clauses:
        add()
        return True
    clause, rest = clauses[0], partial(_follow_clauses, machine, clauses[1:], add)
    if clause.type == "for_in_clause":
        row = containers.iterated(machine.evaluate(field(clause, "right")))
        return loops.iterate(machine, field(clause, "left"), row, rest)
    condition = machine.evaluate(parts(clause)[0])
    if (answer := truth(condition)) is None:
        fork = partial(machine.fork, [rest, lambda: True], condition is ABOUT_MODEL)
        return provenance.behind(machine, parts(clause)[:1], fork)
    return rest() if answer else True
