"""The types that a model's inputs start with."""

from collections.abc import Iterator, Sequence

from onnx import TensorProto

from lsp_server.model import limits
from lsp_server.model.declared_types import declared_type
from lsp_server.model.graph import Graph, Value
from lsp_server.model.interface import FIRST_IR_WITH_PLAIN_INITIALIZERS
from lsp_server.shapes.dims import Dim
from lsp_server.shapes.naming import Names
from lsp_server.shapes.type_protos import type_from_proto
from lsp_server.shapes.types import TensorType, Type


def declared_dim_names(graph: Graph) -> Iterator[str]:
    for value in graph.inputs:
        yield from (dim for dim in declared_type(value.declared).dims or () if isinstance(dim, str))


def input_type(value: Value, names: Names, given: Sequence[int | None] | None) -> Type:
    """The declared type, with its dynamic axes named and with the `given` sizes in their places."""
    kind, dtype, dims, element = declared_type(value.declared)
    if kind is None or element:
        # The items of a sequence may differ in size, so only a tensor's dims stand for one size.
        return type_from_proto(value.declared, lambda _: None)
    if given is not None and (dims is None or len(given) != len(dims)):
        dims = tuple(given) if len(given) <= limits.RANK.most else None
    elif kind != "tensor":
        dims = None
    if dims is None:
        return TensorType(dtype)
    shape: list[Dim] = []
    for axis, dim in enumerate(dims):
        size = dim if given is None or given[axis] is None else given[axis]
        shape.append(size if isinstance(size, int) else names.of_input_axis(value, axis, size or ""))
    return TensorType(dtype, tuple(shape))


def can_be_overridden(value: Value, ir_version: int) -> bool:
    """For an input with an initializer."""
    return ir_version >= FIRST_IR_WITH_PLAIN_INITIALIZERS and value.declared is not None


def is_meant_to_be_fed(value: Value, stored: TensorType) -> bool:
    """Older exporters list every weight as an input. A flag or a dynamic axis shows that it is no weight."""
    is_dynamic = not all(isinstance(dim, int) for dim in declared_type(value.declared).dims or ())
    return is_dynamic or stored.dtype == TensorProto.BOOL
