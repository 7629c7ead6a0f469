"""The code asks for an output that the model does not have.

Only the outputs of the graph can be asked for, not the tensors inside it. In JavaScript, a name that the
results lack gives `undefined`. That is reported where the code goes on to use it, not where it only tests it.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```python
session = onnxruntime.InferenceSession("net.onnx")
session.run(["score"], {"pixels": np.ones((1, 3), np.float32)})  # error: unknown-output
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import listed, quote
from lsp_server.callers.call_sites import Given, OutputUse, SessionRun, ValueForm
from lsp_server.callers.linking import ModelLink
from lsp_server.callers.remedies import Remedy, respelling
from lsp_server.callers.rules.feed_keys import meant_by, meant_in
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(SessionRun):
        outputs = run.link.interface.outputs
        asked = [given for given in run.wanted if given.form is ValueForm.STRING]
        names = {given.name for given in asked}
        others = [output for output in outputs if output not in names]
        wrong = [
            (given.name, given) for given in asked if given.name is not None and given.name not in outputs
        ]
        for name, given in wrong:
            meant = (
                others[0] if len(others) == len(outputs) == 1 else meant_in(run, given, others, len(wrong))
            )
            remedy = respelling(given, meant, _right_names(trace, name)) if meant else None
            if run.runtime.is_declarative:
                remedy = remedy or Remedy(f"Remove {quote(name)}", given.location, "remove", is_safe=False)
            message = _message(run.link, run.label, name, meant)
            yield Offence(message, given.location or run.location, name, run, remedy)
    for use in trace.of_kind(OutputUse):
        name, known = use.name.name or "", list(use.link.interface.outputs)
        meant = known[0] if len(known) == 1 else meant_by(name, known)
        remedy = respelling(use.name, meant, ()) if meant else None
        yield Offence(
            _message(use.link, quote(use.link.path.name), name, meant), use.location, name, use, remedy
        )


def _right_names(trace: Trace, name: str) -> list[Given]:
    runs = (run for run in trace.of_kind(SessionRun) if name in run.link.interface.outputs)
    return [given for run in runs for given in run.wanted if given.name == name]


def _message(link: ModelLink, label: str, name: str, meant: str | None) -> str:
    outputs = listed([*map(quote, link.interface.outputs)])
    advice = f"Did you mean {quote(meant)}?" if meant else f"It gives {outputs}"
    if name in link.model.main.values:
        return f"{label} has a tensor {quote(name)}, but not as an output. {advice}"
    return f"{label} has no output {quote(name)}. {advice}"


RULE = Rule(RulePage("unknown-output", Severity.ERROR, __doc__), check)
