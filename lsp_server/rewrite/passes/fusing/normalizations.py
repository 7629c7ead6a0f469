"""LayerNormalization and RMSNormalization, with the casts that exporters put into 16-bit models."""

# These read as a user's passes do. Every parameter is a symbol, so annotations would tell nothing.
# mypy: allow-untyped-defs, allow-untyped-calls

from lsp_server.rewrite.passes.fusing.forms import are_last_axes, is_scalar_for, quotient, square
from lsp_server.rewrite.patterns import pattern_pass


def _maybe_cast(op, x, dtype):
    return op.either(op.Cast(x, to=dtype), x)


def _normalized(op, x, spread, axes, epsilon):
    """`x` over the root of the mean square of `spread`."""
    mean_square = op.ReduceMean(square(op, spread), axes=axes)
    return quotient(op, x, op.Sqrt(op.either(op.Add(mean_square, epsilon), mean_square)))


def _require_normalization(op, x, result, axes, wide, epsilon):
    op.require(are_last_axes(op, x, axes), "it does not normalize over the last axes")
    op.require(~epsilon.is_given | is_scalar_for(epsilon, x), "its epsilon is not one constant number")
    is_no_narrower = wide.is_in(x.dtype, "float64") | ((wide == "float32") & (x.dtype != "float64"))
    keeps_dtype = (result.dtype == x.dtype) & is_no_narrower
    op.require(~wide.is_given | keeps_dtype, "its casts change the dtype or lose precision")


def _require_affine(op, x, axes, parameter, name):
    has_shape = parameter.shape == x.shape[-axes.length :]
    op.require(
        ~parameter.is_given | has_shape, f"its {name} is not known to have the shape of the normalized axes"
    )


def _require_scale(op, x, axes, scale):
    _require_affine(op, x, axes, scale, "scale")
    has_fixed_size = x.shape[-axes.length :] >= 0
    op.require(scale.is_given | has_fixed_size, "it has no scale, and none can be made for it")


def _arguments(op, x, axes, epsilon, scale):
    ones = op.full(x.shape[-axes.length :], 1.0)
    keywords = {"axis": -axes.length, "epsilon": op.choose(epsilon.is_given, epsilon.value.item(), 0.0)}
    return op.choose(scale.is_given, scale, ones), keywords


@pattern_pass
def layer_normalization():
    def pattern(op, x, axes, epsilon, scale, bias, wide, narrow):
        widened = _maybe_cast(op, x, wide)
        mean = op.ReduceMean(widened, axes=axes)
        # Hand-written layers subtract the mean twice. Both of these may also match one node.
        centered, spread = (_maybe_cast(op, op.Sub(widened, mean), wide) for _ in range(2))
        normal = _maybe_cast(op, _normalized(op, centered, spread, axes, epsilon), narrow)
        scaled = op.either(op.Mul(normal, scale), normal)
        result = op.either(op.Add(scaled, bias), scaled)
        _require_normalization(op, x, result, axes, wide, epsilon)
        op.require(~narrow.is_given | (narrow == x.dtype), "its casts change the dtype")
        _require_scale(op, x, axes, scale)
        _require_affine(op, x, axes, bias, "bias")
        return result

    def replacement(op, x, axes, epsilon, scale, bias):
        scale, keywords = _arguments(op, x, axes, epsilon, scale)
        return op.LayerNormalization(x, scale, bias, **keywords)

    return pattern, replacement


@pattern_pass
def rms_normalization():
    def pattern(op, x, axes, epsilon, scale, wide, narrow):
        widened = _maybe_cast(op, x, wide)
        normal = _maybe_cast(op, _normalized(op, widened, widened, axes, epsilon), narrow)
        result = op.either(op.Mul(normal, scale), normal)
        _require_normalization(op, x, result, axes, wide, epsilon)
        op.require(~narrow.is_given | (narrow == x.dtype), "its casts change the dtype")
        _require_scale(op, x, axes, scale)
        return result

    def replacement(op, x, axes, epsilon, scale):
        scale, keywords = _arguments(op, x, axes, epsilon, scale)
        stash_type = op.choose(x.dtype == "float64", "float64", None)
        return op.RMSNormalization(x, scale, stash_type=stash_type, **keywords)

    return pattern, replacement
