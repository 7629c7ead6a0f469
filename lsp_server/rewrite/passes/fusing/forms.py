"""Pieces of patterns: the ways in which exporters spell one piece of arithmetic."""

# These read as a user's passes do. Every parameter is a symbol, so annotations would tell nothing.
# mypy: allow-untyped-defs, allow-untyped-calls


def quotient(op, dividend, divisor):
    inverse = op.either(op.Reciprocal(divisor), op.Div(1, divisor))
    return op.either(op.Div(dividend, divisor), op.Mul(dividend, inverse))


def square(op, x):
    return op.either(op.Pow(x, 2), op.Mul(x, x))


def are_last_axes(op, x, axes):
    """Whether the axes are the last ones of `x`. Negative ones show it even when the rank is unknown."""
    from_the_end = axes.sorted() == op.range(-axes.length, 0)
    from_the_start = (axes % x.rank).sorted() == op.range(x.rank - axes.length, x.rank)
    return axes.is_given & (axes.length > 0) & (from_the_end | from_the_start)


def is_scalar_for(constant, x):
    """Whether it is one stored number that adds no axes to `x`."""
    return constant.is_constant & (constant.size == 1) & ((constant.rank == 0) | (constant.rank <= x.rank))
