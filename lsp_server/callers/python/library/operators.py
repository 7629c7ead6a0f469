"""Python's operators, and the truth of a value."""

import operator
from collections.abc import Callable
from typing import Any

from lsp_server.callers.python.array_values import Array
from lsp_server.callers.python.library import arrays, containers, dtypes, strings, torch
from lsp_server.callers.python.library.call import require_numbers
from lsp_server.callers.python.library.plain_data import is_parsed
from lsp_server.callers.python.library.reshaping import natural
from lsp_server.callers.python.library.results import use_as_array
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.model_values import DynamicDim, PortInfo, Session, String
from lsp_server.callers.python.parsing.tree import Place, parts
from lsp_server.callers.python.values import (
    ABOUT_MODEL,
    FLOAT,
    MOST_ITEMS,
    NONE,
    UNKNOWN,
    Binding,
    Class,
    Dict,
    DictView,
    External,
    Function,
    ItemRow,
    List,
    Maybe,
    Number,
    Stream,
    Value,
    flag,
    integer_of,
    is_unknown,
    items_of,
    key_of,
    number,
    row_of,
    unknown_from,
    usual_of,
)

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
}
_NO_OPERANDS = (DynamicDim, List)
"""What code may take for a number or an array, though it is neither."""
_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def truth(value: Value) -> bool | None:
    match value:
        case Number(value=known):
            return None if known is None else bool(known)
        case String():
            return None if value.known is None else bool(value.text)
        case DynamicDim(name=name):
            return name is not None
        case Stream():
            return True
        case ItemRow(items=items) | List(row=ItemRow(items=items)):
            return None if items is None else bool(items)
        case Dict(table=table):
            has_entry = any(entry.is_certain for entry in table.entries.values())
            return True if has_entry else None if table.is_open or table.entries else False
        case Session() | PortInfo() | Binding() | Class() | Function():
            return True
    return False if value is NONE else None


def verdict(answer: bool | None, *operands: Value) -> Value:
    if answer is not None:
        return Number(bool, answer)
    # It need not be a bool: comparing an array gives an array.
    return unknown_from(*operands)


def as_bool(value: Value, is_negated: bool = False) -> Value:
    if (usual := usual_of(value)) is not None:
        return flag(usual != is_negated)
    answer = truth(value)
    return verdict(None if answer is None else answer != is_negated, value)


def binary(machine: Machine, place: Place, sign: str, left: Value, right: Value) -> Value:
    if isinstance(left, Number) and isinstance(right, Number):
        return _arithmetic(sign, left, right)
    _check_operands(machine, place, sign, left, right)
    if sign == "/" and isinstance(right, String) | (isinstance(left, String) and left.is_path):
        return strings.joined_path([left, right], is_path=True)
    if sign == "%" and isinstance(left, String):
        return strings.formatted_with_percent(left, right)
    if sign == "+" and (isinstance(left, String) or isinstance(right, String)):
        return strings.concatenated([strings.string_of(left), strings.string_of(right)])
    if isinstance(left, Array) or isinstance(right, Array):
        return (
            arrays.matrix_product(left, right)
            if sign == "@"
            else arrays.combine(sign, left, right, torch.default_dtype(machine))
        )
    if sign == "|" and isinstance(left, Dict):
        return machine.store.new_dict(containers.updated(left.table, right))
    sequence, other = (left, right) if row_of(left) else (right, left)
    if (row := _sequence_operation(machine, sign, sequence, other)) is not None:
        return machine.store.new_list(row) if isinstance(sequence, List) else row
    return unknown_from(left, right)


def _check_operands(machine: Machine, place: Place, sign: str, left: Value, right: Value) -> None:
    if not isinstance(left, _NO_OPERANDS) and not isinstance(right, _NO_OPERANDS):
        return
    for at, one, other in ((0, left, right), (-1, right, left)):
        if isinstance(one, DynamicDim) and _needs_a_number(sign, one, other):
            require_numbers(machine, place, one)
        is_repetition = sign == "*" and isinstance(other, Number) and other.kind is not float
        if isinstance(one, List) and isinstance(other, Number) and not is_repetition:
            operand = Place(place.source, parts(place.node)[at])
            use_as_array(machine, operand, one, f"'{sign}' with a number")


def _needs_a_number(sign: str, symbol: DynamicDim, other: Value) -> bool:
    """A named dim is a string, which can be repeated, added to another and used as a format."""
    if isinstance(other, DynamicDim):
        return sign != "+" or symbol.name is None
    if not isinstance(other, Number):
        return False
    return sign != "*" or other.kind is float or symbol.name is None


def _arithmetic(sign: str, left: Number, right: Number) -> Value:
    if sign == "**" and left.value is not None and right.kind is int and 0 <= (right.value or -1) <= 8:
        return number(left.value ** (right.value or 0))
    if sign not in _ARITHMETIC:
        return UNKNOWN
    if left.kind is right.kind is int and (left.symbol or right.symbol):
        if sign == "+":
            return arrays.number_of(arrays.total([arrays.size_of(left), arrays.size_of(right)]))
        if sign == "-" and (less := integer_of(right)) is not None:
            return arrays.number_of(arrays.total([left.symbol, -less]))
    if left.value is None or right.value is None:
        return FLOAT if sign == "/" or float in (left.kind, right.kind) else Number(int)
    return number(_ARITHMETIC[sign](left.value, right.value)) if right.value or sign in "+-*" else UNKNOWN


def _sequence_operation(machine: Machine, sign: str, sequence: Value, other: Value) -> ItemRow | None:
    row = row_of(sequence)
    if row is None or (isinstance(sequence, List) and sequence.is_set):
        return None
    if sign == "+" and (rest := row_of(other)):
        return _chained(machine, row, rest)
    if sign != "*" or not isinstance(other, Number):
        return None
    count = integer_of(other)
    if row.items is not None and count is not None and count * len(row.items) <= MOST_ITEMS:
        return ItemRow(row.items * count)
    element = machine.store.element_of(row)
    if row.items is not None and isinstance(element, Number):
        length = arrays.size_of(other) if len(row.items) == 1 else count and count * len(row.items)
        return arrays.row_like(arrays.as_array(row).shaped(natural((length,))), element)
    return ItemRow(None, element)


def _chained(machine: Machine, first: ItemRow, second: ItemRow) -> ItemRow:
    row = containers.chained(machine.store, first, second)
    if row.items is not None or not isinstance(row.element, Number):
        return row
    head, tail = arrays.as_array(first), arrays.as_array(second)
    length = arrays.total([(part.sizes or (None,))[0] for part in (head, tail)])
    vocabulary = head.vocabulary or tail.vocabulary
    whole = Array(arrays.as_array(row).dtype, vocabulary=vocabulary)
    return arrays.row_like(whole.shaped((length,)), row.element)


def compare(machine: Machine, place: Place, sign: str, left: Value, right: Value) -> Value:
    for operand in (left, right, *(items_of(left) or ())):
        if isinstance(operand, Number) and operand.symbol:
            operand.symbol.length.is_tested = True
    if sign in arrays.COMPARISONS and (isinstance(left, Array) or isinstance(right, Array)):
        return arrays.combine(sign, left, right)
    if sign in _ORDERINGS:
        _check_operands(machine, place, sign, left, right)
        one, other = (value.value if isinstance(value, Number) else None for value in (left, right))
        if (usual := usual_of(left)) is not None and other is not None:
            return flag(_ORDERINGS[sign](usual, other))
        return verdict(None if one is None or other is None else _ORDERINGS[sign](one, other), left, right)
    if sign in ("in", "not in"):
        answer = _contains(right, left)
    elif usual_of(left) is not None and isinstance(right, Number) and right.value in (True, False):
        return as_bool(left, is_negated=right.value == (sign in ("!=", "is not")))
    else:
        is_decidable = sign in ("==", "!=") or NONE in (left, right) or _module(left) == "builtins"
        answer = equal(left, right) if is_decidable else None
    members = [item for value in (left, right) for item in (row_of(value) or ItemRow()).items or ()]
    return verdict(
        None if answer is None else answer != (sign in ("!=", "not in", "is not")), left, right, *members
    )


def equal(left: Value, right: Value, depth: int = 0) -> bool | None:
    left, right = (_at_run_time(value) for value in (left, right))
    if any(is_unknown(value) or isinstance(value, Maybe) or is_parsed(value) for value in (left, right)):
        return None
    if _module(left) == _module(right) == "builtins":
        return left == right
    if isinstance(left, External) or isinstance(right, External):
        one, other = dtypes.dtype_of(left), dtypes.dtype_of(right)
        are_alike = isinstance(left, String) or isinstance(right, String) or _module(left) == _module(right)
        return one == other if one and other and (are_alike or one != other) else None
    if left is NONE or right is NONE:
        return left is right
    if (first := row_of(left)) and (second := row_of(right)):
        return _equal_rows(first, second, depth) if type(left) is type(right) and depth < 2 else None
    keys = key_of(left), key_of(right)
    return None if None in keys else keys[0] == keys[1]


def _module(value: Value) -> str:
    return value.name.partition(".")[0] if isinstance(value, External) else ""


def _at_run_time(value: Value) -> Value:
    if isinstance(value, DynamicDim):
        return NONE if value.name is None else String(value.name)
    # Two sets are equal in any order.
    is_unordered = isinstance(value, List) and (value.is_set or isinstance(value, DictView))
    return ABOUT_MODEL if is_unordered else value


def _equal_rows(first: ItemRow, second: ItemRow, depth: int) -> bool | None:
    if first.items is None or second.items is None:
        return None
    if len(first.items) != len(second.items):
        return False
    answers = {equal(one, other, depth + 1) for one, other in zip(first.items, second.items, strict=True)}
    return False if False in answers else None if None in answers else True


def _contains(container: Value, item: Value) -> bool | None:
    if isinstance(container, String) and isinstance(item, String):
        return None if container.known is None or item.known is None else item.known in container.known
    if isinstance(container, Dict) and (key := key_of(item)) is not None:
        entry = container.table.entries.get(key)
        return (entry.is_certain or None) if entry else None if container.table.is_open else False
    row = row_of(container)
    if row is None or row.items is None:
        return None
    answers = {equal(item, member) for member in row.items}
    return True if True in answers else None if None in answers else False
