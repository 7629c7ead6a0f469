"""What conversion, arithmetic and indexing do to the dtype and shape of an array."""

from collections.abc import Sequence
from itertools import zip_longest

from lsp_server.callers.array_types import Shape
from lsp_server.callers.python.array_values import Array, Form
from lsp_server.callers.python.library import dtypes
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
    present,
    row_of,
)

ELLIPSIS = External("builtins.Ellipsis")
COMPARISONS = frozenset({"<", "<=", ">", ">=", "==", "!="})
MOST_RANK = 32
_MOST_NESTING = 8


def as_array(value: Value | None, depth: int = 0, seen: dict[int, Array] | None = None) -> Array:
    """What `np.asarray` makes of a value."""
    value = present(value or UNKNOWN)
    if isinstance(value, Array):
        return Array() if value.form is Form.ORT_VALUE else value.formed(Form.ARRAY)
    if isinstance(value, Number):
        return Array(dtypes.OF_PYTHON[value.kind], ())
    row = row_of(value)
    if row is None or depth > _MOST_NESTING or (isinstance(value, List) and value.is_set):
        return Array()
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
    dtype = dtypes.promoted_all([element.dtype for element in elements])
    if len({element.dtype for element in elements}) > 2:
        dtype = None
    origin = next((element.origin for element in elements if element.dtype == dtype), None)
    length = len(row.items) if row.items else None
    if (shape := common_shape(elements)) is not None:
        return Array(dtype, (length, *shape), origin=origin)
    return Array(dtype, None, (length, *elements[0].leading), origin=origin)


def common_shape(arrays: Sequence[Array]) -> Shape | None:
    """The shape of arrays that must all have the same one."""
    shapes = [array.shape for array in arrays if array.shape is not None]
    if not shapes or len({len(shape) for shape in shapes}) > 1:
        return None
    columns = ({size for size in column if size is not None} for column in zip(*shapes, strict=True))
    return tuple(column.pop() if len(column) == 1 else None for column in columns)


def broadcast(first: Array, second: Array) -> Array:
    """`first`, with the shape that it takes in an operation with `second`."""
    if first.shape is not None and second.shape is not None:
        pairs = zip_longest(first.shape[::-1], second.shape[::-1], fillvalue=1)
        return first.shaped(tuple(_broadcast_size(*pair) for pair in pairs)[::-1])
    known, other = (first, second) if first.shape is not None else (second, first)
    if known.shape is None or len(known.shape) > len(other.leading):
        return first.shaped(None)
    return first.shaped(None, tuple(None if size == 1 and known.shape else size for size in other.leading))


def _broadcast_size(first: int | None, second: int | None) -> int | None:
    if first == 1 or second == 1:
        return second if first == 1 else first
    return second if first is None else first if second in (None, first) else None


def settled(array: Array) -> Array:
    """NumPy's operations return a scalar in place of an array of rank 0."""
    return array.formed(Form.SCALAR) if array.shape == () and array.form is Form.ARRAY else array


def combine(operator: str, left: Value, right: Value) -> Value:
    """The result of an elementwise operator, or of a function such as `maximum`."""
    forms = {value.form for value in (left, right) if isinstance(value, Array)}
    if Form.ORT_VALUE in forms:
        return UNKNOWN
    first, second = as_array(left), as_array(right)
    result = broadcast(first, second)
    if Form.TORCH in forms:
        return result.cast(_torch_dtype(operator, left, right)).formed(Form.TORCH)
    dtype = _dtype_of_operation(operator, left, right, first.dtype, second.dtype)
    # An array that stands on the left is the one that the code is working on.
    origin = first.origin if isinstance(left, Array) else second.origin
    return settled(Array(dtype, result.shape, result.leading, origin=origin))


def matrix_product(left: Value, right: Value) -> Value:
    """Follows a product with a plain matrix on the right, as in a projection."""
    if not all(isinstance(value, Array) and value.form is Form.ARRAY for value in (left, right)):
        return UNKNOWN
    first, second = as_array(left), as_array(right)
    if not first.shape or second.shape is None or len(second.shape) != 2:
        return UNKNOWN
    dtype = dtypes.promoted(first.dtype, second.dtype)
    return Array(dtype, (*first.shape[:-1], second.shape[1]), origin=first.origin)


def _dtype_of_operation(
    operator: str, left: Value, right: Value, first: str | None, second: str | None
) -> str | None:
    if operator in COMPARISONS:
        return "bool"
    if isinstance(right, Number) and not isinstance(left, Number):
        dtype = dtypes.with_python_number(first, right.kind)
    elif isinstance(left, Number) and not isinstance(right, Number):
        dtype = dtypes.with_python_number(second, left.kind)
    else:
        dtype = dtypes.promoted(first, second)
    if operator == "/":
        return dtypes.of_mean(dtype)
    if operator == "**" and first == "bool":
        return None
    return "int8" if dtype == "bool" and operator in ("//", "%", "<<", ">>") else dtype


def _torch_dtype(operator: str, left: Value, right: Value) -> str | None:
    """Torch promotes by rules of its own, of which we follow the plain cases."""
    if operator in COMPARISONS:
        return "bool"
    known = {as_array(value).dtype for value in (left, right) if not isinstance(value, Number)}
    dtype = known.pop() if len(known) == 1 else None
    if dtype is None or dtypes.is_inexact(dtype):
        return dtype
    has_float = any(isinstance(value, Number) and value.kind is float for value in (left, right))
    return "float32" if has_float or operator == "/" else None if dtype == "bool" else dtype


def index(array: Array, key: Value) -> Value:
    keys = list(key.items) if isinstance(key, ItemRow) and key.items is not None else [key]
    if array.form in (Form.IMAGE, Form.ORT_VALUE):
        return UNKNOWN
    if not all(item is NONE or item == ELLIPSIS or _takes_an_axis(item) for item in keys):
        return _index_by_arrays(array, keys)
    taken = sum(map(_takes_an_axis, keys))
    if array.shape is None:
        return _index_leading(array, keys)
    if taken > len(array.shape) or keys.count(ELLIPSIS) > 1 or len(keys) > MOST_RANK:
        return UNKNOWN
    whole = [Slice(NONE, NONE, NONE)] * (len(array.shape) - taken)
    at = keys.index(ELLIPSIS) if ELLIPSIS in keys else len(keys)
    result = array.shaped(_indexed_sizes(array.shape, [*keys[:at], *whole, *keys[at + 1 :]]))
    return result if ELLIPSIS in keys else settled(result)


def _takes_an_axis(key: Value) -> bool:
    if isinstance(key, Array):
        return key.shape == () and key.dtype is not None and dtypes.kind_of(key.dtype) in "iu"
    return isinstance(key, Slice) or (isinstance(key, Number) and key.kind is int)


def _indexed_sizes(shape: Shape, keys: Sequence[Value]) -> Shape:
    sizes, result = iter(shape), list[int | None]()
    for key in keys:
        size = 1 if key is NONE else next(sizes, None)
        if key is NONE:
            result.append(1)
        elif isinstance(key, Slice):
            bounds = python_slice(key)
            result.append(len(range(size)[bounds]) if size is not None and bounds else None)
    return (*result, *sizes)


def _index_leading(array: Array, keys: list[Value]) -> Array:
    if ELLIPSIS not in keys:
        return array.shaped(None, _indexed_sizes(array.leading, keys))
    at = keys.index(ELLIPSIS)
    after = [key for key in keys[at + 1 :] if key != Slice(NONE, NONE, Number(int, -1))]
    if any(map(_takes_an_axis, after)):
        return array.shaped(None)
    return array.shaped(None, _indexed_sizes(array.leading, keys[:at]))


def _index_by_arrays(array: Array, keys: list[Value]) -> Array:
    """Follows one list of positions among slices, such as `image[:, :, [2, 1, 0]]`."""
    others = [key for key in keys if not isinstance(key, Slice) and key != ELLIPSIS]
    if len(others) != 1 or is_unknown(others[0]) or isinstance(others[0], ItemRow) or array.shape is None:
        return array.shaped(None)
    positions = as_array(others[0])
    if (
        positions.dtype != "int64"
        or positions.shape is None
        or len(keys) - keys.count(ELLIPSIS) > len(array.shape)
    ):
        return array.shaped(None)
    at = keys.index(others[0])
    sliced = index(array, ItemRow((*keys[:at], Slice(NONE, NONE, NONE), *keys[at + 1 :])))
    if not isinstance(sliced, Array) or sliced.shape is None:
        return array.shaped(None)
    axis = len(sliced.shape) - (len(keys) - at) if ELLIPSIS in keys[:at] else at
    return array.shaped((*sliced.shape[:axis], *positions.shape, *sliced.shape[axis + 1 :]))


def python_slice(key: Slice) -> slice | None:
    bounds = [integer_of(bound) for bound in key]
    is_known = all(known is not None or bound is NONE for known, bound in zip(bounds, key, strict=True))
    return slice(*bounds) if is_known and bounds[2] != 0 else None
