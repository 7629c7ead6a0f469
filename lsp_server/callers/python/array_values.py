"""What the interpreter knows about an array, a tensor or an image."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import field, replace
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

from lsp_server.base.records import record
from lsp_server.callers.array_types import (
    ArrayType,
    Dtype,
    Length,
    OneOf,
    Shape,
    Sizes,
    Symbol,
    choices_of,
    plain_shape,
)
from lsp_server.callers.feed_sizes import Output
from lsp_server.callers.python.parsing.tree import Place

MOST_RANK = 32
_MOST_CHOICES = 6
_MOST_SPARE_AXES = 1


class Origin(NamedTuple):
    """Where an array got its dtype."""

    dtype: Dtype
    place: Place
    output: Output | None = None
    """The output of a model that the array was made from."""


class Form(Enum):
    ARRAY = auto()
    SCALAR = auto()
    """A NumPy scalar, which is not an array of rank 0."""
    TORCH = auto()
    ORT_VALUE = auto()
    IMAGE = auto()
    """A PIL image, described by the array that it converts to."""

    __hash__ = object.__hash__


class Storage(Enum):
    """How the elements lie in memory."""

    PLAIN = auto()
    """In C order, as far as we have seen."""
    PERMUTED = auto()
    """In another order, which copies keep."""
    GAPPED = auto()
    UNSURE = auto()

    __hash__ = object.__hash__


@record
class Array(ArrayType):
    form: Form = Form.ARRAY
    origin: Origin | None = field(default=None, compare=False)
    output: Output | None = field(default=None, compare=False)
    """The output of a model that it is, unchanged."""
    storage: Storage = Storage.PLAIN
    is_raw: bool = False
    """Whether it is an image from unknown code, which nothing since has cast or computed with."""

    @property
    def is_strided(self) -> bool:
        """Whether it is known not to be C-contiguous."""
        return self.storage in (Storage.PERMUTED, Storage.GAPPED)

    @property
    def storage_of_copy(self) -> Storage:
        return Storage.UNSURE if self.storage is Storage.GAPPED else self.storage

    @property
    def array_type(self) -> ArrayType:
        return ArrayType(self.dtype, self.shape, self.leading, self.most_rank, self.symbolic, self.vocabulary)

    def shaped(
        self,
        sizes: Sizes | None,
        leading: Shape = (),
        storage: Storage | None = None,
        most_rank: int | None = None,
    ) -> Array:
        """Some or all of the same elements, in another shape."""
        shape = None if sizes is None else plain_shape(sizes)
        # Arrays are made at every step, and keywords would triple the cost of each.
        return Array(
            self.dtype,
            shape,
            leading if shape is None else (),
            most_rank,
            None if sizes == shape else sizes,
            self.vocabulary,
            Form.ARRAY if self.form is Form.SCALAR else self.form,
            self.origin,
            None,
            storage or (Storage.PLAIN if self.storage is Storage.PLAIN else Storage.UNSURE),
            self.is_raw,
        )

    def led_by(self, leading: Shape, storage: Storage | None = None) -> Array:
        """For an array whose rank is not known: the first axes change, and those after them stay."""
        most = self.most_rank and self.most_rank + len(leading) - len(self.leading)
        return self.shaped(None, leading, storage, most)

    def cast(self, dtype: Dtype, keeps_values: bool = False) -> Array:
        """A new array of the same shape."""
        return Array(
            dtype,
            self.shape,
            self.leading,
            self.most_rank,
            self.symbolic,
            self.vocabulary if keeps_values else None,
            self.form,
            self.origin,
            None,
            self.storage_of_copy,
        )

    def traced(self, origin: Origin | None, output: Output | None) -> Array:
        """An equal array that came from there."""
        return Array(
            self.dtype,
            self.shape,
            self.leading,
            self.most_rank,
            self.symbolic,
            self.vocabulary,
            self.form,
            origin,
            output,
            self.storage,
            self.is_raw,
        )

    def formed(self, form: Form) -> Array:
        return self if form is self.form else replace(self, form=form)

    def stored(self, storage: Storage) -> Array:
        return self if storage is self.storage else replace(self, storage=storage)

    def with_symbols(self) -> Array:
        """Gives each open size a symbol, so that arrays made from this one can be compared with it."""
        if self.sizes is None or None not in self.sizes:
            return self
        return replace(
            self, symbolic=tuple(Symbol(Length()) if size is None else size for size in self.sizes)
        )


def one_of(
    names: Iterable[str | None],
    legacy: Iterable[str | None] | None = None,
    usual: Iterable[str | None] | None = None,
    exception: str = "",
) -> Dtype:
    """The dtype that may be any of these. One that is not known makes the whole unknown."""
    newer = set(names)
    older, common = (newer if others is None else set(others) for others in (legacy, usual))
    if None in newer | older or not 0 < len(newer) <= _MOST_CHOICES:
        return None
    if len(newer) == 1 and newer == older:
        return newer.pop()
    sets = [frozenset(filter(None, each)) for each in (newer, older, common)]
    return OneOf(sets[0], sets[1], sets[2], "" if common == newer else exception)


def either(first: Dtype, second: Dtype) -> Dtype:
    if first == second or not first or not second:
        return first and second
    one, other = choices_of(first), choices_of(second)
    exception = one.exception or other.exception
    return one_of(one.names | other.names, one.legacy | other.legacy, one.usual | other.usual, exception)


def join_arrays(first: Array, second: Array) -> Array:
    """What holds for both. It is equal to `first` when that already covers `second`."""
    if first == second and first.output == second.output:
        return first
    is_ranked = first.shape is not None and second.shape is not None and len(first.shape) == len(second.shape)
    pairs = zip(first.sizes or first.leading, second.sizes or second.leading, strict=False)
    sizes = tuple(one if one == other else None for one, other in pairs)
    storage = first.storage if first.storage is second.storage else Storage.UNSURE
    joined = first.shaped(sizes if is_ranked else None, plain_shape(sizes), storage).formed(first.form)
    vocabulary = first.vocabulary if first.vocabulary == second.vocabulary else None
    ranks = first.highest_rank, second.highest_rank
    most = None if is_ranked or ranks[0] is None or ranks[1] is None else max(ranks[0], ranks[1])
    # An array that gains an axis at each turn of a loop has no bound.
    most = most if most and most <= len(sizes) + _MOST_SPARE_AXES else None
    dtype, is_raw = either(first.dtype, second.dtype), first.is_raw and second.is_raw
    return replace(joined, dtype=dtype, most_rank=most, vocabulary=vocabulary, is_raw=is_raw)


def with_rank(array: Array, rank: int) -> Array:
    """The array, once a condition has shown its rank. What is known already stays."""
    if array.shape is not None or not len(array.leading) <= rank <= MOST_RANK:
        return array
    return replace(array, shape=(*array.leading, *[None] * rank)[:rank], leading=(), most_rank=None)


def with_ranks(array: Array, is_possible: Callable[[int], bool]) -> Array:
    """The array, once some ranks are ruled out."""
    lowest, highest = len(array.leading), array.most_rank or MOST_RANK
    possible = filter(is_possible, range(lowest, highest + 1))
    if array.shape is not None or not (ranks := [*islice(possible, 2)]):
        return array
    if len(ranks) == 1:
        return with_rank(array, ranks[0])
    return replace(array, leading=(*array.leading, *[None] * (ranks[0] - lowest)))


def with_size(array: Array, axis: int, size: int) -> Array:
    sizes = list(array.sizes or array.leading)
    if array.shape is None and 0 <= axis < MOST_RANK:
        sizes += [None] * (axis + 1 - len(sizes))
    lowest = 0 if array.shape is None else -len(sizes)
    if size < 0 or not lowest <= axis < len(sizes) or isinstance(sizes[axis], int):
        return array
    sizes[axis] = size
    sized = array.shaped(
        None if array.shape is None else tuple(sizes), plain_shape(tuple(sizes)), array.storage
    )
    return replace(sized, output=array.output, most_rank=array.most_rank)


def with_dtype(array: Array, dtype: str) -> Array:
    return array if isinstance(array.dtype, str) else replace(array, dtype=dtype)
