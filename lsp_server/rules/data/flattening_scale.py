"""A quantization scale is so large that a tensor's ordinary values all become one.

The scale is the step between two quantized values. Calibration stretches it over the largest value that it
sees, so the fill of an attention mask, such as `-1e9` or the least float32, leaves no step for the scores.
The model runs, and attends to everything alike. Exclude the nodes from the mask's `Add` to the `Softmax` from
quantization.

A scale is reported from 10 on before a `Softmax`, and from a million on elsewhere. A mask on its own has only
two values and is not reported. `--no-weights` skips this rule.

```onnx
net (float[1, 4] scores, float[1, 4] mask) => (float[1, 4] y)
<float scale = {1.3e36}>  # warning: flattening-scale "1.3e+36"
{
  masked = Add (scores, mask)
  quantized = QuantizeLinear (masked, scale)
  restored = DequantizeLinear (quantized, scale)
  y = Softmax (restored)
}
```
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from onnx import TensorProto

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model import dtypes
from lsp_server.model.graph import Node
from lsp_server.model.sites import Note
from lsp_server.rules.context import Context
from lsp_server.rules.data.scales import scale_uses, small_array, stored_input
from lsp_server.rules.rule import Offence, Rule
from lsp_server.shapes import TensorType

# Scores that differ by less than this weigh up to 22,000 times as much as each other.
_COARSE_FOR_SOFTMAX = 10
_COARSE_ANYWHERE = 1e6
_LEAST_MASK_FILL = 1e4
_MOST_ANCESTORS = 200
_SOFTMAXES = ("Softmax", "LogSoftmax", "QLinearSoftmax")
_LAYERS = ("MatMul", "Gemm", "Conv", "Einsum")
_SELECTORS = (TensorProto.BOOL, TensorProto.INT32, TensorProto.INT64)


def scan(context: Context) -> Iterator[Offence]:
    reported = set()
    for use in (each.use for each in scale_uses(context.calls) if each.scales_output):
        checkpoint()
        node, scale = use.node, use.node.input(use.slot)
        step = _magnitude(context, node, use.slot)
        # A scale that is not finite has a rule of its own.
        if scale is None or scale in reported or not _COARSE_FOR_SOFTMAX <= step < np.inf:
            continue
        softmax = _softmax_after(node)
        if softmax or (step >= _COARSE_ANYWHERE and _carries_data(context, node)):
            reported.add(scale)
            message = f"The scale {quote(scale.name)} of {node.label} is {step:.2g}, "
            message += (
                f"so {softmax.label} sees ordinary scores as" if softmax else "so ordinary values become"
            )
            message += " one value. Was it calibrated on the fill of a mask?"
            yield Offence(message, scale.site, scale.name, (Note(use.site, f"{node.label} uses it here"),))


def _magnitude(context: Context, node: Node, slot: int) -> float:
    """The least of a small stored input's absolute values, or else 0."""
    stored = stored_input(node, slot)
    is_float = stored and stored[1].data_type in dtypes.FLOATS
    values = small_array(context.model, stored[1]) if stored and is_float else None
    return float(np.abs(values.astype(np.float64)).min()) if values is not None and len(values) else 0.0


def _softmax_after(quantizer: Node) -> Node | None:
    readers = quantizer.children
    readers += [after for node in readers if node.op_type == "DequantizeLinear" for after in node.children]
    return next((node for node in readers if node.op_type in _SOFTMAXES), None)


def _carries_data(context: Context, quantizer: Node) -> bool:
    """Whether a layer or an input flows into it. A mask is picked from constants, or multiplies one."""
    nodes = [quantizer]
    for node in islice(nodes, _MOST_ANCESTORS):
        if any(layer in node.op_type for layer in _LAYERS):
            return True
        if node.is_op("Mul") and max(_magnitude(context, node, slot) for slot in (0, 1)) >= _LEAST_MASK_FILL:
            continue
        for value in filter(None, node.inputs):
            kind = context.inference.type_of(value)
            if value.stored is not None or not isinstance(kind, TensorType) or kind.dtype in _SELECTORS:
                continue
            if value.producer is None:
                return True
            if value.producer not in nodes:
                nodes.append(value.producer)
    return False


RULE = Rule(RulePage("flattening-scale", Severity.WARNING, __doc__), scan=scan)
