"""Learns about an array from a condition on its `ndim`, `shape` or `dtype` that held, or that failed.

A test for None, or for one of the user's classes, narrows any variable.
"""

import operator
from collections.abc import Callable

from tree_sitter import Node

from lsp_server.callers.python.array_values import (
    MOST_RANK,
    Array,
    with_dtype,
    with_rank,
    with_ranks,
    with_size,
)
from lsp_server.callers.python.interpreter import names
from lsp_server.callers.python.library import dtypes, unknowns
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.parsing.tree import field, parts
from lsp_server.callers.python.values import UNKNOWN, Class, Instance, Maybe, Value, integer_of, items_of

_MOST_DEPTH = 8
_READS = frozenset({"identifier", "attribute", "integer", "string", "tuple", "unary_operator"})
_Test = Callable[[int, int], bool]
_TESTS: dict[str, _Test] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def assume(machine: Machine, condition: Node, holds: bool, depth: int = 0) -> None:
    if depth > _MOST_DEPTH:
        return
    match condition.type:
        case "parenthesized_expression" | "not_operator":
            assume(machine, parts(condition)[0], holds != (condition.type == "not_operator"), depth + 1)
        case "boolean_operator" if (field(condition, "operator").type == "and") == holds:
            for operand in parts(condition):
                assume(machine, operand, holds, depth + 1)
        case "call" if holds and machine.code(field(condition, "function")) == "isinstance":
            _make_instance(machine, parts(field(condition, "arguments")))
        case "comparison_operator" if len(operands := parts(condition)) == 2:
            sign = field(condition, "operators").type
            if sign == ("is not" if holds else "is") and operands[1].type == "none":
                _make_present(machine, operands[0])
            elif sign == ("==" if holds else "!="):
                _compare(machine, operands[0], operands[1])
                _compare(machine, operands[1], operands[0])
            elif test := _TESTS.get(sign):
                _compare(machine, operands[0], operands[1], lambda rank, other: test(rank, other) == holds)
                _compare(machine, operands[1], operands[0], lambda rank, other: test(other, rank) == holds)


def assume_unpacked(machine: Machine, attribute: Node, targets: list[Node]) -> None:
    """`height, width, _ = image.shape` shows the rank."""
    owner = field(attribute, "object")
    if machine.code(field(attribute, "attribute")) != "shape" or any(
        "splat" in each.type for each in targets
    ):
        return
    if (array := _local_array(machine, owner)) and (ranked := with_rank(array, len(targets))) != array:
        names.bind(machine, machine.code(owner), ranked)


def _local_array(machine: Machine, owner: Node) -> Array | None:
    """A variable of an outer scope is not ours to bind."""
    if machine.code(owner) not in machine.frame.scope.slots:
        return None
    value = machine.evaluate(owner)
    if value is UNKNOWN and not unknowns.may_be_a_tensor(machine):
        return Array()
    return value if isinstance(value, Array) else None


def _make_present(machine: Machine, node: Node) -> None:
    while node.type in ("parenthesized_expression", "named_expression"):
        node = parts(node)[0]
    if node.type == "identifier" and isinstance(
        value := machine.frame.scope.slots.get(machine.code(node)), Maybe
    ):
        names.bind(machine, machine.code(node), value.value)


def _make_instance(machine: Machine, arguments: list[Node]) -> None:
    """An object of a class that wraps a model has that class's methods. What it holds stays unknown."""
    if len(arguments) != 2 or machine.frame.scope.slots.get(machine.code(arguments[0])) is not UNKNOWN:
        return
    of_class = _read(machine, arguments[1])
    if isinstance(of_class, Class) and not of_class.heirs and machine.survey.class_leads_to_model(of_class):
        instance = Instance(machine.store.clock)
        instance.of_class, instance.is_lost = of_class, True
        names.bind(machine, machine.code(arguments[0]), instance)


def _compare(machine: Machine, measured: Node, wanted: Node, test: _Test | None = None) -> None:
    """Without a test, the two are equal. A test tells only of the rank of what is known to be an array."""
    index = None
    if measured.type == "subscript":
        measured, index = field(measured, "value"), field(measured, "subscript")
    is_length = measured.type == "call" and machine.code(field(measured, "function")) == "len"
    if is_length:
        measured = next(iter(parts(field(measured, "arguments"))), measured)
    if measured.type != "attribute" or (owner := field(measured, "object")).type != "identifier":
        return
    name = machine.code(field(measured, "attribute"))
    if name not in ("ndim", "shape", "dtype") or (is_length and index):
        return
    if (array := _local_array(machine, owner)) is None:
        return
    value = _read(machine, wanted)
    name = "ndim" if is_length and name == "shape" else name
    if test:
        if name != "ndim" or index or array == Array() or (bound := integer_of(value)) is None:
            return
        narrowed = with_ranks(array, lambda rank: test(rank, bound))
    elif index:
        axis, size = integer_of(_read(machine, index)), integer_of(value)
        if name != "shape" or axis is None or size is None or size < 0 or abs(axis) > MOST_RANK:
            return
        narrowed = with_size(array, axis, size)
    else:
        narrowed = _narrowed(array, name, value)
    if narrowed != array:
        names.bind(machine, machine.code(owner), narrowed)


def _narrowed(array: Array, name: str, value: Value) -> Array:
    if name == "ndim" and (rank := integer_of(value)) is not None and 0 <= rank <= MOST_RANK:
        return with_rank(array, rank)
    if name == "shape" and (items := items_of(value)) is not None and len(items) <= MOST_RANK:
        array = with_rank(array, len(items))
        for axis, size in enumerate(map(integer_of, items)):
            array = array if size is None or size < 0 else with_size(array, axis, size)
    if name == "dtype" and (dtype := dtypes.dtype_of(value)):
        return with_dtype(array, dtype)
    return array


def _read(machine: Machine, node: Node) -> Value:
    """The condition has been evaluated, so only what has no effects may be evaluated again."""
    waiting = [node]
    for inner in waiting:
        if inner.type not in _READS:
            return UNKNOWN
        waiting += parts(inner) if inner.type != "string" else ()
    return machine.evaluate(node)
