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

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.callers.deployments import Serving
from lsp_server.callers.rules.declarations import fits, wrong_shape
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace

_NOT_WORKED_OUT = "This assumes that onnxruntime cannot work the size out when it loads the model"


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(Serving):
        for entry, port in run.known("output"):
            if not fits(run, entry, port, run.is_batched):
                is_unproven = fits(run, entry, run.proven[port.name], run.is_batched)
                yield from wrong_shape(run, entry, port, _NOT_WORKED_OUT * is_unproven)


RULE = Rule(RulePage("wrong-output-shape", Severity.ERROR, __doc__), check)
