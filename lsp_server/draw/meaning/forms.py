"""Patterns for operators that exporters spell out, and that no pass fuses."""

# These read as a user's passes do. Every parameter is a symbol, so annotations would tell nothing.
# mypy: allow-untyped-defs, allow-untyped-calls

from lsp_server.rewrite.passes.fusing.forms import are_last_axes, quotient, square


def silu(op, x):
    return op.Mul(x, op.Sigmoid(op.either(op.Mul(x, 1), x)))


def quick_gelu(op, x):
    return op.Mul(x, op.Sigmoid(op.Mul(x, 1.702)))


def hard_swish(op, x):
    def sixth(tensor):
        return op.either(op.Div(tensor, 6), op.Mul(tensor, 1 / 6))

    ramp = op.Clip(op.Add(x, 3), min=0, max=6)
    gate = op.either(op.HardSigmoid(x, alpha=1 / 6), sixth(ramp))
    return op.either(op.Mul(x, gate), sixth(op.Mul(x, ramp)))


def keras_normalization(op, x, axes, epsilon, scale, bias):
    """It scales the tensor and its mean apart. tf2onnx turns some means into pools."""

    def mean_of(tensor):
        return op.either(op.ReduceMean(tensor, axes=axes), op.GlobalAveragePool(tensor))

    mean = mean_of(x)
    factor = quotient(op, scale, op.Sqrt(op.Add(mean_of(square(op, op.Sub(x, mean))), epsilon)))
    op.require(are_last_axes(op, x, axes) | (~axes.is_given & (x.rank == 3)))
    return op.Add(op.Mul(x, factor), op.Sub(bias, op.Mul(mean, factor)))


def rotary_embedding(op, x, cosines, sines, axis, front, back):
    turned = op.Concat(op.Neg(op.Slice(x, *back)), op.Slice(x, *front), axis=axis)
    return op.Add(op.Mul(x, cosines), op.Mul(turned, sines))


def group_normalization(op, x, grouped, original, ones, zeros, epsilon, first_zero, second_zero):
    groups = op.Reshape(x, grouped, allowzero=first_zero)
    normal = op.InstanceNormalization(groups, ones, zeros, epsilon=epsilon)
    result = op.Reshape(normal, original, allowzero=second_zero)
    op.require((groups.rank == 3) & (result.rank == x.rank))
    return result
