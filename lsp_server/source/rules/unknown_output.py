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
from lsp_server.source import edits
from lsp_server.source.events import Run, Trace
from lsp_server.source.rules.rule import Offence, Rule
from lsp_server.source.values import String, text_of


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(Run):
        outputs, asked = run.link.signature.outputs, {text_of(name) for name in run.wanted}
        for name in run.wanted:
            if not run.names or not isinstance(name, String) or name.known is None or name.text in outputs:
                continue
            others = [output for output in outputs if output not in asked]
            meant = others[0] if len(others) == 1 else closest(name.text, others)
            advice = (
                f"Did you mean {quote(meant)}?" if meant else f"It gives {listed([*map(quote, outputs)])}"
            )
            is_inner = name.text in run.link.model.main.values
            lack = (
                f"a tensor {quote(name.text)}, but not as an output"
                if is_inner
                else f"no output {quote(name.text)}"
            )
            is_inline = (
                name.place
                and name.place.source is run.place.source
                and run.place.span.overlaps(name.place.span)
            )
            place = name.place if name.place and is_inline else run.names.place
            fix = edits.renamed(trace, name.place, name.text, meant)
            yield Offence(
                f"{quote(run.link.path.name)} has {lack}. {advice}", place.location, name.text, run, (fix,)
            )


RULE = Rule(RulePage("unknown-output", Severity.ERROR, __doc__), check)
