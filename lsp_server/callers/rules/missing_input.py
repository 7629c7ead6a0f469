"""The feed lacks an input that the model needs.

An input that has an initializer, or whose type is optional, may be left out. A key that is added under a
condition counts as present.

```onnx
net (float[batch, seq] x, float[batch, seq] mask) => (float[batch, seq] y) { y = Mul (x, mask) }
```

```python
session = onnxruntime.InferenceSession("net.onnx")
x = np.ones((1, 8), np.float32)
session.run(None, {"x": x})  # error: missing-input
```

The quick fix adds arrays of the right dtype and shape. Put real values in them.
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import listed, quote
from lsp_server.callers.call_sites import SessionRun
from lsp_server.callers.rules.feed_keys import adding, strangers
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace
from lsp_server.model.interface import Port


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(SessionRun):
        if run.feed and (missing := _missing(run)):
            names = [f"{quote(port.name)} {port}" if port.is_tensor else quote(port.name) for port in missing]
            message = f"{run.label} needs {listed(names)}, which {run.runtime.feed_noun} lacks"
            location = run.feed.location or run.location
            yield Offence(message, location, missing[0].name, run, adding(run, missing))


def _missing(run: SessionRun) -> list[Port]:
    if run.entries.is_open:
        return []
    present = {*run.entries.by_name, *(meant for _, meant in strangers(run).values())}
    ports, values = run.link.interface.inputs.values(), run.link.model.main.values
    missing = [port for port in ports if port.is_required and port.name not in present]
    return [port for port in missing if run.runtime.needs_unread_inputs or values[port.name].uses]


RULE = Rule(RulePage("missing-input", Severity.ERROR, __doc__), check)
