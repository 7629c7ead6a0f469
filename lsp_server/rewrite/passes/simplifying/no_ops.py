"""Nodes that give what they are given."""

# These read as a user's passes do. Every parameter is a symbol, so annotations would tell nothing.
# mypy: allow-untyped-defs, allow-untyped-calls

from lsp_server.rewrite.patterns import pattern_pass

_MOST_ELEMENTS = 1 << 16


def unchanged(op, x):
    return x


def _require_neutral(op, x, constant, number):
    op.require(constant.is_constant)
    op.require((constant.size <= _MOST_ELEMENTS) & (constant.value == number), "it changes something")
    op.require(constant.shape.broadcasts_to(x.shape) | (constant.rank == 0))


def _same_shape(op, x, result):
    op.require(result.shape == x.shape, "it changes the shape")
    return result


@pattern_pass
def no_ops():
    def reshape(op, x, shape, **others):
        return _same_shape(op, x, op.Reshape(x, shape, **others))

    def flatten(op, x, **others):
        return _same_shape(op, x, op.Flatten(x, **others))

    def expand(op, x, shape):
        return _same_shape(op, x, op.Expand(x, shape))

    def tile(op, x, repeats):
        return _same_shape(op, x, op.Tile(x, repeats))

    def whole_slice(op, x, starts, ends, axes, steps):
        result = op.either(
            op.Slice(x, starts, ends, axes, steps=steps), op.Slice(x, starts, ends, steps=steps)
        )
        op.require(~steps.is_given | (steps > 0))
        return _same_shape(op, x, result)

    def old_slice(op, x, **others):
        return _same_shape(op, x, op.Slice(x, **others))

    def transpose(op, x, order):
        op.require(order == op.range(0, order.length))
        return op.Transpose(x, perm=order)

    def pad(op, x, pads, filler, axes, **others):
        op.require(pads.astype("int64") == 0)
        return op.Pad(x, pads=pads, constant_value=filler, axes=axes, **others)

    def cast(op, x, to, **others):
        op.require(x.dtype == to)
        return op.Cast(x, to=to, **others)

    def cast_like(op, x, like, **others):
        op.require(x.dtype == like.dtype)
        return op.CastLike(x, like, **others)

    def lone_concat(op, x, axis):
        return op.Concat(x, axis=axis)

    def lone_split(op, x, sizes, **others):
        return _same_shape(op, x, op.Split(x, split=sizes, **others))

    def dropout(op, x, ratio, seed, training):
        op.require(~training.is_given | (training == 0))
        return op.Dropout(x, ratio=ratio, seed=seed, training_mode=training)

    def by_one(op, x, one):
        _require_neutral(op, x, one, 1)
        return op.either(op.Mul(x, one), op.Div(x, one), op.Pow(x, one), op.And(x, one))

    def by_zero(op, x, zero):
        """Adding 0.0 to a float is no no-op: it turns -0.0 into 0.0."""
        op.require(x.dtype.is_in("int64", "bool", "int32"), "it is no integer")
        _require_neutral(op, x, zero, 0)
        return op.either(op.Add(x, zero), op.Sub(x, zero), op.Or(x, zero))

    def decided_where(op, x, condition, other):
        _require_neutral(op, x, condition, 1)
        return _same_shape(op, x, op.Where(condition, x, other))

    def denied_where(op, x, condition, other):
        _require_neutral(op, x, condition, 0)
        return _same_shape(op, x, op.Where(condition, other, x))

    patterns = [reshape, flatten, expand, tile, whole_slice, old_slice, transpose, pad, cast, cast_like]
    patterns += [lone_concat, lone_split, dropout, by_one, by_zero, decided_where, denied_where]
    return [(pattern, unchanged) for pattern in patterns]


@pattern_pass
def zero_bias():
    """The sign of a sum of products that comes to zero is up to the kernel, so nothing rests on it."""

    def pattern(op, a, b, zero):
        product = op.MatMul(a, b)
        _require_neutral(op, product, zero, 0)
        return op.Add(product, zero)

    return pattern, lambda op, a, b: op.MatMul(a, b)
