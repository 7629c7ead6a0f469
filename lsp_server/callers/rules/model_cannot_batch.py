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

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.callers.deployments import SIDES, Serving, sizes_of
from lsp_server.callers.remedies import Redeclare, Remedy
from lsp_server.callers.rules.declarations import fits, right_shape
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(Serving):
        if port := run.unbatchable:
            message = (
                f"{run.label} cannot be batched: {quote(port.name)} is {list(sizes_of(port))}, "
                "and a max_batch_size above 0 needs a dynamic first dim"
            )
            wrong = [(e, p) for e, p in run.known(*SIDES) if e.is_compared and not fits(run, e, p, False)]
            edit = Redeclare(tuple((e, right_shape(e, p, False)) for e, p in wrong), ends_batching=True)
            location = run.config.root["max_batch_size"].location
            remedy = Remedy("Turn batching off, and give the dims in full", location, edit, is_safe=False)
            yield Offence(message, location, port.name, run, remedy)


RULE = Rule(RulePage("model-cannot-batch", Severity.ERROR, __doc__), check)
