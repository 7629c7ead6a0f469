"""The line names a model that has errors of its own.

This one diagnostic sums them up and links to each. It is an error where the code makes a session from the
model, and a warning where it only reads or mentions the file.

```onnx
net (float[1, 3] x) => (float[1, 3] y) { y = Add (x, bias) }
```

```python
session = onnxruntime.InferenceSession("net.onnx")  # error: model-has-errors
```
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from lsp_server.base.diagnostics import Related, RulePage, Severity
from lsp_server.base.wording import plural, quote
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace
from lsp_server.model.reading import is_model_path

_MOST_LINKS = 20


def check(trace: Trace) -> Iterator[Offence]:
    seen: set[tuple[Path, int]] = set()
    model_at = cache(lambda path: trace.host.model(path) if is_model_path(path) else None)
    for load in sorted(trace.loads, key=lambda load: load.kind != "session"):
        path, span = load.resolution.path, load.location.span
        if path is None or span is None or not load.resolution.is_firm or trace.makes(path.name):
            continue
        known = model_at(path)
        key = path, trace.text.line_of(span.start)
        errors = [d for d in known.diagnostics if d.severity is Severity.ERROR] if known else []
        if not errors or key in seen or (load.kind == "mention" and any(path == other for other, _ in seen)):
            continue
        seen.add(key)
        lead = ":" if len(errors) == 1 else ". The first:"
        message = f"{quote(path.name)} has {plural(len(errors), 'error')}{lead} {errors[0].message}"
        related = tuple(Related(error.location, error.message) for error in errors[:_MOST_LINKS])
        severity = Severity.ERROR if load.kind == "session" else Severity.WARNING
        yield Offence(message, load.location, path.name, related=related, severity=severity)


RULE = Rule(RulePage("model-has-errors", Severity.ERROR, __doc__), check)
