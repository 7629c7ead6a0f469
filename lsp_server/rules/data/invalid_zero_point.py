"""A zero point is not 0 although its type demands that.

ONNX has no zero point for int32 and for 8-bit and 4-bit floats: where one is given, it must be 0. onnxruntime
fails on each run for floats, which is an error. For int32 it shifts the values, and other runtimes do not.
`--no-weights` skips this rule.

```onnx
net (int32[4] x) => (float[4] y)
<float scale = {0.5}, int32 zero = {3}>
{
  y = DequantizeLinear (x, scale, zero)  # warning: invalid-zero-point
}
```
"""

from collections.abc import Iterator

from onnx import TensorProto

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model import dtypes
from lsp_server.rules.context import Context
from lsp_server.rules.data.scales import stored_input
from lsp_server.rules.rule import Offence, Rule
from lsp_server.rules.stored import readable_chunks

_ZERO_POINT = 2


def scan(context: Context) -> Iterator[Offence]:
    seen = set()
    for node in context.nodes_of("DequantizeLinear"):
        checkpoint()
        if not (zero_point := stored_input(node, _ZERO_POINT)) or zero_point[0] in seen:
            continue
        value, tensor = zero_point
        seen.add(value)
        is_float = tensor.data_type in dtypes.FLOATS
        if not is_float and tensor.data_type != TensorProto.INT32:
            continue
        if any(chunk.astype(float).any() for chunk in readable_chunks(context.model, tensor)):
            message = f"The zero point {quote(value.name)} of {node.label} is not 0"
            message += f", which it must be for {dtypes.dtype_name(tensor.data_type)}"
            # The node fails when it runs, which one in a body may never do, and a caller may feed an input.
            is_certain = is_float and node.graph is context.model.main and not value.is_input
            severity = Severity.ERROR if is_certain else None
            yield Offence(message, node.input_site(_ZERO_POINT), value.name, (), severity)


RULE = Rule(RulePage("invalid-zero-point", Severity.WARNING, __doc__), scan=scan)
