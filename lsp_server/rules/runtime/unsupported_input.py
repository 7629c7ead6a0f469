"""onnxruntime's CPU kernel refuses inputs that ONNX allows.

The model does not load, or fails when the node runs.

| Operator | onnxruntime needs |
|---|---|
| `Resize` in the mode `linear` | 2 to 5 axes. With 4 or 5, the batch and the channels must keep their size |
| `Resize` in the mode `cubic` | 2 axes, or 4 of which the batch and the channels keep their size |
| `Upsample` | Scales of at least 1 |
| `LRN` | 4 axes |
| `GRU`, `LSTM` | float32, although it loads them with float64 |
| `ConvInteger` | One zero point for all of the weights |

The setting `target = "none"` turns this rule off.

```onnx
net (float[1, 2, 4] x) => (float[1, 2, 8] y)
<float[3] scales = {1, 1, 2}>
{
  y = Resize <mode = "cubic"> (x, "", scales)  # warning: unsupported-input "on 3 axes"
}
```
"""

from functools import partial

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.rules.rule import Rule
from lsp_server.rules.runtime.limits import limit_offences

RULE = Rule(
    RulePage("unsupported-input", Severity.WARNING, __doc__), partial(limit_offences, of_attributes=False)
)
