"""The first argument of `run` is not a list of names.

It must be a list of strings even for one output, or None for all of them.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```python
session = onnxruntime.InferenceSession("net.onnx")
session.run("scores", {"pixels": np.ones((1, 3), np.float32)})  # error: output-names-not-a-list
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.callers.python import edits
from lsp_server.callers.python.events import Run, Trace
from lsp_server.callers.python.values import Dict, PortInfo, String
from lsp_server.callers.rules.rule import Offence, Rule


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(Run):
        if run.names is None:
            continue
        names, place = run.names
        if isinstance(names, String) and names.known:
            message = f"output_names takes a list of names, but this is the string {quote(names.text)}"
            fix = edits.wrapped(trace, place, "Put it in a list", "[", "]")
            yield Offence(message, place.location, names.text, run, (fix,))
        elif isinstance(names, Dict) and run.feed is None:
            message = "output_names comes before the feed. Pass None for all outputs"
            fix = edits.wrapped(trace, place, "Ask for all outputs", "None, ", "")
            yield Offence(message, place.location, "output_names", run, (fix,))
        elif info := next((name for name in run.wanted if isinstance(name, PortInfo)), None):
            message = f"output_names takes names, but this holds the description of {quote(info.port.name)}"
            fix = edits.wrapped(trace, place, "Use the names", "[output.name for output in ", "]")
            yield Offence(message, place.location, info.port.name, run, (fix,))


RULE = Rule(RulePage("output-names-not-a-list", Severity.ERROR, __doc__), check)
