"""What can go into the weights or the attributes of a Conv or a Gemm."""

# These read as a user's passes do. Every parameter is a symbol, so annotations would tell nothing.
# mypy: allow-untyped-defs, allow-untyped-calls

from math import inf

from lsp_server.rewrite.patterns import pattern_pass


def _or_zero(op, bias):
    return op.choose(bias.is_given, bias.value, 0.0)


def _require_per_channel(op, constant, channels, rank):
    """It holds one finite number, or one for each item of axis 1 of a result of that rank."""
    op.require(constant.is_constant & (constant.rank <= rank))
    along_channels = (constant.size == channels) & (constant.shape[1 - rank] == channels)
    op.require((constant.size == 1) | along_channels)
    op.require(abs(constant.value) < inf)


def _each_channel(op, constant, channels):
    return constant.value.reshape([-1]) * op.full([channels], 1.0)


def _along(op, vector, axis, weight):
    """The vector, shaped to broadcast along one axis of the weight."""
    return vector.reshape(op.join([-1], op.full([weight.rank - 1 - axis], 1)))


def _normalization(op, result, channels, scale, shift, mean, variance, epsilon, momentum):
    for vector in (scale, shift, mean, variance):
        op.require(vector.shape == [channels], "its statistics are not one number for each channel")
    return op.BatchNormalization(result, scale, shift, mean, variance, epsilon=epsilon, momentum=momentum)


@pattern_pass
def into_conv():
    def conv(op, x, weight, bias, settings):
        op.require(weight.is_constant & (~bias.is_given | bias.is_constant))
        return op.either(op.Conv(x, weight, bias, **settings), op.Conv(x, weight, **settings))

    def scaled(op, x, weight, bias, factor, **settings):
        _require_per_channel(op, factor, weight.shape[0], weight.rank)
        return op.Mul(conv(op, x, weight, bias, settings), factor)

    def with_scaled_weights(op, x, weight, bias, factor, **settings):
        factors = _each_channel(op, factor, weight.shape[0])
        new_bias = op.choose(bias.is_given, bias.value * factors, None)
        return op.Conv(x, weight.value * _along(op, factors, 0, weight), new_bias, **settings)

    def shifted(op, x, weight, bias, shift, **settings):
        _require_per_channel(op, shift, weight.shape[0], weight.rank)
        return op.Add(conv(op, x, weight, bias, settings), shift)

    def with_shifted_bias(op, x, weight, bias, shift, **settings):
        return op.Conv(x, weight, _or_zero(op, bias) + _each_channel(op, shift, weight.shape[0]), **settings)

    def padded(op, x, weight, bias, pads, filler, own, auto_pad, **settings):
        half = pads.length // 2
        op.require((auto_pad == "NOTSET") & (pads >= 0))
        op.require(~filler.is_given | (filler.item() == 0))
        op.require((pads[:2] == [0, 0]) & (pads[half : half + 2] == [0, 0]))
        wider = op.Pad(x, pads=pads, constant_value=filler)
        keywords = {"pads": own, "auto_pad": auto_pad, **settings}
        return op.either(op.Conv(wider, weight, bias, **keywords), op.Conv(wider, weight, **keywords))

    def with_wider_pads(op, x, weight, bias, pads, own, **settings):
        half = pads.length // 2
        added = op.join(pads[2:half], pads[half + 2 :])
        return op.Conv(x, weight, bias, pads=added + op.choose(own.is_given, own, 0), **settings)

    return [(scaled, with_scaled_weights), (shifted, with_shifted_bias), (padded, with_wider_pads)]


@pattern_pass
def into_conv_transpose():
    def normalized(op, x, weight, bias, group, scale, shift, mean, variance, epsilon, momentum, **settings):
        op.require(group == 1)
        keywords = {"group": group, **settings}
        conv = op.either(
            op.ConvTranspose(x, weight, bias, **keywords), op.ConvTranspose(x, weight, **keywords)
        )
        return _normalization(op, conv, weight.shape[1], scale, shift, mean, variance, epsilon, momentum)

    def with_statistics(op, x, weight, bias, scale, shift, mean, variance, epsilon, **settings):
        factors = scale.value / (variance.value + epsilon) ** 0.5
        new_bias = (_or_zero(op, bias) - mean.value) * factors + shift.value
        return op.ConvTranspose(x, weight.value * _along(op, factors, 1, weight), new_bias, **settings)

    return [(normalized, with_statistics)]


@pattern_pass
def into_gemm():
    """The patterns do not name `beta`, so it must be 1."""

    def gemm(op, x, weight, bias, **keywords):
        op.require(weight.is_constant & (~bias.is_given | bias.is_constant))
        return op.either(op.Gemm(x, weight, bias, **keywords), op.Gemm(x, weight, **keywords))

    def columns(op, weight, swapped):
        return weight.shape[op.choose(swapped == 0, 1, 0)]

    def times(op, weight, swapped, factors):
        return weight.value * op.choose(swapped == 0, factors, factors.reshape([-1, 1]))

    def scaled(op, x, weight, bias, factor, alpha, first, swapped):
        _require_per_channel(op, factor, columns(op, weight, swapped), 2)
        return op.Mul(gemm(op, x, weight, bias, alpha=alpha, transA=first, transB=swapped), factor)

    def with_scaled_weights(op, x, weight, bias, factor, alpha, first, swapped):
        factors = _each_channel(op, factor, columns(op, weight, swapped))
        new_bias = op.choose(bias.is_given, bias.value * factors, None)
        return op.Gemm(
            x, times(op, weight, swapped, factors), new_bias, alpha=alpha, transA=first, transB=swapped
        )

    def shifted(op, x, weight, bias, shift, alpha, first, swapped):
        _require_per_channel(op, shift, columns(op, weight, swapped), 2)
        return op.Add(gemm(op, x, weight, bias, alpha=alpha, transA=first, transB=swapped), shift)

    def with_shifted_bias(op, x, weight, bias, shift, alpha, first, swapped):
        new_bias = _or_zero(op, bias) + _each_channel(op, shift, columns(op, weight, swapped))
        return op.Gemm(x, weight, new_bias, alpha=alpha, transA=first, transB=swapped)

    def normalized(
        op, x, weight, bias, alpha, first, swapped, scale, shift, mean, variance, epsilon, momentum
    ):
        result = gemm(op, x, weight, bias, alpha=alpha, transA=first, transB=swapped)
        count = columns(op, weight, swapped)
        return _normalization(op, result, count, scale, shift, mean, variance, epsilon, momentum)

    def with_statistics(op, x, weight, bias, alpha, first, swapped, scale, shift, mean, variance, epsilon):
        factors = scale.value / (variance.value + epsilon) ** 0.5
        new_bias = (_or_zero(op, bias) - mean.value) * factors + shift.value
        return op.Gemm(
            x, times(op, weight, swapped, factors), new_bias, alpha=alpha, transA=first, transB=swapped
        )

    return [(scaled, with_scaled_weights), (shifted, with_shifted_bias), (normalized, with_statistics)]
