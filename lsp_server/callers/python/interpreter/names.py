"""Variables, and the modules that imports bind to them."""

import builtins
from itertools import takewhile
from pathlib import Path

from tree_sitter import Node

from lsp_server.callers.call_sites import Route
from lsp_server.callers.python.machine import Frame, Machine
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.parsing.tree import Source, field, parse_imported, parts
from lsp_server.callers.python.values import UNKNOWN, External, Imported, Scope, Value

BUILTINS = {name: External(f"builtins.{name}") for name in dir(builtins) if not name.startswith("_")}
_MOST_MODULES = 60
_MOST_REEXPORTS = 8
_STAR_EXPORTS = {"onnxruntime": ("InferenceSession", "OrtValue"), "pathlib": ("Path",)}


def look_up(machine: Machine, name: str) -> Value:
    scope = machine.frame.scope
    scope = scope.outer_names.get(name, scope)
    while (value := scope.slots.get(name)) is None:
        if scope.parent is None:
            return _from_star_imports(machine, scope, name) or BUILTINS.get(name, UNKNOWN)
        scope = scope.parent
    if scope.has_looped:
        scope.note_read(name)
    return resolved(machine, value) if type(value) is Imported else value


def bind(machine: Machine, name: str, value: Value) -> None:
    scope = machine.frame.scope
    scope = scope.outer_names.get(name, scope)
    machine.store.write(scope, name, value)
    scope.bound_at[name] = machine.store.clock


def declare_outer(machine: Machine, node: Node) -> bool:
    """`global` and `nonlocal`."""
    for name in map(machine.code, parts(node)):
        owner = machine.frame.scope
        while owner.parent:
            owner = owner.parent
            if node.type == "nonlocal_statement" and name in owner.slots:
                break
        machine.frame.scope.outer_names[name] = owner
        # The declaration holds for the whole function, and Python lets an import stand before it.
        if (imported := machine.frame.scope.slots.get(name)) is not None:
            machine.store.write(owner, name, imported)
    return True


def resolved(machine: Machine, value: Value, depth: int = 0) -> Value:
    """Follows a name that was imported from a workspace module to what it is there."""
    if not isinstance(value, Imported) or value.name is None:
        return value
    scope = module_scope(machine, value.path) if depth < _MOST_REEXPORTS else None
    found = scope and (
        scope.slots.get(value.name) or _from_star_imports(machine, scope, value.name, depth + 1)
    )
    if found and found != value:
        return resolved(machine, found, depth + 1)
    submodule = value.path / value.name
    return Imported(submodule) if machine.modules.text(submodule) else UNKNOWN


def _from_star_imports(machine: Machine, scope: Scope, name: str, depth: int = 0) -> Value | None:
    for path in reversed(scope.star_imports):
        module = module_scope(machine, path)
        if module and name in module.slots:
            return resolved(machine, module.slots[name], depth + 1)
    return None


def module_scope(machine: Machine, path: Path) -> Scope | None:
    if path in machine.scopes:
        return machine.scopes[path]
    if len(machine.scopes) >= _MOST_MODULES or not machine.budget.has_room_for_call:
        return None
    text = machine.modules.text(path)
    machine.scopes[path] = None
    if text is None or text.path == machine.trace.text.path:
        return None
    source = parse_imported(text)
    name = f"{path.parent.name}.__main__" if path.name == "__main__" else path.name
    scope = machine.scopes[path] = new_module_scope(machine, source, name)
    # What a module does as it is imported is reported when that module is checked.
    with machine.inside(Frame(source, scope), Route()), machine.muted():
        machine.execute(parts(source.root))
    return scope


def new_module_scope(machine: Machine, source: Source, name: str) -> Scope:
    machine.trace.pragmas[source.text] = source.pragmas
    scope = Scope(machine.store.clock)
    scope.slots.update(__name__=String(name), __file__=String(source.text.path.as_posix()))
    folders = takewhile(
        lambda folder: machine.trace.host.is_file(folder / "__init__.py"), source.text.path.parents
    )
    if "__package__" in source.text.content:
        scope.slots["__package__"] = String(".".join(reversed([folder.name for folder in folders])))
    return scope


def _module(machine: Machine, name: str) -> Imported | External:
    path = machine.modules.find(machine.frame.source.text.path, name)
    return Imported(path) if path else External(name)


def _imported_names(machine: Machine, node: Node) -> list[tuple[str, str | None]]:
    return [
        (machine.code(field(child, "name")), machine.code(field(child, "alias")))
        if child.type == "aliased_import"
        else (machine.code(child), None)
        for child in node.children_by_field_name("name")
    ]


def import_modules(machine: Machine, node: Node) -> bool:
    for name, alias in _imported_names(machine, node):
        module, (first, *rest) = _module(machine, name), name.split(".")
        if alias is None and isinstance(module, Imported):
            module = Imported(module.path.parents[len(rest) - 1]) if rest else module
        elif alias is None:
            module = External(first)
        bind(machine, alias or first, module)
    return True


def import_names(machine: Machine, node: Node) -> bool:
    module_name = machine.code(field(node, "module_name"))
    module = _module(machine, module_name)
    names = _imported_names(machine, node)
    if not names and isinstance(module, Imported):
        machine.frame.scope.star_imports.append(module.path)
    for name, alias in names or [(name, None) for name in _STAR_EXPORTS.get(module_name, ())]:
        # A folder without `__init__.py` is no module to us, but the files in it are.
        value = (
            Imported(module.path, name)
            if isinstance(module, Imported)
            else _module(machine, f"{module_name}.{name}")
        )
        bind(machine, alias or name, value)
    return True
