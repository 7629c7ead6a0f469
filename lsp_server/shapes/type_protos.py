"""Converts between the engine's types and onnx's `TypeProto`."""

from collections.abc import Callable

from onnx import TypeProto

from lsp_server.model.declared_types import DeclaredType, declared_type
from lsp_server.shapes.dims import Dim, Expr
from lsp_server.shapes.types import UNKNOWN, MapType, OptionalType, SequenceType, TensorType, Type


def _by_identifier(name: str) -> Dim | None:
    return Expr(name) if name.isidentifier() else None


def type_from_proto(proto: TypeProto | None, dim_named: Callable[[str], Dim | None] = _by_identifier) -> Type:
    """`dim_named` gives the size that a dim's name stands for. Unnamed and negative dims are None."""
    return _engine_type(declared_type(proto), dim_named)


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


def _engine_type(declared: DeclaredType, dim_named: Callable[[str], Dim | None]) -> Type:
    kind, dtype, dims, held = declared
    if held is None:
        sizes = None if dims is None else [dim_named(dim) if isinstance(dim, str) else dim for dim in dims]
        return TensorType(dtype, None if sizes is None else tuple(sizes))
    element = _engine_type(held, dim_named)
    if kind == "map":
        return MapType(dtype, element)
    return SequenceType(element) if kind == "sequence" else OptionalType(element)
