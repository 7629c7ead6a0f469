"""The functions that rearrange arrays. NumPy, its array methods and torch share them."""

from collections.abc import Sequence
from itertools import combinations
from math import prod
from typing import TypeVar

from lsp_server.callers.array_types import Shape, Size, Sizes, plain_shape
from lsp_server.callers.python.array_values import MOST_RANK, Array, Form, Storage, with_ranks
from lsp_server.callers.python.library import dtypes
from lsp_server.callers.python.library.arrays import as_array, common_shape, size_of, stacked, total
from lsp_server.callers.python.library.call import Invocation, require_numbers
from lsp_server.callers.python.model_values import DynamicDim
from lsp_server.callers.python.values import Argument, ItemRow, Number, Value, integer_of, items_of, row_of

_MOST_SIZE = 1 << 62
_Size = TypeVar("_Size", bound=Size)


def subject(call: Invocation) -> Array:
    """The array that a call works on. A tensor of torch's stays one only under its own methods."""
    return as_array(call.get(0, "a", "x", "array", "input"))


def sizes_of(call: Invocation, value: Value | None) -> Shape | None:
    """A size, or a sequence of them. Negative ones are kept."""
    sizes = symbolic_sizes(call, value)
    return None if sizes is None else plain_shape(sizes)


def symbolic_sizes(call: Invocation, value: Value | None) -> Sizes | None:
    require_numbers(call.machine, call.place, value)
    if isinstance(value, Number | DynamicDim) or (isinstance(value, Array) and value.shape == ()):
        return (size_of(value),)
    items = items_of(value)
    return tuple(map(size_of, items)) if items is not None and len(items) <= MOST_RANK else None


def spread_sizes(call: Invocation, start: int, *names: str) -> Shape | None:
    """Sizes that come either as one sequence or as separate arguments."""
    return sizes_of(call, _spread(call, start, *names))


def _spread(call: Invocation, start: int, *names: str) -> Value | None:
    rest = call.rest(start)
    return None if call.is_open else ItemRow(tuple(rest)) if len(rest) > 1 else call.get(start, *names)


def axes_of(call: Invocation, value: Value | None, rank: int) -> list[int] | None:
    if (only := integer_of(value)) is not None:
        return [only % rank] if -rank <= only < rank else None
    axes = sizes_of(call, value)
    if axes is None or any(axis is None or not -rank <= axis < rank for axis in axes):
        return None
    return [axis % rank for axis in axes if axis is not None]


def element_count(shape: Shape | None) -> int | None:
    if shape is None or None in shape:
        return None
    count = prod(size or 0 for size in shape)
    return count if count < _MOST_SIZE else None


def reshape(call: Invocation) -> Array:
    return _reshaped(call, _spread(call, 1, "shape", "newshape"))


def reshape_function(call: Invocation) -> Array:
    """Unlike the method, it takes one sequence, and then the order."""
    return _reshaped(call, call.get(1, "shape", "newshape"))


def _reshaped(call: Invocation, wanted: Value | None) -> Array:
    array, sizes = subject(call), symbolic_sizes(call, wanted)
    if sizes is None:
        return array.shaped(None)
    is_free = [isinstance(size, int) and size < 0 for size in sizes]
    whole = _count(array.sizes)
    others = _count(tuple(size for size, free in zip(sizes, is_free, strict=True) if not free))
    rest = whole if others == 1 else None
    if isinstance(whole, int) and isinstance(others, int) and others and whole % others == 0:
        rest = whole // others
    return array.shaped(tuple(rest if free else size for size, free in zip(sizes, is_free, strict=True)))


def _count(sizes: Sizes | None) -> Size:
    long = [size for size in sizes or () if size != 1]
    return None if sizes is None else long[0] if len(long) == 1 else element_count(plain_shape(sizes))


def flatten(call: Invocation) -> Array:
    array = subject(call)
    return array.shaped((_count(array.sizes),), storage=Storage.PLAIN)


def permuted(array: Array, order: Sequence[int]) -> Array:
    sizes = (*(array.sizes or array.leading), *[None] * len(order))
    moved = [(sizes[one], sizes[other]) for one, other in combinations(order, 2) if one > other]
    moved = [pair for pair in moved if 1 not in pair]
    is_sure = array.shape is not None and array.storage is Storage.PLAIN and 0 not in sizes
    is_strided = is_sure and any(isinstance(size, int) for pair in moved for size in pair)
    storage = Storage.PERMUTED if is_strided else Storage.UNSURE if moved else array.storage
    return array.shaped(tuple(sizes[axis] for axis in order), storage=storage)


def reversed_axes(array: Array) -> Array:
    if array.shape is None:
        return array.led_by((None,) * len(array.leading), Storage.UNSURE)
    return permuted(array, range(len(array.shape))[::-1])


def transpose(call: Invocation) -> Array:
    array = subject(call)
    if call.option(1, "axes", "dims") is None:
        return reversed_axes(array)
    wanted = _spread(call, 1, "axes", "dims")
    rank = len(sizes_of(call, wanted) or ())
    if not rank or (array.shape is not None and len(array.shape) != rank):
        return array.shaped(None, storage=Storage.UNSURE)
    order = axes_of(call, wanted, rank)
    return permuted(array, order) if order else array.shaped((None,) * rank, storage=Storage.UNSURE)


def move_axis(call: Invocation) -> Array:
    """`swapaxes`, `moveaxis` and `rollaxis`."""
    array = subject(call)
    named = [axis for at in (1, 2) if (axis := integer_of(call[at])) is not None and axis >= 0]
    array = with_ranks(array, lambda rank: rank > max(named, default=-1) or call.name == "rollaxis")
    if array.shape is None:
        return array.led_by((None,) * len(array.leading), Storage.UNSURE)
    order = list(range(len(array.shape)))
    source = axes_of(call, call.get(1, "source", "axis1", "axis", "dim0"), len(order))
    target = axes_of(call, call.get(2, "destination", "axis2", "start", "dim1") or Number(int, 0), len(order))
    if not source or not target or len(source) > 1:
        return array.shaped((None,) * len(order), storage=Storage.UNSURE)
    if call.name in ("swapaxes", "transpose"):
        order[source[0]], order[target[0]] = order[target[0]], order[source[0]]
    else:
        order.insert(target[0] - (call.name == "rollaxis" and source[0] < target[0]), order.pop(source[0]))
    return permuted(array, order)


def expand_dims(call: Invocation) -> Array:
    array, wanted = subject(call), call.get(1, "axis", "dim")
    if array.sizes is None:
        at = integer_of(wanted)
        if at == -1:
            return array.led_by((*array.leading, None))
        is_near = at is not None and 0 <= at <= len(array.leading)
        leading = (*array.leading[:at], 1, *array.leading[at:]) if is_near else (None, *array.leading)
        return (
            array.shaped(None) if at is None else array.led_by(leading if is_near else (None,) * len(leading))
        )
    axes = axes_of(call, wanted, len(array.sizes) + len(sizes_of(call, wanted) or ()))
    if axes is None:
        return array.shaped(None)
    sizes = list(array.sizes)
    for axis in sorted(axes):
        sizes.insert(axis, 1)
    return array.shaped(tuple(sizes), storage=array.storage)


def squeeze(call: Invocation) -> Array:
    array, wanted = subject(call), call.option(1, "axis", "dim")
    if array.shape is None or array.sizes is None or (wanted is None and None in array.shape):
        return array.shaped(None)
    if wanted is None:
        return array.shaped(tuple(size for size in array.shape if size != 1), storage=array.storage)
    axes = axes_of(call, wanted, len(array.shape))
    return array.shaped(None if axes is None else without(array.sizes, axes), storage=array.storage)


def without(shape: Sizes, axes: list[int]) -> Sizes:
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def at_least(call: Invocation) -> Array:
    array = subject(call)
    rank = int(call.name[-2])
    if len(call.positional) > 1:
        return Array()
    if array.sizes is None:
        return array if len(array.leading) >= rank else array.shaped(None, (None,) * rank)
    return array.shaped((1,) * (rank - len(array.sizes)) + array.sizes)


def _operands(call: Invocation) -> tuple[list[Array], bool, Array]:
    """The arrays to be joined, whether they are all of them, and an array of the dtype that results."""
    row = row_of(call.get(0, "arrays", "tup", "tensors")) or ItemRow()
    arrays = [as_array(item) for item in row.items or (row.element,)]
    dtype = dtypes.of_joined([array.dtype for array in arrays])
    if given := call.option(None, "dtype"):
        dtype = dtypes.dtype_of(given)
    storage = Storage.PLAIN if all(array.storage is Storage.PLAIN for array in arrays) else Storage.UNSURE
    origin = arrays[0].origin if arrays[0].dtype == dtype else None
    return (
        arrays,
        bool(row.items),
        Array(dtype, origin=origin, vocabulary=arrays[0].vocabulary, storage=storage),
    )


def stack(call: Invocation) -> Array:
    arrays, is_counted, result = _operands(call)
    count, wanted = len(arrays) if is_counted else None, call.get(1, "axis", "dim") or Number(int, 0)
    if (shape := common_shape(arrays)) is None:
        return stacked(result, count, arrays[0]) if integer_of(wanted) == 0 else result
    axes = axes_of(call, wanted, len(shape) + 1)
    return result.shaped((*shape[: axes[0]], count, *shape[axes[0] :]) if axes else None)


def concatenate(call: Invocation) -> Array:
    arrays, is_counted, result = _operands(call)
    shapes = [array.sizes for array in arrays]
    wanted = call.get(1, "axis", "dim") or Number(int, 0)
    if call.name == "vstack":
        shapes = [None if shape is None else (1,) * (2 - len(shape)) + shape for shape in shapes]
    elif call.name in ("column_stack", "dstack"):
        rank = 2 if call.name == "column_stack" else 3
        shapes = [
            (*shape, 1)[: max(rank, len(shape))] if shape and len(shape) >= rank - 1 else None
            for shape in shapes
        ]
        wanted = Number(int, rank - 1)
    elif call.name == "hstack":
        shapes = [(1,) if shape == () else shape for shape in shapes]
        wanted = Number(int, 0 if any(shape and len(shape) == 1 for shape in shapes) else 1)
    common = common_shape([Array().shaped(shape) for shape in shapes])
    axes = axes_of(call, wanted, len(common or ()))
    if not common or not axes:
        return result
    lengths = [shape[axes[0]] if shape else None for shape in shapes]
    return result.shaped(replaced(common, axes[0], total(lengths) if is_counted else None))


def append(call: Invocation) -> Array:
    """Without an axis, both operands are flattened."""
    pair: tuple[Array, ...] = subject(call), as_array(call.get(1, "values"))
    if (axis := call.option(2, "axis")) is None:
        pair = tuple(array.shaped((_count(array.sizes),)) for array in pair)
    arguments = [Argument(value, call.place) for value in (ItemRow(pair), axis) if value]
    return concatenate(Invocation(call.machine, call.place, arguments))


def split(call: Invocation) -> Value:
    array = subject(call)
    axes = axes_of(call, call.get(2, "axis") or Number(int, 0), len(array.shape or ()))
    piece = array.shaped(replaced(array.shape, axes[0], None) if array.shape and axes else None).stored(
        Storage.UNSURE
    )
    return call.machine.store.new_list(ItemRow(None, piece))


def replaced(shape: Sizes, axis: int, size: Size) -> Sizes:
    is_absurd = isinstance(size, int) and not 0 <= size < _MOST_SIZE
    return (*shape[:axis], None if is_absurd else size, *shape[axis + 1 :])


def pad(call: Invocation) -> Array:
    array, widths = subject(call), call.get(1, "pad_width")
    if array.shape is None:
        rank = len(items_of(widths) or ())
        # One pair serves any rank, but several say what the rank is.
        is_ranked = rank > 1 and any(map(row_of, items_of(widths) or ()))
        return array.shaped((None,) * rank if is_ranked else None, (None,) * len(array.leading))
    items = items_of(widths) or ((widths,) if widths else ())
    pairs = items if any(map(row_of, items)) else (ItemRow(items),)
    if len(pairs) == 1:
        pairs *= len(array.shape)
    if len(pairs) != len(array.shape):
        return array.shaped((None,) * len(array.shape))
    return array.shaped(tuple(map(_padded, array.sizes or (), pairs)))


def _padded(size: Size, pair: Value) -> Size:
    widths = natural(tuple(map(integer_of, items_of(pair) or ())))
    return (
        replaced((size,), 0, total([size, widths[0], widths[-1]]))[0] if widths and len(widths) < 3 else None
    )


def tile(call: Invocation) -> Array:
    array, counts = subject(call), spread_sizes(call, 1, "reps")
    if array.shape is None or counts is None:
        return array.shaped(None)
    rank = max(len(array.shape), len(counts))
    sizes, counts = ((1,) * (rank - len(shape)) + shape for shape in (array.shape, counts))
    return array.shaped(tuple(element_count(natural(pair)) for pair in zip(sizes, counts, strict=True)))


def repeat(call: Invocation) -> Array:
    array, count, wanted = subject(call), integer_of(call.get(1, "repeats")), call.option(2, "axis")
    shape = (element_count(array.shape),) if wanted is None else array.shape
    axes = [0] if wanted is None else axes_of(call, wanted, len(shape or ()))
    if shape is None or not axes:
        return array.shaped(None)
    return array.shaped(replaced(shape, axes[0], element_count((shape[axes[0]], count))))


def natural(sizes: tuple[_Size, ...] | None) -> tuple[_Size | None, ...] | None:
    """The sizes, with unknown in place of any that is negative."""
    return sizes and tuple(None if isinstance(size, int) and size < 0 else size for size in sizes)


def unchanged(call: Invocation) -> Array:
    """The method `copy`."""
    value = call[0]
    return (
        value
        if isinstance(value, Array) and value.form is Form.SCALAR
        else subject(call).stored(Storage.PLAIN)
    )
