"""Triton refuses the config for what it says itself.

It cannot be parsed, or has an unknown field or type. An entry lacks `name`, `data_type` or `dims`, a
`reshape` changes the number of elements, or a preferred batch size is above `max_batch_size`. An input is
given twice, or is `optional` without having a default in the model. A `name` other than the folder's is a
warning, since the folder may be renamed on its way to the server.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```pbtxt
backend: "onnxruntime"
max_batch_size: 8
dynamic_batching { preferred_batch_size: [ 4, 16 ] }  # error: invalid-triton-config
```
"""

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.callers.rules.rule import Rule

RULE: Rule = Rule(RulePage("invalid-triton-config", Severity.ERROR, __doc__))
