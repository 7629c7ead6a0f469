"""Normalizations in terms of primitives. Statistics of 16-bit floats are computed in float32."""

from typing import Any

from onnx import TensorProto

from lsp_server.base.wording import quote
from lsp_server.model.graph import Node, Value
from lsp_server.rewrite.drafting.draft import Draft, Tensor
from lsp_server.rewrite.drafting.facts import Refusal
from lsp_server.rewrite.passes.arguments import HALF_FLOATS, attribute, axes_from, required

_FIRST_OPSET_WITH_GROUP_SCALE_PER_CHANNEL = 21
_FIRST_OPSET_WITH_TRAINING_MODE = 14
_LARGEST_WINDOW = 64


def _widened(draft: Draft, node: Node, value: Value) -> Tensor:
    dtype = draft.facts.dtype(value)
    if node.attribute("stash_type") == TensorProto.DOUBLE:
        return draft.cast(value, TensorProto.DOUBLE)
    return draft.cast(value, TensorProto.FLOAT if dtype in HALF_FLOATS else dtype)


def _mean(draft: Draft, x: Tensor, axes: list[int]) -> Tensor:
    return draft.op("ReduceMean", x, axes=axes, keepdims=1)


def _mean_square(draft: Draft, x: Tensor, axes: list[int]) -> Tensor:
    return _mean(draft, draft.op("Mul", x, x), axes)


def _deviation(draft: Draft, node: Node, variance: Tensor) -> Tensor:
    return draft.op("Sqrt", draft.op("Add", variance, attribute(node, "epsilon")))


def _standardized(draft: Draft, node: Node, x: Tensor, axes: list[int]) -> tuple[Tensor, Tensor, Tensor]:
    """The result, the mean and the deviation. Centring first avoids the cancellation in E[x²] - E[x]²."""
    mean = _mean(draft, x, axes)
    centered = draft.op("Sub", x, mean)
    deviation = _deviation(draft, node, _mean_square(draft, centered, axes))
    return draft.op("Div", centered, deviation), mean, deviation


def _per_channel(draft: Draft, vector: Value | Tensor, dtype: int, rank: int) -> Tensor:
    """A vector that broadcasts along axis 1 of a tensor of that rank."""
    cast = draft.cast(vector, dtype)
    return draft.op("Unsqueeze", cast, axes=list(range(1, rank - 1))) if rank > 2 else cast


def _affine(draft: Draft, node: Node, x: Tensor, rank: int) -> Tensor:
    scale, bias = (_per_channel(draft, required(node, slot), x.dtype, rank) for slot in (1, 2))
    return draft.op("Add", draft.op("Mul", x, scale), bias)


def layer_normalization(draft: Draft, node: Node) -> list[Tensor]:
    x, stash = required(node), attribute(node, "stash_type")
    axes = axes_from(draft.facts, x, attribute(node, "axis"))
    normal, mean, deviation = _standardized(draft, node, _widened(draft, node, x), axes)
    result = draft.op("Mul", draft.cast(normal, draft.facts.dtype(x)), required(node, 1))
    if bias := node.input(2):
        result = draft.op("Add", result, bias)
    if not any(node.outputs[1:]):
        return [result]
    return [result, draft.cast(mean, stash), draft.cast(draft.op("Reciprocal", deviation), stash)]


def rms_normalization(draft: Draft, node: Node) -> Tensor:
    x, scale = _widened(draft, node, required(node)), required(node, 1)
    axes = axes_from(draft.facts, required(node), attribute(node, "axis"))
    normal = draft.op("Div", x, _deviation(draft, node, _mean_square(draft, x, axes)))
    return draft.op("Mul", draft.cast(normal, draft.facts.dtype(scale)), scale)


def instance_normalization(draft: Draft, node: Node) -> Tensor:
    x = required(node)
    normal, _, _ = _standardized(draft, node, _widened(draft, node, x), axes_from(draft.facts, x, 2))
    return draft.cast(_affine(draft, node, normal, draft.facts.rank(x)), draft.facts.dtype(x))


def group_normalization(draft: Draft, node: Node) -> Tensor:
    x = required(node)
    groups = draft.op("Reshape", _widened(draft, node, x), [0, attribute(node, "num_groups"), -1])
    normal, _, _ = _standardized(draft, node, groups, [2])
    is_per_group = draft.opset < _FIRST_OPSET_WITH_GROUP_SCALE_PER_CHANNEL
    result = draft.op(
        "Reshape", _affine(draft, node, normal, 3) if is_per_group else normal, draft.op("Shape", x)
    )
    if not is_per_group:
        result = _affine(draft, node, result, draft.facts.rank(x))
    return draft.cast(result, draft.facts.dtype(x))


def batch_normalization(draft: Draft, node: Node) -> list[Tensor]:
    x, facts = _widened(draft, node, required(node)), draft.facts
    if draft.opset < _FIRST_OPSET_WITH_TRAINING_MODE and any(node.outputs[1:]):
        raise Refusal("it is in training mode, whose outputs are not well defined before opset 14")
    # With spatial=0 the parameters have the shape of a sample, so they broadcast as they are.
    rank = facts.rank(required(node)) if node.attribute("spatial", 1) else 2
    running: list[Tensor] = []
    if attribute(node, "training_mode"):
        axes = [0, *range(2, rank)]
        centered = draft.op("Sub", x, mean := _mean(draft, x, axes))
        variance = _mean_square(draft, centered, axes)
        running = [
            _running(draft, node, required(node, slot), now) for slot, now in ((3, mean), (4, variance))
        ]
    else:
        mean, variance = (_per_channel(draft, required(node, slot), x.dtype, rank) for slot in (3, 4))
        centered = draft.op("Sub", x, mean)
    result = _affine(draft, node, draft.op("Div", centered, _deviation(draft, node, variance)), rank)
    return [draft.cast(result, facts.dtype(required(node))), *running]


def _running(draft: Draft, node: Node, before: Value, current: Tensor) -> Tensor:
    momentum = attribute(node, "momentum")
    kept = draft.op("Mul", draft.cast(before, current.dtype), momentum)
    gained = draft.op("Mul", draft.op("Reshape", current, [-1]), 1 - momentum)
    return draft.cast(draft.op("Add", kept, gained), draft.facts.dtype(before))


def mean_variance_normalization(draft: Draft, node: Node) -> Tensor:
    x, axes = _widened(draft, node, required(node)), attribute(node, "axes")
    centered = draft.op("Sub", x, _mean(draft, x, axes))
    deviation = draft.op("Sqrt", _mean_square(draft, centered, axes))
    result = draft.op("Div", centered, draft.op("Add", deviation, node.attribute("epsilon", 1e-9)))
    return draft.cast(result, draft.facts.dtype(required(node)))


def lp_normalization(draft: Draft, node: Node) -> Tensor:
    x, over = _widened(draft, node, required(node)), {"axes": [attribute(node, "axis")], "keepdims": 1}
    if attribute(node, "p") == 1:
        norm = draft.op("ReduceSum", draft.op("Abs", x), **over)
    else:
        norm = draft.op("Sqrt", draft.op("ReduceSum", draft.op("Mul", x, x), **over))
    # A vector of zeros stays one, rather than becoming NaN.
    divisor = draft.op("Where", draft.op("Greater", norm, 0), norm, 1)
    return draft.cast(draft.op("Div", x, divisor), draft.facts.dtype(required(node)))


def local_response_normalization(draft: Draft, node: Node) -> Tensor:
    x, size = _widened(draft, node, required(node)), attribute(node, "size")
    if not 0 < size <= _LARGEST_WINDOW:
        raise Refusal(f"its window of {size} channels is not from 1 to {_LARGEST_WINDOW}")
    if (rank := draft.facts.rank(required(node))) < 2:
        raise Refusal(f"{quote(required(node).name)} has no channels")
    pads = [0] * (2 * rank)
    pads[1], pads[rank + 1] = (size - 1) // 2, size // 2
    squares = draft.op("Pad", draft.op("Mul", x, x), pads=pads)
    total: Any = None
    for start in range(size):
        part = draft.op("Slice", squares, starts=[start], ends=[start + 1 - size or 2**62], axes=[1])
        total = draft.op("Add", total, part) if total else part
    base = draft.op("Add", draft.op("Mul", total, attribute(node, "alpha") / size), attribute(node, "bias"))
    result = draft.op("Div", x, draft.op("Pow", base, attribute(node, "beta")))
    return draft.cast(result, draft.facts.dtype(required(node)))
