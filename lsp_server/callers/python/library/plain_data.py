"""Python data whose content is not known, such as parsed JSON. NumPy never makes float32 of it."""

from lsp_server.callers.linking import HOLE
from lsp_server.callers.python.array_values import Array, one_of
from lsp_server.callers.python.library import dtypes
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library_objects import LibraryClass, LibraryObject
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.values import NONE, UNKNOWN, Cell, Number, Value, items_of

_OF_PRESUMED = one_of(
    {"bool", "int64", *dtypes.FLOATS},
    {"bool", dtypes.LONG, *dtypes.FLOATS},
    {"bool", "int64", "float64"},
    "the method returns arrays and not parsed JSON",
)


class _Presumed(Cell):
    """Data that is taken to be parsed only because of the name of a method."""


def _presumed(call: Invocation) -> Value:
    return LibraryObject(_PLAIN_DATA, _Presumed(call.machine.store.clock))


def parsed(call: Invocation) -> Value:
    """All parts of the data share one cell, which is lost when the code may have put anything into them."""
    return LibraryObject(_PLAIN_DATA, Cell(call.machine.store.clock))


def is_parsed(value: Value | None) -> bool:
    return isinstance(value, LibraryObject) and value.of_class is _PLAIN_DATA


def _part(data: Value) -> Value:
    return data if isinstance(data, LibraryObject) and not data.state.is_lost else UNKNOWN


def _get(call: Invocation) -> Value:
    default = call.get(2, "default") or NONE
    is_plain = default is NONE or isinstance(default, Number) or items_of(default) == ()
    return _part(call[0]) if is_plain else UNKNOWN


def _as_array(data: LibraryObject) -> Array:
    """A single number leaves the dtype of an array that it meets. The choice of bool covers that case."""
    dtype = _OF_PRESUMED if isinstance(data.state, _Presumed) else dtypes.OF_ANY_NUMBER
    return Array(None if data.state.is_lost else dtype)


_PLAIN_DATA = LibraryClass(
    "plain data",
    {"get": _get, **dict.fromkeys(("__getitem__", "values", "copy"), lambda call: _part(call[0]))},
    as_array=_as_array,
    element=_part,
)
TELLING_METHODS: dict[str, Handler] = dict.fromkeys(("json", "get_json", "receive_json"), _presumed)
"""Those of HTTP requests and responses."""
ATTRIBUTES = frozenset({"flask.request.json"})
FUNCTIONS: dict[str, Handler] = {
    **dict.fromkeys(("ast.literal_eval", "flask.request.get_json"), parsed),
    "builtins.input": lambda _: String(HOLE),
}
