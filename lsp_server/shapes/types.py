"""What the engine knows about a value. `str` of a type is how messages and hover show it."""

from collections.abc import Callable
from dataclasses import field, replace

from lsp_server.base.records import record
from lsp_server.model.declared_types import shape_text
from lsp_server.model.dtypes import dtype_name
from lsp_server.shapes.dims import Dim

Shape = tuple[Dim, ...]
PartialShape = tuple[Dim | None, ...]


@record
class Ratio:
    """A float that is computed from sizes, such as `height / 2` on its way to a Floor."""

    numerator: Dim
    denominator: int = 1

    def __str__(self) -> str:
        source = str(self.numerator)
        if self.denominator == 1:
            return source
        return f"{source if source.isidentifier() else f'({source})'} / {self.denominator}"


Element = Dim | float | Ratio | None


@record
class TensorType:
    dtype: int = 0
    """A `TensorProto.DataType`, or 0 when unknown."""
    shape: PartialShape | None = None
    """None when the rank is unknown. A dim is None when nothing is known of it."""
    values: tuple[Element, ...] | None = None
    """The elements of a small tensor in row-major order, where they are known."""
    extremes: tuple[Dim, Dim] | None = field(default=None, compare=False, repr=False)
    """The smallest and the largest element of an integer tensor whose values are not all known."""

    def __str__(self) -> str:
        return f"{dtype_name(self.dtype) or '?'}{shape_text(self.shape)}"


@record
class SequenceType:
    element: "Type"
    """What all its items have in common."""
    length: Dim | None = None
    items: "tuple[Type, ...] | None" = None

    def __str__(self) -> str:
        return f"sequence of {self.element}"


@record
class OptionalType:
    element: "Type"

    def __str__(self) -> str:
        return f"optional {self.element}"


@record
class MapType:
    key: int
    element: "Type"

    def __str__(self) -> str:
        return f"map from {dtype_name(self.key) or '?'} to {self.element}"


Type = TensorType | SequenceType | OptionalType | MapType

UNKNOWN = TensorType()
"""Nothing is known, not even that it is a tensor."""


def innermost(kind: Type) -> TensorType:
    """The tensor type inside any sequences, optionals and maps."""
    return kind if isinstance(kind, TensorType) else innermost(kind.element)


def with_dims(kind: Type, change: Callable[[Dim | None], Dim | None]) -> Type:
    """The type with each of its sizes changed, and without what it says of values and items."""
    if isinstance(kind, TensorType):
        return TensorType(kind.dtype, None if kind.shape is None else tuple(map(change, kind.shape)))
    element = with_dims(kind.element, change)
    if isinstance(kind, SequenceType):
        return SequenceType(element, change(kind.length))
    return replace(kind, element=element)


def conflict(left: Type, right: Type) -> bool:
    """Whether two types differ in kind or in dtype. Shapes play no part."""
    if isinstance(left, TensorType) and isinstance(right, TensorType):
        return bool(left.dtype and right.dtype and left.dtype != right.dtype)
    if isinstance(left, TensorType) or isinstance(right, TensorType):
        tensor, other = (left, right) if isinstance(left, TensorType) else (right, left)
        return bool(innermost(tensor).dtype) and not isinstance(other, OptionalType)
    # Where an optional is wanted, runtimes take the thing itself as well.
    if type(left) is not type(right):
        return OptionalType not in (type(left), type(right))
    return conflict(left.element, right.element)


def join(left: Type, right: Type) -> Type:
    """What holds of a value that has one type or the other."""
    if left == right and not (isinstance(left, TensorType) and left.extremes):
        return left
    if isinstance(left, TensorType) and isinstance(right, TensorType):
        dtype = 0 if conflict(left, right) else left.dtype or right.dtype
        if left.shape is None or right.shape is None or len(left.shape) != len(right.shape):
            return TensorType(dtype)
        return TensorType(
            dtype, tuple(a if a == b else None for a, b in zip(left.shape, right.shape, strict=True))
        )
    if isinstance(left, SequenceType) and isinstance(right, SequenceType):
        elements = [sequence.element for sequence in (left, right) if sequence.length != 0] or [left.element]
        return SequenceType(
            join(elements[0], elements[-1]), left.length if left.length == right.length else None
        )
    if isinstance(left, OptionalType) or isinstance(right, OptionalType):
        left, right = (kind.element if isinstance(kind, OptionalType) else kind for kind in (left, right))
        return OptionalType(join(left, right))
    return UNKNOWN


def join_calls(left: Type, right: Type) -> Type:
    """The same for two calls of a function. Unlike branches, they need not agree on a dtype."""
    joined = join(left, right)
    if innermost(left).dtype == innermost(right).dtype:
        return joined
    return TensorType(0, joined.shape) if isinstance(joined, TensorType) else UNKNOWN
