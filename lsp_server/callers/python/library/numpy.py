"""NumPy's functions, and the methods and attributes of its arrays."""

from collections.abc import Callable
from functools import partial

from lsp_server.callers.array_types import Dtype, choices_of
from lsp_server.callers.python.array_values import MOST_RANK, Array, Form, Storage
from lsp_server.callers.python.library import dtypes, plain_data, reshaping
from lsp_server.callers.python.library.arrays import (
    as_array,
    broadcast,
    combine,
    matrix_product,
    number_of,
    row_like,
    settled,
    size_of,
)
from lsp_server.callers.python.library.call import Handler, Invocation, require_numbers
from lsp_server.callers.python.library.reshaping import (
    axes_of,
    element_count,
    natural,
    sizes_of,
    subject,
    symbolic_sizes,
)
from lsp_server.callers.python.values import (
    FLOAT,
    INTEGER,
    UNKNOWN,
    External,
    ItemRow,
    List,
    Number,
    Value,
    integer_of,
    number,
)

GENERATOR = External("numpy.random.Generator")
_INT = External("builtins.int")


def dtype_argument(call: Invocation, index: int | None, default: Dtype) -> Dtype:
    given = call.option(index, "dtype")
    if not given:
        return default
    return dtypes.OF_PYTHON[int] if given == _INT else dtypes.dtype_of(given)


def _typed(call: Invocation, index: int, array: Array) -> Array:
    """The array, with the dtype that the call asks for."""
    if dtypes.adds_axes(call.option(index, "dtype")):
        return Array(leading=array.known_sizes)
    dtype = dtype_argument(call, index, array.dtype)
    return array if dtype and dtype == array.dtype else array.cast(dtype, keeps_values=True)


def _convert(call: Invocation) -> Value:
    array = _typed(call, 1, as_array(call.get(0, "object", "a"))).with_symbols()
    if call.name == "ascontiguousarray":
        array = array.stored(Storage.PLAIN)
    elif (
        call.name in ("asfortranarray", "require")
        or call.get(None, "order")
        or (call.name == "array" and array.storage is Storage.GAPPED)
    ):
        array = array.stored(Storage.UNSURE)
    least = call.get(None, "ndmin") or Number(int, int(call.name in ("ascontiguousarray", "asfortranarray")))
    rank = integer_of(least)
    if rank is not None and rank <= len(array.known_sizes):
        return array
    if rank is None or array.sizes is None or rank > MOST_RANK:
        return array.shaped(None)
    return array.shaped((1,) * (rank - len(array.sizes)) + array.sizes)


def astype(call: Invocation) -> Value:
    array = given if isinstance(given := call[0], Array) else Array()
    result = _typed(call, 1, array.cast(None, keeps_values=True))
    return result.stored(Storage.UNSURE) if call.get(2, "order") else result


def _scalar_type(call: Invocation) -> Value:
    return settled(as_array(call[0]).cast(dtypes.named(call.name), keeps_values=True))


def _filled(call: Invocation) -> Value:
    array = Array("float64").shaped(natural(symbolic_sizes(call, call.get(0, "shape"))))
    if call.name == "full":
        return _typed(call, 2, array.cast(as_array(call.get(1, "fill_value")).dtype))
    return _typed(call, 1, array)


def _filled_like(call: Invocation) -> Value:
    array = subject(call)
    array = array.cast(dtype_argument(call, 2 if call.name == "full_like" else 1, array.dtype))
    shape = call.option(None, "shape")
    return array if shape is None else array.shaped(natural(sizes_of(call, shape)))


def _arange(call: Invocation) -> Value:
    bounds = call.rest()[:3]
    require_numbers(call.machine, call.place, ItemRow(tuple(bounds)))
    if not bounds or call.keywords.keys() - {"dtype"}:
        return Array(dtype_argument(call, 3, None), (None,))
    integers = [known for bound in bounds if (known := integer_of(bound)) is not None]
    is_counted = len(integers) == len(bounds) and integers[2:] != [0]
    dtype = dtypes.promoted_all([dtypes.OF_PYTHON[int], *(as_array(bound).dtype for bound in bounds)])
    length = len(range(*integers)) if is_counted else size_of(bounds[0]) if len(bounds) == 1 else None
    return Array(dtype_argument(call, 3, dtype)).shaped((length,))


def _linspace(call: Invocation) -> Value:
    if not isinstance(call[0], Number) or not isinstance(call[1], Number) or call.get(4, "retstep"):
        return UNKNOWN
    return Array(
        dtype_argument(call, 5, "float64"), natural((integer_of(call.get(2, "num") or Number(int, 50)),))
    )


def _eye(call: Invocation) -> Value:
    rows = call.get(0, "N")
    return Array(
        dtype_argument(call, 3, "float64"), natural((integer_of(rows), integer_of(call.get(1, "M") or rows)))
    )


def _from_buffer(call: Invocation) -> Value:
    return _typed(call, 1, Array("float64", (None,)))


def _from_text(call: Invocation) -> Value:
    """With `dtype=None` or with names, the columns decide."""
    given = call.get(1, "dtype")
    return UNKNOWN if call.get(None, "names") else Array(dtypes.dtype_of(given) if given else "float64")


def _if_inexact(dtype: Dtype) -> Dtype:
    """What rounding makes of integers differs between versions of NumPy."""
    return dtype if dtypes.is_inexact(dtype) else None


def _random_spread(call: Invocation) -> Value:
    if not call.positional and not call.is_open:
        return FLOAT
    return Array("float64", None if call.is_open else natural(sizes_of(call, ItemRow(tuple(call.rest())))))


def _random(size_at: int, default: str, call: Invocation) -> Value:
    size = call.option(size_at, "size")
    if size is None:
        return UNKNOWN
    return Array(dtype_argument(call, size_at + 1, default), natural(sizes_of(call, size)))


def _elementwise(result_dtype: Callable[[Dtype], Dtype], call: Invocation) -> Value:
    array = subject(call)
    if call.get(None, "out") or (array.dtype and not dtypes.is_of_kind(array.dtype, "iuf")):
        return UNKNOWN
    return settled(array.cast(dtype_argument(call, None, result_dtype(array.dtype))))


def _magnitude(call: Invocation) -> Value:
    array = subject(call)
    dtype = dtype_argument(call, None, dtypes.of_magnitude(array.dtype))
    return UNKNOWN if call.get(1, "out") else settled(array.cast(dtype))


def _binary(operator: str, call: Invocation) -> Value:
    result = combine(operator, call[0], call[1])
    if not isinstance(result, Array) or call.get(2, "out"):
        return UNKNOWN
    return result.cast(dtype_argument(call, None, result.dtype))


def _clip(call: Invocation) -> Value:
    result: Value = subject(call)
    bounds = call.option(1, "a_min", "min"), call.option(2, "a_max", "max")
    # Python's numbers adapt to the dtype of all the others.
    for bound in sorted(filter(None, bounds), key=lambda bound: isinstance(bound, Number)):
        result = combine("+", result, bound)
    return UNKNOWN if call.get(3, "out", "dtype") else result


def _where(call: Invocation) -> Value:
    result = combine("+", call[1], call[2])
    if len(call.positional) != 3 or not isinstance(result, Array):
        return UNKNOWN
    return broadcast(result, subject(call))


def _reduce(result_dtype: Callable[[Dtype], Dtype], axis_at: int, call: Invocation) -> Value:
    array, wanted = subject(call), call.option(axis_at, "axis")
    keeps = call.get(None, "keepdims") or Number(bool, False)
    if (
        len(call.positional) > axis_at + 1
        or call.get(None, "out")
        or array.dtype in ("complex64", "complex128")
    ):
        return UNKNOWN
    array = array.cast(dtype_argument(call, None, result_dtype(array.dtype)))
    if not isinstance(keeps, Number) or keeps.value is None:
        return array.shaped(None)
    if wanted is None and not keeps.value:
        return settled(array.shaped(()))
    shape = array.sizes or ()
    axes = list(range(len(shape))) if wanted is None else axes_of(call, wanted, len(shape))
    if array.shape is None or axes is None:
        return array.shaped(None)
    if keeps.value:
        return settled(array.shaped(tuple(1 if axis in axes else size for axis, size in enumerate(shape))))
    return settled(array.shaped(reshaping.without(shape, axes)))


def _accumulate(call: Invocation) -> Value:
    array, axis = subject(call), call.option(1, "axis")
    array = array.cast(dtype_argument(call, 2, dtypes.of_sum(array.dtype)))
    if axis is None:
        return array.shaped((element_count(array.shape),))
    return array if array.shape and integer_of(axis) is not None else array.shaped(None)


def _to_python(call: Invocation) -> Value:
    """`tolist` and `item`."""
    array = subject(call)
    kinds = {"f": float, "iu": int, "b": bool}
    kind = next((kind for letters, kind in kinds.items() if dtypes.is_of_kind(array.dtype, letters)), None)
    value: Value = Number(kind) if kind else UNKNOWN
    if call.name == "item":
        return value
    # Numbers of that size make an array of uint64 again.
    if array.dtype and "uint64" in choices_of(array.dtype).names:
        return UNKNOWN
    if array.sizes is None or 0 in array.sizes:
        # An array of unknown dtype may hold objects, such as other arrays.
        return plain_data.parsed(call) if kind else UNKNOWN
    for size in reversed(array.sizes):
        row = ItemRow((value,) * size) if isinstance(size, int) and size <= 16 else ItemRow(None, value)
        # Only the innermost lists are described as arrays, since the items of the others can change.
        if kind and row.items is None and not isinstance(value, List):
            line = array.shaped((size,), storage=Storage.PLAIN).formed(Form.ARRAY)
            row = row_like(line.cast(dtypes.OF_PYTHON[kind], keeps_values=True), value)
        value = call.machine.store.new_list(row)
    return value


def attribute(array: Array, name: str) -> Value:
    match name:
        case "shape":
            return (
                ItemRow(None, INTEGER) if array.sizes is None else ItemRow(tuple(map(number_of, array.sizes)))
            )
        case "ndim":
            return number(None if array.shape is None else len(array.shape))
        case "dtype" if isinstance(array.dtype, str):
            return External(f"{'torch' if array.form is Form.TORCH else 'numpy'}.{array.dtype}")
        case "size" if array.form is not Form.TORCH:
            return number(element_count(array.shape))
        case "T":
            return array if array.shape == () else reshaping.reversed_axes(array)
        case "real" | "imag":
            return array.cast(dtypes.of_magnitude(array.dtype)).stored(Storage.UNSURE)
    return UNKNOWN


def _dtype_object(call: Invocation) -> Value:
    dtype = dtypes.dtype_of(call[0])
    return External(f"numpy.{dtype}") if dtype else call[0] if dtypes.adds_axes(call[0]) else UNKNOWN


def _each(names: str, handler: Handler) -> dict[str, Handler]:
    return dict.fromkeys(names.split(), handler)


METHODS: dict[str, Handler] = {
    "astype": astype,
    "copy": reshaping.unchanged,
    "reshape": reshaping.reshape,
    "transpose": reshaping.transpose,
    "swapaxes": reshaping.move_axis,
    "squeeze": reshaping.squeeze,
    "repeat": reshaping.repeat,
    "clip": _clip,
    **_each("cumsum cumprod", _accumulate),
    "round": partial(_elementwise, lambda dtype: dtype),
    **_each("flatten ravel", reshaping.flatten),
    **_each("tolist item", _to_python),
    **_each("max min", partial(_reduce, lambda dtype: dtype, 1)),
    **_each("mean std var", partial(_reduce, dtypes.of_mean, 1)),
    **_each("sum prod", partial(_reduce, dtypes.of_sum, 1)),
    **_each("argmax argmin", partial(_reduce, lambda _: "int64", 1)),
    **_each("any all", partial(_reduce, lambda _: "bool", 1)),
}
_RANDOM: dict[str, Handler] = {
    **_each("rand randn", _random_spread),
    **_each("random random_sample ranf sample standard_normal", partial(_random, 0, "float64")),
    **_each("uniform normal", partial(_random, 2, "float64")),
    "randint": partial(_random, 2, dtypes.LONG),
    "integers": partial(_random, 2, "int64"),
    **_each("default_rng RandomState", lambda _: GENERATOR),
}
_OPERATORS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "true_divide": "/",
    "power": "**",
    "mod": "%",
    "floor_divide": "//",
}
_TOP_LEVEL: dict[str, Handler] = {
    **METHODS,
    **{name: partial(_binary, operator) for name, operator in _OPERATORS.items()},
    **_each("maximum minimum", partial(_binary, "+")),
    **_each("array asarray asanyarray ascontiguousarray asfortranarray require", _convert),
    **_each("zeros ones empty ndarray full", _filled),
    **_each("zeros_like ones_like empty_like full_like", _filled_like),
    **_each(" ".join(dtypes.NUMERIC) + " bool_ half single double intc", _scalar_type),
    **_each("flip fliplr flipud", lambda call: settled(subject(call).stored(Storage.UNSURE))),
    **_each("negative square around nan_to_num sign", METHODS["round"]),
    **_each("abs absolute", _magnitude),
    **_each(
        "sqrt exp expm1 log log2 log10 log1p sin cos tan tanh arctan deg2rad",
        partial(_elementwise, dtypes.of_float_function),
    ),
    **_each("moveaxis rollaxis", reshaping.move_axis),
    **_each("concatenate concat vstack hstack column_stack dstack", reshaping.concatenate),
    **_each("atleast_1d atleast_2d", reshaping.at_least),
    **_each("frombuffer fromfile", _from_buffer),
    **_each("amax amin nanmax nanmin", METHODS["max"]),
    **_each("median nanmean nanstd", METHODS["mean"]),
    **_each("split array_split", reshaping.split),
    **_each("loadtxt genfromtxt", _from_text),
    **_each("floor ceil trunc rint", partial(_elementwise, _if_inexact)),
    **_each(
        "matmul dot",
        lambda call: UNKNOWN if call.keywords or call.rest(2) else matrix_product(call[0], call[1]),
    ),
    "append": reshaping.append,
    "copy": lambda call: subject(call).cast(subject(call).dtype, keeps_values=True),
    "reshape": reshaping.reshape_function,
    "linalg.norm": partial(_reduce, dtypes.of_mean, 2),
    "arange": _arange,
    "linspace": _linspace,
    "eye": _eye,
    "where": _where,
    "dtype": _dtype_object,
    "expand_dims": reshaping.expand_dims,
    "stack": reshaping.stack,
    "pad": reshaping.pad,
    "tile": reshaping.tile,
    **_each("shape ndim", lambda call: attribute(subject(call), call.name)),
    "broadcast_to": lambda call: subject(call).shaped(
        natural(symbolic_sizes(call, call.get(1, "shape"))), storage=Storage.UNSURE
    ),
}
FUNCTIONS: dict[str, Handler] = {
    **{f"numpy.{name}": handler for name, handler in _TOP_LEVEL.items()},
    **{
        f"{owner}.{name}": handler
        for owner in ("numpy.random", GENERATOR.name)
        for name, handler in _RANDOM.items()
    },
}
