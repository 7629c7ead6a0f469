"""A dynamic dim from `get_inputs()` is used as a number.

In the `shape` of an input, onnxruntime gives a dynamic dim as its name, which is a string, or as None. Choose
a size yourself, or test the dim with `isinstance(dim, int)` first.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```python
session = onnxruntime.InferenceSession("net.onnx")
pixels = np.zeros(session.get_inputs()[0].shape, np.float32)  # error: symbolic-dim-as-number
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.callers.call_sites import DimUse
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace


def check(trace: Trace) -> Iterator[Offence]:
    seen = set()
    for use in trace.of_kind(DimUse):
        if (use.location, use.route) not in seen and not use.may_be_overridden:
            seen.add((use.location, use.route))
            name = (use.port.dims or ())[use.axis]
            found = f"the string {quote(name)}" if isinstance(name, str) else "None"
            axis_text = f"Axis {use.axis} of input {quote(use.port.name)} {use.port}"
            message = f"{axis_text} is dynamic: its size is {found}, not a number"
            yield Offence(message, use.location, use.port.name, use)


RULE = Rule(RulePage("symbolic-dim-as-number", Severity.ERROR, __doc__), check)
