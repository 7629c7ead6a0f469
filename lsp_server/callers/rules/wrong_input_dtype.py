"""An array has another dtype than the input that it is fed to.

onnxruntime never converts an array. The usual causes are NumPy's defaults of float64 and int64, the division
of an image of uint8, and arithmetic with a list or with an array of float64. The message names the line
where the array got its dtype. Python lists are converted, so they are never reported.

An array that may have several dtypes, such as one made from parsed JSON, is reported when none of them fits.
Where NumPy 1 and 2 differ, the project's environment or requirements decide. If they do not, an array that
fits under only one of the two gets a warning.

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
from typing import NamedTuple

from lsp_server.base.diagnostics import Related, RulePage, Severity
from lsp_server.base.environment import Pin
from lsp_server.base.wording import listed, quote
from lsp_server.callers.array_types import OneOf, choices_of
from lsp_server.callers.call_sites import SessionRun, ValueForm
from lsp_server.callers.deployments import Serving
from lsp_server.callers.remedies import Cast, Remedy
from lsp_server.callers.rules.declarations import unservable, wrong_dtype
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace

_NUMPY_2 = (2, 0)


class _Misfit(NamedTuple):
    names: frozenset[str]
    premise: str = ""
    is_certain: bool = True


def check(trace: Trace) -> Iterator[Offence]:
    yield from unservable(trace, "input")
    for run in trace.of_kind(SessionRun):
        for port, entry in run.fed():
            given, wanted, dtype = entry.value, port.dtype, entry.value.type.dtype
            if given.form not in run.runtime.accepted or given.form in run.runtime.converted:
                continue
            if not dtype or not wanted or wanted.startswith(run.runtime.raw_dtypes):
                continue
            # What we know of data that is only partly known leaves out text.
            if (wanted == "string" and not isinstance(dtype, str)) or not (
                misfit := _misfit(choices_of(dtype), wanted, trace.host.environment.numpy)
            ):
                continue
            if isinstance(run, Serving):
                yield wrong_dtype(run, run.fed_by[port.name], wanted)
                continue
            found = listed(sorted(misfit.names), conjunction="or")
            message = (
                f"Input {quote(port.name)} takes {wanted}, but this {run.runtime.tensor_noun} is {found}"
            )
            related: tuple[Related, ...] = ()
            if given.origin:
                line = trace.line(given.origin.location.text, given.origin.offset)
                message += f" (since {given.origin.step} on {line})"
                related = (Related(given.origin.location, f"It becomes {found} here"),)
            target = entry.expression if given.form is ValueForm.ARRAY and wanted != "string" else None
            # An image of uint8 that is fed as floats has usually missed its scaling too.
            is_safe = misfit.is_certain and all(name[:3] == wanted[:3] for name in misfit.names)
            remedy = Remedy(f"Cast to {wanted}", target, Cast(wanted), is_safe=is_safe)
            location, severity = (
                given.location or run.location,
                None if misfit.is_certain else Severity.WARNING,
            )
            yield Offence(message + misfit.premise, location, port.name, run, remedy, related, severity)


def _misfit(dtype: OneOf, wanted: str, numpy: Pin | None) -> _Misfit | None:
    if wanted not in dtype.names | dtype.legacy:
        return _Misfit(dtype.legacy if numpy and numpy.newest < _NUMPY_2 else dtype.names)
    if wanted in dtype.names & dtype.legacy:
        return None if wanted in dtype.usual else _Misfit(dtype.usual, f", unless {dtype.exception}", False)
    names, failing, working = (dtype.legacy, 1, 2) if wanted in dtype.names else (dtype.names, 2, 1)
    version = (
        None if numpy is None else 1 if numpy.newest < _NUMPY_2 else 2 if numpy.oldest >= _NUMPY_2 else None
    )
    if version is None:
        return _Misfit(names, f" with NumPy {failing}. It can be {wanted} only with NumPy {working}", False)
    return _Misfit(names, f" with NumPy {failing}, and {numpy}") if version == failing else None


RULE = Rule(RulePage("wrong-input-dtype", Severity.ERROR, __doc__), check)
