"""The code asks for an output that the model does not have.

Only the outputs of the graph can be asked for, not the tensors inside it.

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
from lsp_server.base.wording import closest, listed, quote
from lsp_server.callers.python import edits
from lsp_server.callers.python.events import Run, Trace
from lsp_server.callers.python.signature import Link
from lsp_server.callers.python.values import String, text_of
from lsp_server.callers.rules.rule import Offence, Rule


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(Run):
        outputs, asked = run.link.signature.outputs, {text_of(name) for name in run.wanted}
        for name in run.wanted:
            if not run.names or not isinstance(name, String) or name.known is None or name.text in outputs:
                continue
            others = [output for output in outputs if output not in asked]
            meant = others[0] if len(others) == 1 else closest(name.text, others)
            place = name.place if name.place and run.place.holds(name.place) else run.names.place
            fix = edits.renamed(trace, name.place, name.text, meant)
            yield Offence(_message(run.link, name.text, meant), place.location, name.text, run, (fix,))


def _message(link: Link, name: str, meant: str | None) -> str:
    outputs = listed([*map(quote, link.signature.outputs)])
    advice = f"Did you mean {quote(meant)}?" if meant else f"It gives {outputs}"
    if name in link.model.main.values:
        return f"{quote(link.path.name)} has a tensor {quote(name)}, but not as an output. {advice}"
    return f"{quote(link.path.name)} has no output {quote(name)}. {advice}"


RULE = Rule(RulePage("unknown-output", Severity.ERROR, __doc__), check)
