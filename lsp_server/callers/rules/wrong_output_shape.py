"""The dims of an output in a Triton config are not those of the model.

They must be equal: unlike an input's, a dynamic dim of an output cannot be given a size. With a
`max_batch_size` above 0, `dims` leave out the first dim. An output with one value for each item of a batch
then needs `dims: [ 1 ]` and `reshape: { shape: [ ] }`.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```pbtxt
backend: "onnxruntime"
max_batch_size: 8
output { name: "scores" data_type: TYPE_FP32 dims: [ -1, 3 ] }  # error: wrong-output-shape
```
"""

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.callers.rules.rule import Rule

RULE: Rule = Rule(RulePage("wrong-output-shape", Severity.ERROR, __doc__))
