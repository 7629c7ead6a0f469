"""What the interpreter knows about an array, a tensor or an image."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from lsp_server.callers.array_types import ArrayType, Shape
from lsp_server.callers.linking import ModelLink
from lsp_server.callers.python.parsing.tree import Place


class Origin(NamedTuple):
    """Where an array got its dtype."""

    dtype: str
    place: Place


class Form(Enum):
    ARRAY = auto()
    SCALAR = auto()
    """A NumPy scalar, which is not an array of rank 0."""
    TORCH = auto()
    ORT_VALUE = auto()
    IMAGE = auto()
    """A PIL image, described by the array that it converts to."""


@dataclass(frozen=True, slots=True)
class Array(ArrayType):
    form: Form = Form.ARRAY
    origin: Origin | None = field(default=None, compare=False)
    output: Output | None = field(default=None, compare=False)
    """The output of a model that it is, unchanged."""

    def shaped(self, shape: Shape | None, leading: Shape = ()) -> Array:
        form = Form.ARRAY if self.form is Form.SCALAR else self.form
        return Array(self.dtype, shape, leading if shape is None else (), form, self.origin)

    def cast(self, dtype: str | None) -> Array:
        return Array(dtype, self.shape, self.leading, self.form, self.origin)

    def formed(self, form: Form) -> Array:
        return Array(self.dtype, self.shape, self.leading, form, self.origin, self.output)


class Output(NamedTuple):
    link: ModelLink
    name: str
    label: str
    """Its type, with the sizes that the feed settles."""
