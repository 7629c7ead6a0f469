"""An array has another rank or size than the input that it is fed to.

The message says so when the cause is a missing batch axis, an axis too many, or channels in the wrong place.
An input that is declared as a scalar takes any shape, except in Triton.

An axis that is declared as dynamic is often not free: a convolution needs its channels, and a table of
positions has an end. So a size is also reported when the shape engine, run with the sizes of the feed, proves
that a node fails.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```python
session = onnxruntime.InferenceSession("net.onnx")
session.run(None, {"pixels": np.ones(3, np.float32)})  # error: wrong-input-shape
```
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.callers.array_types import ArrayType, Shape
from lsp_server.callers.call_sites import FeedEntry, SessionRun, ValueForm
from lsp_server.callers.deployments import Serving
from lsp_server.callers.proofs import Failure, conflict, failures, new_failure
from lsp_server.callers.remedies import Rearrange, Remedy
from lsp_server.callers.rules.declarations import refusal, wrong_shape
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace
from lsp_server.model.declared_types import shape_text
from lsp_server.model.interface import Port


class _Layout(NamedTuple):
    explanation: str
    title: str
    edit: Rearrange | Literal["take_first"]
    shape: Shape


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(SessionRun):
        for port, entry in run.fed():
            array = run.arrays.get(port.name)
            if array is None or (reason := refusal(run, port, array)) is None:
                continue
            if isinstance(run, Serving):
                yield from wrong_shape(run, run.fed_by[port.name], port)
                continue
            layout = _best_layout(port, array)
            noun = "list" if entry.value.form is ValueForm.LIST else run.runtime.tensor_noun
            message = (
                f"Input {quote(port.name)} takes shape {shape_text(port.dims)}, but this {noun} has "
                f"{array.shape_text}: {layout.explanation if layout else reason}"
            )
            yield Offence(
                message, entry.value.location or run.location, port.name, run, _remedy(entry, layout)
            )
    yield from (_inside_the_graph(failure) for failure in failures(trace) if len(failure.inputs) == 1)


def _remedy(entry: FeedEntry, layout: _Layout | None) -> Remedy | None:
    if layout is None or entry.value.form is not ValueForm.ARRAY:
        return None
    is_transposed = isinstance(layout.edit, Rearrange) and layout.edit.order
    is_safe = not is_transposed and entry.value.type.shape is not None
    return Remedy(layout.title, entry.expression, layout.edit, is_safe=is_safe)


def _inside_the_graph(failure: Failure) -> Offence:
    run, (name,) = failure.run, failure.inputs
    port, entry = next(fed for fed in run.fed() if fed[0].name == name)
    shape = failure.shapes[name]
    layouts = (each for each in _layouts(shape) if len(each.shape) == len(shape) == 4)
    mending = (each for each in layouts if not new_failure(run.link, failure.shapes | {name: each.shape}))
    layout = next((each for each in mending if not conflict(port, ArrayType(None, each.shape))), None)
    message = (
        f"Input {quote(name)} gets shape {shape_text(shape)}{', for example' if failure.is_sample else ''}"
    )
    if layout:
        message += f": {layout.explanation}"
    elif failure.condition:
        message += f", but the model runs only when {failure.condition}"
    location, severity = entry.value.location or run.location, Severity.WARNING if failure.is_sample else None
    return Offence(
        f"{message}. {failure.finding.message}", location, name, run, _remedy(entry, layout), (), severity
    )


def _best_layout(port: Port, array: ArrayType) -> _Layout | None:
    shape = array.shape
    # The last axis of an image is missing only when it is grey, and then no transposing would mend it.
    if shape is None and len(array.leading) in (2, 3) and port.dims and port.dims[1:2] == (3,):
        shape = (*array.leading, 3)
    elif shape is None and array.most_rank:
        shape = (*array.leading, *[None] * array.most_rank)[: array.most_rank]
    layouts = _layouts(shape) if shape is not None else ()
    fitting = [layout for layout in layouts if conflict(port, ArrayType(None, layout.shape)) is None]
    # Where sizes are unknown several may fit. The best is the one that brings the most known sizes home.
    return max(fitting, key=lambda layout: _count_matches(port, layout.shape), default=None)


def _count_matches(port: Port, shape: Shape) -> int:
    return sum(size is not None and size == dim for size, dim in zip(shape, port.dims or (), strict=True))


def _layouts(shape: Shape) -> Iterator[_Layout]:
    yield _Layout("the batch axis is missing", "Add the batch axis", Rearrange(1), (1, *shape))
    if shape[:1] == (1,):
        yield _Layout("it has one axis too many", "Remove the first axis", "take_first", shape[1:])
    if len(shape) == 2:
        explanation = "the batch and channel axes are missing"
        yield _Layout(explanation, "Add the batch and channel axes", Rearrange(2), (1, 1, *shape))
    if len(shape) not in (3, 4):
        return
    for found, wanted, order in (("last", "first", (2, 0, 1)), ("first", "last", (1, 2, 0))):
        moved = tuple(shape[-3:][axis] for axis in order)
        if moved[0 if wanted == "first" else -1] not in (1, 3, 4):
            continue
        explanation = f"it is channels-{found}, and the model wants channels {wanted}"
        title = f"Transpose to channels-{wanted}"
        if len(shape) == 4:
            batched = (0, *(axis + 1 for axis in order))
            yield _Layout(explanation, title, Rearrange(0, batched), (shape[0], *moved))
        else:
            yield _Layout(explanation, title, Rearrange(0, order), moved)
            title, explanation = f"{title} and add the batch axis", f"{explanation} and a batch axis"
            yield _Layout(explanation, title, Rearrange(1, order), (1, *moved))


RULE = Rule(RulePage("wrong-input-shape", Severity.ERROR, __doc__), check)
