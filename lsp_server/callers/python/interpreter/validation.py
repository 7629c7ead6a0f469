"""What pydantic makes of the values that a model of its is given, and what it gives back."""

from dataclasses import replace

from lsp_server.callers.linking import Trust
from lsp_server.callers.python.library import containers, environment
from lsp_server.callers.python.library.call import Invocation
from lsp_server.callers.python.library.operators import truth
from lsp_server.callers.python.library.strings import trusted
from lsp_server.callers.python.machine import Frame, Machine
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.parsing.outlines import outline_at
from lsp_server.callers.python.parsing.tree import Place, parts
from lsp_server.callers.python.values import (
    NONE,
    UNKNOWN,
    Argument,
    Class,
    Dict,
    Function,
    Instance,
    ItemRow,
    List,
    Number,
    Table,
    Value,
    flag,
    number,
    row_of,
)

_CHANGE_A_DUMP = frozenset(
    {"extra", "exclude", "exclude_if", "computed_field", "field_serializer", "model_serializer"}
)
_ALIASES = frozenset({"alias", "validation_alias", "alias_generator"})
_KINDS = {"int": int, "float": float, "bool": bool}
_MOST_DEPTH = 3


def is_pydantic(of_class: Class | None) -> bool:
    return of_class is not None and any(name.startswith("pydantic") for name in of_class.foreign)


def is_validated(of_class: Class) -> bool:
    """A validator may put anything in the place of what it is given."""
    methods = (member for member in of_class.members() if isinstance(member, Function))
    return any("validator" in name for method in methods for name in method.decorators)


def _words(of_class: Class) -> frozenset[str]:
    places = (kin.place for kin in of_class.lineage)
    return frozenset().union(
        *(outline_at(Place(source, name.parent or name)).words for source, name in places)
    )


def may_rename_fields(of_class: Class) -> bool:
    return is_pydantic(of_class) and not _ALIASES.isdisjoint(_words(of_class))


def dumped(instance: Instance, call: Invocation) -> Value:
    """`model_dump()`."""
    of_class = instance.of_class
    if call.keywords or call.is_open or instance.is_lost or not of_class or _CHANGE_A_DUMP & _words(of_class):
        return UNKNOWN
    fields = (name for name in of_class.fields if not name.startswith("_"))
    pairs = (ItemRow((String(name), instance.slots.get(name, UNKNOWN))) for name in fields)
    return call.machine.store.new_dict(containers.updated(Table(), ItemRow(tuple(pairs))))


def from_mapping(of_class: Class, mapping: Value, call: Invocation) -> Value:
    """`model_validate()`."""
    if not isinstance(mapping, Dict):
        return UNKNOWN
    table = mapping.table
    given = {str(key): Argument(e.value, call.place) for key, e in table.entries.items() if e.is_certain}
    return call.machine.call(of_class, Invocation(call.machine, call.place, [], given, not table.is_exact))


def converted(of_class: Class, name: str, value: Value, call: Invocation) -> Value:
    """What a field holds when it is given this value."""
    machine, hint = call.machine, of_class.fields[name]
    words = outline_at(hint).words
    if isinstance(value, Dict) and words.isdisjoint(("dict", "Dict", "Any")):
        node = parts(hint.node)[0]
        with machine.inside(Frame(hint.source, of_class.scope)):
            inner = machine.evaluate(node) if node.type == "identifier" else UNKNOWN
        return (
            from_mapping(inner, value, call) if isinstance(inner, Class) and is_pydantic(inner) else UNKNOWN
        )
    if isinstance(value, String) and "Path" in words and "str" not in words:
        return machine.store.mapped(value, lambda each: replace(each, is_path=True))
    kinds = [kind for word, kind in _KINDS.items() if word in words]
    return _as_kind(machine, value, kinds[0]) if len(kinds) == 1 and "str" not in words else value


def _as_kind(machine: Machine, value: Value, kind: type, depth: int = 0) -> Value:
    if isinstance(value, Number) and value.kind is not kind:
        return number(None if value.value is None else kind(value.value), kind)
    if isinstance(value, String):
        return Number(kind)
    if (row := row_of(value)) is None:
        return value
    if depth > _MOST_DEPTH:
        return UNKNOWN
    machine.budget.spend(len(row.items or ()))
    items = row.items and tuple(_as_kind(machine, item, kind, depth + 1) for item in row.items)
    row = ItemRow(items, _as_kind(machine, row.element, kind, depth + 1))
    return machine.store.new_list(row) if isinstance(value, List) else row


def setting(of_class: Class, name: str, default: Value, call: Invocation) -> Value:
    """A field of `BaseSettings`, which the environment may give. A None is there to be given."""
    machine, words = call.machine, _words(of_class)
    variables = (environment.in_file(machine, None) if "env_file" in words else {}) | environment.loaded(
        machine
    )
    found = [value for key, value in variables.items() if f"_{key.lower()}".endswith(f"_{name.lower()}")]
    if found:
        # Which variable goes with the field rests on a prefix, and which file is read on a setting.
        value = machine.store.join_all(found)
        value = trusted(machine.store, value, Trust.ASSUMED) if isinstance(value, String) else UNKNOWN
        return converted(of_class, name, value, call)
    if isinstance(default, String):
        return trusted(machine.store, default, Trust.DEFAULT)
    if isinstance(default, Number) and default.kind is bool:
        return flag(truth(default))
    return UNKNOWN if default is NONE else default
