"""The functions that rearrange arrays. NumPy, its array methods and torch share them."""

from math import prod

from lsp_server.callers.array_types import Shape
from lsp_server.callers.python.array_values import Array, Form
from lsp_server.callers.python.library import dtypes
from lsp_server.callers.python.library.arrays import MOST_RANK, as_array, common_shape
from lsp_server.callers.python.library.call import Invocation, require_numbers
from lsp_server.callers.python.model_values import DynamicDim
from lsp_server.callers.python.values import Argument, ItemRow, Number, Value, integer_of, items_of, row_of

_MOST_SIZE = 1 << 62


def subject(call: Invocation) -> Array:
    """The array that a call works on. A tensor of torch's stays one only under its own methods."""
    return as_array(call.get(0, "a", "x", "array", "input"))


def sizes_of(call: Invocation, value: Value | None) -> Shape | None:
    """A size, or a sequence of them. Negative ones are kept."""
    require_numbers(call.machine, call.place, value)
    if isinstance(value, Number | DynamicDim) or (isinstance(value, Array) and value.shape == ()):
        return (integer_of(value),)
    items = items_of(value)
    return tuple(map(integer_of, items)) if items is not None and len(items) <= MOST_RANK else None


def spread_sizes(call: Invocation, start: int, *names: str) -> Shape | None:
    """Sizes that come either as one sequence or as separate arguments."""
    if call.is_open:
        return None
    rest = call.rest(start)
    return sizes_of(call, ItemRow(tuple(rest)) if len(rest) > 1 else call.get(start, *names))


def axes_of(call: Invocation, value: Value | None, rank: int) -> list[int] | None:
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
    array, sizes = subject(call), spread_sizes(call, 1, "shape", "newshape")
    if sizes is None:
        return array.shaped(None)
    total = element_count(array.shape)
    others = element_count(tuple(size for size in sizes if size is None or size >= 0))
    free = total // others if total is not None and others and total % others == 0 else None
    return array.shaped(tuple(free if size is not None and size < 0 else size for size in sizes))


def flatten(call: Invocation) -> Array:
    array = subject(call)
    return array.shaped((element_count(array.shape),))


def transpose(call: Invocation) -> Array:
    array = subject(call)
    if call.option(1, "axes", "dims") is None:
        return array.shaped(None if array.shape is None else array.shape[::-1])
    order = spread_sizes(call, 1, "axes", "dims")
    if order is None or (array.shape is not None and len(array.shape) != len(order)):
        return array.shaped(None)
    sizes = (*array.known_sizes, *[None] * len(order))[: len(order)]
    return array.shaped(
        tuple(
            sizes[axis] if axis is not None and -len(order) <= axis < len(order) else None for axis in order
        )
    )


def move_axis(call: Invocation) -> Array:
    """`swapaxes`, `moveaxis` and `rollaxis`."""
    array = subject(call)
    if array.shape is None:
        return array.shaped(None)
    sizes = list(array.shape)
    source = axes_of(call, call.get(1, "source", "axis1", "axis", "dim0"), len(sizes))
    target = axes_of(call, call.get(2, "destination", "axis2", "start", "dim1") or Number(int, 0), len(sizes))
    if not source or not target or len(source) > 1:
        return array.shaped((None,) * len(sizes))
    if call.name in ("swapaxes", "transpose"):
        sizes[source[0]], sizes[target[0]] = sizes[target[0]], sizes[source[0]]
    else:
        sizes.insert(target[0] - (call.name == "rollaxis" and source[0] < target[0]), sizes.pop(source[0]))
    return array.shaped(tuple(sizes))


def expand_dims(call: Invocation) -> Array:
    array, wanted = subject(call), call.get(1, "axis", "dim")
    if array.shape is None:
        return array.shaped(None, (1, *array.leading) if integer_of(wanted) == 0 else ())
    axes = axes_of(call, wanted, len(array.shape) + len(sizes_of(call, wanted) or ()))
    if axes is None:
        return array.shaped(None)
    sizes = list(array.shape)
    for axis in sorted(axes):
        sizes.insert(axis, 1)
    return array.shaped(tuple(sizes))


def squeeze(call: Invocation) -> Array:
    array, wanted = subject(call), call.option(1, "axis", "dim")
    if array.shape is None or (wanted is None and None in array.shape):
        return array.shaped(None)
    if wanted is None:
        return array.shaped(tuple(size for size in array.shape if size != 1))
    axes = axes_of(call, wanted, len(array.shape))
    return array.shaped(None if axes is None else without(array.shape, axes))


def without(shape: Shape, axes: list[int]) -> Shape:
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def at_least(call: Invocation) -> Array:
    array = subject(call)
    if array.shape is None or len(call.positional) > 1:
        return Array()
    return array.shaped((1,) * (int(call.name[-2]) - len(array.shape)) + array.shape)


def _operands(call: Invocation) -> tuple[list[Array], bool, Array]:
    """The arrays to be joined, whether they are all of them, and an array of the dtype that results."""
    row = row_of(call.get(0, "arrays", "tup", "tensors")) or ItemRow()
    arrays = [as_array(item) for item in row.items or (row.element,)]
    dtype = dtypes.promoted_all([array.dtype for array in arrays])
    if given := call.option(None, "dtype"):
        dtype = dtypes.dtype_of(given)
    origin = arrays[0].origin if arrays[0].dtype == dtype else None
    return arrays, bool(row.items), Array(dtype, origin=origin)


def stack(call: Invocation) -> Array:
    arrays, is_counted, result = _operands(call)
    count, wanted = len(arrays) if is_counted else None, call.get(1, "axis", "dim") or Number(int, 0)
    if (shape := common_shape(arrays)) is None:
        return result.shaped(None, (count, *arrays[0].leading) if integer_of(wanted) == 0 else ())
    axes = axes_of(call, wanted, len(shape) + 1)
    return result.shaped((*shape[: axes[0]], count, *shape[axes[0] :]) if axes else None)


def concatenate(call: Invocation) -> Array:
    arrays, is_counted, result = _operands(call)
    shapes = [array.shape for array in arrays]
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
    common = common_shape([Array(None, shape) for shape in shapes])
    axes = axes_of(call, wanted, len(common or ()))
    if not common or not axes:
        return result
    lengths = [shape[axes[0]] if shape else None for shape in shapes]
    total = sum(length or 0 for length in lengths) if is_counted and None not in lengths else None
    return result.shaped(_replaced(common, axes[0], total))


def append(call: Invocation) -> Array:
    """Without an axis, both operands are flattened."""
    pair: tuple[Array, ...] = subject(call), as_array(call.get(1, "values"))
    if (axis := call.option(2, "axis")) is None:
        pair = tuple(array.shaped((element_count(array.shape),)) for array in pair)
    arguments = [Argument(value, call.place) for value in (ItemRow(pair), axis) if value]
    return concatenate(Invocation(call.machine, call.place, arguments))


def split(call: Invocation) -> Value:
    array = subject(call)
    axes = axes_of(call, call.get(2, "axis") or Number(int, 0), len(array.shape or ()))
    piece = array.shaped(_replaced(array.shape, axes[0], None) if array.shape and axes else None)
    return call.machine.store.new_list(ItemRow(None, piece))


def _replaced(shape: Shape, axis: int, size: int | None) -> Shape:
    return (*shape[:axis], size if size is None or 0 <= size < _MOST_SIZE else None, *shape[axis + 1 :])


def pad(call: Invocation) -> Array:
    array, widths = subject(call), call.get(1, "pad_width")
    if array.shape is None:
        return array.shaped(None)
    items = items_of(widths) or ((widths,) if widths else ())
    pairs = items if any(map(row_of, items)) else (ItemRow(items),)
    if len(pairs) == 1:
        pairs *= len(array.shape)
    if len(pairs) != len(array.shape):
        return array.shaped((None,) * len(array.shape))
    return array.shaped(tuple(map(_padded, array.shape, pairs)))


def _padded(size: int | None, pair: Value) -> int | None:
    widths = [integer_of(width) for width in items_of(pair) or ()]
    if size is None or None in widths or len(widths) not in (1, 2):
        return None
    return element_count((size + max(widths[0] or 0, 0) + max(widths[-1] or 0, 0),))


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
    return array.shaped(_replaced(shape, axes[0], element_count((shape[axes[0]], count))))


def natural(sizes: Shape | None) -> Shape | None:
    """The sizes, with unknown in place of any that is negative."""
    return None if sizes is None else tuple(None if size is None or size < 0 else size for size in sizes)


def unchanged(call: Invocation) -> Array:
    """The functions that keep both dtype and shape, such as `copy` and `flip`."""
    value = call[0]
    return value if isinstance(value, Array) and value.form is Form.SCALAR else subject(call)
