"""The sizes of several inputs do not fit each other, and a node of the model fails on them.

onnxruntime does not compare sizes that share a name, and some models do work when they differ. So this is
reported only when the shape engine, run with the sizes of the feed, proves that a node fails. A common
cause is a generation loop that feeds the cache back without growing the attention mask. When the sizes follow
from a length that the data decides, such as that of a prompt, the message gives an example and is a warning.

```onnx
net (float[batch, seq] x, float[batch, seq] mask) => (float[batch, seq] y) { y = Mul (x, mask) }
```

```python
session = onnxruntime.InferenceSession("net.onnx")
feed = {"x": np.ones((1, 6), np.float32), "mask": np.ones((1, 16), np.float32)}
session.run(None, feed)  # error: inputs-disagree
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import Related, RulePage, Severity
from lsp_server.base.wording import listed, quote
from lsp_server.callers.call_sites import SessionRun
from lsp_server.callers.proofs import Failure, failures
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace
from lsp_server.model.declared_types import shape_text


def check(trace: Trace) -> Iterator[Offence]:
    for failure in failures(trace):
        if len(failure.inputs) < 2:
            continue
        run, (cause, inputs) = failure.run, _disagreement(failure) or _overview(failure)
        message = f"{cause}{', for example' if failure.is_sample else ''}, so {failure.finding.message}"
        location = (run.feed and run.feed.location) or run.location
        severity = Severity.WARNING if failure.is_sample else None
        yield Offence(message, location, inputs[-1], run, None, tuple(_places(run, inputs)), severity)


def _disagreement(failure: Failure) -> tuple[str, tuple[str, ...]] | None:
    first: dict[str, tuple[str, int]] = {}
    for name, shape in failure.shapes.items():
        dims = failure.run.link.interface.accepted[name].dims if name in failure.inputs else None
        for dim, size in zip(dims or (), shape, strict=False):
            if isinstance(dim, str) and size is not None and first.setdefault(dim, (name, size))[1] != size:
                other, expected = first[dim]
                return f"Dim {quote(dim)} is {expected} in {quote(other)} but {size} in {quote(name)}", (
                    other,
                    name,
                )
    return None


def _overview(failure: Failure) -> tuple[str, tuple[str, ...]]:
    shapes = [f"{quote(name)} {shape_text(failure.shapes[name])}" for name in failure.inputs]
    return f"The feed has {listed(shapes)}", failure.inputs


def _places(run: SessionRun, inputs: tuple[str, ...]) -> Iterator[Related]:
    for port, entry in run.fed():
        if port.name in inputs and entry.value.location:
            yield Related(entry.value.location, f"{quote(port.name)} is {run.arrays[port.name]}")


RULE = Rule(RulePage("inputs-disagree", Severity.ERROR, __doc__), check)
