"""Turns what the shape engine inferred into the types that a model declares."""

from collections.abc import Iterator, Sequence

from onnx import GraphProto, TypeProto

from lsp_server.model.declared_types import DeclaredDim, declared_type
from lsp_server.model.index import Model
from lsp_server.model.sites import Part, Site
from lsp_server.shapes import Expr, Inference, TensorType, Type, type_to_proto


def declaration_of(inferred: Type, inference: Inference) -> TypeProto | None:
    """None when the element type is not known, since a declaration needs one."""

    def name_of(size: Expr) -> str | None:
        if size.name is not None and (declared := inference.input_dims.get(size.name)):
            return declared
        # The names that the engine made up mean nothing outside it.
        return str(size) if size.names.isdisjoint(inference.dims) else None

    element = inferred
    while not isinstance(element, TensorType):
        element = element.element
    return type_to_proto(inferred, name_of) if element.dtype else None


def declarations_in(model: Model) -> Iterator[tuple[Site, TypeProto]]:
    """Every declared type, also those of names that nothing defines."""
    for graph in model.graphs.values():
        lists = {Part.VALUE_INFO: graph.proto.value_info}
        if isinstance(graph.proto, GraphProto):
            lists |= {Part.INPUT: graph.proto.input, Part.OUTPUT: graph.proto.output}
        for part, entries in lists.items():
            yield from ((Site(graph.path, part, index), entry.type) for index, entry in enumerate(entries))


def with_declared_dims(old: TypeProto, dims: Sequence[DeclaredDim] | None) -> TypeProto:
    """A declaration whose innermost tensor has other dims. All else stays, such as denotations."""
    new = TypeProto()
    new.CopyFrom(old)
    tensor, before = _innermost(new), declared_type(old).innermost.dims
    if dims is None or before is None or len(before) != len(dims):
        tensor.ClearField("shape")
        if dims is None:
            return new
        tensor.shape.SetInParent()
        before = tuple(tensor.shape.dim.add().dim_param or None for _ in dims)
    for entry, was, dim in zip(tensor.shape.dim, before, dims, strict=True):
        if dim == was:
            continue
        if isinstance(dim, int):
            entry.dim_value = dim
        elif dim is None:
            entry.ClearField("value")
        else:
            entry.dim_param = dim
    return new


def _innermost(declared: TypeProto) -> TypeProto.Tensor | TypeProto.SparseTensor:
    match declared.WhichOneof("value"):
        case "sequence_type":
            return _innermost(declared.sequence_type.elem_type)
        case "optional_type":
            return _innermost(declared.optional_type.elem_type)
        case "map_type":
            return _innermost(declared.map_type.value_type)
        case "sparse_tensor_type":
            return declared.sparse_tensor_type
    return declared.tensor_type
