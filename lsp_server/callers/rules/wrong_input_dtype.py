"""An array has another dtype than the input that it is fed to.

onnxruntime never converts an array. The usual causes are NumPy's defaults of float64 and int64, the division
of an image of uint8, and arithmetic with a list or with an array of float64. The message names the line
where the array got its dtype. Python lists are converted, so they are never reported.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```python
session = onnxruntime.InferenceSession("net.onnx")
pixels = np.ones((1, 3), np.uint8) / 255.0
session.run(None, {"pixels": pixels})  # error: wrong-input-dtype
```
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from lsp_server.base.diagnostics import Fix, Related, RulePage, Severity
from lsp_server.base.wording import printable, quote
from lsp_server.callers.python import edits
from lsp_server.callers.python.events import Run, Trace
from lsp_server.callers.python.signature import Port
from lsp_server.callers.python.values import Array, Entry, Form
from lsp_server.callers.rules.rule import Offence, Rule

if TYPE_CHECKING:
    from lsp_server.callers.python.parsing.tree import Place

_OPERATIONS = {"/": "division", "*": "multiplication", "+": "addition", "-": "subtraction"}
# NumPy has no such types, so callers pass their bits as arrays of another.
_BEYOND_NUMPY = ("bfloat", "float8", "float6", "float4", "int4", "uint4", "int2", "uint2")


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(Run):
        for port, entry in run.fed():
            array = entry.value
            if not isinstance(array, Array) or array.form not in (Form.ARRAY, Form.ORT_VALUE):
                continue
            if (
                not array.dtype
                or not port.dtype
                or array.dtype == port.dtype
                or port.dtype.startswith(_BEYOND_NUMPY)
            ):
                continue
            message = f"Input {quote(port.name)} takes {port.dtype}, but this array is {array.dtype}"
            related: tuple[Related, ...] = ()
            if array.origin and array.origin.dtype == array.dtype:
                message += f" (since {_cause(trace, array.origin.place)})"
                related = (Related(array.origin.place.location, f"It becomes {array.dtype} here"),)
            fix = _cast(trace, run, port, entry) if array.form is Form.ARRAY else None
            yield Offence(message, (entry.place or run.place).location, port.name, run, (fix,), related)


def _cause(trace: Trace, place: Place) -> str:
    source, node = place
    if operator := node.child_by_field_name("operator"):
        what, at = f"the {_OPERATIONS.get(operator.type, 'operation')}", operator.start_byte
    else:
        callee = node.child_by_field_name("function") or node
        name = callee.child_by_field_name("attribute") or callee
        what, at = f"the call of {quote(source[name])}", name.start_byte
    text = source.text
    line = text.line_of(at) + 1
    if cell := text.cell_at(at):
        return f"{what} on line {line - text.line_of(cell.span.start)} of cell {cell.number}"
    return f"{what} on line {line}" + ("" if source is trace.source else f" of {printable(text.path.name)}")


def _cast(trace: Trace, run: Run, port: Port, entry: Entry) -> Fix | None:
    if port.dtype is None or port.dtype == "string" or not isinstance(entry.value, Array):
        return None
    numpy, imports = edits.numpy_name(trace)
    dtype = edits.literal(port.dtype) if imports else edits.dtype_code(numpy, port.dtype)
    # An image of uint8 that is fed as floats has usually missed its scaling too.
    is_same_kind = (entry.value.dtype or "")[:3] == port.dtype[:3]
    place = edits.own_expression(trace, run, entry)
    return edits.wrapped(trace, place, f"Cast to {port.dtype}", "", f".astype({dtype})", is_same_kind)


RULE = Rule(RulePage("wrong-input-dtype", Severity.ERROR, __doc__), check)
