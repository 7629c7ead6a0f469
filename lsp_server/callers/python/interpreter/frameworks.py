"""The places where web frameworks keep a session for an application, and how they hand it to a handler."""

from collections.abc import Iterator

from tree_sitter import Node

from lsp_server.callers.python.census import imports_package
from lsp_server.callers.python.library.fields import DEPENDENCY
from lsp_server.callers.python.library_objects import LibraryObject
from lsp_server.callers.python.machine import Frame, Machine
from lsp_server.callers.python.model_values import Session, String
from lsp_server.callers.python.parsing.outlines import last_name
from lsp_server.callers.python.parsing.tree import parts
from lsp_server.callers.python.values import (
    NONE,
    UNKNOWN,
    Dict,
    External,
    Function,
    Instance,
    Value,
    items_of,
    present,
)

_OF_APPLICATIONS = frozenset({"state", "ctx", "config", "extensions"})
"""As in `request.app.state` of FastAPI, `app.ctx` of Sanic and `current_app.config` of Flask."""
_OWNERS = frozenset({"app", "application", "current_app", "request", "websocket"})
_GLOBAL = frozenset({"streamlit.session_state", "flask.g", "quart.g"})


def _holder(machine: Machine, node: Node, value: Value) -> str | None:
    """The name of an object that the whole application shares, however the code gets to it."""
    if isinstance(value, External) and value.name in _GLOBAL:
        return value.name
    if node.type != "attribute" or not (value is UNKNOWN or isinstance(value, External)):
        return None
    name, owner = (last_name(machine.frame.source, each) for each in (node, parts(node)[0]))
    return name if name in _OF_APPLICATIONS and owner in _OWNERS else None


def keep(machine: Machine, node: Node, holder: Value, name: str | None, value: Value) -> bool:
    """Follows an assignment to an attribute or an item of such an object, and tells whether it keeps it."""
    if name is None or (prefix := _holder(machine, node, holder)) is None:
        return False
    return _keep(machine, f"{prefix} {name}", value)


def _keep(machine: Machine, slot: str, value: Value) -> bool:
    # Widgets and settings change the rest unseen. A string that no literal gave is the name of an input.
    is_lasting = isinstance(value, String) and value.place is None
    is_lasting |= value is NONE or isinstance(present(value), Session | Instance | Dict)
    machine.store.write(machine.libraries, slot, value if is_lasting else UNKNOWN)
    return is_lasting


def keep_state(machine: Machine, state: Value) -> None:
    """What a lifespan yields becomes `request.state`."""
    for key, entry in state.table.entries.items() if isinstance(state, Dict) else ():
        _keep(machine, f"state {key}", entry.value)


def kept(machine: Machine, node: Node, holder: Value, name: str | None) -> Value | None:
    if not machine.libraries.slots or (prefix := _holder(machine, node, holder)) is None:
        return None
    value = machine.libraries.slots.get(f"{prefix} {name}")
    return UNKNOWN if value is NONE else value


def annotated(container: Value, key: Value) -> Value | None:
    """`Annotated[T, Depends(f)]` stands for the dependency."""
    if isinstance(container, External) and container.name.endswith(".Annotated"):
        return next(filter(_is_dependency, items_of(key) or ()), None)
    return None


def dependencies(machine: Machine, function: Function) -> Iterator[tuple[str, Value]]:
    """The parameters that FastAPI fills, each with what it calls for that."""
    source, node = function.place
    if not imports_package(source, "fastapi") and not any(map(_is_dependency, function.defaults.values())):
        return
    listed = node.child_by_field_name("parameters")
    for parameter in parts(listed) if listed and not listed.has_error else ():
        name = source[next(iter(parts(parameter)), parameter)]
        found, hint = function.defaults.get(name, UNKNOWN), parameter.child_by_field_name("type")
        if hint and imports_package(source, "fastapi"):
            with machine.inside(Frame(source, function.closure)):
                hinted = _hinted(machine, parts(hint)[0])
            # A bare `Depends()` calls the parameter's type.
            is_bare = isinstance(found, LibraryObject) and found.state is None
            found = (
                LibraryObject(DEPENDENCY, hinted) if is_bare else found if _is_dependency(found) else hinted
            )
        if isinstance(found, LibraryObject) and _is_dependency(found) and found.state is not None:
            yield name, found.state


def _hinted(machine: Machine, hint: Node) -> Value:
    if hint.type != "generic_type":
        return machine.evaluate(hint)
    name, listed = parts(hint)
    extras = (each for given in parts(listed)[1:] for each in parts(given) if each.type == "call")
    found = map(machine.evaluate, extras if machine.code(name) == "Annotated" else ())
    return next(filter(_is_dependency, found), UNKNOWN)


def _is_dependency(value: Value) -> bool:
    return isinstance(value, LibraryObject) and value.of_class is DEPENDENCY
