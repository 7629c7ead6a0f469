"""Converts between the engine's types and onnx's `TypeProto`."""

from collections.abc import Callable

from onnx import TensorShapeProto, TypeProto

from lsp_server.model import limits
from lsp_server.model.dtypes import dtype_name
from lsp_server.model.protos import text_of
from lsp_server.shapes.dims import Dim, Expr
from lsp_server.shapes.types import UNKNOWN, MapType, OptionalType, SequenceType, TensorType, Type


def _by_identifier(name: str) -> Dim | None:
    return Expr(name) if name.isidentifier() else None


def type_from_proto(proto: TypeProto, dim_named: Callable[[str], Dim | None] = _by_identifier) -> Type:
    """`dim_named` gives the size that a dim's name stands for. Unnamed and negative dims are None."""
    match proto.WhichOneof("value"):
        case "tensor_type":
            return _tensor_from_proto(proto.tensor_type, dim_named)
        case "sparse_tensor_type":
            return _tensor_from_proto(proto.sparse_tensor_type, dim_named)
        case "sequence_type":
            return SequenceType(type_from_proto(proto.sequence_type.elem_type, dim_named))
        case "optional_type":
            return OptionalType(type_from_proto(proto.optional_type.elem_type, dim_named))
        case "map_type":
            return MapType(proto.map_type.key_type, type_from_proto(proto.map_type.value_type, dim_named))
    return UNKNOWN


def type_to_proto(kind: Type, name_of: Callable[[Expr], str | None] = str) -> TypeProto:
    """`name_of` gives the `dim_param` of a symbolic size, or None to leave it unnamed."""
    proto = TypeProto()
    if isinstance(kind, SequenceType):
        proto.sequence_type.elem_type.CopyFrom(type_to_proto(kind.element, name_of))
    elif isinstance(kind, OptionalType):
        proto.optional_type.elem_type.CopyFrom(type_to_proto(kind.element, name_of))
    elif isinstance(kind, MapType):
        proto.map_type.key_type = kind.key
        proto.map_type.value_type.CopyFrom(type_to_proto(kind.element, name_of))
    elif kind != UNKNOWN:
        proto.tensor_type.elem_type = kind.dtype
        if kind.shape is not None:
            proto.tensor_type.shape.SetInParent()
            for size in kind.shape:
                name = name_of(size) if isinstance(size, Expr) else None
                proto.tensor_type.shape.dim.add(
                    dim_value=size if isinstance(size, int) else None, dim_param=name
                )
    return proto


def _tensor_from_proto(
    proto: TypeProto.Tensor | TypeProto.SparseTensor, dim_named: Callable[[str], Dim | None]
) -> TensorType:
    def size_of(dim: TensorShapeProto.Dimension) -> Dim | None:
        if dim.dim_param:
            return dim_named(text_of(dim.dim_param))
        return dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None

    dtype = proto.elem_type if dtype_name(proto.elem_type) else 0
    if not proto.HasField("shape") or len(proto.shape.dim) > limits.RANK.most:
        return TensorType(dtype)
    return TensorType(dtype, tuple(map(size_of, proto.shape.dim)))
