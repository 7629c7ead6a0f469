"""The type recorded for an inner tensor is not the one that the graph gives it.

This happens when a model is edited, say to take larger images, and its `value_info` is left as it was.
onnxruntime runs a model with a stale shape, but onnx's checker refuses it and optimizers may act on it. A
stale dtype stops the model from loading, so that is an error.

```onnx
net (float[1, 8] x) => (float[1, 8] y)
<
  float[1, 4] h    # warning: stale-value-info "gives float32[1, 8]"
>
{
  h = Relu (x)
  y = Neg (h)
}
```

Refresh the entry, or remove it: a model needs no `value_info`.

```onnx
net (float[1, 8] x) => (float[1, 8] y) <float[1, 8] h>
{
  h = Relu (x)
  y = Neg (h)
}
```
"""

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.rules.rule import Rule
from lsp_server.shapes.faults import STALE_VALUE_INFO

RULE = Rule(RulePage(STALE_VALUE_INFO, Severity.WARNING, __doc__))
