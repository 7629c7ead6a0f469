"""The types that a model's inputs start with."""

from collections.abc import Iterator, Sequence

from onnx import TensorProto

from lsp_server.model import limits
from lsp_server.model.graph import Graph, Value
from lsp_server.model.protos import text_of
from lsp_server.shapes.dims import Dim
from lsp_server.shapes.naming import Names
from lsp_server.shapes.type_protos import type_from_proto
from lsp_server.shapes.types import UNKNOWN, TensorType, Type

_FIRST_IR_WITH_DEFAULTS = 4


def declared_dim_names(graph: Graph) -> Iterator[str]:
    for value in graph.inputs:
        if value.declared:
            yield from (text_of(dim.dim_param) for dim in value.declared.tensor_type.shape.dim)


def input_type(value: Value, names: Names, given: Sequence[int | None] | None) -> Type:
    """The declared type, with its dynamic axes named and with the `given` sizes in their places."""
    # The items of a sequence may differ in size, so only a tensor's dims stand for one size.
    declared = type_from_proto(value.declared, lambda _: None) if value.declared else UNKNOWN
    if not isinstance(declared, TensorType) or value.declared is None:
        return declared
    if given is not None and (declared.shape is None or len(given) != len(declared.shape)):
        is_usable = len(given) <= limits.RANK.most
        return TensorType(declared.dtype, tuple(_given_size(value, names, given)) if is_usable else None)
    if declared.shape is None or not value.declared.HasField("tensor_type"):
        return TensorType(declared.dtype)
    shape: list[Dim] = []
    for axis, (size, dim) in enumerate(
        zip(declared.shape, value.declared.tensor_type.shape.dim, strict=True)
    ):
        size = size if given is None or given[axis] is None else given[axis]
        shape.append(names.of_input_axis(value, axis, text_of(dim.dim_param)) if size is None else size)
    return TensorType(declared.dtype, tuple(shape))


def keeps_its_default(value: Value, stored: TensorType, ir_version: int) -> bool:
    """Whether an input with an initializer counts as that constant.

    Older exporters list every weight as an input. A flag or a dynamic axis shows that it is meant to be fed.
    """
    if ir_version < _FIRST_IR_WITH_DEFAULTS or value.declared is None:
        return True
    declared = type_from_proto(value.declared, lambda _: None)
    is_dynamic = isinstance(declared, TensorType) and None in (declared.shape or ())
    return not is_dynamic and stored.dtype != TensorProto.BOOL


def _given_size(value: Value, names: Names, given: Sequence[int | None]) -> Iterator[Dim]:
    for axis, size in enumerate(given):
        yield names.of_input_axis(value, axis, "") if size is None else size
