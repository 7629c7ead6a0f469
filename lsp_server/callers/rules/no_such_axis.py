"""A result is indexed, reduced or transposed along an axis that it does not have.

Often the model already pools or squeezes what the code expects to do itself. An index past the fixed size of
an axis is reported too.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```python
session = onnxruntime.InferenceSession("net.onnx")
(scores,) = session.run(None, {"pixels": np.ones((1, 3), np.float32)})
first = scores[:, 0, :]  # error: no-such-axis
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import plural, quote
from lsp_server.callers.call_sites import AxisUse
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace
from lsp_server.model.declared_types import shape_text


def check(trace: Trace) -> Iterator[Offence]:
    for use in trace.of_kind(AxisUse):
        if fault := _fault(use):
            name = quote(use.output)
            array = f"Output {name}" if use.is_unchanged else f"This array, which comes from output {name},"
            message = f"{array} has shape {shape_text(use.shape)}, but {use.operation} {fault}"
            yield Offence(message, use.location, use.output, use)


def _fault(use: AxisUse) -> str | None:
    rank = len(use.shape)
    if use.count > rank or (use.is_count_exact and use.count != rank):
        return f"takes {plural(use.count, 'axis', 'axes')}"
    for axis in use.axes:
        # NumPy reduces a scalar along axis 0 or -1.
        if not -max(rank, 1) <= axis < max(rank, 1):
            return f"takes axis {axis}"
    for axis, (index, size) in enumerate(zip(use.indices, use.shape, strict=False)):
        if index is not None and isinstance(size, int) and not -size <= index < size:
            return f"takes item {index} of axis {axis}"
    return None


RULE = Rule(RulePage("no-such-axis", Severity.ERROR, __doc__), check)
