"""Calls: of the user's code, of libraries that we describe, and of everything else."""

import posixpath
import re

from tree_sitter import Node

from lsp_server.source.events import Argument
from lsp_server.source.interpreter import assignment, escapes, functions, objects
from lsp_server.source.library import containers, dispatch
from lsp_server.source.library.call import Call
from lsp_server.source.machine import Machine
from lsp_server.source.parsing.tree import field, parts, span_of
from lsp_server.source.values import (
    UNKNOWN,
    Array,
    Class,
    Dict,
    External,
    Form,
    Function,
    Imported,
    Instance,
    List,
    Method,
    Parent,
    String,
    Value,
    present,
    text_of,
    unknown_from,
)

_PURE_MODULES = frozenset(
    {"builtins", "numpy", "cv2", "PIL", "math", "logging", "pprint", "json", "matplotlib"}
)
_PRINTERS = frozenset({"debug", "info", "warning", "error", "exception", "log", "write", "format", "display"})
_MUTATORS = frozenset(
    {"setattr", "__setattr__", "map", "filter", "shuffle", "update", "setdefault", "append"}
)
_WRITES_A_MODEL = re.compile(r"export|save|quantize|convert|optimi[sz]e|write|dump|to_onnx|copy|move|rename")
EXPECTS_FAILURE = re.compile(r"(?i)raises|fail|suppress|expect")


def evaluate_call(machine: Machine, node: Node) -> Value:
    callee = field(node, "function")
    if callee.type != "attribute":
        function = present(machine.evaluate(callee))
        return call_value(function, _arguments(machine, node, machine.code(callee)))
    owner, name = field(callee, "object"), field(callee, "attribute")
    receiver = present(machine.evaluate(owner))
    if isinstance(receiver, External | Imported | Instance | Class | Parent):
        function = present(objects.attribute(machine, machine.place(owner), receiver, machine.code(name)))
        if function is UNKNOWN:
            _forget_containers(machine, receiver, machine.code(name))
        return call_value(function, _arguments(machine, node, machine.code(name)))
    call = _arguments(machine, node, machine.code(name))
    if isinstance(receiver, Array) and _changes_in_place(receiver, call.name):
        assignment.assign(machine, owner, Array(receiver.dtype, form=receiver.form))
    call.positional.insert(0, Argument(receiver, machine.place(owner)))
    result = dispatch.call_method(call) or _call_unknown(call)
    if isinstance(result, List) and result.outputs:
        machine.marks.add_value(machine.frame.source, span_of(name), result)
    return result


def _changes_in_place(array: Array, method: str) -> bool:
    if array.form is Form.IMAGE:
        return method in ("thumbnail", "putalpha", "draft")
    return method == "resize" or method.endswith("_")


def _forget_containers(machine: Machine, receiver: Value, method: str) -> None:
    """A method inherited from a class that we cannot see may fill the object's lists and dicts."""
    instance = receiver.receiver if isinstance(receiver, Parent) else receiver
    if (
        isinstance(instance, Instance)
        and method not in instance.slots
        and not method.startswith(("get", "assert"))
    ):
        for value in list(instance.slots.values()):
            if isinstance(value, Dict) or (isinstance(value, List) and not value.row.items):
                escapes.escape(machine, value)


def _arguments(machine: Machine, node: Node, name: str) -> Call:
    call, listed = Call(machine, machine.place(node), name=name), field(node, "arguments")
    for child in [listed] if listed.type == "generator_expression" else parts(listed):
        if child.type == "keyword_argument":
            given = field(child, "value")
            call.keywords[machine.code(field(child, "name"))] = Argument(
                machine.evaluate(given), machine.place(given)
            )
        elif child.type in ("list_splat", "dictionary_splat"):
            _spread(call, child)
        elif call.is_open:
            escapes.escape(machine, machine.evaluate(child))
        else:
            call.positional.append(Argument(machine.evaluate(child), machine.place(child)))
    return call


def _spread(call: Call, node: Node) -> None:
    machine = call.machine
    value, place = present(machine.evaluate(parts(node)[0])), machine.place(node)
    if node.type == "list_splat":
        items = None if call.is_open else containers.iterated(value).items
        call.positional += [Argument(item, place) for item in items or ()]
        call.is_open |= items is None
    elif isinstance(value, Dict):
        entries = value.table.entries
        call.keywords |= {
            str(key): Argument(e.value, e.place or place) for key, e in entries.items() if e.is_certain
        }
        call.is_open |= value.table.is_open or not all(entry.is_certain for entry in entries.values())
    else:
        call.is_open = True


def call_value(callee: Value, call: Call) -> Value:
    match callee:
        case Function():
            return functions.call_function(callee, call)
        case Method(receiver, Function() as function):
            return functions.call_function(function, call.with_receiver(receiver))
        case Method(receiver, str(name)):
            call = call.with_receiver(receiver)
            call.name = name
            return dispatch.call_method(call) or _call_unknown(call)
        case Class():
            return objects.instantiate(callee, call)
        case Instance():
            method = objects.member(callee.of_class, "__call__") or objects.member(callee.of_class, "forward")
            if isinstance(method, Function):
                return functions.call_function(method, call.with_receiver(callee))
        case External(name=name):
            call.name = name.rpartition(".")[2]
            return _call_external(name, call)
    return _call_unknown(call)


def _call_external(name: str, call: Call) -> Value:
    machine, frame = call.machine, call.machine.frame
    if handler := dispatch.FUNCTIONS.get(name):
        return handler(call)
    if name == "builtins.super":
        return (
            Parent(frame.receiver, frame.function.owner)
            if frame.function and frame.function.owner
            else UNKNOWN
        )
    if name in ("importlib.import_module", "pytest.importorskip"):
        return External(module) if (module := text_of(call[0])) else UNKNOWN
    if name == "builtins.setattr" and (attribute := text_of(call[1])):
        objects.set_attribute(machine, call[0], attribute, call[2])
    elif name in ("builtins.exec", "builtins.globals"):
        for variable, value in list(frame.scope.slots.items()):
            if not isinstance(value, External | Imported | Function | Class):
                machine.store.write(frame.scope, variable, UNKNOWN)
    elif name.partition(".")[0] not in _PURE_MODULES or call.name in _MUTATORS:
        return _call_unknown(call)
    return unknown_from(*call.values())


def _call_unknown(call: Call) -> Value:
    values = list(call.values())
    if call.name in _PRINTERS:
        return UNKNOWN
    if _WRITES_A_MODEL.search(call.name):
        _note_written(call, values)
    for value in values:
        if isinstance(value, Function) or (
            isinstance(value, Method) and isinstance(value.function, Function)
        ):
            _call_back(call, value)
        else:
            escapes.escape(call.machine, value)
    return unknown_from(*values)


def _note_written(call: Call, values: list[Value]) -> None:
    """Of the model paths that an exporter or a converter takes, the last is where it writes."""
    paths = [
        value.text for value in values if isinstance(value, String) and value.text.lower().endswith(".onnx")
    ]
    if paths:
        call.machine.trace.written.add(posixpath.basename(paths[-1]))


def _call_back(call: Call, callback: Function | Method) -> None:
    """A function that is handed to unknown code may be called there, with any arguments."""
    machine, blind = call.machine, Call(call.machine, call.place, is_open=True)
    function = callback.function if isinstance(callback, Method) else callback
    if not isinstance(function, Function):
        return
    expects_failure = EXPECTS_FAILURE.search(call.name) is not None
    if expects_failure:
        machine.entered.add(function.place.node)
    if functions.can_enter(machine, function):
        # A lambda is followed here or nowhere. A named function gets its turn after the file has run.
        is_muted = expects_failure or function.place.node.type != "lambda"
        blind = blind.with_receiver(callback.receiver) if isinstance(callback, Method) else blind
        functions.run_perhaps(function, blind, is_muted)
