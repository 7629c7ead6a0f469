"""onnxruntime's attention operators."""

from lsp_server.shapes.broadcasting import require_broadcast_to
from lsp_server.shapes.call import Call, Output, Rule
from lsp_server.shapes.dims import Dim
from lsp_server.shapes.faults import Fault, Undecided
from lsp_server.shapes.operators.attention import cached_length, head_size
from lsp_server.shapes.operators.elementwise import same_type
from lsp_server.shapes.requirements import (
    positive_attribute,
    require_at_least,
    require_count,
    require_equal,
    require_multiple,
    require_rank,
    require_same_dtype,
    require_shape,
)
from lsp_server.shapes.types import TensorType


def _attention(call: Call) -> list[Output]:
    is_quantized = call.node.op_type == "QAttention"
    dtype = call.tensor(2).dtype if is_quantized else require_same_dtype(call, 0, 1, 2, 4, 5)
    (batch, length, width), (rows, columns) = require_rank(call, 0, 3), require_rank(call, 1, 2)
    require_equal(call, width, rows, "multiply {0} by {1}")
    require_shape(call, 2, (columns,), against=1)
    heads, widths = positive_attribute(call, "num_heads"), _projection_widths(call, columns)
    size, _, _ = (head_size(call, 1, width, heads) for width in widths)
    past = 8 if is_quantized else 4
    require_shape(call, past, (2, batch, heads, None, size))
    cache = call.known_shape(past)
    total = None if call.has(past) else length
    if cache:
        total = cache[3] if call.integer("past_present_share_buffer", 0) else cache[3] + length
    if not is_quantized and total is not None and not call.integer("past_present_share_buffer", 0):
        require_broadcast_to(call, 5, (batch, heads, length, total))
    return [TensorType(dtype, (batch, length, widths[2])), TensorType(dtype, (2, batch, heads, total, size))]


def _projection_widths(call: Call, columns: Dim) -> list[Dim]:
    doing = "divide {1} into queries, keys and values"
    widths: list[Dim] = [*call.integers("qkv_hidden_sizes", ())]
    if not widths:
        return [require_multiple(call, columns, 3, doing)] * 3
    if len(widths) != 3:
        raise Fault(doing, "qkv_hidden_sizes needs 3 sizes")
    require_equal(
        call, columns, sum(widths), doing, f"qkv_hidden_sizes add up to {sum(widths)}, not {columns}"
    )
    return widths


def _multi_head(call: Call) -> list[Output]:
    dtype, heads = require_same_dtype(call, 0, 1, 2, 3, 5, 6, 7), positive_attribute(call, "num_heads")
    batch, length, *rest = require_rank(call, 0, 3, 5)
    size = head_size(call, 0, rest[0], heads) if len(rest) == 1 else rest[-1]
    keys, value_size = _keys_and_values(call, batch, heads, size) if call.has(1) else (length, size)
    require_shape(call, 3, (heads * (2 * size + value_size),))
    past = cached_length(call, 6, batch, heads, size, against=0)
    cached_length(call, 7, batch, heads, value_size, against=0)
    # With a separate length, the cache is a buffer that the output shares.
    total = past if past is None or call.has(8) else past + keys
    if call.known_shape(5) is not None:
        require_rank(call, 5, 4)
    if total is not None and not call.has(8):
        require_broadcast_to(call, 5, (batch, heads, length, total))
    shapes = (
        (batch, length, heads * value_size),
        (batch, heads, total, size),
        (batch, heads, total, value_size),
    )
    return [TensorType(dtype, shape) for shape in shapes]


def _keys_and_values(call: Call, batch: Dim, heads: int, size: Dim) -> tuple[Dim, Dim]:
    """The number of keys, and the head size of the values."""
    keys = require_rank(call, 1, 3, 4, 5)
    if len(keys) == 5:
        require_shape(call, 1, (batch, None, heads, 2, size))
        return keys[1], size
    if len(keys) == 4:
        require_shape(call, 1, (batch, heads, None, size))
        require_shape(call, 2, (*keys[:3], None), against=1)
        return keys[2], call.shape(2)[3]
    require_shape(call, 1, (batch, None, heads * size))
    require_shape(call, 2, (*keys[:2], None), against=1)
    return keys[1], head_size(call, 2, call.shape(2)[2], heads)


def _group_query(call: Call) -> list[Output]:
    dtype, (batch, length, width) = require_same_dtype(call, 0, 1, 2, 7, 8), require_rank(call, 0, 3)
    heads, shared = positive_attribute(call, "num_heads"), positive_attribute(call, "kv_num_heads")
    require_multiple(call, heads, shared, f"share {heads} heads among {shared}")
    size = head_size(call, 0, width, heads if call.has(1) else heads + 2 * shared)
    for slot in (1, 2):
        require_shape(call, slot, (batch, None, shared * size))
    # A quantized cache may hold several values in each element.
    stored = None if call.integer("kv_cache_bit_width", 0) else size
    past = cached_length(call, 3, batch, shared, stored, against=0)
    cached_length(call, 4, batch, shared, stored, against=0)
    require_count(call, 5, batch)
    _require_rotary_tables(call, 7, size)
    total = call.scalar(6)
    is_told = past is not None and total is not None and not call.integer("sliding_window_cache", 0)
    kept = (
        call.facts.maximum(past or 0, total or 0)
        if is_told
        else call.scope.names.arising_at(call.node, "the cache's length")
    )
    cache = TensorType(call.tensor(3).dtype if call.has(3) else dtype, (batch, shared, kept, stored))
    return [TensorType(dtype, (batch, length, heads * size)), cache, cache]


def _require_rotary_tables(call: Call, slot: int, size: Dim) -> None:
    if call.known_shape(slot) is not None:
        table = require_rank(call, slot, 2)
        require_shape(call, slot + 1, (None, table[1]), against=slot)
        reason = f"it rotates {2 * table[1]} values of a head, which has {size}"
        require_at_least(call, size, 2 * table[1], Fault(f"use {{{slot}}} with {{0}}", reason))


def _rotary_embedding(call: Call) -> Output:
    require_same_dtype(call, 0, 2, 3)
    try:
        shape, table = require_rank(call, 0, 3, 4), require_rank(call, 2, 2)
    except Undecided:
        return same_type(call)
    require_shape(call, 3, table, against=2)
    heads = call.integer("num_heads", 0)
    if len(shape) == 4 or heads > 0:
        _require_rotary_tables(call, 2, shape[3] if len(shape) == 4 else head_size(call, 0, shape[2], heads))
    elif not call.integer("rotary_embedding_dim", 0):
        require_multiple(call, shape[2], 2 * table[1], "divide {0} into heads as wide as twice {2}")
    return same_type(call)


RULES: dict[str, Rule] = {
    "Attention QAttention": _attention,
    "GroupQueryAttention": _group_query,
    "MultiHeadAttention": _multi_head,
    "RotaryEmbedding": _rotary_embedding,
}
