"""The arguments that FastAPI makes of a request. pydantic has validated them, so their annotations hold."""

from collections.abc import Iterator
from functools import reduce

from tree_sitter import Node

from lsp_server.callers.python.array_values import join_arrays
from lsp_server.callers.python.census import imports_package
from lsp_server.callers.python.interpreter import validation
from lsp_server.callers.python.library import plain_data
from lsp_server.callers.python.library.arrays import as_array
from lsp_server.callers.python.library.call import Invocation
from lsp_server.callers.python.machine import Frame, Machine
from lsp_server.callers.python.parsing.outlines import last_name, outline_at
from lsp_server.callers.python.parsing.tree import Place, parts
from lsp_server.callers.python.values import (
    BOOLEAN,
    FLOAT,
    INTEGER,
    UNKNOWN,
    Class,
    Function,
    Instance,
    ItemRow,
    List,
    Scope,
    Value,
)

_ROUTES = frozenset({"get", "post", "put", "patch", "delete", "api_route"})
_NUMBERS: dict[str, Value] = {
    "float": FLOAT,
    "confloat": FLOAT,
    "int": INTEGER,
    "conint": INTEGER,
    "bool": BOOLEAN,
}
_LISTS = frozenset({"list", "List", "Sequence", "conlist"})
_UNIONS = ("union_type", "binary_operator")
_PLAIN = frozenset(
    {*_NUMBERS, *_LISTS, "Union", "Optional", "dict", "Dict", "tuple", "Tuple", "str", "typing"}
)
_MOST_DEPTH = 5
_MOST_NESTED = 2
"""Of models within models."""


def arguments(machine: Machine, handler: Function) -> Iterator[tuple[str, Value]]:
    source, node = handler.place
    listed = node.child_by_field_name("parameters")
    if handler.decorators.isdisjoint(_ROUTES) or not imports_package(source, "fastapi") or not listed:
        return
    for parameter in parts(listed):
        if hint := parameter.child_by_field_name("type"):
            value = _validated(machine, Place(source, hint), handler.closure, 0)
            if value is not UNKNOWN:
                yield source[parts(parameter)[0]], value


def _validated(machine: Machine, hint: Place, scope: Scope, depth: int) -> Value:
    source, node = hint
    machine.budget.spend()
    if depth > _MOST_DEPTH or node.has_error:
        return UNKNOWN
    head, given = _applied(parts(node)[0] if node.type == "type" else node)
    name = last_name(source, head)
    if name in _NUMBERS:
        return _NUMBERS[name]
    if name in _LISTS and given:
        return machine.store.new_list(
            ItemRow(None, _validated(machine, Place(source, given[0]), scope, depth + 1))
        )
    if outline_at(hint).words <= _PLAIN and name != "str":
        data = plain_data.parsed(Invocation(machine, hint))
        options = given if name == "Union" else parts(head) if head.type in _UNIONS else []
        rows = [_validated(machine, Place(source, option), scope, depth + 1) for option in options]
        if not rows or not all(isinstance(row, List) for row in rows):
            return data
        return machine.store.new_list(ItemRow(None, data, reduce(join_arrays, map(as_array, rows))))
    with machine.inside(Frame(source, scope)):
        model = machine.evaluate(head) if name and not given else UNKNOWN
    if not isinstance(model, Class) or not validation.is_pydantic(model) or validation.is_validated(model):
        return UNKNOWN
    instance = Instance(machine.store.clock)
    instance.of_class = model
    for field, place in model.fields.items():
        instance.slots[field] = _validated(machine, place, model.scope, depth + _MOST_DEPTH // _MOST_NESTED)
    return instance


def _applied(hint: Node) -> tuple[Node, list[Node]]:
    """`list` and `float` for `list[float]`."""
    if hint.type in ("generic_type", "call"):
        return parts(hint)[0], parts(parts(hint)[1])
    return (parts(hint)[0], parts(hint)[1:]) if hint.type == "subscript" else (hint, [])
