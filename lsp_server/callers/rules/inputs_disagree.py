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
from typing import NamedTuple

from lsp_server.base.diagnostics import Related, RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.callers.array_types import Shape
from lsp_server.callers.call_sites import SessionRun, Trace
from lsp_server.callers.linking import ModelLink
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.rules.wrong_input_shape import conflict
from lsp_server.model.graph import Node
from lsp_server.model.index import Model
from lsp_server.model.reachability import reach
from lsp_server.model.sites import Finding
from lsp_server.operators.target import Target
from lsp_server.shapes import infer

_MOST_PROOFS = 8
"""For one file, since each runs the engine over a whole model."""


class _Size(NamedTuple):
    input: str
    size: int


def check(trace: Trace) -> Iterator[Offence]:
    tried = set()
    for run in trace.of_kind(SessionRun):
        if not run.feed or not (disagreement := _disagreement(run)):
            continue
        shapes = tuple((name, array.shape) for name, array in run.arrays.items() if array.shape is not None)
        tried.add((run.link.path, shapes))
        if len(tried) > _MOST_PROOFS:
            return
        if failure := _new_failure(run.link, shapes):
            dim, *sides = disagreement
            sizes = " but ".join(f"{side.size} in {quote(side.input)}" for side in sides)
            message = f"Dim {quote(dim)} is {sizes}, so {failure.message}"
            related = tuple(_places(run, {side.input for side in sides}))
            yield Offence(message, run.feed.location or run.location, sides[1].input, run, related=related)


def _disagreement(run: SessionRun) -> tuple[str, _Size, _Size] | None:
    ports = run.link.interface.accepted
    if any(conflict(ports[name], array) for name, array in run.arrays.items()):
        return None
    first: dict[str, _Size] = {}
    for name, array in run.arrays.items():
        for dim, size in zip(ports[name].dims or (), array.shape or (), strict=False):
            if (
                isinstance(dim, str)
                and size is not None
                and first.setdefault(dim, _Size(name, size)).size != size
            ):
                return dim, first[dim], _Size(name, size)
    return None


def _places(run: SessionRun, inputs: set[str]) -> Iterator[Related]:
    for port, entry in run.fed():
        if port.name in inputs and entry.value.location:
            yield Related(entry.value.location, f"{quote(port.name)} is {run.arrays[port.name]}")


def _new_failure(link: ModelLink, shapes: tuple[tuple[str, Shape], ...]) -> Finding | None:
    """A node that fails whatever it is fed is not the caller's fault."""
    old = {finding.site for finding in link.known.inference.findings if finding.severity is Severity.ERROR}
    failures = _failures(weakref.ref(link.model), link.known.inference.target, shapes)
    new = (failure for failure in failures if failure.site not in old)
    return next((failure for failure in new if _is_needed(link.model.node_at(failure.site))), None)


def _is_needed(node: Node | None) -> bool:
    """Whether an output depends on the node. onnxruntime may drop the others."""
    later = reach([node] if node else [], lambda parent: parent.children)
    return any(value and value.returns for other in later for value in other.outputs)


@lru_cache(maxsize=64)
def _failures(
    model: "weakref.ref[Model]", target: Target, shapes: tuple[tuple[str, Shape], ...]
) -> tuple[Finding, ...]:
    """The model is held weakly, so that the cache does not keep old versions of it in memory."""
    alive = model()
    findings = infer(alive, inputs=dict(shapes), target=target).findings if alive else []
    return tuple(finding for finding in findings if finding.severity is Severity.ERROR)


RULE = Rule(RulePage("inputs-disagree", Severity.ERROR, __doc__), check)
