"""Calls that may give an object which an earlier call gave: those of a cached function or of a singleton."""

from lsp_server.callers.python.library.call import Invocation
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.model_values import Session, String
from lsp_server.callers.python.values import UNKNOWN, Cell, Class, Function, Instance, Value, key_of


def cached(function: Function, call: Invocation, made: Value) -> Value:
    """Arguments that we cannot tell apart may be equal."""
    return _or_earlier(call.machine, f"{id(function)}{[*map(_key, call.values())]}", made)


def single(of_class: Class, call: Invocation, made: Instance) -> Value:
    """Whatever the arguments are, though such a class may also keep one object for each model."""
    result = _or_earlier(call.machine, f"{id(of_class)}", made)
    if isinstance(result, Instance):
        for name, value in result.slots.items():
            if isinstance(value, Session) and value.link and len(value.link.candidates) > 1:
                result.slots[name] = value if value is made.slots.get(name) else UNKNOWN
    return result


def _key(value: Value) -> object:
    if isinstance(value, Cell | Class | Function | Session):
        return id(value)
    return value.text if isinstance(value, String) else key_of(value)


def _or_earlier(machine: Machine, key: str, made: Value) -> Value:
    earlier = machine.libraries.slots.get(key, UNKNOWN)
    result = made if earlier is UNKNOWN else machine.store.join(earlier, made)
    machine.store.write(machine.libraries, key, result)
    # The methods that nothing calls are left to the first object, which certainly exists.
    if result is not made and isinstance(made, Instance) and made.of_class:
        made.of_class.instances[1:] = [each for each in made.of_class.instances[1:] if each is not made]
    return result
