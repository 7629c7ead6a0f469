"""The data of JavaScript's `Tensor` has more or fewer items than its dims need.

The usual cause is a canvas's pixels, which have four channels, under dims that say three.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```js
const pixels = new ort.Tensor("float32", new Float32Array(4), [1, 3]); // error: wrong-data-length
```
"""

import math
from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import plural
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace

_PACKED = ("int4", "uint4")


def check(trace: Trace) -> Iterator[Offence]:
    for given, data, dims, _ in trace.tensors:
        if not dims or dims.type.shape is None or not data.type.shape or not data.location:
            continue
        sizes, length = [size for size in dims.type.shape if size is not None], data.type.shape[0]
        if length is None or min(sizes, default=1) <= 0 or (given and given.name in (None, *_PACKED)):
            continue
        needed, is_exact = math.prod(sizes), len(sizes) == len(dims.type.shape)
        if length != needed if is_exact else length % needed:
            count = plural(needed, "item") if is_exact else f"a multiple of {plural(needed, 'item')}"
            message = f"The dims {dims.type.shape_text} need {count}, but the data has {length:,}"
            yield Offence(message, data.location, str(length))


RULE = Rule(RulePage("wrong-data-length", Severity.ERROR, __doc__), check)
