"""An output that is a sequence or a map is used as if it were an array.

Classifiers from skl2onnx and onnxmltools end in a `ZipMap`, so their probabilities come back as a list with
one dict for each row. Read the dicts, or convert the model with `options={"zipmap": False}` to get an array.

```onnx
<ir_version: 8, opset_import: ["" : 17, "ai.onnx.ml" : 3]>
net (float[batch, 2] x) => (seq(map(int64, float)) chances) {
  chances = ai.onnx.ml.ZipMap <classlabels_int64s = [0, 1]> (x)
}
```

```python
session = onnxruntime.InferenceSession("net.onnx")
(chances,) = session.run(None, {"x": np.ones((1, 2), np.float32)})
positive = chances[:, 1]  # error: output-not-an-array
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.callers.call_sites import ContainerUse
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace


def check(trace: Trace) -> Iterator[Offence]:
    for use in trace.of_kind(ContainerUse):
        which = "An item of output" if use.is_item else "Output"
        message = f"{which} {quote(use.output)} is {use.noun}, but {use.operation} needs an array"
        yield Offence(message, use.location, use.output, use)


RULE = Rule(RulePage("output-not-an-array", Severity.ERROR, __doc__), check)
