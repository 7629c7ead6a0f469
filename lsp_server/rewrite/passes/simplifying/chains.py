"""Two nodes in a row that one can do."""

# These read as a user's passes do. Every parameter is a symbol, so annotations would tell nothing.
# mypy: allow-untyped-defs, allow-untyped-calls

from functools import reduce
from operator import or_

from lsp_server.rewrite.passes.simplifying.no_ops import unchanged
from lsp_server.rewrite.patterns import pattern_pass

_INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
_NUMBERS = (*_INTEGERS, "float16", "float32", "float64")
# What holds every value of a dtype. Kinds are not mixed: an integer wraps where a float saturates.
_WIDER = {
    ("bool",): _NUMBERS,
    ("int8", "uint8"): ("int16", "int32", "int64"),
    ("int16", "uint16"): ("int32", "int64"),
    ("int32", "uint32"): ("int64",),
    ("float16",): ("float32", "float64"),
    ("float32",): ("float64",),
}
_LARGEST_INDEX = 1 << 30


@pattern_pass
def chains():
    def transposes(op, x, first, second):
        op.require(first.is_given & second.is_given)
        return op.Transpose(op.Transpose(x, perm=first), perm=second)

    def one_transpose(op, x, first, second):
        order = first[second]
        return op.choose(order == op.range(0, order.length), x, op.Transpose(x, perm=order))

    def casts(op, x, middle, to):
        inner = op.Cast(x, to=middle)
        op.require(to.is_in("bool", *_NUMBERS))
        op.require(
            reduce(or_, (inner.dtype.is_in(*wide) & x.dtype.is_in(*own) for own, wide in _WIDER.items()))
        )
        return op.Cast(inner, to=to)

    def one_cast(op, x, to):
        return op.choose(x.dtype == to, x, op.Cast(x, to=to))

    def reshapes(op, x, first, second, copies, **others):
        """This holds even where no shape is known."""
        op.require(second.value != 0)
        return op.Reshape(op.Reshape(x, first, **others), second, allowzero=copies)

    def twice_undone(op, x):
        return op.either(op.Not(op.Not(x)), op.Neg(op.Neg(x)))

    def relus(op, x):
        return op.Relu(op.Relu(x))

    def negated_where(op, condition, a, b):
        return op.Where(op.Not(condition), a, b)

    def concats(op, parts, others, axis):
        return op.Concat(op.Concat(*parts, axis=axis), *others, axis=axis)

    return [
        (transposes, one_transpose),
        (casts, one_cast),
        (reshapes, lambda op, x, second: op.Reshape(x, second)),
        (twice_undone, unchanged),
        (relus, lambda op, x: op.Relu(x)),
        (negated_where, lambda op, condition, a, b: op.Where(condition, b, a)),
        (concats, lambda op, parts, others, axis: op.Concat(*parts, *others, axis=axis)),
    ]


@pattern_pass
def slices():
    def both(op, x, starts, ends, axes, steps, starts2, ends2, axes2, steps2):
        op.require(axes.is_given & axes2.is_given)
        inner = op.Slice(x, starts=starts, ends=ends, axes=axes, steps=steps)
        return op.Slice(inner, starts=starts2, ends=ends2, axes=axes2, steps=steps2)

    def of_other_axes(op, x, starts, ends, axes, steps, starts2, ends2, axes2, steps2):
        result = both(op, x, starts, ends, axes, steps, starts2, ends2, axes2, steps2)
        op.require((axes.reshape([-1, 1]) - axes2.reshape([1, -1])) % x.rank != 0)
        return result

    def joined(op, x, starts, ends, axes, steps, starts2, ends2, axes2, steps2):
        def or_ones(given, bounds):
            return op.choose(given.is_given, given, op.full([bounds.length], 1))

        strides = op.join(or_ones(steps, starts), or_ones(steps2, starts2))
        return op.Slice(
            x,
            starts=op.join(starts, starts2),
            ends=op.join(ends, ends2),
            axes=op.join(axes, axes2),
            steps=op.choose(steps.is_given | steps2.is_given, strides, None),
        )

    def of_one_axis(op, x, starts, ends, axes, steps, starts2, ends2, axes2, steps2):
        result = both(op, x, starts, ends, axes, steps, starts2, ends2, axes2, steps2)
        op.require((axes.length == 1) & (axes % x.rank == axes2 % x.rank))
        op.require((~steps.is_given | (steps == [1])) & (~steps2.is_given | (steps2 == [1])))
        op.require((starts >= 0) & (starts2 >= 0) & (ends >= 0) & (ends2 >= 0))
        op.require((starts < _LARGEST_INDEX) & (starts2 < _LARGEST_INDEX))
        return result

    def narrowed(op, x, starts, ends, axes, starts2, ends2):
        end = op.choose(ends2 < ends - starts, starts + ends2, ends)
        return op.Slice(x, starts=starts + starts2, ends=end, axes=axes)

    return [(of_other_axes, joined), (of_one_axis, narrowed)]
