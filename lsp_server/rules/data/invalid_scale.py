"""A quantization scale is zero, negative, NaN or infinite.

The model runs, but every value that passes through comes out as zero, as a limit of the range, or as NaN. A
scale of zero usually means that calibration saw only zeros for the tensor. For stored weights, which are only
dequantized, quantizers do use negative scales, and a scale of zero for a channel or block that is all zero;
those are not reported. `--no-weights` skips this rule.

```onnx
net (float[4] x) => (float[4] y)
<float scale = {0}>  # warning: invalid-scale "is 0"
{
  quantized = QuantizeLinear (x, scale)
  y = DequantizeLinear (quantized, scale)
}
```
"""

import math
from collections.abc import Iterator

import numpy as np
from onnx import TensorProto

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model import dtypes, limits
from lsp_server.model.graph import Node, Use, Value
from lsp_server.model.index import Model
from lsp_server.model.protos import element_count
from lsp_server.model.sites import Note
from lsp_server.rules.context import Context
from lsp_server.rules.data.scales import ScaleUse, scale_uses, small_array, stored_input
from lsp_server.rules.rule import Offence, Rule, and_others
from lsp_server.rules.stored import readable_chunks


def scan(context: Context) -> Iterator[Offence]:
    uses_of: dict[Value, list[ScaleUse]] = {}
    for scale_use in scale_uses(context.calls):
        if scale := stored_input(*scale_use.use):
            uses_of.setdefault(scale[0], []).append(scale_use)
    for value, uses in uses_of.items():
        checkpoint()
        # Activations demand more of a scale than weights do, so such a use is the one to judge by.
        use, scales_weights, _ = min(uses, key=lambda scale_use: scale_use.scales_weights)
        tensor = value.stored
        assert isinstance(tensor, TensorProto)
        if tensor.data_type in dtypes.FLOATS and (
            fault := _fault(context.model, tensor, use, scales_weights)
        ):
            nodes = list(dict.fromkeys([use.node, *(other.use.node for other in uses)]))
            message = f"The scale {quote(value.name)} of {and_others(nodes)} {fault}"
            yield Offence(
                message, value.site, value.name, (Note(use.site, f"{use.node.label} uses it here"),)
            )


def _fault(model: Model, tensor: TensorProto, use: Use, scales_weights: bool) -> str | None:
    done, has_zero = 0, False
    for chunk in readable_chunks(model, tensor):
        scales = chunk.astype(np.float64)
        wrong = np.flatnonzero(
            ~np.isfinite(scales) if scales_weights else ~(np.isfinite(scales) & (scales > 0))
        )
        if len(wrong):
            place = f" at index {done + wrong[0]}" if element_count(tensor.dims) > 1 else ""
            return f"is {scales[wrong[0]]:g}{place}, but must be a positive, finite number"
        done, has_zero = done + len(chunk), has_zero or not scales.all()
    if has_zero and (channel := _erased_channel(model, tensor, use)) is not None:
        return (
            f"is 0{f' at index {channel}' if done > 1 else ''}, which erases weights that are not all alike"
        )
    return None


def _erased_channel(model: Model, scale: TensorProto, use: Use) -> int | None:
    """A channel whose scale is zero although its weights differ, so that they cannot all have been zero."""
    scales, weights = small_array(model, scale), stored_input(use.node, use.slot - 1)
    if scales is None or weights is None or weights[1].data_type not in dtypes.INTEGERS | dtypes.FLOATS:
        return None
    stride = _channel_stride(use.node, weights[1], len(scales))
    if stride is None:
        return None
    least, most, done = np.full(len(scales), np.inf), np.full(len(scales), -np.inf), 0
    for chunk in readable_chunks(model, weights[1]):
        channels = np.arange(done, done + len(chunk)) // stride % len(scales)
        erased = scales[channels] == 0
        np.fmin.at(least, channels[erased], chunk[erased].astype(np.float64))
        np.fmax.at(most, channels[erased], chunk[erased].astype(np.float64))
        done += len(chunk)
    return next(map(int, np.flatnonzero(least < most)), None)


def _channel_stride(node: Node, weights: TensorProto, channels: int) -> int | None:
    """How many weights in a row share a scale. None where they are scaled by blocks, or we cannot tell."""
    if channels == 1:
        return 1
    axis = {"DequantizeLinear": node.attribute("axis", 1), "QLinearConv": 0, "QLinearMatMul": -1}.get(
        node.op_type
    )
    dims = weights.dims[: limits.RANK.most]
    if not isinstance(axis, int) or not -len(dims) <= axis < len(dims) or node.attribute("block_size"):
        return None
    stride = math.prod(dims[axis % len(dims) + 1 :])
    return stride if dims[axis] == channels and 0 < stride < 2**63 else None


RULE = Rule(RulePage("invalid-scale", Severity.WARNING, __doc__), scan=scan)
