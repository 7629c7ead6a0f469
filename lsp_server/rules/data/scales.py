"""Where quantizing operators take their scales and zero points."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from numpy.typing import NDArray
from onnx import TensorProto

from lsp_server.model.graph import Node, Use, Value
from lsp_server.model.index import Model
from lsp_server.rules.call_groups import CallGroup
from lsp_server.rules.stored import readable_chunks

_SCALED = ("QuantizeLinear", "DequantizeLinear", "QLinear", "QGemm", "QAttention")
_OUTPUT_SCALES = ("y_scale", "c_scale", "z_scale")


class ScaleUse(NamedTuple):
    use: Use
    scales_weights: bool
    """Whether it only turns a stored tensor back into floats."""
    scales_output: bool


def is_scale(use: Use) -> bool:
    """Whether a use of floats is as a scale. These operators take no other floats but what they quantize."""
    return use.node.op_type.startswith(_SCALED) and use.slot > 0


def scale_uses(calls: list[CallGroup]) -> Iterator[ScaleUse]:
    """Each input of a node that is a scale of linear quantization."""
    for call in calls:
        if not (call.signature and call.node.op_type.startswith(_SCALED)):
            continue
        for slot, parameter in enumerate(call.signature.inputs):
            if not (name := parameter.name.lower()).endswith("_scale"):
                continue
            for node in call.nodes:
                # The scale of an input follows that input.
                scales_weights = name not in _OUTPUT_SCALES and stored_input(node, slot - 1) is not None
                yield ScaleUse(Use(node, slot), scales_weights, name in _OUTPUT_SCALES)


def stored_input(node: Node, slot: int) -> tuple[Value, TensorProto] | None:
    value = node.input(slot)
    return (value, tensor) if value and isinstance(tensor := value.stored, TensorProto) else None


def small_array(model: Model, tensor: TensorProto) -> NDArray[Any] | None:
    """The elements of a tensor that fits in one chunk, such as a scale for each channel."""
    chunks = readable_chunks(model, tensor)
    first = next(chunks, None)
    return first if next(chunks, None) is None else None
