"""A constant is cast to float16, but is too large for it and becomes infinite.

float16 ends at 65504. The classic case is an attention mask filled with `-1e9`, or with the least float32, in
a model that was converted to half precision: the fill becomes `-inf`, and `0 * -inf`, or a softmax over a row
that is all masked, gives NaN. Use a value that fits, such as `-10000`. A bound of `Clip` or of a comparison
may overflow without harm, and is not reported. `--no-weights` skips this rule.

```onnx
net (float16[4] scores, float16[4] is_padding) => (float16[4] y)
<float fill = {-1e9}>
{
  half_fill = Cast <to = 10> (fill)  # warning: float16-overflow "becomes -inf"
  penalty = Mul (is_padding, half_fill)
  y = Add (scores, penalty)
}
```
"""

from collections.abc import Iterator

import numpy as np
from onnx import TensorProto

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model import dtypes
from lsp_server.model.graph import Node, Value
from lsp_server.model.index import Model
from lsp_server.model.sites import Note
from lsp_server.rules.context import Context
from lsp_server.rules.data.readers import COMPARING, KEEPING, final_uses
from lsp_server.rules.rule import Offence, Rule, and_others
from lsp_server.rules.stored import Stored, readable_chunks
from lsp_server.shapes import Inference, TensorType

_ROUNDS_TO_INFINITY = 65520
_MOST_STEPS_BACK = 16


def scan(context: Context) -> Iterator[Offence]:
    stored_in = {stored.value: stored for stored in context.stored if stored.value}
    casts_of: dict[Value, list[Node]] = {}
    for cast in context.nodes_of("Cast", "CastLike"):
        checkpoint()
        if _gives_float16(cast, context.inference) and (
            source := _source(cast, stored_in, context.inference)
        ):
            casts_of.setdefault(source, []).append(cast)
    for source, casts in casts_of.items():
        largest = _largest_finite(context.model, stored_in[source].tensor)
        if abs(largest) >= _ROUNDS_TO_INFINITY and (harmful := list(filter(_is_computed_with, casts))):
            name, infinity = quote(source.name), "-inf" if largest < 0 else "inf"
            message = f"{name} holds {largest:g}, which becomes {infinity} in {and_others(harmful)}"
            note = Note(source.site, f"{name} is defined here")
            yield Offence(f"{message}: float16 ends at 65504", harmful[0].site, source.name, (note,))


def _gives_float16(cast: Node, inference: Inference) -> bool:
    result = inference.type_of(cast.outputs[0] if cast.outputs else None)
    return isinstance(result, TensorType) and result.dtype == TensorProto.FLOAT16


def _source(cast: Node, stored_in: dict[Value, Stored], inference: Inference) -> Value | None:
    """The stored tensor all of whose values reach the cast, if no earlier cast has narrowed them."""
    node = cast
    for _ in range(_MOST_STEPS_BACK):
        value = node.inputs[0] if node.inputs else None
        if value is None or value in stored_in:
            return value
        passed = inference.type_of(value)
        is_wide = isinstance(passed, TensorType) and (dtypes.element_bits(passed.dtype) or 0) >= 32
        if not (is_wide and value.producer and value.producer.is_op(*KEEPING)):
            break
        node = value.producer
    return None


def _largest_finite(model: Model, tensor: TensorProto) -> float:
    """The finite value that lies farthest from zero."""
    largest = 0.0
    if tensor.data_type not in dtypes.FLOATS | dtypes.INTEGERS:
        return largest
    for chunk in readable_chunks(model, tensor):
        numbers = chunk if chunk.dtype == np.float32 else chunk.astype(np.float64)
        finite = np.isfinite(numbers)
        ends = numbers.min(where=finite, initial=0), numbers.max(where=finite, initial=0)
        largest = max(largest, *map(float, ends), key=abs)
    return largest


def _is_computed_with(cast: Node) -> bool:
    result = cast.outputs[0]
    assert result is not None
    return bool(result.returns) or any(not use.node.is_op(*COMPARING) for use in final_uses(result))


RULE = Rule(RulePage("float16-overflow", Severity.WARNING, __doc__), scan=scan)
