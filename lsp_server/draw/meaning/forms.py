"""Patterns for operators that exporters spell out, and that no pass fuses."""

# These read as a user's passes do. Every parameter is a symbol, so annotations would tell nothing.
# mypy: allow-untyped-defs, allow-untyped-calls


def silu(op, x):
    return op.Mul(x, op.Sigmoid(x))


def rotary_embedding(op, x, cosines, sines, axis, front, back):
    turned = op.Concat(op.Neg(op.Slice(x, *back)), op.Slice(x, *front), axis=axis)
    return op.Add(op.Mul(x, cosines), op.Mul(turned, sines))


def group_normalization(op, x, grouped, original, ones, zeros, epsilon, first_zero, second_zero):
    groups = op.Reshape(x, grouped, allowzero=first_zero)
    normal = op.InstanceNormalization(groups, ones, zeros, epsilon=epsilon)
    result = op.Reshape(normal, original, allowzero=second_zero)
    op.require((groups.rank == 3) & (result.rank == x.rank))
    return result
