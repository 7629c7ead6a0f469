"""The words in which a table describes a function: a rule for its result's dtype, and one for its shape."""

from collections.abc import Callable, Mapping

from lsp_server.callers.array_types import Dtype, Size
from lsp_server.callers.python.array_values import Array, Form, Storage
from lsp_server.callers.python.library import dtypes
from lsp_server.callers.python.library.arrays import as_array, size_of
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library.numpy import dtype_argument
from lsp_server.callers.python.library.reshaping import axes_of, natural, replaced
from lsp_server.callers.python.values import NONE, UNKNOWN, ItemRow, Value, number

DtypeRule = Callable[[Dtype], Dtype] | Dtype
ShapeRule = Callable[[Invocation, Array], Array]
_SUBJECT_NAMES = ("a", "x", "y", "S", "X", "arr", "data", "input", "src", "image")


def gives(dtype: DtypeRule, shape: ShapeRule, at: int = 0) -> Handler:
    """A function of the array that is argument `at`. A keyword `dtype` overrules the rule for it."""

    def handler(call: Invocation) -> Value:
        array = as_array(call.get(at, *_SUBJECT_NAMES))
        if call.option(None, "out", "output"):
            return UNKNOWN
        result = shape(call, array).cast(
            dtype_argument(call, None, dtype(array.dtype) if callable(dtype) else dtype)
        )
        # Many functions return a scalar where an array of rank 0 would be.
        return UNKNOWN if result.shape == () else result.formed(Form.ARRAY).stored(Storage.UNSURE)

    return handler


def several(*handlers: Handler | Value) -> Handler:
    """A function that returns a tuple."""
    return lambda call: ItemRow(tuple(each(call) if callable(each) else each for each in handlers))


def named(prefix: str, table: Mapping[str, Handler]) -> dict[str, Handler]:
    """Spells out a table whose keys list several names."""
    return {f"{prefix}{name}": handler for names, handler in table.items() for name in names.split()}


def size_argument(call: Invocation, index: int | None, name: str, default: int | None = None) -> Size:
    given = call.get(index, name)
    return (natural((default if given is None else size_of(given),)) or (None,))[0]


def kept(dtype: Dtype) -> Dtype:
    return dtype


def if_float(dtype: Dtype) -> Dtype:
    """For a function that keeps single and double precision. What it makes of the rest is left open."""
    return dtypes.each(lambda plain: plain if plain in ("float32", "float64") else None, dtype)


def same_shape(_: Invocation, array: Array) -> Array:
    return array


def same_rank(_: Invocation, array: Array) -> Array:
    open_sizes = (None,) * len(array.known_sizes)
    return array.led_by(open_sizes) if array.shape is None else array.shaped(open_sizes)


def vector(_: Invocation, array: Array) -> Array:
    return array.shaped((None,))


def along(
    index: int | None, default: int | None, size: Callable[[Invocation], Size] = lambda _: None
) -> ShapeRule:
    """The size changes on the axis that argument `index` gives. Without any axis, the array is flattened."""

    def rule(call: Invocation, array: Array) -> Array:
        axis = call.get(index, "axis") or (NONE if default is None else number(default))
        if axis is NONE:
            return array.shaped((size(call),))
        axes = axes_of(call, axis, len(array.sizes or ()))
        if array.sizes and axes:
            return array.shaped(replaced(array.sizes, axes[0], size(call)))
        # An axis that is not known may be None.
        return array.shaped(None) if axis is UNKNOWN else same_rank(call, array)

    return rule
