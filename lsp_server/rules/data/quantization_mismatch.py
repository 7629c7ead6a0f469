"""A tensor is dequantized with another scale or zero point than it was quantized with.

The pair should give back about the values that went in. With different parameters the model runs and gives
shifted or stretched values. `--no-weights` skips this rule.

```onnx
net (float[4] x) => (float[4] y)
<float scale = {0.5}, uint8 middle = {128}, uint8 zero = {0}>
{
  quantized = QuantizeLinear (x, scale, middle)
  y = DequantizeLinear (quantized, scale, zero)  # warning: quantization-mismatch "zero point 0"
}
```
"""

from collections.abc import Iterator

import numpy as np

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model import dtypes
from lsp_server.model.graph import Node
from lsp_server.model.index import Model
from lsp_server.model.sites import Note
from lsp_server.rules.context import Context
from lsp_server.rules.data.scales import small_array, stored_input
from lsp_server.rules.rule import Offence, Rule

_PARAMETERS = {1: "scale", 2: "zero point"}
# One side may hold the scale as a 16-bit float.
_SCALE_TOLERANCE = 0.01


def scan(context: Context) -> Iterator[Offence]:
    for node in context.nodes_of("DequantizeLinear"):
        checkpoint()
        quantized = node.inputs[0] if node.inputs else None
        if quantized and quantized.producer and quantized.producer.op_type == "QuantizeLinear":
            yield from _compare(context.model, quantized.producer, node)


def _compare(model: Model, quantizer: Node, node: Node) -> Iterator[Offence]:
    for slot, noun in _PARAMETERS.items():
        if node.input_names[slot : slot + 1] == quantizer.input_names[slot : slot + 1]:
            continue
        before, after = _number(model, quantizer, slot), _number(model, node, slot)
        # A scale that is not positive and finite has a rule of its own.
        if before is None or after is None or (noun == "scale" and not 0 < before * after < np.inf):
            continue
        if abs(before - after) > (_SCALE_TOLERANCE * abs(before) if noun == "scale" else 0):
            message = f"{node.label} dequantizes {quote(node.input_names[0])} with the {noun} {after:g}"
            message += f", but {quantizer.label} quantized it with {before:g}"
            yield Offence(message, node.site, node.subject, (Note(quantizer.site, "It is quantized here"),))


def _number(model: Model, node: Node, slot: int) -> float | None:
    """The parameter of a node that quantizes its tensor as a whole."""
    if not any(node.input_names[slot : slot + 1]):
        return 0.0
    stored = stored_input(node, slot)
    if stored is None or stored[1].data_type not in dtypes.FLOATS | dtypes.INTEGERS:
        return None
    values = small_array(model, stored[1])
    return float(values[0]) if values is not None and len(values) == 1 else None


RULE = Rule(RulePage("quantization-mismatch", Severity.WARNING, __doc__), scan=scan)
