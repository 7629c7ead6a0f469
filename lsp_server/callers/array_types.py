"""What a front end knows of an array's dtype and shape, whatever the language."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lsp_server.base.records import record
from lsp_server.base.wording import listed
from lsp_server.model.declared_types import shape_text


@record
class OneOf:
    """A dtype that the data, a branch or the version of NumPy decides."""

    names: frozenset[str]
    legacy: frozenset[str]
    """What it may be under NumPy 1, which promotes by other rules."""
    usual: frozenset[str]
    """What it is, bar the exception."""
    exception: str = ""
    """Something rare, such as "the image file holds floats"."""

    def __str__(self) -> str:
        return listed(sorted(self.names), conjunction="or")


Dtype = str | OneOf | None


def choices_of(dtype: str | OneOf) -> OneOf:
    return dtype if isinstance(dtype, OneOf) else OneOf(only := frozenset({dtype}), only, only)


@dataclass(eq=False)
class Length:
    """A number that the data decides, such as that of a text's tokens. It is equal only to itself."""

    padded_to: int | None = None
    """What it is for short texts, when they are padded but long ones are not cut."""
    follows_text: bool = False
    """Whether it is that of a text that is not padded to any fixed length."""
    is_tested: bool = False
    """Whether the code compares it with anything."""


class Symbol(NamedTuple):
    """A size that is known only in relation to others."""

    length: Length
    offset: int = 0


class Vocabulary(NamedTuple):
    """The largest of the ids that a tokenizer gives."""

    path: Path
    token: str
    id: int


Shape = tuple[int | None, ...]
Size = int | Symbol | None
Sizes = tuple[Size, ...]


def plain_shape(sizes: Sizes) -> Shape:
    return tuple([None if isinstance(size, Symbol) else size for size in sizes])


@record
class ArrayType:
    dtype: Dtype = None
    shape: Shape | None = None
    leading: Shape = ()
    """The first sizes of an array whose rank is not known, such as an image that may be grey."""
    most_rank: int | None = None
    """How many axes such an array has at most."""
    symbolic: Sizes | None = None
    """The shape again, when there are symbols for some of the sizes that it leaves open."""
    vocabulary: Vocabulary | None = None
    """Set for an array of token ids."""

    def __str__(self) -> str:
        is_choice = isinstance(self.dtype, OneOf) and len(self.dtype.names) > 1
        return f"({self.dtype}){self.shape_text}" if is_choice else f"{self.dtype or '?'}{self.shape_text}"

    @property
    def shape_text(self) -> str:
        return shape_text((*self.leading, "...") if self.shape is None else self.shape)

    @property
    def known_sizes(self) -> Shape:
        return self.leading if self.shape is None else self.shape

    @property
    def highest_rank(self) -> int | None:
        return self.most_rank if self.shape is None else len(self.shape)

    @property
    def sizes(self) -> Sizes | None:
        return self.symbolic or self.shape
