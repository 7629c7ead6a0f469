"""What we must forget when code that we cannot follow gets hold of a value."""

import re
from dataclasses import replace

from lsp_server.base.text import Span
from lsp_server.callers.python.array_values import Array
from lsp_server.callers.python.interpreter import names
from lsp_server.callers.python.library_objects import LibraryObject
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.model_values import Session, String
from lsp_server.callers.python.values import (
    CONTENTS,
    UNKNOWN,
    Binding,
    Class,
    Dict,
    External,
    Function,
    Imported,
    Instance,
    ItemRow,
    List,
    Loaded,
    Maybe,
    Method,
    Options,
    Partial,
    Table,
    Value,
    present,
    usual_of,
)

_DOTTED_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*(?:\.[^\W\d]\w*)*")
_ASSIGNED = re.compile(r"^[^=\n(]*(?<![=!<>])=(?!=)|\b(?:as|for|import|def|class)\b[\w, ]*", re.MULTILINE)
_ENUMS = frozenset(f"enum.{name}" for name in ("Enum", "StrEnum", "IntEnum", "Flag", "IntFlag"))
_NO_FRAMEWORKS = frozenset({"builtins.object", "abc.ABC", "typing.Generic", "typing.Protocol"})
_LASTING = Session | String
_PLAIN = _LASTING | Array
_MOST_DEPTH = 4


def escape(machine: Machine, value: Value, depth: int = 0) -> None:
    if depth > _MOST_DEPTH or value is UNKNOWN:
        return
    for inner in {id(inner): inner for inner in _reachable(value)}.values():
        machine.budget.spend()
        escape(machine, inner, depth + 1)
    match value:
        case List() | Dict() if value.slots[CONTENTS] is not UNKNOWN:
            left = flags_in(machine, value)
            machine.store.mutate(value, left.table if isinstance(left, Dict) else UNKNOWN)
        case Instance():
            if value.handed_over is None and machine.frame.receiver is not value:
                value.handed_over = {n: v for n, v in value.slots.items() if isinstance(present(v), _LASTING)}
            forget_attributes(machine, value)
        case Loaded() | Options():
            value.is_lost = True
        case LibraryObject():
            machine.store.lose(value)
        case String():
            machine.trace.handled.update(each.text for each in (value, *machine.store.alternatives(value)))
            machine.note_path(value)


def hand_to_library(machine: Machine, value: Value, is_only_run: bool) -> None:
    """A framework, as in `CORS(app)`, seldom replaces the models that an heir of its class adds.

    `is_only_run` is for a statement like `spin(node)`, which has nothing to replace its arrays with either.
    """
    if not isinstance(value, Instance) or not value.of_class or value.of_class.foreign <= _NO_FRAMEWORKS:
        escape(machine, value)
        return
    kept = {name: each for name, each in value.slots.items() if holds_a_session(each)}
    if is_only_run and value.handed_over is None and machine.frame.receiver is not value:
        value.handed_over = {n: v for n, v in attributes_of(value).items() if isinstance(present(v), _PLAIN)}
    escape(machine, value)
    for name, each in kept.items():
        assumed = each if isinstance(each, Instance) else machine.store.join(each, UNKNOWN)
        machine.store.mutate(value, assumed, name)


def take_back(machine: Machine, instance: Instance) -> None:
    """For when we stand in for the very code that got the object. Its methods may then change its arrays."""
    if kept := instance.handed_over:
        for name, value in kept.items():
            machine.store.write(instance, name, value)
        instance.handed_over = {n: v for n, v in kept.items() if isinstance(present(v), _LASTING)}


def holds_a_session(value: Value) -> bool:
    inner = value.slots.values() if isinstance(value, Instance) else (value,)
    return any(isinstance(present(each), Session) for each in inner)


def flags_in(machine: Machine, value: Value, depth: int = 0) -> Value:
    """What is left of a value that is forgotten: the flags of the settings in it.

    A flag was never taken for certain. Without it, the branch that it turns off would be judged.
    """
    if depth < _MOST_DEPTH and isinstance(value, Dict):
        entries = value.table.entries
        kept = {
            key: replace(entry, value=left)
            for key, entry in entries.items()
            if (left := flags_in(machine, entry.value, depth + 1)) is not UNKNOWN
        }
        if kept:
            table = Table(kept, is_open=True)
            return value if table == value.table else type(value)(machine.store.clock, {CONTENTS: table})
    elif depth < _MOST_DEPTH and isinstance(value, Instance) and not value.is_lost:
        is_record = not value.of_class or value.of_class.fields
        slots = {n: flags_in(machine, v, depth + 1) for n, v in value.slots.items()} if is_record else {}
        if any(left is not UNKNOWN for left in slots.values()):
            return value if slots == value.slots else Instance(machine.store.clock, slots)
    return UNKNOWN if usual_of(value) is None else value


def _reachable(value: Value) -> tuple[Value, ...]:
    match value:
        case ItemRow() | List():
            row = value.row if isinstance(value, List) else value
            return row.items or (row.element,)
        case Dict():
            return tuple(entry.value for entry in value.table.entries.values())
        case Maybe(value=inner) | Method(receiver=List() | Dict() | Binding() as inner):
            return (inner,)
        case Partial():
            return value.callee, *(argument.value for _, argument in value.arguments)
        case Binding():
            return value.inputs, value.outputs
    return ()


def attributes_of(instance: Instance) -> dict[str, Value]:
    # What an enumeration holds cannot be replaced, and there may be hundreds of members.
    of_class = instance.of_class
    classes = of_class.lineage if of_class and of_class.foreign.isdisjoint(_ENUMS) else ()
    return {
        name: value for kin in reversed(classes) for name, value in kin.scope.slots.items()
    } | instance.slots


def forget_attributes(machine: Machine, instance: Instance) -> None:
    for name, value in attributes_of(instance).items():
        if isinstance(value, List | Dict):
            escape(machine, value, _MOST_DEPTH)
        if not isinstance(value, Function) and (left := flags_in(machine, value)) is not value:
            machine.store.mutate(instance, left, name)


def forget_variables(machine: Machine) -> None:
    """After code that we cannot see has run in the present scope."""
    scope = machine.frame.scope
    for variable, value in list(scope.slots.items()):
        if not isinstance(value, External | Imported | Function | Class):
            machine.store.write(scope, variable, UNKNOWN)


def forget_unreadable(machine: Machine, span: Span) -> None:
    """Passes over code that does not parse: whatever it could assign or change becomes unknown."""
    source = machine.frame.source
    code = source.text[span]
    if source is machine.source:
        machine.unfollowed[span] = "the statement does not parse"
    assigned = {name for match in _ASSIGNED.findall(code) for name in _DOTTED_NAME.findall(match)}
    if re.match(r"%?(?:cd|pushd)\b", code):
        machine.linker.change_folder(None)
    if re.match(r"%(?:run|load|reset|store +-r)\b", code):
        forget_variables(machine)
    for match in _DOTTED_NAME.finditer(code):
        machine.budget.spend()
        _forget_name(machine, match[0], span.start + match.start(), match[0] in assigned)


def _forget_name(machine: Machine, dotted: str, start: int, is_assigned: bool) -> None:
    first, *attributes = dotted.split(".")
    owner, name, value, end = None, first, present(names.look_up(machine, first)), start + len(first)
    while attributes and isinstance(value, Instance):
        owner, name = value, attributes.pop(0)
        value, end = present(owner.slots.get(name, UNKNOWN)), end + 1 + len(name)
    # Completion needs to know the session in a call that is still being typed.
    if isinstance(value, Session | Binding):
        machine.marks.add_value(machine.frame.source, Span(start, end), value)
    elif isinstance(value, List | Dict):
        escape(machine, value)
    if not (isinstance(value, Array) if attributes else is_assigned):
        return
    if owner:
        machine.store.write(owner, name, UNKNOWN)
    else:
        names.bind(machine, name, UNKNOWN)
