"""Enough of torch to follow a tensor as far as its `.numpy()`."""

from dataclasses import replace
from functools import partial

from lsp_server.callers.array_types import Dtype
from lsp_server.callers.linking import HOLE
from lsp_server.callers.python.array_values import Array, Form, Storage
from lsp_server.callers.python.library import dtypes, numpy, pointers, reshaping
from lsp_server.callers.python.library.arrays import as_array, combine, total
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library.reshaping import natural, sizes_of, spread_sizes, subject
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.values import (
    UNKNOWN,
    External,
    ItemRow,
    List,
    Number,
    Value,
    integer_of,
    items_of,
    row_of,
)

_DEFAULT_DTYPE, _FLOAT32 = "torch.default_dtype", External("torch.float32")
_CASTS = {
    "float": "float32",
    "double": "float64",
    "half": "float16",
    "long": "int64",
    "int": "int32",
    "bool": "bool",
    "byte": "uint8",
}


def _tensor(handler: Handler, call: Invocation) -> Value:
    result = handler(call)
    return result.formed(Form.TORCH) if isinstance(result, Array) else result


def default_dtype(machine: Machine) -> Dtype:
    return dtypes.dtype_of(machine.libraries.slots.get(_DEFAULT_DTYPE, _FLOAT32))


def _set_default_dtype(call: Invocation) -> Value:
    settings = call.machine.libraries
    # A path that skips this call keeps the usual default.
    settings.slots.setdefault(_DEFAULT_DTYPE, _FLOAT32)
    call.machine.store.write(settings, _DEFAULT_DTYPE, call[0])
    return UNKNOWN


def _dtype(call: Invocation, default: Dtype) -> Dtype:
    given = call.get(None, "dtype")
    return default if given is None else dtypes.dtype_of(given)


def _filled(call: Invocation) -> Value:
    return Array(_dtype(call, default_dtype(call.machine)), natural(spread_sizes(call, 0, "size")))


def _randint(call: Invocation) -> Value:
    size = call.get(None, "size") or call[len(call.positional) - 1 if call.positional else 0]
    return Array(_dtype(call, "int64"), natural(sizes_of(call, size)))


def _arange(call: Invocation) -> Value:
    are_integers = all(isinstance(bound, Number) and bound.kind is int for bound in call.rest())
    length = natural((integer_of(call[0]) if len(call.positional) == 1 else None,))
    is_plain = are_integers and not call.is_open and not call.keywords.keys() & {"start", "end", "step"}
    return Array(_dtype(call, "int64" if is_plain else None), length if is_plain else (None,))


def _typed(dtype: Dtype, call: Invocation) -> Value:
    """`LongTensor` and its like take numbers as sizes, and a list or an array as data."""
    data = call[0]
    is_data = isinstance(data, List) or (isinstance(data, Array) and bool(data.known_sizes))
    return as_array(data).cast(dtype) if is_data else Array(dtype)


def _from_data(call: Invocation) -> Value:
    """Python's floats become float32, while an array keeps its dtype."""
    array, leaf = subject(call), call[0]
    for _ in array.known_sizes:
        leaf = (items_of(leaf) or (row.element,))[0] if (row := row_of(leaf)) else leaf
    dtype = array.dtype
    if not isinstance(call[0], Array):
        of_floats = default_dtype(call.machine) if isinstance(leaf, Number) else None
        dtype = dtypes.each(lambda plain: of_floats if plain == "float64" else plain, dtype)
        dtype = "int64" if dtype == dtypes.OF_PYTHON[int] else dtype
    return array.cast(_dtype(call, dtype), keeps_values=True)


def _to(call: Invocation) -> Value:
    tensor = subject(call)
    for value in list(call.values())[1:]:
        if isinstance(value, External) and (dtype := dtypes.dtype_of(value)):
            return tensor.cast(dtype, keeps_values=True)
    given = call.positional[1:]
    are_devices = not call.is_open and all(
        isinstance(value, String) or place.code.lower().endswith("device") for value, place in given
    )
    return tensor if call.name == "to" and are_devices and "dtype" not in call.keywords else tensor.cast(None)


def _squeeze(call: Invocation) -> Value:
    """Unlike NumPy, torch leaves alone an axis that is longer than 1."""
    tensor, axis = subject(call), call.get(1, "dim")
    if axis is None:
        return reshaping.squeeze(call)
    axes = reshaping.axes_of(call, axis, len(tensor.shape or ()))
    if not axes or tensor.shape is None or any(tensor.shape[at] is None for at in axes):
        return tensor.shaped(None)
    return tensor.shaped(reshaping.without(tensor.shape, [at for at in axes if tensor.shape[at] == 1]))


def _size(call: Invocation) -> Value:
    shape, axis = numpy.attribute(subject(call), "shape"), call.get(1, "dim")
    if axis is None:
        return shape
    sizes, at = items_of(shape) or (), integer_of(axis)
    return sizes[at] if at is not None and -len(sizes) <= at < len(sizes) else Number(int)


def _view(call: Invocation) -> Value:
    return UNKNOWN if isinstance(call[1], External) else reshaping.reshape(call)


def _joined(handler: Handler, call: Invocation) -> Value:
    """Torch promotes mixed dtypes by other rules than NumPy's."""
    result, row = handler(call), row_of(call[0]) or ItemRow()
    is_mixed = len({as_array(item).dtype for item in row.items or (row.element,)}) > 1
    return result.cast(None) if is_mixed and isinstance(result, Array) else result


def _cast(call: Invocation) -> Value:
    return subject(call).cast(_CASTS[call.name], keeps_values=True)


def _arithmetic(sign: str, call: Invocation) -> Value:
    if call.keywords or len(call.positional) != 2:
        return UNKNOWN
    return combine(sign, subject(call).formed(Form.TORCH), call[1], default_dtype(call.machine))


def _same_floats(call: Invocation) -> Value:
    """An elementwise function. Its further arguments, if they are tensors, may broadcast."""
    tensor = subject(call)
    is_plain = not any(isinstance(value, Array) or value is UNKNOWN for value in [*call.values()][1:])
    return tensor.cast(tensor.dtype if dtypes.is_inexact(tensor.dtype) else None) if is_plain else UNKNOWN


def _mean(call: Invocation) -> Value:
    names = {"dim": "axis", "keepdim": "keepdims"}
    keywords = {names.get(name, name): given for name, given in call.keywords.items()}
    return numpy.METHODS["mean"](replace(call, keywords=keywords))


def _flatten(call: Invocation) -> Value:
    tensor, start = subject(call), integer_of(call.get(1, "start_dim") or Number(int, 0))
    if call.get(2, "end_dim") or start is None or not 0 <= start < len(tensor.shape or ()):
        return tensor.shaped(None)
    shape = tensor.shape or ()
    return tensor.shaped((*shape[:start], reshaping.element_count(shape[start:])))


def _interpolate(call: Invocation) -> Value:
    tensor, size = subject(call), call.option(1, "size")
    sizes = natural(sizes_of(call, size)) if row_of(size) else None
    if sizes is None and tensor.shape:
        sizes = (integer_of(size),) * (len(tensor.shape) - 2)
    return tensor.shaped(sizes and (*(*tensor.known_sizes, None, None)[:2], *sizes))


def _pad(call: Invocation) -> Value:
    """The widths come in pairs, from the last axis backwards."""
    tensor, widths = subject(call), sizes_of(call, call.get(1, "pad"))
    if not tensor.shape or widths is None:
        return tensor.shaped(tensor.shape and (None,) * len(tensor.shape), (None,) * len(tensor.leading))
    sizes = (total([size, *widths[2 * at : 2 * at + 2]]) for at, size in enumerate(tensor.shape[::-1]))
    return tensor.shaped(natural(tuple(sizes)[::-1]))


def cast_unknown(call: Invocation) -> Value:
    """Whatever has a method `float()` or `long()` is a tensor."""
    return _tensor(_cast, call) if len(call.positional) == 1 else UNKNOWN


_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
KEEPING_THE_TYPE = frozenset(f"{name}_" for name in (*_SIGNS, "clamp", "requires_grad"))
"""The methods that work in place, and change neither the dtype nor the shape."""
_SHARED: dict[str, Handler] = {
    **{name: partial(_arithmetic, sign) for name, sign in _SIGNS.items()},
    **dict.fromkeys(("clamp", "clip", "log", "log10", "exp", "sqrt", "abs", "sigmoid", "tanh"), _same_floats),
    "mean": _mean,
    "flatten": _flatten,
    "unsqueeze": reshaping.expand_dims,
    "squeeze": _squeeze,
    "permute": reshaping.transpose,
    "transpose": reshaping.move_axis,
    "reshape": reshaping.reshape,
    "clone": lambda call: subject(call).cast(subject(call).dtype, keeps_values=True),
}
_METHODS: dict[str, Handler] = {
    **_SHARED,
    **dict.fromkeys(("detach", "cpu", "cuda", *KEEPING_THE_TYPE), subject),
    "contiguous": lambda call: subject(call).stored(Storage.PLAIN),
    **dict.fromkeys(_CASTS, _cast),
    **dict.fromkeys(("to", "type"), _to),
    "unsqueeze_": reshaping.expand_dims,
    "squeeze_": _squeeze,
    "view": _view,
    "repeat": reshaping.tile,
    "size": _size,
}
_FUNCTIONS: dict[str, Handler] = {
    **_SHARED,
    **dict.fromkeys(("zeros", "ones", "empty", "rand", "randn"), _filled),
    **dict.fromkeys(("tensor", "as_tensor"), _from_data),
    **dict.fromkeys(
        ("zeros_like", "ones_like", "rand_like", "randn_like"),
        lambda call: subject(call).cast(_dtype(call, subject(call).dtype)),
    ),
    "from_numpy": subject,
    "randint": _randint,
    "Tensor": lambda call: _typed(default_dtype(call.machine), call) if row_of(call[0]) else UNKNOWN,
    "nn.functional.interpolate": _interpolate,
    "nn.functional.pad": _pad,
    "arange": _arange,
    **{f"{name.title()}Tensor": partial(_typed, dtype) for name, dtype in _CASTS.items()},
    "stack": partial(_joined, reshaping.stack),
    "cat": partial(_joined, reshaping.concatenate),
}
METHODS: dict[str, Handler] = {
    **{name: partial(_tensor, handler) for name, handler in _METHODS.items()},
    "numpy": subject,
    "data_ptr": lambda call: pointers.pointer_to(call[0]),
    "tolist": numpy.METHODS["tolist"],
    "item": numpy.METHODS["item"],
}
FUNCTIONS: dict[str, Handler] = {
    **{f"torch.{name}": partial(_tensor, handler) for name, handler in _FUNCTIONS.items()},
    **dict.fromkeys(("torch.set_default_dtype", "torch.set_default_tensor_type"), _set_default_dtype),
    "torch.device": lambda _: String(HOLE),
}
