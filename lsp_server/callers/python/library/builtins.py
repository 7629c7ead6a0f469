"""Python's built-in functions on numbers and types."""

import math
from collections.abc import Callable
from dataclasses import replace

from lsp_server.callers.python.array_values import Array, Form
from lsp_server.callers.python.library.arrays import length_of
from lsp_server.callers.python.library.call import Handler, Invocation, require_numbers
from lsp_server.callers.python.library.containers import Queue, copy_of
from lsp_server.callers.python.library.operators import as_bool, truth, verdict
from lsp_server.callers.python.library.results import is_result
from lsp_server.callers.python.library_objects import LibraryObject
from lsp_server.callers.python.model_values import DynamicDim, Session, String
from lsp_server.callers.python.values import (
    ABOUT_MODEL,
    INTEGER,
    NONE,
    UNKNOWN,
    Cell,
    Dict,
    Entry,
    External,
    Instance,
    ItemRow,
    List,
    Number,
    Series,
    Table,
    Value,
    flag,
    integer_of,
    items_of,
    number,
    present,
    row_of,
    text_of,
    unknown_from,
    usual_of,
)

_PLAIN_TYPES = frozenset(
    {"numpy.ndarray", "torch.Tensor", "pathlib.Path", "PIL.Image.Image"}
    | {
        f"builtins.{name}"
        for name in ("int", "float", "bool", "str", "bytes", "list", "tuple", "dict", "NoneType")
    }
)
_MOST_COUNTED = 128
_MOST_DIGITS = 10
_CONVERSIONS: dict[str, Callable[[float], float]] = {
    "int": int,
    "float": float,
    "round": round,
    "ceil": math.ceil,
    "floor": math.floor,
}
_ARRAY_TYPES = {Form.ARRAY: "numpy.ndarray", Form.TORCH: "torch.Tensor", Form.IMAGE: "PIL.Image.Image"}


def _len(call: Invocation) -> Value:
    value = call[0]
    if isinstance(value, Array) or (row_of(value) or ItemRow()).array:
        return length_of(value)
    if isinstance(value, Dict):
        return number(len(value.table.entries) if value.table.is_exact else None)
    items = None if isinstance(value, List) and value.is_set else items_of(value)
    return ABOUT_MODEL if value is ABOUT_MODEL else number(None if items is None else len(items))


def _convert(call: Invocation) -> Value:
    """`int`, `float` and the roundings."""
    value, kind = call[0], float if call.name == "float" else int
    if not (isinstance(value, DynamicDim) and (value.name or "").isdigit()):
        require_numbers(call.machine, call.place, value if isinstance(value, DynamicDim) else None)
    if unknown_from(value) is ABOUT_MODEL:
        return ABOUT_MODEL
    if call.name == "round" and (len(call.positional) > 1 or call.keywords or not isinstance(value, Number)):
        return UNKNOWN
    if call.name == "int" and (usual := usual_of(value)) is not None:
        return Number(int, usual=usual)
    digits = (text_of(value) or "").strip()
    if call.name == "int" and digits.isdecimal() and len(digits) < _MOST_DIGITS and len(call.positional) == 1:
        return Number(int) if call.keywords else number(int(digits))
    if not isinstance(value, Number) or value.value is None:
        return Number(kind)
    return number(_CONVERSIONS[call.name](value.value))


def _extreme(call: Invocation) -> Value:
    values = call.rest() if len(call.positional) > 1 else items_of(call[0]) or ()
    numbers = [value for value in values if isinstance(value, Number)]
    if not values or len(numbers) < len(values) or call.keywords or call.is_open:
        return unknown_from(*values)
    known = [item.value for item in numbers if item.value is not None]
    if len(known) == len(numbers):
        return number(max(known) if call.name == "max" else min(known))
    return Number(numbers[0].kind) if len({item.kind for item in numbers}) == 1 else UNKNOWN


def _range(call: Invocation) -> Value:
    require_numbers(call.machine, call.place, ItemRow(tuple(call.rest())))
    bounds = [known for value in call.rest() if (known := integer_of(value)) is not None]
    is_known = len(bounds) == len(call.positional) and 1 <= len(bounds) <= 3 and bounds[2:] != [0]
    if not is_known or call.is_open:
        return call.machine.store.new_series(ItemRow(None, INTEGER), Series)
    if range(*bounds)[_MOST_COUNTED:]:
        return call.machine.store.new_series(ItemRow(None, INTEGER, is_filled=True), Series)
    return call.machine.store.new_series(ItemRow(tuple(Number(int, item) for item in range(*bounds))), Series)


def _type_name(value: Value) -> str | None:
    match value:
        case Number(kind=kind):
            return f"builtins.{kind.__name__}"
        case String():
            return "pathlib.Path" if value.is_path else "builtins.str"
        case DynamicDim(name=name):
            return "builtins.NoneType" if name is None else "builtins.str"
        case Series() | Queue():
            return None
        case List(is_set=False):
            return "builtins.list"
        case Dict():
            return "builtins.dict"
        case Array(form=form):
            return _ARRAY_TYPES.get(form)
    return "builtins.NoneType" if value is NONE else "builtins.tuple" if isinstance(value, ItemRow) else None


def _type(call: Invocation) -> Value:
    if is_result(call[0]):
        return ABOUT_MODEL
    name = _type_name(call.rest()[0]) if len(call.positional) == 1 else None
    return External(name) if name else unknown_from(call[0])


def _is_instance(call: Invocation) -> Value:
    value = call.rest()[0] if call.positional else UNKNOWN
    name = _type_name(value)
    wanted = [kind.name if isinstance(kind, External) else None for kind in items_of(call[1]) or (call[1],)]
    if name and (name in wanted or (name == "builtins.bool" and "builtins.int" in wanted)):
        return verdict(True)
    # What branches joined into a set may be a list on one of them.
    is_known = name or (isinstance(value, List) and not (value.is_set and value.aliases))
    return verdict(False if is_known and _PLAIN_TYPES.issuperset(wanted) else None, _unless_a_session(value))


def _any_or_all(call: Invocation) -> Value:
    row, decisive = row_of(call[0]) or ItemRow(None, call[0]), call.name == "any"
    answers = {None} if row.items is None else set(map(truth, row.items))
    answer = decisive if decisive in answers else None if None in answers else not decisive
    today = {truth(item) if usual_of(item) is None else usual_of(item) for item in row.items or (UNKNOWN,)}
    if answer is None and (decisive in today or None not in today):
        return flag(decisive if decisive in today else not decisive)
    return verdict(answer, row.element, *(row.items or ()))


def _has_attribute(call: Invocation) -> Value:
    return ABOUT_MODEL if is_result(call[0]) else verdict(None, _unless_a_session(call[0]))


def _unless_a_session(value: Value) -> Value:
    """A test of whether something is a session at all says nothing about its model."""
    return UNKNOWN if isinstance(value, Session) else value


def _vars(call: Invocation) -> Value:
    """`main(**vars(args))` is a common way to pass options on."""
    instance = call[0]
    if not isinstance(instance, Instance) or instance.is_lost:
        return UNKNOWN
    entries: dict[str | float, Entry] = {
        name: Entry(String(name), value) for name, value in instance.slots.items()
    }
    result = call.machine.store.new_dict(Table(entries))
    result.aliases = (instance,)
    return result


def _copy(call: Invocation) -> Value:
    store, copies = call.machine.store, dict[int, Value]()

    def inner(value: Value) -> Value:
        if call.name != "deepcopy" or not isinstance(present(value), Cell | ItemRow | LibraryObject):
            return value
        if id(value) not in copies:
            call.machine.budget.spend()
            # A container may hold itself.
            copies[id(value)] = UNKNOWN
            copies[id(value)] = copied(value)
        return copies[id(value)]

    def copied_row(row: ItemRow) -> ItemRow:
        return ItemRow(row.items and tuple(map(inner, row.items)), inner(row.element), row.array)

    def copied(value: Value) -> Value:
        match value:
            case ItemRow():
                return copied_row(value)
            case List() if not isinstance(value, Series | Queue):
                return store.new_list(copied_row(value.row), value.is_set)
            case Dict(table=table):
                entries = {key: replace(e, value=inner(e.value)) for key, e in table.entries.items()}
                return copy_of(store, value, replace(table, entries=entries))
        return value if isinstance(value, Array | Number | String) else UNKNOWN

    return copied(call[0])


FUNCTIONS: dict[str, Handler] = {
    **dict.fromkeys(
        ("builtins.int", "builtins.float", "builtins.round", "math.ceil", "math.floor"), _convert
    ),
    **dict.fromkeys(("builtins.min", "builtins.max"), _extreme),
    **dict.fromkeys(("builtins.any", "builtins.all"), _any_or_all),
    **dict.fromkeys(("builtins.range", "tqdm.trange"), _range),
    **dict.fromkeys(("copy.copy", "copy.deepcopy"), _copy),
    "builtins.len": _len,
    "builtins.vars": _vars,
    "builtins.type": _type,
    "builtins.isinstance": _is_instance,
    "builtins.hasattr": _has_attribute,
    "builtins.bool": lambda call: as_bool(call[0]) if call.rest() == [call[0]] else unknown_from(call[0]),
    "typing.cast": lambda call: call[1],
}
