"""An array has another rank or size than the input that it is fed to.

The message says so when the cause is a missing batch axis, an axis too many, or channels in the wrong place.
An input that is declared as a scalar takes any shape.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```python
session = onnxruntime.InferenceSession("net.onnx")
session.run(None, {"pixels": np.ones(3, np.float32)})  # error: wrong-input-shape
```
"""

from collections.abc import Iterator
from typing import NamedTuple

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.callers.python import edits
from lsp_server.callers.python.events import Run, Trace
from lsp_server.callers.python.signature import Port
from lsp_server.callers.python.values import Array, Form, List, Shape
from lsp_server.callers.rules.rule import Offence, Rule


class _Remedy(NamedTuple):
    explanation: str
    title: str
    code: str
    shape: Shape


def conflict(port: Port, array: Array) -> str | None:
    """Why onnxruntime refuses the array's shape, if it does."""
    if not port.dims:
        return None
    sizes = array.known_sizes
    if len(sizes) > len(port.dims) or (array.shape is not None and len(sizes) < len(port.dims)):
        return f"rank {len(sizes)}{'' if array.shape is not None else ' or more'} is not {len(port.dims)}"
    for axis, (size, dim) in enumerate(zip(sizes, port.dims, strict=False)):
        if size is not None and isinstance(dim, int) and size != dim:
            return f"on axis {axis}, {size} is not {dim}"
    return None


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(Run):
        for port, entry in run.fed():
            array = run.arrays.get(port.name)
            if array is None or (reason := conflict(port, array)) is None:
                continue
            remedy = _remedy(port, array)
            noun = "list" if isinstance(entry.value, List) else "array"
            message = (
                f"Input {quote(port.name)} takes shape {port.shape_text}, but this {noun} has "
                f"{array.shape_text}: {remedy.explanation if remedy else reason}"
            )
            is_plain = isinstance(entry.value, Array) and array.form is Form.ARRAY
            place = edits.own_expression(trace, run, entry) if is_plain else None
            fix = remedy and edits.wrapped(
                trace, place, remedy.title, "", remedy.code, "transpose" not in remedy.code
            )
            yield Offence(message, (entry.place or run.place).location, port.name, run, (fix,))


def _remedy(port: Port, array: Array) -> _Remedy | None:
    shape = array.shape
    # The last axis of an image is missing only when it is grey, and then no transposing would mend it.
    if shape is None and len(array.leading) in (2, 3) and port.dims and port.dims[1:2] == (3,):
        shape = (*array.leading, 3)
    remedies = _remedies(shape) if shape is not None else ()
    fitting = [remedy for remedy in remedies if conflict(port, Array(None, remedy.shape)) is None]
    # Where sizes are unknown several may fit. The best is the one that brings the most known sizes home.
    return max(fitting, key=lambda remedy: _count_matches(port, remedy.shape), default=None)


def _count_matches(port: Port, shape: Shape) -> int:
    return sum(size is not None and size == dim for size, dim in zip(shape, port.dims or (), strict=True))


def _remedies(shape: Shape) -> Iterator[_Remedy]:
    yield _Remedy("the batch axis is missing", "Add the batch axis", "[None]", (1, *shape))
    if shape[:1] == (1,):
        yield _Remedy("it has one axis too many", "Remove the first axis", "[0]", shape[1:])
    if len(shape) == 2:
        explanation = "the batch and channel axes are missing"
        yield _Remedy(explanation, "Add the batch and channel axes", "[None, None]", (1, 1, *shape))
    if len(shape) not in (3, 4):
        return
    for found, wanted, order in (("last", "first", (2, 0, 1)), ("first", "last", (1, 2, 0))):
        moved = tuple(shape[-3:][axis] for axis in order)
        if moved[0 if wanted == "first" else -1] not in (1, 3, 4):
            continue
        explanation = f"it is channels-{found}, and the model wants channels {wanted}"
        title = f"Transpose to channels-{wanted}"
        if len(shape) == 4:
            yield _Remedy(
                explanation, title, f".transpose{(0, *(axis + 1 for axis in order))}", (shape[0], *moved)
            )
        else:
            yield _Remedy(explanation, title, f".transpose{order}", moved)
            title, explanation = f"{title} and add the batch axis", f"{explanation} and a batch axis"
            yield _Remedy(explanation, title, f".transpose{order}[None]", (1, *moved))


RULE = Rule(RulePage("wrong-input-shape", Severity.ERROR, __doc__), check)
