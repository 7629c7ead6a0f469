"""The steps of a Triton ensemble do not fit together.

Each of its tensors must be written once and read, with one type and matching dims at both ends. No step that
batches may have a lower `max_batch_size` than the ensemble. In both maps the key is the step's name for a
tensor, and the value is the ensemble's. A wrong key is an `unknown-input` or an `unknown-output`.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```pbtxt
platform: "ensemble"
input { name: "photo" data_type: TYPE_FP32 dims: [ -1, 3 ] }
output { name: "result" data_type: TYPE_FP32 dims: [ -1, 3 ] }
ensemble_scheduling {
  step {
    model_name: "classifier"
    input_map { key: "pixels" value: "image" }  # error: broken-ensemble
    output_map { key: "scores" value: "result" }
  }
}
```
"""

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.callers.rules.rule import Rule

RULE: Rule = Rule(RulePage("broken-ensemble", Severity.ERROR, __doc__))
