"""An output is declared with a type that the graph does not give it.

Callers size their buffers by the declared shape, and onnxruntime logs a warning on each run that contradicts
it. The usual cause is an export that made the input's batch axis dynamic and forgot the output's. A wrong
dtype stops the model from loading, so that is an error.

```onnx
net (float[batch, 4] x) => (float[1, 4] y)    # warning: declared-output-mismatch "gives float32[batch, 4]"
{
  y = Relu (x)
}
```

Declare what the graph computes. A dynamic axis may have any name.

```onnx
net (float[batch, 4] x) => (float[batch, 4] y)
{
  y = Relu (x)
}
```
"""

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.rules.rule import Rule
from lsp_server.shapes.faults import DECLARED_OUTPUT_MISMATCH

RULE = Rule(RulePage(DECLARED_OUTPUT_MISMATCH, Severity.WARNING, __doc__))
