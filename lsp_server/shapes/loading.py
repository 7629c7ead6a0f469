"""What onnxruntime can tell of shapes when it loads a model.

It knows less than the engine: declared types, stored values, and what onnx infers from those. But it looks
into every branch, and a node that it refuses keeps the whole model from loading. Where this file cannot
follow it, it takes less to be known, never more.
"""

from collections.abc import Mapping

from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Node, Value
from lsp_server.model.protos import text_of
from lsp_server.shapes.faults import Undecided
from lsp_server.shapes.onnx_inference import Refused, infer_with_onnx
from lsp_server.shapes.type_protos import type_from_proto
from lsp_server.shapes.types import UNKNOWN, PartialShape, TensorType, Type, innermost, with_dims

_LONGEST_TRAIL = 48


class Loading:
    """Works backwards from the few nodes that it is asked about, which must lie outside functions."""

    def __init__(self, inferred: Mapping[Value, Type | None]) -> None:
        self._inferred = inferred
        self._types: dict[Value, Type] = {}

    def refuses(self, node: Node) -> bool:
        try:
            self._outputs(node, _LONGEST_TRAIL)
        except Undecided as error:
            return isinstance(error, Refused)
        return False

    def type_of(self, value: Value) -> Type:
        return self._type_of(value, _LONGEST_TRAIL)

    def _outputs(self, node: Node, steps: int) -> list[Type]:
        checkpoint()
        inputs = [self._type_of(value, steps) if value else None for value in node.inputs]
        return infer_with_onnx(node, inputs, {text_of(entry.name): entry for entry in node.proto.attribute})

    def _type_of(self, value: Value, steps: int) -> Type:
        if value not in self._types:
            self._types[value] = self._worked_out(value, steps)
        return self._types[value]

    def _worked_out(self, value: Value, steps: int) -> Type:
        kind, node = self._inferred.get(value) or UNKNOWN, value.producer
        if not isinstance(kind, TensorType):
            return with_dims(kind, lambda _: None) if innermost(kind).shape is None else UNKNOWN
        if not value.is_input and (node is None or node.is_op("Constant")):
            return kind
        shape = innermost(type_from_proto(value.declared, lambda _: None)).shape
        # onnx's native code is asked only about nodes that the engine has found in order.
        if node and steps and kind.shape is not None:
            try:
                made = self._outputs(node, steps - 1)[node.outputs.index(value)]
            except Undecided:
                made = UNKNOWN
            shape = _merged(shape, innermost(made).shape)
        return TensorType(kind.dtype, shape)


def _merged(declared: PartialShape | None, made: PartialShape | None) -> PartialShape | None:
    if declared is None or made is None:
        return made if declared is None else declared
    pairs = list(zip(declared, made, strict=False))
    if len(declared) != len(made) or any(None not in pair and pair[0] != pair[1] for pair in pairs):
        return None
    return tuple(other if size is None else size for size, other in pairs)
