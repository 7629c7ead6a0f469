"""A session is sent to another process, pickled or deeply copied.

A session cannot be pickled, and neither can an object that holds one, or a method of such an object. Make the
session in each worker, for example in the pool's `initializer`. Or use threads: `run` releases the GIL.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```python
import pickle

session = onnxruntime.InferenceSession("net.onnx")
pickle.dumps({"model": session})  # warning: session-not-picklable
```

A class with `__getstate__` or `__reduce__` is taken to deal with its session. This is a warning, since a base
class from a library may have one too.
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace


def check(trace: Trace) -> Iterator[Offence]:
    for location, taker, attributes in trace.transfers:
        way = ".".join(attributes)
        held = f"the session in its attribute {quote(way)}" if way else "a session"
        yield Offence(f"This goes to {taker}, but {held} cannot be pickled", location, way or "session")


RULE = Rule(RulePage("session-not-picklable", Severity.WARNING, __doc__), check)
