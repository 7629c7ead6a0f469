"""The code unpacks or indexes the results of `run` as if there were more or fewer.

`run` returns one array for each output that is asked for, or for every output when none is named.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```python
session = onnxruntime.InferenceSession("net.onnx")
scores, labels = session.run(None, {"pixels": np.ones((1, 3), np.float32)})  # error: wrong-output-count
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import listed, plural, quote
from lsp_server.callers.call_sites import ResultUse, Trace
from lsp_server.callers.rules.rule import Offence, Rule


def check(trace: Trace) -> Iterator[Offence]:
    for use in trace.of_kind(ResultUse):
        if fault := _fault(use, len(use.outputs)):
            names = listed([*map(quote, use.outputs)])
            message = f"The run returns {plural(len(use.outputs), 'output')} ({names}), but {fault}"
            yield Offence(message, use.location, use.outputs[0], use)


def _fault(use: ResultUse, count: int) -> str | None:
    if use.action == "unpack" and use.count != count:
        return f"this unpacks {use.count}"
    if use.action == "unpack_with_rest" and use.count > count:
        return f"this unpacks at least {use.count}"
    if use.action == "index" and not -count <= use.count < count:
        return f"this takes the one at index {use.count}"
    return None


RULE = Rule(RulePage("wrong-output-count", Severity.ERROR, __doc__), check)
