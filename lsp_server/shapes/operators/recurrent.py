"""Recurrent layers."""

from onnx import AttributeProto

from lsp_server.base.wording import plural
from lsp_server.shapes.call import Call, Output, Rule
from lsp_server.shapes.dims import Dim
from lsp_server.shapes.faults import Fault
from lsp_server.shapes.requirements import positive_attribute, require_rank, require_shape
from lsp_server.shapes.types import PartialShape

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4, "DynamicQuantizeLSTM": 4}
_ACTIVATIONS = {"GRU": 2, "LSTM": 3, "DynamicQuantizeLSTM": 3}


def recurrent_shapes(call: Call) -> list[PartialShape]:
    is_batch_first = bool(call.integer("layout", 0))
    steps, batch, features = (None,) * 3 if call.known_shape(0) is None else require_rank(call, 0, 3)
    if is_batch_first:
        steps, batch = batch, steps
    directions = 2 if call.text("direction") == "bidirectional" else 1
    hidden = (
        positive_attribute(call, "hidden_size")
        if "hidden_size" in call.attributes
        else require_rank(call, 2, 3)[2]
    )
    _require_activations(call, directions)
    _require_weights(call, directions, features, hidden)
    require_shape(call, 4, (batch,))
    state = (batch, directions, hidden) if is_batch_first else (directions, batch, hidden)
    for slot in (5, 6):
        require_shape(call, slot, state)
    sequence = (batch, steps, directions, hidden) if is_batch_first else (steps, directions, batch, hidden)
    return [sequence, state, state]


def _require_activations(call: Call, directions: int) -> None:
    # A plain RNN is left out, since onnxruntime lets it name two whatever its direction.
    if "activations" in call.attributes and (each := _ACTIVATIONS.get(call.node.op_type)):
        count = len(call.attribute("activations", AttributeProto.STRINGS).strings)
        if count and count != each * directions:
            raise Fault(f"use {plural(count, 'activation')}", f"it needs {each} for each direction")


def _require_weights(call: Call, directions: int, features: Dim | None, hidden: Dim) -> None:
    rows = _GATES[call.node.op_type] * hidden
    # The quantized layer stores its matrices transposed.
    order = -1 if call.node.domain else 1
    require_shape(call, 1, (directions, *(rows, features)[::order]))
    require_shape(call, 2, (directions, *(rows, hidden)[::order]), against=1)
    require_shape(call, 3, (directions, 2 * rows), against=1)
    require_shape(call, 7, (directions, 3 * hidden), against=1)


def _recurrent(call: Call) -> list[Output]:
    return [*recurrent_shapes(call)]


RULES: dict[str, Rule] = {"GRU LSTM RNN": _recurrent}
