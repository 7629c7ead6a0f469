"""A Triton config turns batching on for a model whose first dim is fixed.

Triton joins requests along the first axis, so that must be dynamic in every tensor that the config lists. If
the config lacks `input` or `output`, it must be so in all of the model's. The quick fix turns batching off.
To keep it, export the model with a dynamic batch.

```onnx
net (float[1, 3] pixels) => (float[1, 3] scores) { scores = Softmax (pixels) }
```

```pbtxt
backend: "onnxruntime"
max_batch_size: 8  # error: model-cannot-batch
```
"""

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.callers.rules.rule import Rule

RULE: Rule = Rule(RulePage("model-cannot-batch", Severity.ERROR, __doc__))
