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
from lsp_server.model.graph import Node
from lsp_server.model.index import Model
from lsp_server.model.sites import Note
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule

# One side may hold the scale as a 16-bit float.
_SCALE_TOLERANCE = 0.01


def scan(context: Context) -> Iterator[Offence]:
    for node in context.nodes_of("DequantizeLinear"):
        checkpoint()
        quantizer = quantized.producer if (quantized := node.input(0)) else None
        if quantizer and quantizer.op_type == "QuantizeLinear" and node.inputs[1:] != quantizer.inputs[1:]:
            yield from _compare(context.model, quantizer, node)


def _compare(model: Model, quantizer: Node, node: Node) -> Iterator[Offence]:
    # Nearly all pairs share their parameters, so a check seldom needs these.
    from lsp_server.model.values.quantization import as_operand, as_output
    from lsp_server.model.values.scalings import scaling_of

    written, read = as_output(quantizer), as_operand(node, 0)
    if not (written and read and written.granularity == read.granularity == "tensor"):
        return
    for noun, *sides in scaling_of(model, written).mismatches(scaling_of(model, read)):
        numbers = [float(each[0]) for each in sides if isinstance(each, np.ndarray) and each.size == 1]
        if len(numbers) < 2:
            continue
        before, after = numbers
        # A scale that is not positive and finite has a rule of its own.
        if noun == "scale" and not 0 < before * after < np.inf:
            continue
        if abs(before - after) > (_SCALE_TOLERANCE * abs(before) if noun == "scale" else 0):
            message = f"{node.label} dequantizes {quote(node.input_names[0])} with the {noun} {after:g}"
            message += f", but {quantizer.label} quantized it with {before:g}"
            yield Offence(message, node.site, node.subject, (Note(quantizer.site, "It is quantized here"),))


RULE = Rule(RulePage("quantization-mismatch", Severity.WARNING, __doc__), scan=scan)
