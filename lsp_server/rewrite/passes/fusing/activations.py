"""Gelu, exact and approximate, and Softmax."""

# These read as a user's passes do. Every parameter is a symbol, so annotations would tell nothing.
# mypy: allow-untyped-defs, allow-untyped-calls

import math

from lsp_server.rewrite.passes.fusing.forms import are_last_axes, quotient, square
from lsp_server.rewrite.patterns import pattern_pass

_CUBIC_WEIGHT = 0.044715
_TANH_SCALE = math.sqrt(2 / math.pi)


def _gated(op, x, curve):
    """x * (1 + curve) / 2, in any order."""

    def half(tensor):
        return op.either(op.Mul(tensor, 0.5), op.Div(tensor, 2))

    gate = op.Add(curve, 1)
    return op.either(half(op.Mul(x, gate)), op.Mul(half(x), gate), op.Mul(x, half(gate)))


@pattern_pass
def gelu():
    def exact(op, x):
        return _gated(op, x, op.Erf(op.either(op.Div(x, math.sqrt(2)), op.Mul(x, math.sqrt(0.5)))))

    def approximate(op, x):
        cube = op.either(op.Pow(x, 3), op.Mul(x, square(op, x)))
        weighted_square = op.either(op.Mul(op.Mul(x, _CUBIC_WEIGHT), x), op.Mul(square(op, x), _CUBIC_WEIGHT))
        weighted_cube = op.either(op.Mul(cube, _CUBIC_WEIGHT), op.Mul(weighted_square, x))
        expanded = op.Mul(op.Add(x, weighted_cube), _TANH_SCALE)
        factored = op.Mul(op.Mul(x, _TANH_SCALE), op.Add(weighted_square, 1))
        return _gated(op, x, op.Tanh(op.either(expanded, factored)))

    return [(exact, lambda op, x: op.Gelu(x)), (approximate, lambda op, x: op.Gelu(x, approximate="tanh"))]


@pattern_pass
def softmax():
    def pattern(op, x, axes):
        powers = op.Exp(op.either(op.Sub(x, op.ReduceMax(x, axes=axes)), x))
        op.require(axes.is_given & (axes.length > 0), "it does not name its axes")
        op.require((op.opset < 13) | (axes.length == 1), "Softmax takes only one axis from opset 13 on")
        op.require(
            (op.opset >= 13) | are_last_axes(op, x, axes), "Softmax takes only the last axes before opset 13"
        )
        return quotient(op, powers, op.ReduceSum(powers, axes=axes))

    def replacement(op, x, axes):
        first_of_last = op.choose(op.opset >= 11, -axes.length, x.rank - axes.length)
        return op.Softmax(x, axis=op.choose(op.opset >= 13, axes[0], first_of_last))

    return pattern, replacement
