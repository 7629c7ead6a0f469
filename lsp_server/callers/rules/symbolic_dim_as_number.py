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
from lsp_server.callers.python.events import SymbolUse, Trace
from lsp_server.callers.rules.rule import Offence, Rule

_OVERRIDE = "add_free_dimension_override"


def check(trace: Trace) -> Iterator[Offence]:
    seen = set()
    for use in trace.of_kind(SymbolUse):
        _, port, axis, name = use.symbol
        # The options of a session can turn a dynamic dim into a number.
        is_overridden = any(_OVERRIDE in source.text.content for source in (trace.source, use.place.source))
        if (use.place, use.context) not in seen and not is_overridden:
            seen.add((use.place, use.context))
            found = "None" if name is None else f"the string {quote(name)}"
            axis_text = f"Axis {axis} of input {quote(port.name)} {port}"
            message = f"{axis_text} is dynamic: its size is {found}, not a number"
            yield Offence(message, use.place.location, port.name, use)


RULE = Rule(RulePage("symbolic-dim-as-number", Severity.ERROR, __doc__), check)
