"""The feed is not a mapping from the names of inputs to arrays.

Unlike other runtimes, onnxruntime takes neither a bare array nor a list of arrays.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```python
session = onnxruntime.InferenceSession("net.onnx")
session.run(None, [np.ones((1, 3), np.float32)])  # error: feed-not-a-mapping
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import Fix, RulePage, Severity, TextEdit
from lsp_server.base.wording import listed, quote
from lsp_server.callers.python import edits
from lsp_server.callers.python.events import Run, Trace
from lsp_server.callers.python.values import Argument, Array, List, Row
from lsp_server.callers.rules.rule import Offence, Rule


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(Run):
        if run.feed and (found := _kind(run.feed)):
            names = list(run.link.signature.inputs)
            keys = listed([*map(quote, names)]) or "no keys"
            message = f"input_feed takes a dict with {keys}, but this is {found}"
            fix = _fix(trace, run.feed, names)
            yield Offence(message, run.feed.place.location, names[0] if names else "input_feed", run, (fix,))


def _kind(feed: Argument) -> str | None:
    if isinstance(feed.value, List) and feed.value.is_set:
        # A half-typed `{"name"}` is a set too, and is better left in peace.
        return "a set" if len(feed.value.row.items or ()) > 1 else None
    if isinstance(feed.value, List):
        return "a list"
    if isinstance(feed.value, Row):
        return "a tuple"
    # Anything with `astype` passes for an array here, and a data frame is a mapping of sorts.
    return "an array" if isinstance(feed.value, Array) and feed.value.known_sizes else None


def _fix(trace: Trace, feed: Argument, names: list[str]) -> Fix | None:
    value, place = feed
    if isinstance(value, Array) and len(names) == 1:
        return edits.wrapped(trace, place, "Name the input", f"{{{edits.literal(names[0])}: ", "}")
    if place.source is not trace.source or place.node.type not in ("list", "tuple"):
        return None
    items = [child for child in place.node.named_children if not child.is_extra]
    if len(items) != len(names) or any(item.type in ("list_splat", "tuple") for item in items):
        return None
    pairs = (f"{edits.literal(name)}: {place.source[item]}" for name, item in zip(names, items, strict=True))
    return Fix("Name the inputs", (TextEdit(place.span, f"{{{', '.join(pairs)}}}"),), safe=len(names) == 1)


RULE = Rule(RulePage("feed-not-a-mapping", Severity.ERROR, __doc__), check)
