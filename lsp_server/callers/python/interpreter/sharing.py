"""Calls that may give an object which an earlier call gave: those of a cached function or of a singleton."""

from lsp_server.callers.python.library.call import Invocation
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.model_values import Session, String
from lsp_server.callers.python.values import (
    UNKNOWN,
    Cell,
    Class,
    Dict,
    Function,
    Instance,
    Value,
    items_of,
    key_of,
    present,
)

_MOST_DEPTH = 3


def cached(function: Function, call: Invocation, made: Value) -> Value:
    """Arguments that we cannot tell apart may be equal. If the models differ, either may be the one."""
    machine = call.machine
    key = f"{id(function)}{[*call.keywords]}{[_key(machine, value) for value in call.values()]}"
    earlier = machine.libraries.slots.get(key, UNKNOWN)
    if earlier is not UNKNOWN and _models_in(machine, earlier) != _models_in(machine, made):
        machine.store.lose(earlier)
        return UNKNOWN
    return _or_earlier(machine, key, made)


def single(of_class: Class, call: Invocation, made: Instance) -> Value:
    """Whatever the arguments are, though such a class may also keep one object for each model."""
    machine = call.machine
    result = _or_earlier(machine, f"{id(of_class)}", made)
    if isinstance(result, Instance) and result is not made:
        for name, value in made.slots.items():
            if _models_in(machine, result.slots.get(name, value)) != _models_in(machine, value):
                result.slots[name] = UNKNOWN
    return result


def _models_in(machine: Machine, value: Value, depth: int = 0) -> frozenset[object]:
    """The files of its sessions, and the strings that may name one."""
    if isinstance(value := present(value), Session):
        return frozenset(value.link.candidates if value.link else ())
    if isinstance(value, String):
        return frozenset(each.text for each in machine.store.alternatives(value) or (value,))
    inner = items_of(value) or ()
    if isinstance(value, Instance):
        inner = (*value.slots.values(),)
    elif isinstance(value, Dict):
        inner = (*(entry.value for entry in value.table.entries.values()),)
    machine.budget.spend(len(inner) // 8)
    found = (_models_in(machine, each, depth + 1) for each in inner if depth < _MOST_DEPTH)
    return frozenset[object]().union(*found)


def _key(machine: Machine, value: Value, depth: int = 0) -> object:
    if isinstance(value, Cell | Class | Function | Session):
        return id(value)
    if (items := items_of(value)) and depth < _MOST_DEPTH:
        return [_key(machine, item, depth + 1) for item in items]
    if isinstance(value, String):
        return [each.text for each in machine.store.alternatives(value) or (value,)]
    return key_of(value)


def _or_earlier(machine: Machine, key: str, made: Value) -> Value:
    earlier = machine.libraries.slots.get(key, UNKNOWN)
    result = made if earlier is UNKNOWN else machine.store.join(earlier, made)
    machine.store.write(machine.libraries, key, result)
    # The methods that nothing calls are left to the first object, which certainly exists.
    if result is not made and isinstance(made, Instance) and made.of_class:
        made.of_class.instances[1:] = [each for each in made.of_class.instances[1:] if each is not made]
    return result
