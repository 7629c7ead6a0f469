"""Calls: of the user's code, of libraries that we describe, and of everything else."""

import posixpath
import re
from dataclasses import replace
from functools import partial

from tree_sitter import Node

from lsp_server.base.records import new_tuple
from lsp_server.callers.python.array_values import Array, Form
from lsp_server.callers.python.interpreter import (
    alternatives,
    assignment,
    escapes,
    functions,
    loops,
    objects,
    provenance,
    skipping,
    validation,
)
from lsp_server.callers.python.library import (
    containers,
    dispatch,
    loading,
    ros,
    sessions,
    tokenizing,
    torch,
    watching,
)
from lsp_server.callers.python.library.call import Invocation
from lsp_server.callers.python.library_objects import LibraryObject
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.model_values import Session, String
from lsp_server.callers.python.parsing.tree import Place, field, parts
from lsp_server.callers.python.survey import WRITES_A_MODEL
from lsp_server.callers.python.values import (
    UNKNOWN,
    Argument,
    Binding,
    Callees,
    Class,
    Dict,
    External,
    Function,
    Imported,
    Instance,
    ItemRow,
    List,
    Method,
    Parent,
    Partial,
    Value,
    function_in,
    is_onnx_path,
    is_unknown,
    present,
    text_of,
    unknown_from,
)

_PURE_MODULES = frozenset(
    {"builtins", "numpy", "cv2", "PIL", "math", "logging", "pprint", "json", "matplotlib"}
)
_COPIERS = frozenset({"copy", "copy2", "copyfile", "move", "rename", "replace", "symlink", "urlretrieve"})
"""Functions whose second argument is a file that they write."""
_PRINTERS = frozenset({"debug", "info", "warning", "error", "exception", "log", "write", "format", "display"})
_MUTATORS = frozenset(
    {"setattr", "__setattr__", "map", "filter", "shuffle", "update", "setdefault", "append"}
)
_FORWARDERS = {"to_thread": 0, "run_in_threadpool": 0, "submit": 1, "run_in_executor": 2}
"""What calls a function on another thread, by the function's place among the arguments."""
_NAMESPACES = frozenset({External, Imported, Instance, Class, Parent})
_MOST_MAPPED = 16
EXPECTS_FAILURE = re.compile(r"(?i)raises|fail|suppress|expect")


def evaluate_call(machine: Machine, node: Node) -> Value:
    callee = field(node, "function")
    if callee.type != "attribute":
        function = present(machine.evaluate(callee))
        return call_value(function, _arguments(machine, node, machine.code(callee)))
    owner, name = field(callee, "object"), field(callee, "attribute")
    place, method = machine.place(owner), machine.code(name)
    if method == "update" and place.code == "self.__dict__":
        return objects.update_attributes(machine.evaluate(parts(owner)[0]), _arguments(machine, node, method))
    receiver = present(machine.evaluate(owner))
    if type(receiver) in _NAMESPACES:
        function = present(objects.attribute(machine, place, receiver, method))
        if function is UNKNOWN:
            _forget_containers(machine, receiver, method)
        return call_value(function, _arguments(machine, node, method))
    call = _arguments(machine, node, method)
    call.positional.insert(0, new_tuple(Argument, (receiver, place)))
    result = _call_method(call)
    if isinstance(receiver, Array) and _changes_in_place(receiver, call.name):
        machine.reshaped[id(receiver)] = receiver
        # The methods of torch that work in place return their tensor.
        is_returned = isinstance(result, Array) and result is not receiver and call.name.endswith("_")
        assignment.assign(
            machine, owner, result if is_returned else Array(receiver.dtype, form=receiver.form)
        )
    if isinstance(result, List) and result.outputs:
        machine.marks.add_value(machine.frame.source, name.byte_range, result)
    return result


def _call_method(call: Invocation) -> Value:
    if isinstance(call[0], (String, Array)):
        return alternatives.call_across(_call_any_method, call)
    if call.name in sessions.METHOD_NAMES:
        _share_session(call)
    first_site = len(sites := call.machine.trace.sites)
    result = _call_any_method(call)
    if len(sites) > first_site and (isinstance(call[0], Session | Binding) or is_unknown(call[0])):
        alternatives.feed_each_side(dispatch.call_method, call, first_site)
    return result


def _call_any_method(call: Invocation) -> Value:
    return dispatch.call_method(call) or _call_unknown(call)


def _share_session(call: Invocation) -> None:
    """Notes the session for a look at the call's own file, or takes the one that a caller brought."""
    machine, receiver, key = call.machine, call[0], (call.place.source.text.path, call.place.span)
    link = receiver.link if isinstance(receiver, Session) else None
    if call.place.source is not machine.source:
        if link and isinstance(receiver, Session):
            machine.served.setdefault(key, receiver)
    elif key in machine.given:
        call.positional[0] = call.positional[0]._replace(value=machine.given[key])
    elif call.name in sessions.RUNS and len(call.positional) + len(call.keywords) > 1:
        machine.is_given_models |= not (link and link.is_firm) and (
            isinstance(receiver, Session) or is_unknown(receiver)
        )


def _changes_in_place(array: Array, method: str) -> bool:
    if array.form is Form.IMAGE:
        return method in ("thumbnail", "putalpha", "draft")
    return method == "resize" or (method.endswith("_") and method not in torch.KEEPING_THE_TYPE)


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


def _arguments(machine: Machine, node: Node, name: str) -> Invocation:
    source, listed = machine.frame.source, field(node, "arguments")
    call = Invocation(machine, new_tuple(Place, (source, node)), [], {}, False, name)
    for child in [listed] if listed.type == "generator_expression" else parts(listed):
        if (kind := child.type) == "keyword_argument":
            call.keywords[source[field(child, "name")]] = _argument(machine, field(child, "value"))
        elif kind in ("list_splat", "dictionary_splat"):
            _spread(call, child)
        elif call.is_open:
            escapes.escape(machine, machine.evaluate(child))
        else:
            call.positional.append(_argument(machine, child))
    return call


def _argument(machine: Machine, node: Node) -> Argument:
    return new_tuple(Argument, (machine.evaluate(node), new_tuple(Place, (machine.frame.source, node))))


def _spread(call: Invocation, node: Node) -> None:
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
        call.is_open |= not value.table.is_exact
    else:
        call.is_open = True


def call_value(callee: Value, call: Invocation) -> Value:
    match callee:
        case External():
            call.name = callee.name.rpartition(".")[2]
            return _call_external(callee.name, call)
        case Function():
            return functions.call_function(callee, call)
        case Method(receiver, Function() as function):
            return functions.call_function(function, call.with_receiver(receiver))
        case Method(Instance() as instance, "__init__"):
            session = _call_external("onnxruntime.InferenceSession", replace(call, name="InferenceSession"))
            call.machine.store.mutate(instance, session, objects.SESSION)
            return UNKNOWN
        case Method(Instance() as instance, "model_dump"):
            return validation.dumped(instance, call)
        case Method(Class() as of_class, "model_validate"):
            return validation.from_mapping(of_class, call[0], call)
        case Method(receiver, str(name)):
            call = call.with_receiver(receiver)
            call.name = name
            return _call_method(call)
        case Callees(options):
            # What picks the function may be what picks its arguments, so only the results are taken.
            with call.machine.muted():
                results = call.machine.values_of([partial(_call_aside, each, call) for each in options])
            return call.machine.store.join_all(results)
        case Partial():
            positional = [argument for name, argument in callee.arguments if name is None] + call.positional
            keywords = {name: argument for name, argument in callee.arguments if name} | call.keywords
            return call_value(callee.callee, replace(call, positional=positional, keywords=keywords))
        case LibraryObject():
            return call_value(Method(callee, "__call__"), call)
        case Class():
            return objects.instantiate(callee, call)
        case Instance():
            method = objects.member(callee.of_class, "__call__") or objects.member(callee.of_class, "forward")
            if isinstance(method, Function):
                return functions.call_function(method, call.with_receiver(callee))
    return _call_unknown(call)


def _call_aside(callee: Function | Method, call: Invocation) -> Value:
    """A call that leaves the function its own turn, as one that nothing calls."""
    entered = set(call.machine.entered)
    result = call_value(callee, call)
    call.machine.entered &= entered
    return result


def _call_external(name: str, call: Invocation) -> Value:
    machine, frame = call.machine, call.machine.frame
    watching.external_call(name, call)
    if call.name in ("len", "shape", "size", "ndim") and isinstance(measured := call[0], Array):
        machine.store.choices.note_measured(measured)
    if handler := dispatch.FUNCTIONS.get(name):
        return handler(call) if call.name == "chdir" else alternatives.call_across(handler, call)
    if name == "functools.partial" and call.positional and not call.is_open:
        return Partial(call[0], (*((None, given) for given in call.positional[1:]), *call.keywords.items()))
    if name == "builtins.map" and len(call.positional) == 2 and functions.is_consumed_at_once(call):
        with machine.inside(frame, functions.lazy_route(machine, call.place)):
            return _map(call)
    if name == "builtins.getattr" and (attribute := text_of(call[1])):
        asked = machine, call.positional[0].place, call[0], attribute
        return (
            objects.attribute(*asked) if len(call.positional) == 2 else objects.attribute_or(*asked, call[2])
        )
    if name == objects.NEW and isinstance(of_class := call[0], Class):
        return objects.blank(machine, of_class)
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
        escapes.forget_variables(machine)
    elif name.partition(".")[0] not in _PURE_MODULES or call.name in _MUTATORS:
        return _call_unknown(call)
    return unknown_from(*call.values())


def _map(call: Invocation) -> Value:
    machine, row = call.machine, containers.iterated(call[1])

    def apply(item: Value) -> Value:
        return call_value(call[0], Invocation(machine, call.place, [call.positional[1]._replace(value=item)]))

    if row.items is not None and len(row.items) <= _MOST_MAPPED:
        return machine.store.new_series(ItemRow(tuple(map(apply, row.items))))
    results = []

    def turn() -> bool:
        results.append(apply(machine.store.element_of(row)))
        return True

    if not (row.items or row.is_filled):
        machine.route = provenance.within_loop(machine, call.positional[1].place.node)
    loops.repeat(machine, turn)
    return machine.store.new_series(ItemRow(None, results[-1]))


def _call_unknown(call: Invocation) -> Value:
    if (at := _FORWARDERS.get(call.name)) is not None and isinstance(call[at], Function | Method | Partial):
        call_value(call[at], replace(call, positional=call.positional[at + 1 :], name=""))
        return UNKNOWN
    values = call.values()
    if call.name in _PRINTERS:
        return UNKNOWN
    if call.name == "chdir":
        call.machine.linker.change_folder(None)
    # Of the model paths that an exporter or a converter takes, the last is where it writes.
    if WRITES_A_MODEL.search(call.name) and (paths := [*filter(is_onnx_path, values)]):
        call.machine.trace.written.add(posixpath.basename(paths[-1].text))
    if call.name in _COPIERS and isinstance(target := call.get(1, "dst", "filename"), String):
        call.machine.trace.written.add(posixpath.basename(target.text))
    outer = call.place.node.parent if len(values) == 1 and isinstance(values[0], Instance) else None
    is_only_run = outer is not None and outer.type == "expression_statement"
    for value in values:
        escapes.hand_to_library(call.machine, value, is_only_run)
        if function := function_in(value):
            _call_back(call, function, value.callee if isinstance(value, Partial) else value)
    guess = ros.parameter(call) or loading.fetched_path(call) or tokenizing.call_unknown(call)
    return guess or unknown_from(*values)


def _call_back(call: Invocation, function: Function, callback: Value) -> None:
    """A function that is handed to unknown code may be called there, with any arguments."""
    machine, blind = call.machine, Invocation(call.machine, call.place, is_open=True)
    if isinstance(callback, Method):
        blind = blind.with_receiver(callback.receiver)
    expects_failure = EXPECTS_FAILURE.search(call.name) is not None
    if expects_failure:
        machine.entered.add(function.place.node)
    if skipping.can_enter(machine, function):
        # A lambda is followed here or nowhere. A named function gets its turn after the file has run.
        functions.run_perhaps(function, blind, expects_failure or function.place.node.type != "lambda")
    elif function.place.node not in machine.active:
        skipping.pass_over(function, blind)
