"""Learns about an array from a condition on its `ndim`, `shape` or `dtype` that held, or that failed.

A test for None narrows any variable.
"""

from tree_sitter import Node

from lsp_server.callers.python.array_values import MOST_RANK, Array, with_dtype, with_rank, with_size
from lsp_server.callers.python.census import imports_package
from lsp_server.callers.python.interpreter import names
from lsp_server.callers.python.library import dtypes
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.parsing.tree import field, parts
from lsp_server.callers.python.values import UNKNOWN, Maybe, Value, integer_of, items_of

_MOST_DEPTH = 8
_READS = frozenset({"identifier", "attribute", "integer", "string", "tuple", "unary_operator"})


def assume(machine: Machine, condition: Node, holds: bool, depth: int = 0) -> None:
    if depth > _MOST_DEPTH:
        return
    match condition.type:
        case "parenthesized_expression" | "not_operator":
            assume(machine, parts(condition)[0], holds != (condition.type == "not_operator"), depth + 1)
        case "boolean_operator" if (field(condition, "operator").type == "and") == holds:
            for operand in parts(condition):
                assume(machine, operand, holds, depth + 1)
        case "comparison_operator" if len(operands := parts(condition)) == 2:
            sign = field(condition, "operators").type
            if sign == ("is not" if holds else "is") and operands[1].type == "none":
                _make_present(machine, operands[0])
            elif sign == ("==" if holds else "!="):
                _equate(machine, *operands)
                _equate(machine, *reversed(operands))


def _make_present(machine: Machine, node: Node) -> None:
    while node.type in ("parenthesized_expression", "named_expression"):
        node = parts(node)[0]
    if node.type == "identifier" and isinstance(
        value := machine.frame.scope.slots.get(machine.code(node)), Maybe
    ):
        names.bind(machine, machine.code(node), value.value)


def _equate(machine: Machine, measured: Node, wanted: Node) -> None:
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
    before = machine.evaluate(owner)
    # A tensor of torch has the same attributes, but methods of the same names that do other things.
    array = Array() if before is UNKNOWN and not imports_package(machine.frame.source, "torch") else before
    # A variable of an outer scope is not ours to bind.
    if not isinstance(array, Array) or machine.code(owner) not in machine.frame.scope.slots:
        return
    value = _read(machine, wanted)
    if index:
        axis, size = integer_of(_read(machine, index)), integer_of(value)
        if name != "shape" or axis is None or size is None or size < 0 or abs(axis) > MOST_RANK:
            return
        narrowed = with_size(array, axis, size)
    else:
        narrowed = _narrowed(array, "ndim" if is_length and name == "shape" else name, value)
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
