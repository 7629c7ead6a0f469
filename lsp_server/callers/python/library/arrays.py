"""What conversion, arithmetic and indexing do to the dtype and shape of an array."""

from collections.abc import Sequence
from itertools import starmap, zip_longest

from lsp_server.callers.array_types import Dtype, Size, Sizes, Symbol, plain_shape
from lsp_server.callers.python.array_values import MOST_RANK, Array, Form, Storage, either, one_of, with_ranks
from lsp_server.callers.python.library import dtypes
from lsp_server.callers.python.library_objects import LibraryObject
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.values import (
    NONE,
    UNKNOWN,
    External,
    ItemRow,
    List,
    Number,
    Slice,
    Value,
    integer_of,
    is_unknown,
    number,
    present,
    row_of,
)

ELLIPSIS = External("builtins.Ellipsis")
WHOLE = Slice(NONE, NONE, NONE)
COMPARISONS = frozenset({"<", "<=", ">", ">=", "==", "!="})
_MOST_NESTING = 8
_SCALINGS_OF_BYTES = (("/", number(255)), ("/", number(255.0)), ("/", number(127.5)), ("-", number(127.5)))
_OF_SCALED_PIXELS = one_of(dtypes.FLOATS, None, {"float64"}, "the image held floats before it was scaled")


def as_array(value: Value | None, depth: int = 0, seen: dict[int, Array] | None = None) -> Array:
    """What `np.asarray` makes of a value."""
    if isinstance(value, Array) and value.form is Form.ARRAY:
        return value
    value = present(value or UNKNOWN)
    if isinstance(value, Array):
        return Array() if value.form is Form.ORT_VALUE else value.formed(Form.ARRAY)
    if isinstance(value, Number):
        return Array(dtypes.OF_PYTHON[value.kind], ())
    if isinstance(value, String):
        return Array(None, ())
    if isinstance(value, LibraryObject) and value.of_class.as_array:
        converted: Array = value.of_class.as_array(value)
        return converted
    row = row_of(value)
    if row is None or depth > _MOST_NESTING or (isinstance(value, List) and value.is_set):
        return Array()
    if row.array:
        return row.array
    # Repetition makes lists of billions of numbers from a few objects, so each is converted only once.
    seen = {} if seen is None else seen
    if id(value) not in seen:
        seen[id(value)] = _from_row(row, depth, seen)
    return seen[id(value)]


def _from_row(row: ItemRow, depth: int, seen: dict[int, Array]) -> Array:
    if row.items == ():
        return Array("float64", (0,))
    distinct = {id(item): item for item in row.items or (row.element,)}.values()
    elements = [as_array(item, depth + 1, seen) for item in distinct]
    kinds = [element.dtype for element in elements]
    dtype = dtypes.of_joined(kinds) if len(set(kinds)) <= 2 or "float64" in kinds else None
    # One string makes strings of all the numbers beside it.
    dtype = None if any(isinstance(item, String) for item in distinct) else dtype
    origin = elements[kinds.index(dtype)].origin if dtype in kinds else None
    length = len(row.items) if row.items else None
    result = Array(dtype, origin=origin, vocabulary=elements[0].vocabulary)
    shape = common_shape(elements)
    return stacked(result, length, elements[0]) if shape is None else result.shaped((length, *shape))


def stacked(result: Array, count: int | None, item: Array) -> Array:
    """`result`, with the shape of a row of items whose rank is not known."""
    return result.shaped(None, (count, *item.leading), most_rank=item.most_rank and item.most_rank + 1)


def row_like(array: Array, element: Value) -> ItemRow:
    """The contents of a list that converts to this array."""
    return ItemRow(None, element, array)


def size_of(value: Value | None) -> Size:
    return value.symbol if isinstance(value, Number) and value.symbol else integer_of(value)


def number_of(size: Size) -> Value:
    return Number(int, None, size) if isinstance(size, Symbol) else number(size)


def length_of(value: Value) -> Value:
    """`len` of an array, or of a list whose items are not known one by one."""
    if isinstance(value, List) and value.is_set:
        return number(None)
    array = value if isinstance(value, Array) else (row_of(value) or ItemRow()).array or Array()
    return number_of((*(array.sizes or array.leading), None)[0])


def total(sizes: Sequence[Size]) -> Size:
    symbols = [size for size in sizes if isinstance(size, Symbol)]
    if None in sizes or len(symbols) > 1:
        return None
    rest = sum(size for size in sizes if isinstance(size, int))
    return symbols[0]._replace(offset=symbols[0].offset + rest) if symbols else rest


def common_shape(arrays: Sequence[Array]) -> Sizes | None:
    """The shape of arrays that must all have the same one."""
    if len(arrays) == 1:
        return arrays[0].sizes
    shapes = [array.sizes for array in arrays if array.sizes is not None]
    if not shapes or len({len(shape) for shape in shapes}) > 1:
        return None
    return tuple(map(_common_size, zip(*shapes, strict=True)))


def _common_size(column: Sizes) -> Size:
    sizes = {size for size in column if isinstance(size, int)} or set(column) - {None}
    return sizes.pop() if len(sizes) == 1 else None


def broadcast(first: Array, second: Array) -> Array:
    """`first`, with the shape that it takes in an operation with `second`."""
    if (one := first.sizes) is not None and (two := second.sizes) is not None:
        pairs = zip_longest(one[::-1], two[::-1], fillvalue=1)
        return first.shaped(tuple(starmap(_broadcast_size, pairs))[::-1])
    known, other = (first, second) if first.shape is not None else (second, first)
    if known.shape is None or len(known.shape) > len(other.leading):
        return first.shaped(None, (None,) * max(len(first.known_sizes), len(second.known_sizes)))
    leading = tuple(None if size == 1 and known.shape else size for size in other.leading)
    return first.shaped(None, leading, most_rank=other.most_rank)


def _broadcast_size(first: Size, second: Size) -> Size:
    if first == 1 or second == 1:
        return second if first == 1 else first
    numbers = [size for size in (first, second) if isinstance(size, int)]
    return first if first == second else numbers[0] if len(numbers) == 1 else None


def settled(array: Array) -> Array:
    """NumPy's operations return a scalar in place of an array of rank 0."""
    return array.formed(Form.SCALAR) if array.shape == () and array.form is Form.ARRAY else array


def combine(operator: str, left: Value, right: Value, torch_default: Dtype = None) -> Value:
    """The result of an elementwise operator, or of a function such as `maximum`."""
    forms = isinstance(left, Array) and left.form, isinstance(right, Array) and right.form
    if Form.ORT_VALUE in forms:
        return UNKNOWN
    first, second = as_array(left), as_array(right)
    result = broadcast(first, second)
    if Form.TORCH in forms:
        return result.cast(_torch_dtype(operator, left, right, torch_default)).formed(Form.TORCH)
    dtype = _dtype_of_operation(operator, left, right, first, second)
    # An array that stands on the left is the one that the code is working on.
    origin = first.origin if isinstance(left, Array) else second.origin
    storage = _storage_of_operation(first, second)
    shape, leading, most, symbolic = result.shape, result.leading, result.most_rank, result.symbolic
    return settled(Array(dtype, shape, leading, most, symbolic, None, result.form, origin, None, storage))


def _storage_of_operation(first: Array, second: Array) -> Storage:
    if first.shape == ():
        return Storage.PLAIN if second.shape == () else second.storage_of_copy
    if second.shape == () or first.storage is second.storage is Storage.PLAIN:
        return first.storage_of_copy
    return Storage.UNSURE


def matrix_product(left: Value, right: Value) -> Value:
    """Follows a product with a plain matrix or a vector on the right, as in a projection."""
    if not all(isinstance(value, Array) and value.form is Form.ARRAY for value in (left, right)):
        return UNKNOWN
    first, second = as_array(left), as_array(right)
    if not first.shape or second.shape is None or len(second.shape) not in (1, 2):
        return UNKNOWN
    dtype = dtypes.promoted(first.dtype, second.dtype)
    return settled(Array(dtype, (*first.shape[:-1], *second.shape[1:]), origin=first.origin))


def _dtype_of_operation(operator: str, left: Value, right: Value, first: Array, second: Array) -> Dtype:
    if operator in COMPARISONS:
        return "bool"
    if isinstance(right, Number) and not isinstance(left, Number):
        dtype = dtypes.with_python_number(first.dtype, right.kind, first.shape == ())
    elif isinstance(left, Number) and not isinstance(right, Number):
        dtype = dtypes.with_python_number(second.dtype, left.kind, second.shape == ())
    else:
        dtype = _promoted_by_rank(first, second)
    if first.is_raw and not first.dtype and (operator, right) in _SCALINGS_OF_BYTES:
        return _OF_SCALED_PIXELS
    if operator == "/":
        return dtypes.of_mean(dtype) or one_of(dtypes.FLOATS)
    if operator == "**" and not dtypes.is_of_kind(first.dtype, "iufc") and not dtypes.is_inexact(dtype):
        return None
    if operator in ("//", "%", "<<", ">>"):
        return dtypes.each(lambda plain: "int8" if plain == "bool" else plain, dtype)
    return dtype


def _promoted_by_rank(first: Array, second: Array) -> Dtype:
    """An operand whose rank is not known may be a scalar."""
    dtype = dtypes.promoted(first.dtype, second.dtype)
    for array, scalar in ((first, second), (second, first)):
        if array.shape != () and not scalar.known_sizes:
            weak = dtypes.with_scalar(array.dtype, scalar.dtype)
            if array.known_sizes and scalar.shape == ():
                return weak
            dtype = either(dtype, weak) if scalar.dtype else dtype
    return dtype


def _torch_dtype(operator: str, left: Value, right: Value, default: Dtype) -> Dtype:
    """Torch promotes by rules of its own, of which we follow the plain cases."""
    if operator in COMPARISONS:
        return "bool"
    known = {as_array(value).dtype for value in (left, right) if not isinstance(value, Number)}
    dtype = known.pop() if len(known) == 1 else None
    if dtype is None or dtypes.is_inexact(dtype):
        return dtype
    has_float = any(isinstance(value, Number) and value.kind is float for value in (left, right))
    if not isinstance(dtype, str):
        return None
    return default if has_float or operator == "/" else None if dtype == "bool" else dtype


def index(array: Array, key: Value) -> Value:
    keys = list(key.items) if isinstance(key, ItemRow) and key.items is not None else [key]
    if array.form in (Form.IMAGE, Form.ORT_VALUE):
        return UNKNOWN
    taken = sum(map(_takes_an_axis, keys))
    if taken + keys.count(NONE) + keys.count(ELLIPSIS) < len(keys):
        return _index_by_arrays(array, keys).stored(Storage.UNSURE)
    array = with_ranks(array, lambda rank: rank >= taken)
    if array.shape is None or array.sizes is None:
        return _index_leading(array, keys, taken)
    if taken > len(array.shape) or keys.count(ELLIPSIS) > 1 or len(keys) > MOST_RANK:
        return UNKNOWN
    whole = [WHOLE] * (len(array.shape) - taken)
    at = keys.index(ELLIPSIS) if ELLIPSIS in keys else len(keys)
    spelt = [*keys[:at], *whole, *keys[at + 1 :]]
    result = array.shaped(_indexed_sizes(array.sizes, spelt), storage=_storage_of_view(array, spelt))
    return result if ELLIPSIS in keys else settled(result)


def _storage_of_view(array: Array, keys: Sequence[Value]) -> Storage:
    taking = [key for key in keys if key is not NONE]
    cut = [axis for axis, key in enumerate(taking) if key != WHOLE]
    if not cut or array.storage is not Storage.PLAIN:
        return Storage.UNSURE if cut else array.storage
    shape = array.known_sizes
    kept = [(_indexed_sizes((size,), [key]) or (1,))[0] for size, key in zip(shape, taking, strict=True)]
    is_long = [
        size > 1 if isinstance(size, int) else key == WHOLE for size, key in zip(kept, taking, strict=True)
    ]
    steps = [integer_of(key.step) if isinstance(key, Slice) and key.step is not NONE else 1 for key in taking]
    for axis in cut if 0 not in kept else ():
        is_short = isinstance(kept[axis], int) and shape[axis] not in (None, kept[axis])
        if (is_short and any(is_long[:axis])) or (is_long[axis] and steps[axis] not in (None, 1)):
            return Storage.GAPPED
    return Storage.PLAIN if set(kept[: cut[-1]]) <= {1} and steps[cut[-1]] == 1 else Storage.UNSURE


def _takes_an_axis(key: Value) -> bool:
    if isinstance(key, Array):
        return key.shape == () and dtypes.is_of_kind(key.dtype, "iu")
    return isinstance(key, Slice) or (isinstance(key, Number) and key.kind is int)


def _indexed_sizes(shape: Sizes, keys: Sequence[Value]) -> Sizes:
    sizes, result = iter(shape), list[Size]()
    for key in keys:
        size = 1 if key is NONE else next(sizes, None)
        if key is NONE:
            result.append(1)
        elif isinstance(key, Slice):
            result.append(sliced_size(size, key))
    return (*result, *sizes)


def sliced_size(size: Size, key: Slice) -> Size:
    if key == WHOLE:
        return size
    bounds = python_slice(key)
    if isinstance(size, int) and bounds:
        return len(range(size)[bounds])
    return None


def _index_leading(array: Array, keys: list[Value], taken: int) -> Array:
    if taken > len(array.leading):
        array = array.shaped(None, array.leading)
    if ELLIPSIS not in keys:
        return array.led_by(plain_shape(_indexed_sizes(array.leading, keys)), Storage.UNSURE)
    at = keys.index(ELLIPSIS)
    after = [key for key in keys[at + 1 :] if key != Slice(NONE, NONE, Number(int, -1))]
    if any(map(_takes_an_axis, after)):
        return array.shaped(None)
    leading = plain_shape(_indexed_sizes(array.leading, keys[:at]))
    return array.shaped(None, leading, Storage.UNSURE) if after else array.led_by(leading, Storage.UNSURE)


def _index_by_arrays(array: Array, keys: list[Value]) -> Array:
    """Follows one list of positions among slices, such as `image[:, :, [2, 1, 0]]`."""
    others = [key for key in keys if not isinstance(key, Slice) and key != ELLIPSIS]
    if len(others) != 1 or is_unknown(others[0]) or isinstance(others[0], ItemRow) or array.shape is None:
        return array.shaped(None)
    positions = as_array(others[0])
    if (
        not dtypes.is_of_kind(positions.dtype, "iu")
        or positions.shape is None
        or len(keys) - keys.count(ELLIPSIS) > len(array.shape)
    ):
        return array.shaped(None)
    at = keys.index(others[0])
    sliced = index(array, ItemRow((*keys[:at], WHOLE, *keys[at + 1 :])))
    if not isinstance(sliced, Array) or sliced.shape is None:
        return array.shaped(None)
    axis = len(sliced.shape) - (len(keys) - at) if ELLIPSIS in keys[:at] else at
    return array.shaped((*sliced.shape[:axis], *positions.shape, *sliced.shape[axis + 1 :]))


def python_slice(key: Slice) -> slice | None:
    bounds = [integer_of(bound) for bound in key]
    is_known = all(known is not None or bound is NONE for known, bound in zip(bounds, key, strict=True))
    return slice(*bounds) if is_known and bounds[2] != 0 else None
