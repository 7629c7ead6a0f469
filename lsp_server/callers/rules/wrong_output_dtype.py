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

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.callers.deployments import Serving
from lsp_server.callers.rules.declarations import unservable, wrong_dtype
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace


def check(trace: Trace) -> Iterator[Offence]:
    yield from unservable(trace, "output")
    for run in trace.of_kind(Serving):
        for entry, port in run.known("output"):
            if entry.dtype and port.dtype and entry.dtype != port.dtype:
                yield wrong_dtype(run, entry, port.dtype)


RULE = Rule(RulePage("wrong-output-dtype", Severity.ERROR, __doc__), check)
