"""The attention operators of the default domain, and what onnxruntime's own share with them."""

from lsp_server.base.diagnostics import Severity
from lsp_server.shapes.baking import fixed_by_design
from lsp_server.shapes.broadcasting import require_broadcast_to
from lsp_server.shapes.call import Call, Output, Rule
from lsp_server.shapes.dims import Dim
from lsp_server.shapes.faults import Fault, Undecided
from lsp_server.shapes.operators.indexing import require_indices
from lsp_server.shapes.requirements import (
    positive_attribute,
    require_at_least,
    require_count,
    require_equal,
    require_multiple,
    require_rank,
    require_shape,
)
from lsp_server.shapes.types import Shape


def head_size(call: Call, slot: int, width: Dim, heads: Dim) -> Dim:
    return require_multiple(call, width, heads, f"divide {{{slot}}} into {heads} heads")


def cached_length(
    call: Call, slot: int, batch: Dim, heads: Dim, size: Dim | None, against: int
) -> Dim | None:
    """Checks a cache of keys or values, and returns its length. That is 0 without one."""
    if not call.has(slot):
        return 0
    require_shape(call, slot, (batch, None, None, None), against)
    with fixed_by_design(call):
        require_shape(call, slot, (None, heads, None, size), against)
    return shape[2] if (shape := call.known_shape(slot)) else None


def _by_heads(call: Call, slot: int, attribute: str) -> Shape:
    """The input as [batch, heads, length, head size]."""
    shape = require_rank(call, slot, 3, 4)
    if len(shape) == 4:
        heads = call.integer(attribute, 0) if call.node.op_type == "Attention" else 0
        if heads > 0 and call.facts.equal(shape[1], heads) is False:
            call.warn(f"use {attribute} {heads} with {{{slot}}}", f"it has {shape[1]} heads")
        return shape
    heads = positive_attribute(call, attribute)
    return shape[0], heads, shape[1], head_size(call, slot, shape[2], heads)


def _attention(call: Call) -> list[Output]:
    if len({len(require_rank(call, slot, 3, 4)) for slot in range(3)}) > 1:
        call.warn("attend with {0}, {1} and {2}", "they must have the same number of axes")
        raise Undecided
    batch, heads, length, size = _by_heads(call, 0, "q_num_heads")
    keys, values = _by_heads(call, 1, "kv_num_heads"), _by_heads(call, 2, "kv_num_heads")
    # In the place of its kernel onnxruntime then runs the operator's function, which broadcasts any mask.
    is_expanded = call.opset >= 25 and call.scope.target.release >= (1, 32)
    if len(call.known_shape(3) or (0, 0)) < 2 and not is_expanded:
        call.warn("take the mask {3} in onnxruntime", "it needs 2 to 4 axes")
    for left, right in ((batch, keys[0]), (size, keys[3])):
        require_equal(call, left, right, "match the queries {0} with the keys {1}")
    if any(call.facts.equal(*pair) is False for pair in zip(keys[:3], values, strict=False)):
        # onnxruntime does not always notice, and then reads the wrong values.
        call.warn("match the keys {1} with the values {2}", "their batch, heads and length must agree")
        raise Undecided
    require_multiple(call, heads, keys[1], "share the heads of {0} among those of {1}")
    past = cached_length(call, 4, batch, keys[1], size, against=1)
    require_shape(call, 5, (batch, keys[1], past, values[3]), against=4)
    require_count(call, 6, batch)
    total = None if past is None else past + keys[2]
    if total is not None and (mask := call.known_shape(3)):
        # From opset 24 a mask may be shorter than the keys.
        require_broadcast_to(call, 3, (batch, heads, length, mask[-1] if call.opset >= 24 else total))
        fault = Fault("use {3} with {1}", f"there are only {total} keys", severity=Severity.WARNING)
        require_at_least(call, total, mask[-1], fault)
    result = (
        (batch, heads, length, values[3]) if len(call.shape(0)) == 4 else (batch, length, heads * values[3])
    )
    return [
        result,
        (batch, keys[1], total, size),
        (batch, keys[1], total, values[3]),
        (batch, heads, length, total),
    ]


def _rotary_embedding(call: Call) -> Output:
    batch, _, length, size = _by_heads(call, 0, "num_heads")
    half = (call.integer("rotary_embedding_dim", 0) or size) // 2
    for slot in (1, 2):
        require_shape(call, slot, (None, half) if call.has(3) else (batch, length, half))
    if (cosines := call.known_shape(1)) is not None:
        require_shape(call, 2, cosines, against=1)
    require_shape(call, 3, (batch, length))
    if cosines:
        require_indices(call, cosines[0], 0, table=1, indices=3)
    return call.shape(0)


RULES: dict[str, Rule] = {"Attention": _attention, "RotaryEmbedding": _rotary_embedding}
