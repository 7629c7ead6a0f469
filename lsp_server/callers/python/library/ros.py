"""The parameters of a ROS 2 node. A launch file may set them, so a default is only a lead to the model."""

from dataclasses import replace

from lsp_server.callers.linking import Trust
from lsp_server.callers.python.library.call import Invocation
from lsp_server.callers.python.library_objects import LibraryClass, LibraryObject
from lsp_server.callers.python.values import Value, is_onnx_path, text_of

_PARAMETER = LibraryClass(
    "a parameter",
    {"get_parameter_value": lambda call: call[0]},
    dict.fromkeys(("value", "string_value"), lambda call: call[0].state),
)


def parameter(call: Invocation) -> Value | None:
    """Of a method that a node inherits."""
    if call.name not in ("declare_parameter", "get_parameter") or not (name := text_of(call[0])):
        return None
    store, default = call.machine.store, call.get(1, "value")
    slot = f"ros {id(call.machine.frame.receiver)} {name}"
    if default and is_onnx_path(default):
        path = store.mapped(default, lambda each: replace(each, trust=Trust.ASSUMED))
        store.write(call.machine.libraries, slot, LibraryObject(_PARAMETER, path))
    return call.machine.libraries.slots.get(slot)
