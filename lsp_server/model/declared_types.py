"""Decodes the types that a model declares, and prints shapes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple

from onnx import TypeProto

from lsp_server.model import limits
from lsp_server.model.dtypes import dtype_name, known_dtype
from lsp_server.model.protos import text_of

DeclaredDim = int | str | None
"""A size or its name. None for a dim with neither; onnxruntime takes a negative size for such a dim too."""


class DeclaredType(NamedTuple):
    kind: Literal["tensor", "sparse_tensor", "sequence", "optional", "map"] | None = None
    """None when nothing is declared."""
    dtype: int = 0
    """That of a tensor's elements or of a map's keys, or 0 when it is none that we know."""
    dims: tuple[DeclaredDim, ...] | None = None
    """None when the rank is left open or is beyond our limit, and for all but tensors."""
    element: DeclaredType | None = None
    """What a sequence, an optional or a map holds."""

    def __str__(self) -> str:
        return self.without_shape + shape_text(self.innermost.dims)

    @property
    def innermost(self) -> DeclaredType:
        return self.element.innermost if self.element else self

    @property
    def without_shape(self) -> str:
        """Such as "float32" or "sequence of int64"."""
        name = dtype_name(self.dtype) or "?"
        if self.element is None:
            return f"sparse {name}" if self.kind == "sparse_tensor" else name
        holder = {"sequence": "sequence of", "optional": "optional"}.get(
            self.kind or "", f"map from {name} to"
        )
        return f"{holder} {self.element.without_shape}"


def declared_type(proto: TypeProto | None) -> DeclaredType:
    if proto is None:
        return DeclaredType()
    match proto.WhichOneof("value"):
        case "tensor_type":
            return _tensor("tensor", proto.tensor_type)
        case "sparse_tensor_type":
            return _tensor("sparse_tensor", proto.sparse_tensor_type)
        case "sequence_type":
            return DeclaredType("sequence", element=declared_type(proto.sequence_type.elem_type))
        case "optional_type":
            return DeclaredType("optional", element=declared_type(proto.optional_type.elem_type))
        case "map_type":
            return DeclaredType(
                "map", proto.map_type.key_type, None, declared_type(proto.map_type.value_type)
            )
    return DeclaredType()


def shape_text(shape: Iterable[object] | None) -> str:
    """Such as "[batch, 3, ?]", or "[...]" for an unknown rank."""
    return "[...]" if shape is None else f"[{', '.join('?' if dim is None else str(dim) for dim in shape)}]"


def _tensor(
    kind: Literal["tensor", "sparse_tensor"], proto: TypeProto.Tensor | TypeProto.SparseTensor
) -> DeclaredType:
    dtype = known_dtype(proto.elem_type)
    if not proto.HasField("shape") or len(declared := proto.shape.dim) > limits.RANK.most:
        return DeclaredType(kind, dtype)
    dims = [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else text_of(dim.dim_param) or None
        for dim in declared[:]
    ]
    return DeclaredType(kind, dtype, tuple(dims))
