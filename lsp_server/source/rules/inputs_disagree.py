"""Two inputs give different sizes to one dim, and a node of the model fails on them.

onnxruntime does not compare sizes that share a name, and some models do work when they differ. So this is
reported only when the shape engine, run with the sizes of the feed, proves that a node fails.

```onnx
net (float[batch, seq] x, float[batch, seq] mask) => (float[batch, seq] y) { y = Mul (x, mask) }
```

```python
session = onnxruntime.InferenceSession("net.onnx")
feed = {"x": np.ones((1, 6), np.float32), "mask": np.ones((1, 16), np.float32)}
session.run(None, feed)  # error: inputs-disagree
```
"""

import weakref
from collections.abc import Iterator
from functools import lru_cache

from lsp_server.base.diagnostics import Related, RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.model.index import Model
from lsp_server.model.sites import Finding
from lsp_server.shapes import infer
from lsp_server.source.events import Run, Trace
from lsp_server.source.rules.rule import Offence, Rule
from lsp_server.source.rules.wrong_input_shape import conflict
from lsp_server.source.values import Shape

_MOST_PROOFS = 8
"""For one file, since each runs the engine over a whole model."""


def check(trace: Trace) -> Iterator[Offence]:
    tried = set()
    for run in trace.of_kind(Run):
        if not run.feed or not (disagreement := _disagreement(run)):
            continue
        shapes = tuple((name, array.shape) for name, array in run.arrays.items() if array.shape is not None)
        tried.add((run.link.path, shapes))
        if len(tried) > _MOST_PROOFS:
            return
        # A model that fails whatever it is fed is not the caller's fault.
        old = {
            finding.site
            for finding in run.link.known.inference.findings
            if finding.severity is Severity.ERROR
        }
        failure = next((f for f in _failures(weakref.ref(run.link.model), shapes) if f.site not in old), None)
        if failure and _is_needed(run, failure):
            names, text = disagreement
            places = [(port.name, entry.place) for port, entry in run.fed() if port.name in names]
            related = tuple(
                Related(at.location, f"{quote(name)} is {run.arrays[name]}") for name, at in places if at
            )
            yield Offence(
                f"{text}, so {failure.message}", run.feed.place.location, names[1], run, (), related
            )


def _disagreement(run: Run) -> tuple[tuple[str, str], str] | None:
    ports = run.link.signature.accepted
    if any(conflict(ports[name], array) for name, array in run.arrays.items()):
        return None
    first: dict[str, tuple[str, int]] = {}
    for name, array in run.arrays.items():
        for dim, size in zip(ports[name].dims or (), array.shape or (), strict=False):
            if isinstance(dim, str) and size is not None:
                other, other_size = first.setdefault(dim, (name, size))
                if other_size != size:
                    return (
                        other,
                        name,
                    ), f"Dim {quote(dim)} is {other_size} in {quote(other)} but {size} in {quote(name)}"
    return None


def _is_needed(run: Run, failure: Finding) -> bool:
    """Whether the failing node is sure to run. onnxruntime drops the nodes that no output depends on."""
    node = run.link.model.node_at(failure.site)
    return node is not None and (
        node.graph.is_function or any(v and (v.uses or v.returns) for v in node.outputs)
    )


@lru_cache(maxsize=64)
def _failures(model: "weakref.ref[Model]", shapes: tuple[tuple[str, Shape], ...]) -> tuple[Finding, ...]:
    """The model is held weakly, so that the cache does not keep old versions of it in memory."""
    alive = model()
    findings = infer(alive, inputs=dict(shapes)).findings if alive else []
    return tuple(finding for finding in findings if finding.severity is Severity.ERROR)


RULE = Rule(RulePage("inputs-disagree", Severity.ERROR, __doc__), check)
