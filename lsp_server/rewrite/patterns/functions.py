"""The functions that conditions and replacements compute with.

They work on numbers, strings, tuples (attributes and shapes), arrays (the values of constants) and None
(what is absent). A saved pass is not trusted, so none of them may take unbounded time or memory.
"""

import math
import operator
from collections.abc import Callable, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lsp_server.model import dtypes
from lsp_server.model.graph import Value
from lsp_server.rewrite.drafting.arguments import converted
from lsp_server.rewrite.drafting.facts import Refusal
from lsp_server.shapes import Expr

_MOST_NEW_ELEMENTS = 1 << 22
_MOST_LISTED = 1 << 12


class UnknownSize:
    """A dim of which nothing is known. It equals no other."""

    def __str__(self) -> str:
        return "?"

    __repr__ = __str__


def equal(one: Any, other: Any) -> bool:
    """Exact equality. A Python number is first rounded to the float dtype of what it is compared with."""
    if _is_symbolic(one) or _is_symbolic(other):
        if one is other or (isinstance(one, Expr) and isinstance(other, Expr) and one == other):
            return True
        raise Refusal(f"it is not known whether the sizes {one} and {other} are equal")
    if any(side is None or isinstance(side, Value) for side in (one, other)):
        return one is other
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(equal(one[name], other[name]) for name in one)
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and holds_for_all(
            *(partial(equal, *pair) for pair in zip(one, other, strict=True))
        )
    if isinstance(one, str) or isinstance(other, str):
        text, rest = (one, other) if isinstance(one, str) else (other, one)
        return text == (dtypes.dtype_name(rest) if isinstance(rest, int) else str(rest))
    left, right = _comparable(one, other)
    is_one_number = any(not isinstance(side, tuple | np.ndarray) for side in (one, other))
    is_list_and_number = is_one_number and (isinstance(one, tuple) or isinstance(other, tuple))
    return (
        not is_list_and_number
        and (is_one_number or left.shape == right.shape)
        and bool((left == right).all())
    )


def _unequal(one: Any, other: Any) -> bool:
    """`w.value != 0` means that no element is 0, as it must if it is to guard a division."""
    if any(isinstance(side, np.ndarray) for side in (one, other)) and 0 in map(np.ndim, (one, other)):
        return _ordered(operator.ne, one, other)
    return not equal(one, other)


def holds_for_all(*tests: Callable[[], Any]) -> bool:
    """One false test settles it, even when another cannot be decided."""
    undecided = None
    for test in tests:
        try:
            if not test():
                return False
        except Refusal as refusal:
            undecided = undecided or refusal
    if undecided:
        raise undecided
    return True


def _is_symbolic(value: Any) -> bool:
    return isinstance(value, Expr | UnknownSize)


def _numbers(value: Any) -> NDArray[Any]:
    for item in value if isinstance(value, tuple) else (value,):
        if _is_symbolic(item):
            raise Refusal(f"the size {item} is not a fixed number")
    if (array := np.asarray(value)).dtype.kind in "OUS":
        raise TypeError(f"{value!r:.40} is not a number")
    return array


def _is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and "float" in value.dtype.name


def _comparable(one: Any, other: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    left, right = _numbers(one), _numbers(other)
    if _is_float(one) and not isinstance(other, np.ndarray | np.generic):
        right = right.astype(left.dtype)
    elif _is_float(other) and not isinstance(one, np.ndarray | np.generic):
        left = left.astype(right.dtype)
    return left, right


def _require_bounded(*arrays: NDArray[Any]) -> None:
    size = math.prod(np.broadcast_shapes(*(array.shape for array in arrays)))
    if size > max(_MOST_NEW_ELEMENTS, *(array.size for array in arrays)):
        raise ValueError(f"a result of {size:,} elements is too large")


def _ordered(compare: Callable[[Any, Any], Any], one: Any, other: Any) -> bool:
    left, right = _comparable(one, other)
    _require_bounded(left, right)
    return bool(np.all(compare(left, right)))


def _elementwise(function: Callable[..., Any], *arguments: Any) -> Any:
    """Floats are computed in float64, and rounded once, when they are stored."""
    arrays = [array.astype(np.float64) if _is_float(array) else array for array in map(_numbers, arguments)]
    _require_bounded(*arrays)
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        result = np.asarray(function(*arrays))
    return result if any(isinstance(argument, np.ndarray) for argument in arguments) else _as_plain(result)


def _as_plain(value: Any) -> Any:
    plain = value.tolist() if isinstance(value, np.ndarray) else value
    return tuple(map(_as_plain, plain)) if isinstance(plain, list) else plain


def _index(items: Any, index: Any) -> Any:
    if isinstance(index, tuple | np.ndarray) and np.ndim(index) == 1 and len(index) <= _MOST_LISTED:
        return tuple(_index(items, each) for each in index)
    item = items[operator.index(index)]
    return int(item) if isinstance(item, np.integer) else item


def _listed(items: Any) -> tuple[Any, ...]:
    if len(items) > _MOST_LISTED:
        raise ValueError(f"a list of {len(items):,} items is too long")
    return tuple(_as_plain(items))


def _full(shape: Any, value: Any) -> NDArray[Any]:
    sizes = _numbers(shape).astype(np.int64).ravel().tolist()
    if math.prod(sizes) > _MOST_NEW_ELEMENTS:
        raise ValueError(f"a constant of shape {sizes} is too large")
    return np.full(sizes, _numbers(value).item())


def _astype(value: Any, dtype: int | str) -> NDArray[Any]:
    return converted(_numbers(value), dtypes.dtype_named(dtype) if isinstance(dtype, str) else dtype)


def _broadcasts_to(shape: tuple[Any, ...], target: tuple[Any, ...]) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    tests = (partial(equal, size, wanted) for size, wanted in pairs if _is_symbolic(size) or size != 1)
    return len(shape) <= len(target) and holds_for_all(*tests)


class Function(NamedTuple):
    arity: int | None
    """None for any number of arguments."""
    spelling: str
    """How it reads in Python, for messages."""
    compute: Callable[..., Any] | None = None
    """None for those that the evaluator computes itself, as they look at the model or skip arguments."""


def _arithmetic(spelling: str, function: Callable[..., Any]) -> Function:
    return Function(spelling.count("{}"), spelling, partial(_elementwise, function))


TENSOR_QUERIES = frozenset({"dtype", "shape", "rank", "size", "value", "is_constant"})

# Saved passes name these, so an entry may be added but never changed.
FUNCTIONS: Mapping[str, Function] = MappingProxyType(
    {
        **{query: Function(1, f"{{}}.{query}") for query in sorted(TENSOR_QUERIES)},
        "is_given": Function(1, "{}.is_given", lambda value: value is not None),
        "opset": Function(0, "op.opset"),
        "choose": Function(3, "op.choose({}, {}, {})"),
        "and": Function(2, "({} & {})"),
        "or": Function(2, "({} | {})"),
        "not": Function(1, "~{}", operator.not_),
        "equal": Function(2, "({} == {})", equal),
        "unequal": Function(2, "({} != {})", _unequal),
        "less": Function(2, "({} < {})", partial(_ordered, operator.lt)),
        "at_most": Function(2, "({} <= {})", partial(_ordered, operator.le)),
        "greater": Function(2, "({} > {})", partial(_ordered, operator.gt)),
        "at_least": Function(2, "({} >= {})", partial(_ordered, operator.ge)),
        "broadcasts_to": Function(2, "{}.broadcasts_to({})", _broadcasts_to),
        "add": _arithmetic("({} + {})", np.add),
        "subtract": _arithmetic("({} - {})", np.subtract),
        "multiply": _arithmetic("({} * {})", np.multiply),
        "divide": _arithmetic("({} / {})", np.true_divide),
        "floor_divide": _arithmetic("({} // {})", np.floor_divide),
        "modulo": _arithmetic("({} % {})", np.mod),
        "power": _arithmetic("({} ** {})", np.power),
        "negate": _arithmetic("-{}", np.negative),
        "absolute": _arithmetic("abs({})", np.abs),
        "list": Function(None, "[{}]", lambda *items: items),
        "length": Function(1, "{}.length", len),
        "index": Function(2, "{}[{}]", _index),
        "slice": Function(4, "{}[{}:{}:{}]", lambda items, start, stop, step: items[start:stop:step]),
        "sorted": Function(1, "{}.sorted()", lambda items: tuple(sorted(_listed(items)))),
        "join": Function(2, "op.join({}, {})", lambda one, other: _listed(_listed(one) + _listed(other))),
        "range": Function(2, "op.range({}, {})", lambda start, stop: _listed(range(start, stop))),
        "full": Function(2, "op.full({}, {})", _full),
        "item": Function(1, "{}.item()", lambda array: _numbers(array).reshape(())[()]),
        "astype": Function(2, "{}.astype({})", _astype),
        "reshape": Function(
            2, "{}.reshape({})", lambda array, shape: _numbers(array).reshape(_numbers(shape))
        ),
        "transpose": Function(2, "{}.transpose({})", lambda array, order: _numbers(array).transpose(order)),
    }
)
