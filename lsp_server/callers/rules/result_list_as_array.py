"""The list that `run` returns is used as if it were an array.

`run` returns a list even for one output.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```python
session = onnxruntime.InferenceSession("net.onnx")
scores = session.run(None, {"pixels": np.ones((1, 3), np.float32)})
best = scores.argmax()  # error: result-list-as-array
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import listed, quote
from lsp_server.callers.call_sites import ResultUse
from lsp_server.callers.remedies import Remedy
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace


def check(trace: Trace) -> Iterator[Offence]:
    for use in trace.of_kind(ResultUse):
        if use.action == "as_array":
            names = [*map(quote, use.outputs)]
            message = f"This is a list that holds {listed(names)}, but {use.operation} needs an array"
            remedy = Remedy(f"Take {names[0]} out of the list", use.location, "take_first", len(names) == 1)
            yield Offence(message, use.location, use.outputs[0], use, remedy)


RULE = Rule(RulePage("result-list-as-array", Severity.ERROR, __doc__), check)
