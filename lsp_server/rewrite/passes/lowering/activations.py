"""Activations in terms of primitives, in forms that do not overflow for large inputs."""

import math

from lsp_server.model.graph import Node, Value
from lsp_server.rewrite.drafting.draft import Draft, Tensor
from lsp_server.rewrite.drafting.facts import Refusal
from lsp_server.rewrite.passes.arguments import attribute, axes_from, required

_FIRST_OPSET_WITH_ONE_SOFTMAX_AXIS = 13
_FIRST_OPSET_WITH_CLIP_INPUTS = 11
_FIRST_OPSET_WITH_BROADCASTING_MAX = 8


def _at_least(draft: Draft, x: Value | Tensor, bound: Value | float) -> Tensor:
    _require_broadcasting(draft)
    return draft.op("Max", x, bound)


def _at_most(draft: Draft, x: Value | Tensor, bound: Value | float) -> Tensor:
    _require_broadcasting(draft)
    return draft.op("Min", x, bound)


def _require_broadcasting(draft: Draft) -> None:
    if draft.opset < _FIRST_OPSET_WITH_BROADCASTING_MAX:
        raise Refusal("Max and Min cannot broadcast before opset 8. `--opset 8` upgrades the model")


def relu(draft: Draft, node: Node) -> Tensor:
    return _at_least(draft, required(node), 0)


def clip(draft: Draft, node: Node) -> Tensor:
    low, high = node.input(1), node.input(2)
    if draft.opset < _FIRST_OPSET_WITH_CLIP_INPUTS:
        low, high = node.attribute("min"), node.attribute("max")
    result = draft.tensor(required(node))
    result = result if low is None else _at_least(draft, result, low)
    return result if high is None else _at_most(draft, result, high)


def leaky_relu(draft: Draft, node: Node) -> Tensor:
    x = required(node)
    slope = required(node, 1) if node.op_type == "PRelu" else attribute(node, "alpha")
    return draft.op("Add", _at_least(draft, x, 0), draft.op("Mul", _at_most(draft, x, 0), slope))


def exponential_linear(draft: Draft, node: Node) -> Tensor:
    """Elu, Celu and Selu."""
    x, alpha = required(node), attribute(node, "alpha")
    negative = _at_most(draft, x, 0)
    if node.op_type == "Celu":
        negative = draft.op("Div", negative, alpha)
    curve = draft.op("Mul", draft.op("Sub", draft.op("Exp", negative), 1), alpha)
    result = draft.op("Add", _at_least(draft, x, 0), curve)
    return draft.op("Mul", result, attribute(node, "gamma")) if node.op_type == "Selu" else result


def thresholded_relu(draft: Draft, node: Node) -> Tensor:
    x = required(node)
    return draft.op("Where", draft.op("Greater", x, attribute(node, "alpha")), x, 0)


def shrink(draft: Draft, node: Node) -> Tensor:
    x, bias, threshold = required(node), attribute(node, "bias"), attribute(node, "lambd")
    above = draft.op("Where", draft.op("Greater", x, threshold), draft.op("Sub", x, bias), 0)
    return draft.op("Where", draft.op("Less", x, -threshold), draft.op("Add", x, bias), above)


def _ramp(draft: Draft, x: Value, slope: float, offset: float) -> Tensor:
    line = draft.op("Add", draft.op("Mul", x, slope), offset)
    return _at_least(draft, _at_most(draft, line, 1), 0)


def hard_sigmoid(draft: Draft, node: Node) -> Tensor:
    return _ramp(draft, required(node), attribute(node, "alpha"), attribute(node, "beta"))


def hard_swish(draft: Draft, node: Node) -> Tensor:
    return draft.op("Mul", required(node), _ramp(draft, required(node), 1 / 6, 0.5))


def softplus(draft: Draft, node: Node) -> Tensor:
    x = required(node)
    small = draft.op("Exp", draft.op("Neg", draft.op("Abs", x)))
    return draft.op("Add", _at_least(draft, x, 0), draft.op("Log", draft.op("Add", small, 1)))


def softsign(draft: Draft, node: Node) -> Tensor:
    x = required(node)
    return draft.op("Div", x, draft.op("Add", draft.op("Abs", x), 1))


def mish(draft: Draft, node: Node) -> Tensor:
    return draft.op("Mul", required(node), draft.op("Tanh", softplus(draft, node)))


def swish(draft: Draft, node: Node) -> Tensor:
    x, alpha = required(node), attribute(node, "alpha")
    return draft.op("Mul", x, draft.op("Sigmoid", x if alpha == 1 else draft.op("Mul", x, alpha)))


def gelu(draft: Draft, node: Node) -> Tensor:
    x = required(node)
    if attribute(node, "approximate") == "tanh":
        cube = draft.op("Mul", x, draft.op("Mul", x, x))
        inner = draft.op("Add", x, draft.op("Mul", cube, 0.044715))
        curve = draft.op("Tanh", draft.op("Mul", inner, math.sqrt(2 / math.pi)))
    else:
        curve = draft.op("Erf", draft.op("Div", x, math.sqrt(2)))
    return draft.op("Mul", draft.op("Mul", x, 0.5), draft.op("Add", curve, 1))


def softmax(draft: Draft, node: Node) -> Tensor:
    """Softmax and LogSoftmax."""
    x, axis = required(node), attribute(node, "axis")
    if draft.opset >= _FIRST_OPSET_WITH_ONE_SOFTMAX_AXIS:
        return _softmax_over(draft, node, x, [axis])
    if axis < 0 or draft.facts.type_of(x).shape is not None:
        return _softmax_over(draft, node, x, axes_from(draft.facts, x, axis))
    rows = _softmax_over(draft, node, draft.op("Flatten", x, axis=axis), [1])
    return draft.op("Reshape", rows, draft.op("Shape", x))


def _softmax_over(draft: Draft, node: Node, x: Value | Tensor, axes: list[int]) -> Tensor:
    shifted = draft.op("Sub", x, draft.op("ReduceMax", x, axes=axes, keepdims=1))
    powers = draft.op("Exp", shifted)
    total = draft.op("ReduceSum", powers, axes=axes, keepdims=1)
    if node.op_type == "LogSoftmax":
        return draft.op("Sub", shifted, draft.op("Log", total))
    return draft.op("Div", powers, total)
