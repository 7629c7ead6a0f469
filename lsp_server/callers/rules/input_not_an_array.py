"""A value in the feed is not something that onnxruntime takes for a tensor.

It takes NumPy arrays, `OrtValue`s and lists. It refuses Python numbers, NumPy scalars such as
`np.float32(1)`, strings, tuples, dicts, torch tensors and PIL images. `run_with_ort_values` takes
`OrtValue`s alone.

```onnx
net (float temperature) => (float y) { y = Exp (temperature) }
```

```python
session = onnxruntime.InferenceSession("net.onnx")
session.run(None, {"temperature": 0.7})  # error: input-not-an-array
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import Fix, RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.callers.python import edits
from lsp_server.callers.python.events import Run, Trace
from lsp_server.callers.python.signature import Port
from lsp_server.callers.python.values import Array, Dict, Entry, Form, Number, Row, String, Value
from lsp_server.callers.rules.rule import Offence, Rule

_REFUSED_FORMS = {Form.SCALAR: "a NumPy scalar", Form.TORCH: "a torch tensor", Form.IMAGE: "a PIL image"}


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(Run):
        for port, entry in run.fed():
            value, location = entry.value, (entry.place or run.place).location
            if run.kind == "ort_values" and isinstance(value, Array) and value.form is Form.ARRAY:
                message = (
                    f"Input {quote(port.name)} takes an OrtValue in run_with_ort_values, but this is an array"
                )
                yield Offence(message, location, port.name, run)
            elif found := _refused(value):
                message = f"Input {quote(port.name)} takes an array {port}, but this is {found}"
                fix = _fix(trace, run, port, entry) if run.kind != "ort_values" else None
                yield Offence(message, location, port.name, run, (fix,))


def _refused(value: Value) -> str | None:
    match value:
        case Number(kind=kind):
            return f"a Python {kind.__name__}"
        case String():
            return "a string"
        case Row():
            return "a tuple"
        case Dict():
            return "a dict"
        case Array(form=form):
            return _REFUSED_FORMS.get(form)
    return None


def _fix(trace: Trace, run: Run, port: Port, entry: Entry) -> Fix | None:
    place, value = edits.own_expression(trace, run, entry), entry.value
    if isinstance(value, Array) and value.form is Form.TORCH:
        return edits.wrapped(trace, place, "Convert to a NumPy array", "", ".detach().cpu().numpy()")
    if isinstance(value, Dict) or isinstance(value, String) != (port.dtype == "string"):
        return None
    numpy, imports = edits.numpy_name(trace)
    is_single = isinstance(value, Number | String) or (isinstance(value, Array) and value.form is Form.SCALAR)
    rank = len(port.dims or ()) if is_single else 0
    before, after = (
        f"{numpy}.array({'[' * rank}",
        f"{']' * rank}, dtype={edits.dtype_code(numpy, port.dtype)})",
    )
    return edits.with_imports(edits.wrapped(trace, place, "Convert to a NumPy array", before, after), imports)


RULE = Rule(RulePage("input-not-an-array", Severity.ERROR, __doc__), check)
