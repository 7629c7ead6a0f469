"""The parameters of a ROS node. A launch file often sets them, so a default is only a lead to the model."""

from lsp_server.callers.linking import Trust
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library.strings import trusted
from lsp_server.callers.python.library_objects import LibraryClass, LibraryObject
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.values import UNKNOWN, Value, items_of, text_of

NODE = "rclpy.node.Node"


def _lead(call: Invocation, default: Value | None) -> Value:
    if not isinstance(default, String) or not default.text:
        return UNKNOWN
    return trusted(call.machine.store, default, Trust.ASSUMED)


def _slot(name: Value | None) -> str:
    return f"{NODE}.{text_of(name)}"


def _note(call: Invocation, name: Value | None, default: Value | None) -> Value:
    value = _lead(call, default)
    if text_of(name):
        call.machine.store.write(call.machine.libraries, _slot(name), value)
    return LibraryObject(_PARAMETER, value)


def _declare_several(call: Invocation) -> Value:
    for parameter in items_of(call.get(1, "parameters")) or ():
        name, default, *_ = (*(items_of(parameter) or ()), None, None)
        _note(call, name, default)
    return UNKNOWN


def _get(call: Invocation) -> Value:
    return LibraryObject(_PARAMETER, call.machine.libraries.slots.get(_slot(call.get(0, "name")), UNKNOWN))


_PARAMETER = LibraryClass(
    "a parameter",
    {"get_parameter_value": lambda call: call[0]},
    dict.fromkeys(("value", "string_value"), lambda call: getattr(call[0], "state", UNKNOWN)),
)
NODE_METHODS: dict[str, Handler] = {
    "declare_parameter": lambda call: _note(call, call.get(0, "name"), call.get(1, "value")),
    "declare_parameters": _declare_several,
    "get_parameter": _get,
}
FUNCTIONS: dict[str, Handler] = {
    **{f"{NODE}.{name}": handler for name, handler in NODE_METHODS.items()},
    "rospy.get_param": lambda call: _lead(call, call.get(1, "default")),
}
