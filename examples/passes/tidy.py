"""Three passes for a model as an exporter leaves it.

onnx-lsp rewrite net.onnxtxt -o tidy.onnx --passes tidy.py --verify
onnx-lsp rewrite --passes tidy.py --save-passes tidy.json
"""

from lsp_server.api import TensorSpec, pattern_pass

MATRIX = TensorSpec(dtype=["float32", "float16"], shape=[None, None])


@pattern_pass
def merge_transposes():
    """Merge two Transpose nodes in a row"""

    def two(op, x, first, second):
        return op.Transpose(op.Transpose(x, perm=first), perm=second)

    def one(op, x, first, second):
        return op.Transpose(x, perm=first[second])

    def idle(op, x, order):
        op.require(order == op.range(0, order.length), "it moves axes")
        return op.Transpose(x, perm=order)

    return [(two, one), (idle, lambda op, x: x)]


@pattern_pass
def fold_scale():
    """Fold a constant factor into the Gemm before it"""

    def pattern(op, a, bias, factor, alpha, beta, weight=MATRIX, **others):
        op.require(factor.is_constant & (factor.rank == 0), "its factor is not a constant scalar")
        return op.Mul(op.Gemm(a, weight, bias, alpha=alpha, beta=beta, **others), factor)

    def replacement(op, a, weight, bias, factor, alpha, beta, **others):
        return op.Gemm(a, weight, bias, alpha=alpha * factor.value, beta=beta * factor.value, **others)

    return pattern, replacement


@pattern_pass
def share_matmul():
    """Compute two projections of one tensor with a single MatMul"""
    weight = TensorSpec(shape=["features", None], constant=True)

    def pattern(op, x, left=weight, right=weight):
        return op.MatMul(x, left), op.MatMul(x, right)

    def replacement(op, x, left, right):
        both = op.MatMul(x, op.Concat(left, right, axis=1))
        return op.Split(both, split=[left.shape[1], right.shape[1]], axis=-1, outputs=2)

    return pattern, replacement
