"""A value in the feed is not something that onnxruntime takes for a tensor.

It takes NumPy arrays, `OrtValue`s and lists. It refuses Python numbers, NumPy scalars such as
`np.float32(1)`, strings, tuples, dicts, torch tensors and PIL images. `run_with_ort_values` takes
`OrtValue`s alone. In JavaScript it takes `Tensor`s, and neither arrays nor typed arrays.

```onnx
net (float temperature) => (float y) { y = Exp (temperature) }
```

```python
session = onnxruntime.InferenceSession("net.onnx")
session.run(None, {"temperature": 0.7})  # error: input-not-an-array
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote, with_article
from lsp_server.callers.call_sites import FeedEntry, SessionRun, ValueForm
from lsp_server.callers.remedies import MakeArray, Remedy
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace
from lsp_server.model.interface import Port


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(SessionRun):
        for port, entry in run.fed():
            given, wrapper = entry.value, run.runtime.wrapper_noun
            if given.form in run.runtime.refused:
                plain = f"{with_article(run.runtime.tensor_noun)} {port}"
                wanted = wrapper if given.form is ValueForm.ARRAY else plain
                message = f"Input {quote(port.name)} takes {wanted}, but this is {given.noun}"
                remedy = None if wrapper else _conversion(run, port, entry)
                yield Offence(message, given.location or run.location, port.name, run, remedy)


def _conversion(run: SessionRun, port: Port, entry: FeedEntry) -> Remedy | None:
    title, form = f"Convert to {run.runtime.array_noun}", entry.value.form
    if form is ValueForm.FRAMEWORK_TENSOR:
        return Remedy(title, entry.expression, "unwrap")
    if form is ValueForm.MAPPING or (form is ValueForm.STRING) != (port.dtype == "string"):
        return None
    rank = len(port.dims or ()) if form in (ValueForm.SCALAR, ValueForm.STRING) else 0
    return Remedy(title, entry.expression, MakeArray(port, rank))


RULE = Rule(RulePage("input-not-an-array", Severity.ERROR, __doc__), check)
