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

from collections.abc import Iterator

from lsp_server.base.diagnostics import Related, RulePage, Severity
from lsp_server.base.wording import printable, quote
from lsp_server.callers.call_sites import DtypeOrigin, SessionRun, Trace, ValueForm
from lsp_server.callers.remedies import Cast, Remedy
from lsp_server.callers.rules.rule import Offence, Rule


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(SessionRun):
        for port, entry in run.fed():
            given, wanted, found = entry.value, port.dtype, entry.value.type.dtype
            if given.form not in run.runtime.accepted or given.form in run.runtime.converted:
                continue
            if not found or not wanted or found == wanted or wanted.startswith(run.runtime.raw_dtypes):
                continue
            message = f"Input {quote(port.name)} takes {wanted}, but this array is {found}"
            related: tuple[Related, ...] = ()
            if given.origin:
                message += f" (since {given.origin.step} on {_line(trace, given.origin)})"
                related = (Related(given.origin.location, f"It becomes {found} here"),)
            target = entry.expression if given.form is ValueForm.ARRAY and wanted != "string" else None
            # An image of uint8 that is fed as floats has usually missed its scaling too.
            remedy = Remedy(f"Cast to {wanted}", target, Cast(wanted), is_safe=found[:3] == wanted[:3])
            yield Offence(message, given.location or run.location, port.name, run, remedy, related)


def _line(trace: Trace, origin: DtypeOrigin) -> str:
    text = origin.location.text
    line = text.line_of(origin.offset) + 1
    if cell := text.cell_at(origin.offset):
        return f"line {line - text.line_of(cell.span.start)} of cell {cell.number}"
    return f"line {line}" + ("" if text is trace.text else f" of {printable(text.path.name)}")


RULE = Rule(RulePage("wrong-input-dtype", Severity.ERROR, __doc__), check)
