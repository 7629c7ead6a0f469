"""The address of an array, as I/O binding takes it."""

from lsp_server.callers.python.array_values import Array
from lsp_server.callers.python.library_objects import LibraryClass, LibraryObject
from lsp_server.callers.python.values import Value

_POINTER = LibraryClass("an address")
_CTYPES = LibraryClass("ctypes", attributes={"data": lambda call: pointer_to(call[0].state)})


def pointer_to(array: Value) -> Value:
    """What `tensor.data_ptr()` and `array.ctypes.data` give."""
    return LibraryObject(_POINTER, array)


def ctypes_of(array: Array) -> Value:
    return LibraryObject(_CTYPES, array)


def array_at(pointer: Value | None) -> Array | None:
    return pointer.state if isinstance(pointer, LibraryObject) and pointer.of_class is _POINTER else None
