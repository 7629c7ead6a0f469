"""The address of an array that is not contiguous is bound as an input.

onnxruntime reads the memory at that address in row-major order, and knows nothing of the array's strides.
After a transpose or a slice it gets the wrong values, and gives wrong results without an error.

```onnx
net (float[2, 3] x) => (float[2, 3] y) { y = Relu (x) }
```

```python
session = onnxruntime.InferenceSession("net.onnx")
x = np.arange(6, dtype=np.float32).reshape(3, 2).T
binding = session.io_binding()
binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)  # warning: pointer-not-contiguous
binding.bind_output("y")
session.run_with_iobinding(binding)
assert (binding.copy_outputs_to_cpu()[0] == x).all()
```

There is no quick fix, since the contiguous copy must be kept in a variable until the run is over.
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.callers.call_sites import PointerUse
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace


def check(trace: Trace) -> Iterator[Offence]:
    for use in trace.of_kind(PointerUse):
        if use.is_strided:
            message = (
                f"{quote(use.name)} is bound to the address of an array that is not contiguous,"
                " so the model gets its values out of order. Make a contiguous copy first"
            )
            yield Offence(message, use.location, use.name, use)


RULE = Rule(RulePage("pointer-not-contiguous", Severity.WARNING, __doc__), check)
