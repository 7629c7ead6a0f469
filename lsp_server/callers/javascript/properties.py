"""Reading and writing variables and properties, and taking values apart with patterns."""

from collections.abc import Callable
from dataclasses import replace

from tree_sitter import Node

from lsp_server.callers.call_sites import OutputRead
from lsp_server.callers.javascript import runtime, values
from lsp_server.callers.javascript.machine import Arguments, Machine
from lsp_server.callers.javascript.parsing import Place, has_keyword, parts, unwrapped
from lsp_server.callers.javascript.values import (
    NEVER,
    UNDEFINED,
    UNKNOWN,
    Closure,
    Entry,
    ItemRow,
    Library,
    Reference,
    String,
    Table,
    Value,
    join,
    joined,
    present,
    text_of,
)
from lsp_server.callers.linking import HOLE

GLOBAL_OBJECT = ("window", "self", "globalThis", "global")
_PLAIN = (values.Nothing, values.Number, String)
_INHERITED = ("constructor", "then", "hasOwnProperty", "toString", "valueOf")
_NAMES = ("identifier", "shorthand_property_identifier_pattern")
# The site's own address counts for nothing in a path.
_CONSTANTS = {
    "process.env.PUBLIC_URL": String(""),
    "import.meta.env.BASE_URL": String("/"),
    "process.env.BASE_URL": String("/"),
    "location.origin": String(""),
}
Bind = Callable[[str, Value], None]


def variable(machine: Machine, name: str) -> Value:
    cell = machine.cell_of(name)
    if cell[0] is None:
        return _global(machine, name)
    return resolved(machine, machine.store.read(cell))


def resolved(machine: Machine, value: Value) -> Value:
    if not isinstance(value, values.Imported):
        return value
    module = machine.load(value.importer, value.specifier)
    if value.name == "*" or (value.name == "default" and not isinstance(module, values.Module)):
        return module
    return read(machine, module, String(value.name), machine.place(machine.source.root))


def _global(machine: Machine, name: str) -> Value:
    path = machine.source.text.path
    match name:
        case "ort":
            return Library("ort", runtime.WEB)
        case "__dirname" | "__filename":
            return values.path_string(path.parent if name == "__dirname" else path)
    value = machine.store.read((None, name), NEVER)
    if value is NEVER:
        return Library(name)
    # Scripts that we do not see may set it too.
    return join(value, UNKNOWN) if all(isinstance(each, _PLAIN) for each in values.options(value)) else value


def read(machine: Machine, owner: Value, key: Value, place: Place) -> Value:
    """`place` is that of the key."""
    if isinstance(key, values.Undefined) and key.is_index:
        table = machine.content(owner)
        return key if isinstance(table, Table) and table.results_of is key.owner else UNKNOWN
    keys = present(key)
    if len(keys) > 1 and all(isinstance(each, String) for each in keys):
        # Results need have only the one of several names that the code picks.
        found = joined(read(machine, owner, each, place) for each in keys)
        return joined(
            UNKNOWN if isinstance(each, values.Undefined) else each for each in values.options(found)
        )
    name = values.only(key, String) or String(text_of(key))
    if promise := values.only(owner, values.Promise):
        return runtime.read_too_early(promise, name, place)
    return values.for_each(owner, lambda each: _read(machine, each, name, place))


def _read(machine: Machine, owner: Value, key: String, place: Place) -> Value:
    name = key.text
    match machine.content(owner):
        case Table() as table:
            return _entry(machine, owner, table, key, place)
        case ItemRow(length=length) | values.TypedArray(length=length) if name == "length":
            return values.number(length)
        case ItemRow(items, element=element, outputs_of=link):
            if items is not None and name.isdecimal():
                absent = values.Undefined(place, key, link, is_index=True) if link else UNDEFINED
                return items[int(name)] if int(name) < len(items) else absent
            return element if element is not NEVER and (name.isdecimal() or HOLE in name) else UNKNOWN
        case Library(base, kind) if HOLE not in name:
            return (
                _of_library(machine, base, name)
                if kind is None
                else Library(f"{base}.{name}".replace(".default", ""), kind)
            )
        case values.Module(source):
            return machine.exported(source, name)
        case Closure() as closure:
            return _read(machine, statics_of(closure), key, place)
        case String() if name in ("href", "pathname"):
            return owner
        case values.ModelFile(path, is_guess):
            return values.ModelFile(path, is_guess or name not in ("buffer", "uri", "localUri", "default"))
        case values.Session() | values.Tensor() as known:
            return runtime.property_of(machine, known, name, place)
    return UNKNOWN


def _of_library(machine: Machine, base: str, name: str) -> Value:
    path = machine.source.text.path
    match base, name:
        case "import.meta", "url" | "filename" | "dirname":
            return values.path_string(path.parent if name == "dirname" else path)
        case _, "default":
            return Library(base)
    if base in GLOBAL_OBJECT:
        return _global(machine, name)
    return _CONSTANTS.get(f"{base}.{name}") or Library(f"{base}.{name}")


def statics_of(closure: Closure) -> Reference:
    return Reference((closure.scope, closure.place.node.id))


def _entry(machine: Machine, owner: Value, table: Table, key: String, place: Place) -> Value:
    entry, stray = table.entries.get(key.text), table.stray.value if table.stray else UNKNOWN
    if table.results_of and HOLE not in key.text:
        runtime.mark_name(machine, table.results_of, key.text, key.place)
        spelling = key.place and key.place.location
        machine.record(OutputRead(table.results_of, place.location, machine.frame.route, key.text, spelling))
        if entry is None and not table.is_open and key.text not in _INHERITED:
            return values.Undefined(place, key, table.results_of)
    if HOLE in key.text:
        value = joined(
            [*(each.value for each in table.entries.values()), stray if table.is_open else UNDEFINED]
        )
    elif entry is None:
        if key.text == "size" and table.display and table.display.node.type == "new_expression":
            return UNKNOWN
        return join(stray, UNKNOWN) if table.is_open else UNDEFINED
    else:
        value = entry.value if entry.is_certain else join(entry.value, UNDEFINED)
    if isinstance(value, Closure) and has_keyword(value.place.node, "get"):
        return machine.call(value, Arguments(place), owner)
    may_be_other = table.is_loose or (table.is_open and entry and not entry.is_certain)
    is_plain = all(isinstance(each, _PLAIN) for each in values.options(value))
    return join(value, UNKNOWN) if may_be_other and is_plain else value


def write(machine: Machine, owner: Value, key: Value, entry: Entry) -> None:
    name, targets = text_of(key), present(owner)
    for target in targets or [UNKNOWN]:
        target = statics_of(target) if isinstance(target, Closure) else target
        content = machine.content(target)
        if isinstance(target, Reference) and isinstance(content, Table):
            machine.store.write(target.cell, change_of(content, key, entry), len(targets) == 1)
        elif isinstance(target, Reference) and isinstance(content, ItemRow):
            machine.store.write(target.cell, _with_item(content, name, entry.value), len(targets) == 1)
        elif isinstance(target, Library) and target.name in GLOBAL_OBJECT:
            write_variable(machine, name, entry.value, is_global=True)
        elif not isinstance(target, values.TypedArray):
            machine.release([entry.value])


def write_variable(machine: Machine, name: str, value: Value, is_global: bool = False) -> None:
    cell = (None, name) if is_global else machine.cell_of(name)
    machine.store.write(cell, value)
    if cell[0] is None and name.startswith("on"):
        listen(machine, name.removeprefix("on"), value)


def listen(machine: Machine, event: str, handler: Value) -> None:
    if event == "message":
        machine.store.write_late(values.Worker(machine.source), handler)
    machine.release([handler])


def change_of(table: Table, key: Value, entry: Entry) -> Table:
    """What putting an entry in a table changes."""
    if HOLE not in (name := text_of(key)):
        return Table({name: entry._replace(key=values.only(key, String))})
    # A key that is partly known, as those of a cache are, is not that of a tensor that is there already.
    hit = {
        other: old._replace(value=entry.value, is_certain=False)
        for other, old in table.entries.items()
        if name == HOLE or not isinstance(old.value, values.Tensor)
    }
    return Table(hit, is_open=True, stray=entry)


def spread(machine: Machine, table: Table, value: Value) -> Table:
    """What copying the properties of a value into a table changes."""
    content = machine.content(value)
    if not present(value):
        return Table()
    if not isinstance(content, Table):
        machine.release([value], may_change=False)
        content = Table(is_open=True)
    elif len(present(value)) < len(values.options(value)):
        content = values.overlaid(Table(), content)
    if not content.is_open:
        return content
    hit = change_of(table, String(HOLE * 2), Entry(UNKNOWN)).entries
    return replace(content, entries=hit | content.entries)


def _with_item(row: ItemRow, name: str, value: Value) -> ItemRow:
    if row.items is not None and name.isdecimal() and int(name) <= len(row.items):
        return values.row_of((*row.items[: int(name)], value, *row.items[int(name) + 1 :]))
    is_inside = name.isdecimal() and int(name) < (row.length or 0)
    return ItemRow(None, row.length if is_inside else None, join(row.element, value))


def key_of(machine: Machine, node: Node) -> Value:
    """The key that stands before a colon, after a dot, or in brackets."""
    if node.type.endswith(("identifier", "identifier_pattern")):
        return String(machine.source[node], machine.place(node))
    return machine.evaluate(next(iter(parts(node)), None) if node.type == "computed_property_name" else node)


def target_of(machine: Machine, node: Node) -> tuple[Value, Value, Place]:
    """The object of a member or a subscript, its key, and where that stands."""
    owner = machine.evaluate(node.child_by_field_name("object"))
    if name := node.child_by_field_name("property"):
        runtime.note_reshaping(machine, owner, name)
        return owner, key_of(machine, name), machine.place(name)
    index = node.child_by_field_name("index")
    return owner, machine.evaluate(index), machine.place(index or node)


def assign(machine: Machine, node: Node | None, value: Value, bind: Bind, place: Place | None = None) -> None:
    """`place` is that of the value."""
    if node is None:
        return
    node = unwrapped(node)
    if node.type in _NAMES:
        runtime.mark(machine, node, value, is_target=True)
        bind(machine.source[node], value)
    elif node.type in ("member_expression", "subscript_expression"):
        owner, key, key_place = target_of(machine, node)
        runtime.mark(machine, node, value)
        write(machine, owner, key, Entry(value, True, None, key_place, place))
    elif node.type in ("assignment_pattern", "object_assignment_pattern"):
        value = or_default(machine, value, node.child_by_field_name("right"))
        assign(machine, node.child_by_field_name("left"), value, bind)
    elif node.type == "object_pattern":
        runtime.use(machine, value)
        for part in parts(node):
            _assign_property(machine, part, value, bind)
    elif node.type == "array_pattern":
        index = 0
        for child in node.children:
            index += child.type == ","
            if child.is_named and child.type != "comment":
                item = read(machine, value, values.Number(index), machine.place(child))
                assign(machine, child, UNKNOWN if child.type == "rest_pattern" else item, bind)
    elif node.type == "rest_pattern":
        assign(machine, next(iter(parts(node)), None), value, bind)


def _assign_property(machine: Machine, part: Node, owner: Value, bind: Bind) -> None:
    if part.type in ("rest_pattern", "ERROR"):
        assign(machine, part, UNKNOWN, bind)
        return
    name = part.child_by_field_name("key") or part.child_by_field_name("left") or part
    value = read(machine, owner, key_of(machine, name), machine.place(name))
    assign(machine, part.child_by_field_name("value") or part, value, bind)


def or_default(machine: Machine, value: Value, default: Node | None) -> Value:
    found = values.options(value)
    given = [each for each in found if each != UNDEFINED and not isinstance(each, values.Undefined)]
    if default is None or (len(given) == len(found) and UNKNOWN not in given):
        return value
    return joined([machine.evaluate(default), *given])
