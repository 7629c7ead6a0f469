"""A Triton config gives an output another type than the model does.

Triton never converts a tensor, and refuses to load the model. It also refuses a model with any output that is
a sequence or a map, listed or not. Convert a classifier from skl2onnx with `options={"zipmap": False}`.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```pbtxt
backend: "onnxruntime"
max_batch_size: 8
output { name: "scores" data_type: TYPE_FP16 dims: [ 3 ] }  # error: wrong-output-dtype
```
"""

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.callers.rules.rule import Rule

RULE: Rule = Rule(RulePage("wrong-output-dtype", Severity.ERROR, __doc__))
