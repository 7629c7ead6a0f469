"""Assignment to names, attributes, items and patterns."""

from tree_sitter import Node

from lsp_server.callers.python.array_values import Array, Form
from lsp_server.callers.python.interpreter import escapes, frameworks, names, narrowing, objects
from lsp_server.callers.python.library import containers, dispatch, operators
from lsp_server.callers.python.library.call import Invocation
from lsp_server.callers.python.library.results import use_results
from lsp_server.callers.python.library.settings_files import DottedDict
from lsp_server.callers.python.library_objects import LibraryObject
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.marking import MARKED_TYPES
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.parsing.tree import Place, field, parts
from lsp_server.callers.python.values import (
    UNKNOWN,
    Argument,
    Dict,
    Entry,
    External,
    ItemRow,
    List,
    Value,
    present,
    text_of,
)

_PATTERNS = frozenset({"pattern_list", "tuple_pattern", "list_pattern", "tuple", "list", "expression_list"})
_STARRED = ("list_splat_pattern", "list_splat")


def assign(machine: Machine, target: Node, value: Value, given: Node | None = None) -> None:
    """`given` is the expression that gave the value."""
    kind = target.type
    if isinstance(value, String):
        machine.note_path(value)
    elif type(value) in MARKED_TYPES and kind in ("identifier", "attribute"):
        named = target if kind == "identifier" else field(target, "attribute")
        machine.marks.add_value(machine.frame.source, named.byte_range, value, given is not None)
    if kind == "identifier":
        names.bind(machine, machine.code(target), value)
    elif kind == "attribute":
        _assign_attribute(machine, target, value)
    elif kind == "subscript":
        _assign_item(machine, target, value, given and machine.place(given))
    elif kind in _PATTERNS and (kind != "tuple_pattern" or "," in machine.code(target)):
        _unpack(machine, target, value, given)
    elif kind in ("as_pattern_target", "parenthesized_expression", "tuple_pattern"):
        for inner in parts(target):
            assign(machine, inner, value, given)


def _assign_attribute(machine: Machine, target: Node, value: Value) -> None:
    owner, name = field(target, "object"), machine.code(field(target, "attribute"))
    receiver = present(machine.evaluate(owner))
    if isinstance(receiver, Array) and name in ("shape", "dtype", "data"):
        machine.reshaped[id(receiver)] = receiver
    if isinstance(receiver, LibraryObject):
        place = machine.place(target)
        arguments = [Argument(each, place) for each in (receiver, String(name), value)]
        if dispatch.call_method(Invocation(machine, place, arguments, name="__setattr__")) is not None:
            return
        escapes.escape(machine, receiver)
    if isinstance(receiver, DottedDict):
        containers.set_item(machine.store, receiver, Entry(String(name), value))
    elif not frameworks.keep(machine, owner, receiver, name, value):
        objects.set_attribute(machine, receiver, name, value)


def _assign_item(machine: Machine, target: Node, value: Value, place: Place | None) -> None:
    container, keys = (
        present(machine.evaluate(field(target, "value"))),
        target.children_by_field_name("subscript"),
    )
    if isinstance(container, List | Dict):
        key = machine.evaluate(keys[0]) if len(keys) == 1 else UNKNOWN
        containers.set_item(machine.store, container, Entry(key, value, True, place, machine.place(keys[0])))
    elif container == External("os.environ"):
        machine.linker.changed_variables.add(text_of(machine.evaluate(keys[0])) or "")
    elif not isinstance(container, Array):
        name = text_of(machine.evaluate(keys[0])) if keys[0].type in ("string", "identifier") else None
        if isinstance(container, LibraryObject):
            escapes.escape(machine, container)
        if not frameworks.keep(machine, field(target, "value"), container, name, value):
            escapes.escape(machine, value)


def _unpack(machine: Machine, pattern: Node, value: Value, given: Node | None) -> None:
    targets, row = parts(pattern), containers.iterated(value)
    star = next((at for at, target in enumerate(targets) if target.type in _STARRED), None)
    needed = len(targets) - (star is not None)
    use_results(
        machine, machine.place(pattern), value, "unpack" if star is None else "unpack_with_rest", needed
    )
    items = list(row.items or ())
    if row.items is None or len(items) < needed or (star is None and len(items) > needed):
        items, rest = [row.element] * len(targets), ItemRow(None, row.element)
    elif star is not None:
        end = len(items) - (needed - star)
        items, rest = [*items[:star], UNKNOWN, *items[end:]], ItemRow(tuple(items[star:end]))
    # Each item comes from a part of the expression, which no fix may take for the whole.
    for at, (target, item) in enumerate(zip(targets, items, strict=True)):
        if at == star:
            assign(machine, parts(target)[0], machine.store.new_list(rest))
        else:
            assign(machine, target, item, given if target.type != "subscript" else None)


def evaluate_assignment(machine: Machine, node: Node) -> Value:
    right = node.child_by_field_name("right")
    if right is None:
        return UNKNOWN
    left = field(node, "left")
    if left.type == "pattern_list" and right.type == "attribute":
        narrowing.assume_unpacked(machine, right, parts(left))
    value = machine.evaluate(right)
    assign(machine, left, value, right)
    return value


def evaluate_named(machine: Machine, node: Node) -> Value:
    value = machine.evaluate(field(node, "value"))
    assign(machine, field(node, "name"), value)
    return value


def evaluate_augmented(machine: Machine, node: Node) -> Value:
    target, sign = field(node, "left"), machine.code(field(node, "operator"))[:-1]
    left, right = present(machine.evaluate(target)), machine.evaluate(field(node, "right"))
    if isinstance(left, List):
        if sign == "+" and not left.is_set:
            containers.extend(machine.store, left, containers.iterated(right))
        else:
            machine.store.mutate(left, ItemRow())
    elif isinstance(left, Dict):
        machine.store.mutate(left, containers.updated(left.table, right))
    elif isinstance(left, LibraryObject):
        escapes.escape(machine, left)
        assign(machine, target, UNKNOWN)
    # An operator in place keeps the dtype and the shape of an array.
    elif not isinstance(left, Array) or left.form is Form.SCALAR or sign == "@":
        is_blind = left is UNKNOWN and isinstance(right, Array)
        assign(
            machine,
            target,
            UNKNOWN if is_blind else operators.binary(machine, machine.place(node), sign, left, right),
        )
    return UNKNOWN


def delete(machine: Machine, node: Node) -> bool:
    for target in parts(node):
        if target.type in _PATTERNS:
            delete(machine, target)
        elif target.type != "subscript":
            assign(machine, target, UNKNOWN)
        elif isinstance(container := present(machine.evaluate(field(target, "value"))), List | Dict):
            containers.remove_item(machine.store, container, machine.evaluate(field(target, "subscript")))
        elif isinstance(container, LibraryObject):
            escapes.escape(machine, container)
    return True
