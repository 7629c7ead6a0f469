"""MatMul with Add, Conv with BatchNormalization, and chains of Add."""

# These read as a user's passes do. Every parameter is a symbol, so annotations would tell nothing.
# mypy: allow-untyped-defs, allow-untyped-calls

from lsp_server.rewrite.passes.fusing.forms import is_scalar_for
from lsp_server.rewrite.patterns import pattern_pass


@pattern_pass
def matmul_with_add():
    def pattern(op, a, b, c, alpha, beta, a_order, b_order):
        left, right = op.either(op.Transpose(a, perm=a_order), a), op.either(op.Transpose(b, perm=b_order), b)
        product = op.MatMul(left, right)
        result = op.Add(op.either(op.Mul(product, alpha), product), op.either(op.Mul(c, beta), c))
        op.require((a.rank == 2) & (b.rank == 2), "Gemm multiplies only matrices, of rank 2")
        op.require(a.dtype.is_in("float32", "float16", "float64"), "runtimes have Gemm only for floats")
        op.require(c.shape.broadcasts_to(product.shape), "what is added may be larger than the product")
        for order, operand, source in ((a_order, left, a), (b_order, right, b)):
            op.require((operand == source) | (order == [1, 0]), "its Transpose names no swap")
        for factor in (alpha, beta):
            is_exact = is_scalar_for(factor, a) & (factor.value == factor.value.astype("float32"))
            # Gemm would not read its bias with beta=0, where the Mul passes on a NaN.
            op.require(~factor.is_given | (is_exact & (factor.value != 0)), "its factor is not one float32")
        return result

    def replacement(op, a, b, c, alpha, beta, a_order, b_order):
        def factor(constant):
            return op.choose(constant.is_given, constant.value.item(), None)

        def is_swapped(order):
            return op.choose(order.is_given, 1, None)

        swaps = {"transA": is_swapped(a_order), "transB": is_swapped(b_order)}
        return op.Gemm(a, b, c, alpha=factor(alpha), beta=factor(beta), **swaps)

    return pattern, replacement


@pattern_pass
def conv_with_batch_normalization():
    def pattern(op, x, weight, bias, scale, shift, mean, variance, epsilon, momentum, **settings):
        conv = op.either(op.Conv(x, weight, bias, **settings), op.Conv(x, weight, **settings))
        for vector in (scale, shift, mean, variance):
            op.require(vector.shape == weight.shape[:1], "its statistics are not one number for each channel")
        return op.BatchNormalization(conv, scale, shift, mean, variance, epsilon=epsilon, momentum=momentum)

    def replacement(op, x, weight, bias, scale, shift, mean, variance, epsilon, **settings):
        factor = scale.value / (variance.value + epsilon) ** 0.5
        per_filter = factor.reshape(op.join([-1], op.full([weight.rank - 1], 1)))
        offset = op.choose(bias.is_given, bias.value, 0.0) - mean.value
        return op.Conv(x, weight.value * per_filter, offset * factor + shift.value, **settings)

    return pattern, replacement


@pattern_pass
def add_chains():
    """Each sweep joins neighbours in pairs, so a chain of n takes log n of them."""

    def require_broadcasting(op):
        op.require(op.opset >= 8, "Sum cannot broadcast before opset 8. `--opset 8` upgrades the model")

    def add_of_add(op, a, b, c):
        require_broadcasting(op)
        return op.Add(op.Add(a, b), c)

    def add_of_sum(op, terms, c):
        require_broadcasting(op)
        return op.Add(op.Sum(*terms), c)

    def sum_of_add(op, a, b, others):
        require_broadcasting(op)
        return op.Sum(op.Add(a, b), *others)

    def sum_of_sum(op, terms, others):
        return op.Sum(op.Sum(*terms), *others)

    return [
        (add_of_add, lambda op, a, b, c: op.Sum(a, b, c)),
        (add_of_sum, lambda op, terms, c: op.Sum(*terms, c)),
        (sum_of_add, lambda op, a, b, others: op.Sum(a, b, *others)),
        (sum_of_sum, lambda op, terms, others: op.Sum(*terms, *others)),
    ]
