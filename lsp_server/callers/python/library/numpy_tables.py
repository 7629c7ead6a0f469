"""The functions of NumPy that need no code of their own."""

from lsp_server.callers.array_types import Dtype
from lsp_server.callers.python.array_values import Array, Storage
from lsp_server.callers.python.library import dtypes, numpy, tables
from lsp_server.callers.python.library.arrays import as_array, broadcast
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library.reshaping import axes_of, natural, replaced, symbolic_sizes
from lsp_server.callers.python.library.tables import along, gives, kept, same_rank, same_shape, vector
from lsp_server.callers.python.values import NONE, UNKNOWN, ItemRow, Number, Value, integer_of, number


def _sorted(axis_at: int) -> tables.ShapeRule:
    def rule(call: Invocation, array: Array) -> Array:
        axis = call.get(axis_at, "axis") or number(-1)
        return array if isinstance(axis, Number) else array.shaped((None,) if axis is NONE else None)

    return rule


def _taken(call: Invocation, array: Array) -> Array:
    positions, axis = as_array(call.get(1, "indices")).sizes, call.option(2, "axis")
    if axis is None or positions is None:
        return array.shaped(positions)
    axes, sizes = axes_of(call, axis, len(array.sizes or ())), array.sizes or ()
    return array.shaped((*sizes[: axes[0]], *positions, *sizes[axes[0] + 1 :]) if axes else None)


def _picked(call: Invocation, array: Array) -> Array:
    """`take_along_axis`, whose operands have one rank."""
    positions = as_array(call.get(1, "indices"))
    axes = axes_of(call, call.get(2, "axis") or number(-1), len(positions.sizes or ()))
    if not axes or not positions.sizes:
        return same_rank(call, array.shaped(positions.shape))
    others = array.sizes if len(array.sizes or ()) == len(positions.sizes) else None
    return broadcast(array.shaped(replaced(others or (None,) * len(positions.sizes), axes[0], 1)), positions)


def _paired(call: Invocation, array: Array) -> Array:
    return broadcast(array, as_array(call[1]))


def _as_matrix(_: Invocation, array: Array) -> Array:
    return array if len(array.known_sizes) > 1 else array.shaped(array.shape and array.shape * 2)


def _counted(name: str, rank: int = 1) -> tables.ShapeRule:
    return lambda call, array: array.shaped((tables.size_argument(call, 0, name),) * rank)


def _windows(call: Invocation, array: Array) -> Array:
    window = natural(symbolic_sizes(call, call.get(1, "window_shape")))
    return array.shaped(window and array.shape and (*[None] * len(array.shape), *window))


def _given_shape(name: str) -> tables.ShapeRule:
    return lambda call, array: array.shaped(natural(symbolic_sizes(call, call.get(1, name))))


def _of_spectrum(dtype: Dtype) -> Dtype:
    """NumPy 1 transforms in double precision whatever it is given."""

    def rule(plain: str | None) -> Dtype:
        return None if plain in (None, "float16") else dtypes.promoted(dtypes.of_mean(plain), "complex64")

    return dtypes.each(rule, dtype, legacy=lambda _: "complex128")


def _with_second(dtype: Dtype | None = None) -> Handler:
    def handler(call: Invocation) -> Value:
        first, second = as_array(call[0]), as_array(call[1])
        shape = (None, None) if call.name == "outer" else (None,)
        return Array(dtype or dtypes.promoted(first.dtype, second.dtype), shape)

    return handler


def _from_items(call: Invocation) -> Value:
    """`fromiter` and `fromstring`."""
    if dtypes.adds_axes(call.get(1, "dtype")):
        return UNKNOWN
    return Array(numpy.dtype_argument(call, 1, "float64"), (None,))


def _unique(call: Invocation) -> Value:
    is_plain = len(call.positional) == 1 and not call.keywords and not call.is_open
    return gives(kept, vector)(call) if is_plain else UNKNOWN


def _grids(call: Invocation) -> Value:
    if call.is_open:
        return UNKNOWN
    shape = (None,) * len(call.positional)
    return ItemRow(tuple(Array(as_array(axis).dtype, shape, storage=Storage.UNSURE) for axis in call.rest()))


def _choice(call: Invocation) -> Value:
    size, pool = call.option(1, "size"), as_array(call.get(0, "a"))
    if size is None or pool.shape is None or len(pool.shape) > 1:
        return UNKNOWN
    return Array(pool.dtype if pool.shape else None).shaped(natural(symbolic_sizes(call, size)))


def _identity(call: Invocation) -> Value:
    return Array(numpy.dtype_argument(call, 1, "float64"), natural((integer_of(call.get(0, "n")),) * 2))


METHODS = tables.named(
    "",
    {
        "argsort": gives("int64", _sorted(1)),
        "take": gives(kept, _taken),
        "dot": numpy.FUNCTIONS["numpy.dot"],
    },
)
FUNCTIONS = tables.named(
    "numpy.",
    {
        **METHODS,
        "sort": gives(kept, _sorted(1)),
        "partition": gives(kept, _sorted(2)),
        "argpartition": gives("int64", _sorted(2)),
        "take_along_axis": gives(kept, _picked),
        "roll": gives(kept, same_shape),
        "rot90": gives(kept, same_rank),
        "triu tril": gives(kept, _as_matrix),
        "delete": gives(kept, along(2, None)),
        "insert": gives(kept, along(3, None)),
        "trim_zeros": gives(kept, same_rank),
        "diff": gives(None, along(2, -1)),
        "resize": gives(kept, _given_shape("new_shape")),
        "lib.stride_tricks.as_strided": gives(kept, _given_shape("shape")),
        "lib.stride_tricks.sliding_window_view": gives(kept, _windows),
        "real imag": gives(dtypes.of_magnitude, same_shape),
        "isnan isinf isfinite isin logical_not": gives("bool", same_shape),
        "logical_and logical_or logical_xor isclose": gives("bool", _paired),
        "equal not_equal less less_equal greater greater_equal": gives("bool", _paired),
        "interp": gives("float64", same_shape),
        "digitize": gives("int64", same_shape),
        "searchsorted": gives("int64", same_shape, at=1),
        "flatnonzero": gives("int64", vector),
        "bincount": gives(None, vector),
        "argwhere": gives("int64", lambda _, a: a.shaped((None, None if a.shape is None else len(a.shape)))),
        "hanning hamming blackman bartlett kaiser": gives("float64", _counted("M")),
        "fft.fft fft.ifft fft.rfft": gives(_of_spectrum, along(2, -1)),
        "fft.fft2 fft.ifft2": gives(_of_spectrum, same_rank),
        "fft.irfft": gives(lambda dtype: dtypes.of_magnitude(_of_spectrum(dtype)), along(2, -1)),
        "fft.fftshift fft.ifftshift": gives(kept, same_shape),
        "convolve correlate outer": _with_second(),
        "fromiter fromstring": _from_items,
        "unique": _unique,
        "meshgrid": _grids,
        "identity": _identity,
        "random.choice": _choice,
    },
)
