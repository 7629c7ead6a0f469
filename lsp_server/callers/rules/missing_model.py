"""The code loads a model file that does not exist.

It is a warning only when the path is certain and other models lie in that folder, which suggests a slip.
Otherwise it is a hint, since models are often fetched after the code is. Nothing is reported when the code
may create the file, or checks for it first.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```python
session = onnxruntime.InferenceSession("nets.onnx")  # warning: missing-model
```
"""

import posixpath
import re
from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.text import Location, Span
from lsp_server.base.wording import closest, listed, quote
from lsp_server.callers.call_sites import Load
from lsp_server.callers.remedies import Remedy, renaming
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace


def check(trace: Trace) -> Iterator[Offence]:
    handled = set(map(posixpath.basename, trace.handled))
    for load in trace.loads:
        if not load.resolution.tried or load.kind == "mention":
            continue
        name = load.resolution.tried[0].name
        may_be_made = name in handled or trace.makes(name) or trace.makes_unnamed_files
        if load.kind != "choice" and (not name.lower().endswith(".onnx") or may_be_made):
            continue
        folders = {path.parent for path in load.resolution.tried}
        nearby = (path for path in trace.host.model_paths() if path.parent in folders)
        neighbours = sorted(path.name for path in nearby if path.suffix.lower() == ".onnx")
        meant = neighbours[0] if len(neighbours) == 1 else closest(name, neighbours)
        message = f"There is no model {quote(name)} at this path{_advice(meant, neighbours)}"
        is_slip = load.kind == "choice" or (load.is_certain and neighbours and not load.resolution.paths)
        severity = Severity.WARNING if is_slip else Severity.HINT
        yield Offence(message, load.location, name, remedy=_remedy(load, name, meant), severity=severity)


def _advice(meant: str | None, neighbours: list[str]) -> str:
    if meant:
        return f". Did you mean {quote(meant)}?"
    return f". The folder holds {listed([*map(quote, neighbours)])}" if neighbours else ""


def _remedy(load: Load, name: str, meant: str | None) -> Remedy | None:
    text, span = load.location
    at = text.content.rfind(name, *span) if span else -1
    if at < 0 or meant is None or not re.fullmatch(r"[\w .+-]+", meant):
        return None
    return renaming(Location(text, Span(at, at + len(name))), name, meant)


RULE = Rule(RulePage("missing-model", Severity.WARNING, __doc__), check)
