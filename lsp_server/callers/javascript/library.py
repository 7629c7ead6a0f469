"""What the built-in functions, Node's modules and the state of React, Vue and Svelte do with our values."""

import math
import posixpath
import re
from collections.abc import Callable
from contextlib import suppress

from lsp_server.callers.javascript import loading, properties, runtime, values
from lsp_server.callers.javascript.machine import MOST_UNROLLED, Arguments, Machine
from lsp_server.callers.javascript.values import (
    UNDEFINED,
    UNKNOWN,
    Entry,
    ItemRow,
    Library,
    Number,
    Promise,
    Reference,
    String,
    Table,
    TypedArray,
    Value,
    for_each,
    integer,
    only,
    row_of,
    text_of,
)
from lsp_server.callers.linking import HOLE

HARMLESS_METHODS = ("log", "debug", "info", "warn", "error", "postMessage", "includes")
_HARMLESS = re.compile(r"(?:console|Math|JSON|Number|performance|Error)\b")
_FRAMEWORKS = re.compile(r"^(?:[rR]eact|preact/hooks|preact|[vV]ue)\.")
_KEEPS = {
    *("useCallback", "memo", "forwardRef", "reactive", "shallowReactive", "markRaw", "toRaw"),
    *("defineComponent", "$state", "$state.raw", "$derived", "Object.freeze"),
    *("url.fileURLToPath", "path.normalize", "encodeURI"),
    *("chrome.runtime.getURL", "browser.runtime.getURL", "expo-asset.Asset.fromModule"),
}
_READS = ("fs.readFileSync", "Buffer.from")
_READS_LATER = ("fetch", "fs.promises.readFile", "fs/promises.readFile", "Deno.readFile")
_ROUNDINGS: dict[str, Callable[..., float]] = {
    "Math.floor": math.floor,
    "Math.ceil": math.ceil,
    "Math.min": min,
    "Math.max": max,
    "Math.pow": math.pow,
    "Math.round": lambda x: math.floor(x + 0.5),
    "Number": float,
    "BigInt": float,
}
_CHANGES_ARRAY = ("pop", "shift", "splice", "sort", "reverse", "copyWithin", "push", "unshift", "fill")
_VISITS = ("forEach", "map", "filter", "find", "findIndex", "some", "every", "flatMap")


def require(machine: Machine, arguments: Arguments) -> Value:
    return for_each(arguments.at(0), lambda each: machine.load(machine.source, text_of(each)))


def call_function(machine: Machine, function: Library, arguments: Arguments) -> Value:
    """With `new` or without."""
    if function.runtime:
        return runtime.call_function(machine, function.name, function.runtime, arguments)
    name, first, node = _FRAMEWORKS.sub("", function.name), arguments.at(0), arguments.call.node
    kind, _, method = name.partition(".")
    if name in _KEEPS:
        return first
    if name in _READS or name in _READS_LATER:
        file = loading.file_at(first)
        return file if name in _READS else Promise(file, arguments.call)
    if kind in runtime.DTYPES and method in ("", "from", "of"):
        return _typed_array(machine, kind, method, arguments)
    if name in _ROUNDINGS:
        known = [each.value for each in arguments.values if isinstance(each, Number)]
        with suppress(ArithmeticError, ValueError, TypeError):
            is_known = known and len(known) == len(arguments.values) and arguments.rest is UNDEFINED
            return Number(float(_ROUNDINGS[name](*known))) if is_known else UNKNOWN
    match name:
        case "require":
            return require(machine, arguments)
        case "module.createRequire":
            return Library("require")
        case "importScripts":
            for each in arguments.values:
                machine.run_script(text_of(each))
        case "Worker" | "worker_threads.Worker":
            source = machine.find_source(machine.source, text_of(first))
            return values.Worker(source) if source else UNKNOWN
        case "addEventListener":
            properties.listen(machine, text_of(first), arguments.at(1))
        case "process.cwd":
            return String(".")
        case "path.join" | "path.resolve" | "path.dirname" | "URL":
            return _path(name, arguments)
        case "Promise":
            cell = machine.new_cell(node, values.NEVER)
            machine.call(first, Arguments(arguments.call, [values.Setter(cell), UNKNOWN]))
            settled = machine.store.read(cell)
            return Promise(UNKNOWN if settled is values.NEVER else values.awaited(settled), arguments.call)
        case "Promise.resolve":
            return Promise(values.awaited(first), arguments.call)
        case "Promise.all":
            row = machine.row(first)
            settled = (
                row_of(map(values.awaited, row.items))
                if row.items
                else ItemRow(None, None, values.awaited(row.element))
            )
            return Promise(machine.new(node, settled), arguments.call)
        case "Array":
            return machine.new(
                node, ItemRow(None, integer(first) if len(arguments.values) == 1 else None, UNKNOWN)
            )
        case "Array.from":
            return machine.new(node, _copied(machine, arguments))
        case "Array.isArray" if isinstance(content := machine.content(first), ItemRow | TypedArray | Table):
            return Number(isinstance(content, ItemRow))
        case "Map" if not arguments.values:
            return machine.new(node, Table(display=arguments.call), "Map")
        case "useState" | "createContext" | "useRef" | "ref" | "shallowRef" | "useContext" | "useMemo":
            return _state(machine, name, arguments)
        case _ if kind == "Object":
            return _of_objects(machine, method, arguments)
        case _ if not _HARMLESS.match(name):
            machine.release(arguments.values, may_change=not name.startswith("use"))
    return UNKNOWN


def _typed_array(machine: Machine, kind: str, method: str, arguments: Arguments) -> Value:
    first = arguments.at(0)
    if loading.names_a_model(first):
        return first
    if method == "from":
        return TypedArray(kind, _copied(machine, arguments).length)
    if method == "of":
        return TypedArray(kind, len(arguments.values) if arguments.rest is UNDEFINED else None)
    return TypedArray(kind, integer(arguments.at(2)) or integer(first) or machine.row(first).length)


def _copied(machine: Machine, arguments: Arguments) -> ItemRow:
    row = machine.row(arguments.at(0))
    if isinstance(table := machine.content(arguments.at(0)), Table) and "length" in table.entries:
        row = ItemRow(None, integer(table.entries["length"].value), UNKNOWN)
    return _visited(machine, row, arguments.at(1), arguments) if len(arguments.values) > 1 else row


def _path(name: str, arguments: Arguments) -> Value:
    def extended(path: Value, part: Value) -> Value:
        def one(start: str, end: str) -> Value:
            end = end.lstrip("/") if name == "path.join" and start else end
            return String(end if "://" in end else posixpath.join(start, end))

        return for_each(path, lambda start: for_each(part, lambda end: one(text_of(start), text_of(end))))

    def folder(path: Value) -> Value:
        return for_each(path, lambda each: String(posixpath.dirname(text_of(each)) or text_of(each)))

    if name == "path.dirname":
        return folder(arguments.at(0))
    parts = [*arguments.values, *[UNKNOWN] * (arguments.rest is UNKNOWN)]
    if name == "URL":
        # A page's address is the base that a plain path has too.
        parts = [folder(parts[1]), parts[0]] if parts[1:] and only(parts[1], String) else parts[:1]
    path: Value = String("")
    for part in parts:
        path = extended(path, part)
    return path


def _state(machine: Machine, name: str, arguments: Arguments) -> Value:
    first, node = arguments.at(0), arguments.call.node
    if name in ("useState", "useMemo") and isinstance(first, values.Closure):
        first = machine.call(first, Arguments(arguments.call))
    if name == "useState":
        cell = machine.new_cell(node, first)
        return machine.new(node, row_of([machine.store.read(cell), values.Setter(cell)]))
    if name == "createContext":
        return machine.new(
            node, Table({"Provider": Entry(values.Setter(machine.new_cell(node, values.NEVER, name)))})
        )
    if name == "useContext":
        setter = properties.read(machine, first, String("Provider"), arguments.call)
        value = machine.store.read(setter.cell) if isinstance(setter, values.Setter) else UNKNOWN
        return UNKNOWN if value is values.NEVER else value
    if name == "useMemo":
        return first
    return machine.new(node, Table({"current" if name == "useRef" else "value": Entry(first)}))


def _of_objects(machine: Machine, method: str, arguments: Arguments) -> Value:
    first, node = arguments.at(0), arguments.call.node
    content = machine.content(first)
    if method == "assign" and (target := only(first, Reference)) and isinstance(content, Table):
        for value in (*arguments.values[1:], arguments.rest):
            machine.store.write(target.cell, properties.spread(machine, content, value))
        return first
    if method in ("keys", "values", "entries"):
        if (entries := values.known_entries(content)) is None:
            machine.release([first], may_change=False)
            return UNKNOWN
        pairs = [(String(name), entry.value) for name, entry in entries.items()]
        if method == "entries":
            return machine.new(node, row_of(machine.new(node, row_of(pair), pair[0]) for pair in pairs))
        return machine.new(node, row_of(pair[method == "values"] for pair in pairs))
    if method == "fromEntries" and (items := machine.row(first).items) is not None:
        made = machine.new(node, Table())
        for item in items:
            key, value, *_ = *(machine.row(item).items or ()), UNKNOWN, UNKNOWN
            properties.write(machine, made, key, Entry(value, place=arguments.call))
        return made
    machine.release(arguments.values)
    return UNKNOWN


def call_method(machine: Machine, owner: Value, name: str, arguments: Arguments) -> Value | None:
    """None for a method that is a property like any other."""
    found, first = values.present(owner), arguments.at(0)
    if name in ("then", "catch", "finally") and any(
        isinstance(each, Promise | values.ModelFile) for each in found
    ):
        return _chained(machine, values.awaited(owner), name, arguments)
    if found and any(isinstance(each, values.ModelFile) for each in found):
        machine.release(arguments.values)
        return Promise(owner, arguments.call) if name in ("arrayBuffer", "blob", "bytes") else UNKNOWN
    if name == "getImageData":
        width, height = integer(arguments.at(2)), integer(arguments.at(3))
        pixels = TypedArray("Uint8ClampedArray", width and height and 4 * abs(width * height))
        sizes = {"width": Entry(values.number(width)), "height": Entry(values.number(height))}
        return machine.new(arguments.call.node, Table({"data": Entry(pixels), **sizes}, is_open=True))
    match content := machine.content(owner):
        case values.Tensor():
            return runtime.call_tensor_method(machine, content, name, arguments)
        case ItemRow():
            return _of_array(machine, owner, content, name, arguments)
        case TypedArray(kind, length):
            machine.release(arguments.values, may_change=False)
            if name in ("slice", "subarray"):
                return TypedArray(kind, None if (taken := _sliced(length, arguments)) is None else len(taken))
            return content if name in ("fill", "map", "reverse", "sort") else UNKNOWN
        case String(text):
            return _of_string(text, name, text_of(first)) or machine.call(UNKNOWN, arguments)
        case values.Closure() if name in ("bind", "call", "apply"):
            machine.release([content, *arguments.values[1:]] if arguments.values[1:] else ())
            return (
                content
                if name == "bind" and not arguments.values[1:]
                else machine.call(content, Arguments(arguments.call, rest=UNKNOWN))
            )
        case values.Worker(source) if name == "postMessage":
            machine.exported(source, "default")
            event = machine.new(arguments.call.node, Table({"data": Entry(first)}, is_open=True))
            with machine.store.task():
                machine.call(machine.store.read(content, UNDEFINED), Arguments(arguments.call, [event]))
            return UNDEFINED
        case Table(entries) if name not in entries:
            return _of_object(machine, owner, content, name, arguments)
    if name in _CHANGES_ARRAY:
        scramble(machine, owner)
    return None


def _of_string(text: str, name: str, part: str) -> Value | None:
    if name in ("toString", "toLowerCase"):
        return String(text.lower() if name == "toLowerCase" else text)
    verdicts = {
        "includes": part in text,
        "startsWith": text.startswith(part),
        "endsWith": text.endswith(part),
    }
    return Number(verdicts[name]) if name in verdicts and HOLE not in text + part else None


def _of_object(machine: Machine, owner: Value, table: Table, name: str, arguments: Arguments) -> Value | None:
    """The methods of a `Map`, and that by which a class of React's changes its state."""
    first = arguments.at(0)
    if name == "set":
        properties.write(machine, owner, first, Entry(arguments.at(1)))
        return owner
    if name == "get":
        return properties.read(machine, owner, first, arguments.call)
    if name == "setState" and "state" in table.entries:
        machine.release(arguments.values, may_change=False)
        return _of_objects(
            machine, "assign", Arguments(arguments.call, [table.entries["state"].value, first])
        )
    return None


def _chained(machine: Machine, value: Value, name: str, arguments: Arguments) -> Value:
    if name != "then":
        # The handler of a failure may give something else, but mostly reports it and gives nothing.
        other = machine.either(
            arguments.call.node,
            lambda: machine.call(arguments.at(0), Arguments(arguments.call, [UNKNOWN])),
            lambda: UNDEFINED,
        )
        is_replaced = name == "catch" and any(each != UNKNOWN for each in values.present(other))
        return Promise(values.join(value, values.awaited(other)) if is_replaced else value, arguments.call)
    machine.release(arguments.values[1:])
    # The handler runs once the code around it has finished.
    with machine.store.task():
        result = machine.call(arguments.at(0), Arguments(arguments.call, [value]))
    return Promise(values.awaited(result), arguments.call)


def scramble(machine: Machine, array: Value) -> None:
    """Forgets the items of an array, and how many they are."""
    for each in values.options(array):
        if isinstance(each, Reference) and isinstance(row := machine.content(each), ItemRow):
            machine.store.write(each.cell, ItemRow(None, None, values.join(row.element, UNKNOWN)))


def _sliced(length: int | None, arguments: Arguments) -> range | None:
    ends = [integer(each) for each in arguments.values]
    return None if length is None or None in ends else range(length)[slice(*(*ends, None, None)[:2])]


def _of_array(machine: Machine, owner: Value, row: ItemRow, name: str, arguments: Arguments) -> Value:
    node, given, items = arguments.call.node, tuple(arguments.values), row.items
    target = only(owner, Reference)
    if name in ("push", "unshift") and target and items is not None and arguments.rest is UNDEFINED:
        machine.store.write(target.cell, row_of(items + given if name == "push" else given + items))
    elif name == "fill" and target and len(given) == 1:
        machine.store.write(target.cell, ItemRow(None, row.length, given[0]))
        return owner
    elif name in _CHANGES_ARRAY:
        machine.release(given)
        scramble(machine, owner)
        return owner if name in ("sort", "reverse", "fill") else UNKNOWN
    elif name == "slice" and (taken := _sliced(row.length, arguments)) is not None:
        return machine.new(
            node, row_of(items[at] for at in taken) if items else ItemRow(None, len(taken), row.element)
        )
    elif name == "includes" and items and all(isinstance(each, String) for each in (*items, arguments.at(0))):
        texts = [text_of(each) for each in (arguments.at(0), *items)]
        return UNKNOWN if HOLE in "".join(texts) else Number(texts[0] in texts[1:])
    elif name in _VISITS:
        results = _visited(machine, row, arguments.at(0), arguments, owner)
        verdicts = [values.truth(each) for each in results.items or ()]
        if name == "find":
            fitting = (
                item for item, verdict in zip(items or (), verdicts, strict=False) if verdict is not False
            )
            return values.joined([*fitting, UNDEFINED]) if verdicts else values.join(row.element, UNKNOWN)
        return machine.new(node, results) if name == "map" else UNKNOWN
    else:
        machine.release([*given, row.element], may_change=name == "reduce")
    return UNKNOWN


def _visited(
    machine: Machine, row: ItemRow, callback: Value, arguments: Arguments, whole: Value = UNKNOWN
) -> ItemRow:
    """Calls a function with each item, and gives what it returns."""
    results: list[Value] = []

    def visit(item: Value, index: Value) -> bool:
        results.append(machine.call(callback, Arguments(arguments.call, [item, index, whole], rest=UNKNOWN)))
        return True

    if (items := row.items) is not None and len(items) <= MOST_UNROLLED:
        machine.unroll(arguments.call.node, len(items), lambda at: visit(items[at], Number(at)))
        return row_of(results)
    machine.repeat(lambda: visit(values.join(row.element, UNKNOWN), UNKNOWN))
    return ItemRow(None, row.length, values.joined(results))
