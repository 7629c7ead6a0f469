"""What the engine knows about a value. `str` of a type is how messages and hover show it."""

from dataclasses import dataclass

from lsp_server.model.dtypes import dtype_name
from lsp_server.shapes.dims import Dim


@dataclass(frozen=True, slots=True)
class TensorType:
    dtype: int = 0
    """A `TensorProto.DataType`, or 0 when unknown."""
    shape: tuple[Dim | None, ...] | None = None
    """None when the rank is unknown. A dim is None when nothing is known of it."""
    values: tuple[Dim | float | None, ...] | None = None
    """The elements of a small tensor in row-major order, where they are known."""

    def __str__(self) -> str:
        dims = "..." if self.shape is None else ", ".join("?" if d is None else str(d) for d in self.shape)
        return f"{dtype_name(self.dtype) or '?'}[{dims}]"


@dataclass(frozen=True, slots=True)
class SequenceType:
    element: "Type"

    def __str__(self) -> str:
        return f"sequence of {self.element}"


@dataclass(frozen=True, slots=True)
class OptionalType:
    element: "Type"

    def __str__(self) -> str:
        return f"optional {self.element}"


@dataclass(frozen=True, slots=True)
class MapType:
    key: int
    element: "Type"

    def __str__(self) -> str:
        return f"map from {dtype_name(self.key) or '?'} to {self.element}"


Type = TensorType | SequenceType | OptionalType | MapType

UNKNOWN = TensorType()
"""Nothing is known, not even that it is a tensor."""
