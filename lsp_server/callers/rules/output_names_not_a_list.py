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
from lsp_server.callers.call_sites import SessionRun, ValueForm
from lsp_server.callers.remedies import Remedy
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(SessionRun):
        if run.names is None:
            continue
        location = run.names.location or run.location
        if run.names.form is ValueForm.STRING and (name := run.names.name):
            message = f"output_names takes a list of names, but this is the string {quote(name)}"
            yield Offence(message, location, name, run, Remedy("Put it in a list", location, "put_in_list"))
        elif run.names.form is ValueForm.MAPPING and run.feed is None:
            message = "output_names comes before the feed. Pass None for all outputs"
            remedy = Remedy("Ask for all outputs", location, "ask_for_all")
            yield Offence(message, location, "output_names", run, remedy)
        elif name := next((given.name for given in run.wanted if given.form is ValueForm.PORT), None):
            message = f"output_names takes names, but this holds the description of {quote(name)}"
            yield Offence(message, location, name, run, Remedy("Use the names", location, "take_names"))


RULE = Rule(RulePage("output-names-not-a-list", Severity.ERROR, __doc__), check)
