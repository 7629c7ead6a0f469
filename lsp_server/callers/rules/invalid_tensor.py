"""JavaScript's `Tensor` is given a type that does not exist, data of another type, or a negative size.

The types are named as typed arrays are: `float32` and `float64`, not `float` and `double`. The data is a
plain array or the type's own typed array. `bool` takes a `Uint8Array`, `uint8` also a `Uint8ClampedArray`,
and `float16` a `Uint16Array`. Dims are never inferred, so -1 is no size.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```js
const pixels = new ort.Tensor("float32", new Float64Array(3), [1, 3]); // error: invalid-tensor
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import closest, listed, quote
from lsp_server.callers.call_sites import TensorMaking
from lsp_server.callers.remedies import Cast, Remedy, respelling
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace

_OTHER_NAMES = {"float": "float32", "double": "float64", "half": "float16", "int": "int32", "long": "int64"}


def check(trace: Trace) -> Iterator[Offence]:
    for making in trace.tensors:
        if offence := _of_type(making) or _of_dims(making):
            yield offence


def _of_type(making: TensorMaking) -> Offence | None:
    given, data, _, holders = making
    if given is None or (name := given.name) is None or not given.location or not data.location:
        return None
    if name not in holders:
        meant = _OTHER_NAMES.get(name.lower()) or closest(name.lower(), holders)
        advice = f"Did you mean {quote(meant)}?" if meant else f"There are {listed([*map(quote, holders)])}"
        remedy = respelling(given, meant, ()) if meant else None
        return Offence(f"There is no tensor type {quote(name)}. {advice}", given.location, name, None, remedy)
    if not data.noun or data.noun in holders[name]:
        return None
    message = f"A tensor of {name} takes {listed(holders[name], conjunction='or')}, but this is {data.noun}"
    remedy = Remedy(f"Convert the data to {name}", data.location, Cast(name), is_safe=False)
    return Offence(message, data.location, name, None, remedy)


def _of_dims(making: TensorMaking) -> Offence | None:
    dims = making.dims
    for axis, size in enumerate(dims.type.known_sizes if dims else ()):
        if dims and dims.location and size is not None and size < 0:
            message = f"The size on axis {axis} is {size}, but a tensor needs the real size of every axis"
            return Offence(message, dims.location, "dims")
    return None


RULE = Rule(RulePage("invalid-tensor", Severity.ERROR, __doc__), check)
