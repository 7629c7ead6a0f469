"""A weight holds NaN or an infinity, and the model computes with it.

The model runs and returns NaN or infinity. The training may have diverged, or a conversion to float16 may
have overflowed. Deliberate uses are not reported: a mask of `-inf` that is added to scores, a bound of
`Clip`, or a fill value of `Where` or `Pad`. `--no-weights` skips this rule.

```onnx
net (float[1, 2] x) => (float[1, 2] y)
<
  float[2, 2] weight = {1, 2, nan, 4},  # warning: non-finite-weight "1 NaN among its 4 values, at [1, 0]"
  float[2] mask = {0, -inf}
>
{
  scores = MatMul (x, weight)
  masked = Add (scores, mask)
  y = Softmax (masked)
}
```
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import listed
from lsp_server.model import dtypes
from lsp_server.model.graph import Use
from lsp_server.model.index import Model
from lsp_server.model.sites import Note
from lsp_server.rules.context import Context
from lsp_server.rules.data.readers import COMPARING, final_uses
from lsp_server.rules.data.scales import is_scale
from lsp_server.rules.rule import Offence, Rule
from lsp_server.rules.stored import readable_chunks

_TESTS: dict[str, Callable[[NDArray[Any]], Any]] = {"NaN": np.isnan, "inf": np.isposinf, "-inf": np.isneginf}
# NumPy is slow with 16-bit floats. Without the sign, the bits of what is not finite are at least these.
_INFINITY_BITS: dict[int, int] = {TensorProto.FLOAT16: 0x7C00, TensorProto.BFLOAT16: 0x7F80}
_MULTIPLYING = (
    *("BatchNormalization", "Conv", "ConvTranspose", "DeformConv", "Einsum", "Gemm", "GroupNormalization"),
    *("GRU", "InstanceNormalization", "LayerNormalization", "LSTM", "MatMul", "Mul", "PRelu"),
    "QuantizeLinear",
    *("RMSNormalization", "RNN", "SimplifiedLayerNormalization"),
)


class _Occurrence(NamedTuple):
    times: int
    first: int


def scan(context: Context) -> Iterator[Offence]:
    finite = context.screening.finite_weights() if context.screening else ()
    for stored in context.stored:
        if stored.tensor.data_type not in dtypes.FLOATS or not (stored.value and stored.value.uses):
            continue
        if stored.value in finite or not (found := _find(context.model, stored.tensor)):
            continue
        is_fill = sum(occurrence.times for occurrence in found.values()) == math.prod(stored.shape)
        # Scales have a rule of their own.
        uses = [use for use in final_uses(stored.value) if not is_scale(use)]
        harms = {kind: use for kind in found for use in reversed(uses) if _is_harmed(use, kind, is_fill)}
        if harms:
            use = next(iter(harms.values()))
            message = f"{stored.label} {_describe(stored.tensor, {kind: found[kind] for kind in harms})}"
            note = Note(use.site, f"{use.node.label} computes with it")
            yield Offence(message, stored.site, stored.name, (note,))


def _find(model: Model, tensor: TensorProto) -> dict[str, _Occurrence]:
    found: dict[str, _Occurrence] = {}
    done = 0
    for chunk in readable_chunks(model, tensor):
        if not _is_finite(chunk, tensor.data_type):
            for kind, test in _TESTS.items():
                if len(places := np.flatnonzero(test(chunk))):
                    times, first = found.get(kind, (0, done + int(places[0])))
                    found[kind] = _Occurrence(times + len(places), first)
        done += len(chunk)
    return found


def _is_finite(chunk: NDArray[Any], dtype: int) -> bool:
    if dtype in _INFINITY_BITS:
        return bool((chunk.view(np.uint16) & 0x7FFF).max() < _INFINITY_BITS[dtype])
    return bool(np.isfinite(chunk).all())


def _is_harmed(use: Use, kind: str, is_fill: bool) -> bool:
    """`is_fill` says that the tensor holds no finite number, which is how constants that are meant look."""
    node = use.node
    if node.is_op(*_MULTIPLYING):
        # A mask may be the term that Gemm adds.
        return not (kind == "-inf" and node.is_op("Gemm") and use.slot == 2)
    if node.is_op("Div", "Sub"):
        return kind == "NaN" or (kind == "inf" and use.slot == 0)
    if node.is_op("Add", "Sum") or (node.domain == "com.microsoft" and not is_fill):
        return kind != "-inf"
    if node.is_op("Max", "Mean", "Min", "Mod", "Pow") or (node.is_op("Clip") and use.slot == 0):
        return kind == "NaN"
    return kind == "NaN" and not is_fill and not node.is_op(*COMPARING, "IsNaN", "Shape", "Size", "Where")


def _describe(tensor: TensorProto, found: dict[str, _Occurrence]) -> str:
    size = math.prod(tensor.dims)
    if size == 1:
        return f"is {next(iter(found))}"
    counts = listed([f"{occurrence.times:,} {kind}" for kind, occurrence in found.items()])
    first = min(occurrence.first for occurrence in found.values())
    place = [first // math.prod(tensor.dims[axis + 1 :]) % length for axis, length in enumerate(tensor.dims)]
    is_single = sum(occurrence.times for occurrence in found.values()) == 1
    return f"holds {counts} among its {size:,} values, {'at' if is_single else 'the first at'} {place}"


RULE = Rule(RulePage("non-finite-weight", Severity.WARNING, __doc__), scan=scan)
