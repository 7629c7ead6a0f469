"""Turns what the shape engine inferred into the types that a model declares."""

from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING

from onnx import GraphProto, TensorProto, TypeProto

from lsp_server.base.work import checkpoint
from lsp_server.model.declared_types import DeclaredDim, declared_type
from lsp_server.model.graph import Value
from lsp_server.model.index import Model
from lsp_server.model.sites import MAIN, Part, Site
from lsp_server.shapes import Expr, Inference, TensorType, Type, type_to_proto
from lsp_server.shapes.dims import names_in
from lsp_server.shapes.types import innermost

if TYPE_CHECKING:
    from lsp_server.rewrite.editor import Editor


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


def with_declared_dtype(old: TypeProto, dtype: int) -> TypeProto:
    new = TypeProto()
    new.CopyFrom(old)
    new.tensor_type.elem_type = dtype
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


def follow_sizes(
    editor: "Editor",
    after: Inference,
    successors: Mapping[str, DeclaredDim],
    trusts_numbers: bool,
    grown: Mapping[Value, int] = MappingProxyType({}),
) -> None:
    """Makes the declared shapes of outputs and inner tensors follow, since onnxruntime plans memory by them.

    `successors` says what became of the inputs' names. A declared number that the engine cannot confirm
    stays only if one `trusts_numbers`. `grown` holds axes of which nothing declared is true any more.
    """
    model, kept_names = editor.model, {*after.input_dims.values()}

    def followed(old: DeclaredDim, new: DeclaredDim, is_grown: bool) -> DeclaredDim:
        if is_grown or isinstance(new, int) or old is None:
            return new
        if isinstance(old, int):
            return old if new is None and trusts_numbers else new
        if new is None:
            return successors.get(old, old)
        # The exporter's own name for a size says as much as our expression, unless that is a plain one.
        return new if {old, new} & kept_names or any(name in old for name in successors) else old

    for value in model.values():
        checkpoint()
        if not value.declarations or value.graph.path[0] != MAIN or value.initializer is not None:
            continue
        sizes = TensorType(TensorProto.FLOAT, innermost(after.type_of(value)).shape)
        dims = declared_type(declaration_of(sizes, after)).dims
        for site, declared in value.declarations:
            old = declared_type(declared).innermost.dims
            if old is None or (site.part is Part.INPUT and value.graph is model.main):
                continue
            new = (None,) * len(old) if dims is None else dims
            if len(new) == len(old):
                new = tuple(followed(old[i], new[i], i == grown.get(value)) for i in range(len(old)))
            if new != old:
                editor.set_type(site, with_declared_dims(declared, new))


def strayed_batches(model: Model, inference: Inference, value: Value) -> dict[int, bool]:
    """The later axes of a value that hold an input's first, each with whether it is merged with more."""
    inputs = (innermost(inference.type_of(each)).shape or () for each in model.main.inputs)
    batches = names_in(*(dims[0] for dims in inputs if len(dims) > 1))
    shape = innermost(inference.type_of(value)).shape or ()
    return {
        axis: size != Expr(name)
        for axis, size in enumerate(shape[1:], 1)
        for name in batches & names_in(size)
    }
