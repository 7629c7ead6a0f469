"""The operators that onnxruntime puts in a model which it saves with all optimizations.

They keep channels in blocks as wide as the vectors of one processor.
"""

from lsp_server.shapes.call import Call, Output, Rule
from lsp_server.shapes.dims import Dim
from lsp_server.shapes.faults import Fault
from lsp_server.shapes.operators.convolution import conv_shape, pooled_sizes
from lsp_server.shapes.requirements import positive_attribute, require_rank, require_rank_from
from lsp_server.shapes.types import TensorType

_WIDEST_BLOCK = 16


def _like_input(call: Call, *sizes: Dim | None) -> TensorType:
    return TensorType(call.tensor(0).dtype, sizes)


def _reorder_input(call: Call) -> Output:
    batch, *sizes = require_rank_from(call, 0, 3)
    channels = sizes.pop(-1 if call.integer("channels_last", 0) else 0)
    # The channels are padded to whole blocks, whose width depends on the processor.
    return _like_input(call, batch, channels if channels % _WIDEST_BLOCK == 0 else None, *sizes)


def _reorder_output(call: Call) -> Output:
    (batch, _, *sizes), channels = require_rank_from(call, 0, 3), positive_attribute(call, "channels")
    return _like_input(
        call, batch, *((*sizes, channels) if call.integer("channels_last", 0) else (channels, *sizes))
    )


def _pool(call: Call) -> Output:
    shape = require_rank(call, 0, 4)
    return _like_input(
        call, *shape[:2], *((1, 1) if "Global" in call.node.op_type else pooled_sizes(call, shape[2:]))
    )


def _upsample(call: Call) -> Output:
    shape, scales = require_rank(call, 0, 4), call.integers("scales")
    if len(scales) != len(shape):
        raise Fault("scale {0}", "it needs 4 scales")
    return _like_input(call, *(size * scale for size, scale in zip(shape, scales, strict=True)))


RULES: dict[str, Rule] = {
    "AveragePool GlobalAveragePool GlobalMaxPool MaxPool": _pool,
    "Conv": lambda call: _like_input(call, *conv_shape(call)),
    "ReorderInput": _reorder_input,
    "ReorderOutput": _reorder_output,
    "Upsample": _upsample,
}
