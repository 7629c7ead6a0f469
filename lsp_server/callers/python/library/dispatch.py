"""Finds the description of a library's function, method or attribute."""

import importlib
import pkgutil
from dataclasses import replace

from lsp_server.callers.linking import HOLE
from lsp_server.callers.python import library
from lsp_server.callers.python.array_values import Array, Form
from lsp_server.callers.python.library import (
    containers,
    images,
    loading,
    numpy,
    numpy_tables,
    options,
    plain_data,
    pointers,
    sessions,
    settings_files,
    strings,
    tokenizing,
    torch,
    unknowns,
    watching,
)
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library.results import use_as_array
from lsp_server.callers.python.library_objects import LibraryObject
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.model_values import FileContent, PortInfo, Session, String
from lsp_server.callers.python.parsing.tree import Place
from lsp_server.callers.python.values import (
    ABOUT_MODEL,
    UNKNOWN,
    Argument,
    Binding,
    Dict,
    List,
    Loaded,
    Method,
    Options,
    Value,
    is_unknown,
    unknown_from,
)

_MODULES = [
    importlib.import_module(name)
    for _, name, _ in pkgutil.iter_modules(library.__path__, f"{library.__name__}.")
    if name != __name__
]
FUNCTIONS: dict[str, Handler] = {
    name: handler for module in _MODULES for name, handler in getattr(module, "FUNCTIONS", {}).items()
}
"""By full name. A module of this package adds to them by having a table of the same name."""
_ARRAY_METHODS = {
    Form.ARRAY: numpy.METHODS | numpy_tables.METHODS | unknowns.ARRAY_METHODS,
    Form.SCALAR: numpy.METHODS,
    Form.TORCH: torch.METHODS,
    Form.IMAGE: images.METHODS,
    Form.ORT_VALUE: sessions.ORT_VALUE_METHODS,
}
_OF_ARRAYS_ALONE = frozenset(
    numpy.METHODS.keys() - {"copy"} | {"shape", "dtype", "ndim", "size", "T", "argsort"}
)


def call_method(call: Invocation) -> Value | None:
    """Calls a method of something that a library made. None when we do not know what the method does."""
    receiver = call[0]
    watching.method_call(call, receiver)
    if isinstance(receiver, Array):
        handler = _ARRAY_METHODS[receiver.form].get(call.name)
        return handler(call) if handler else UNKNOWN
    if is_unknown(receiver):
        return unknowns.call_method(call) or sessions.call_on_unknown(call)
    if call.name in _OF_ARRAYS_ALONE:
        use_as_array(call.machine, call.positional[0].place, receiver, f".{call.name}()")
    match receiver:
        case String():
            handler = (strings.PATH_METHODS if receiver.is_path else strings.STRING_METHODS).get(call.name)
        case List() if call.name == "__len__":
            handler = FUNCTIONS["builtins.len"]
        case List():
            return UNKNOWN if call.name in _OF_ARRAYS_ALONE else containers.call_list_method(call, receiver)
        case tokenizing.BatchEncoding() if value := tokenizing.call_encoding_method(call, receiver):
            return value
        case Dict():
            return containers.call_dict_method(call, receiver)
        case Session(link=None) if link := loading.chosen_link(
            call.machine, call.place, allows_general=False
        ):
            return sessions.call_session_method(call, receiver._replace(link=link))
        case Session():
            return sessions.call_session_method(call, receiver)
        case Binding():
            return sessions.call_binding_method(call, receiver)
        case LibraryObject():
            handler = receiver.of_class.methods.get(call.name)
        case Options():
            handler = options.METHODS.get(call.name)
        case FileContent() if call.name in ("splitlines", "split", "strip"):
            text = call.positional[0]._replace(value=String(HOLE))
            return call_method(replace(call, positional=[text, *call.positional[1:]]))
        case FileContent():
            return receiver if call.name == "read" and len(call.positional) == 1 else UNKNOWN
        case Loaded() if call.name == "SerializeToString":
            return UNKNOWN if receiver.is_lost else FileContent(receiver.path)
        case _:
            return None
    return handler(call) if handler else None


def constant(machine: Machine, place: Place, name: str) -> Value | None:
    """An attribute of a library's module, by its full name."""
    return plain_data.parsed(Invocation(machine, place)) if name in plain_data.ATTRIBUTES else None


def attribute(machine: Machine, place: Place, receiver: Value, name: str) -> Value:
    """An attribute of something that a library made. `place` is that of the receiver."""
    match receiver:
        case Array(form=Form.IMAGE):
            return images.attribute(receiver, name)
        case Array(form=Form.ARRAY) if name == "ctypes":
            return pointers.ctypes_of(receiver)
        case Array(form=Form.TORCH) if name == "data":
            return receiver
        case Array() if receiver.form is not Form.ORT_VALUE:
            return numpy.attribute(receiver, name)
        case String(is_path=True):
            return strings.path_attribute(receiver, name)
        case String() if name == "value":
            # We take the member of an enumeration for its value.
            return receiver
        case PortInfo():
            return sessions.port_attribute(machine.store, receiver, name)
        case List() if name in _OF_ARRAYS_ALONE:
            use_as_array(machine, place, receiver, f".{name}")
            return UNKNOWN
        case tokenizing.BatchEncoding() if value := tokenizing.encoding_attribute(receiver, name):
            return value
        case settings_files.DottedDict() if name in receiver.table.entries:
            return receiver.table.entries[name].value
        case List() | Dict() | Binding() | Options():
            return Method(receiver, name)
        case Session() if name in sessions.METHOD_NAMES:
            return Method(receiver, name)
        case LibraryObject() if name in receiver.of_class.methods:
            return Method(receiver, name)
        case LibraryObject() if name in receiver.of_class.attributes:
            handler: Handler = receiver.of_class.attributes[name]
            return handler(Invocation(machine, place, [Argument(receiver, place)], name=name))
        case Loaded():
            receiver.is_lost |= name in ("graph", "opset_import", "functions")
            return ABOUT_MODEL
    return unknown_from(receiver)


def item_of(machine: Machine, place: Place, receiver: LibraryObject, key: Value) -> Value:
    arguments = [Argument(receiver, place), Argument(key, place)]
    return call_method(Invocation(machine, place, arguments, name="__getitem__")) or UNKNOWN
