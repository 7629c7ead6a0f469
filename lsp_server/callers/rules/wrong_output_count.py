"""The code unpacks or indexes the results of `run` as if there were more or fewer.

`run` returns one array for each output that is asked for, or for every output when none is named. The list
from `get_outputs` is checked in the same way.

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
from lsp_server.callers.call_sites import ResultUse
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace


def check(trace: Trace) -> Iterator[Offence]:
    for use in trace.of_kind(ResultUse):
        if use.getter != "get_inputs" and (fault := use.miscount):
            maker, names = f"{use.getter}()" if use.getter else "The run", listed([*map(quote, use.outputs)])
            message = f"{maker} returns {plural(len(use.outputs), 'output')} ({names}), but {fault}"
            yield Offence(message, use.location, use.outputs[0], use)


RULE = Rule(RulePage("wrong-output-count", Severity.ERROR, __doc__), check)
