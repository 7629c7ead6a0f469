"""Gemm as MatMul, with only the Transpose, Mul and Add nodes that it needs."""

import numpy as np
from onnx import TensorProto, helper

from lsp_server.model import dtypes
from lsp_server.model.graph import Node, Value
from lsp_server.rewrite.drafting.draft import Draft, Tensor
from lsp_server.rewrite.passes.arguments import HALF_FLOATS, attribute, required

_FIRST_OPSET_WITH_ANY_RANK = 29


def gemm(draft: Draft, node: Node) -> Tensor:
    alpha, beta = attribute(node, "alpha"), attribute(node, "beta")
    # With beta=0 the bias is not read at all, so a NaN in it must not reach the result.
    bias = node.input(2) if beta != 0 else None
    dtype = max(draft.facts.type_of(value).dtype for value in node.inputs)
    work = _working_dtype(dtype, [alpha, beta] if bias else [alpha])
    left = _left_operand(draft, required(node, 0), attribute(node, "transA"))._replace(dtype=dtype)
    right = _oriented(draft, required(node, 1), attribute(node, "transB"))
    if dtype in HALF_FLOATS:
        left, right = draft.cast(left, work), draft.cast(right._replace(dtype=dtype), work)
    result = _scaled(draft, draft.cast(draft.op("MatMul", left, right), work), alpha)
    if bias:
        result = draft.op("Add", result, _scaled(draft, draft.cast(Tensor(bias.name, dtype), work), beta))
    return draft.cast(result, dtype)


def _working_dtype(dtype: int, factors: list[float]) -> int:
    """`dtype`, unless the factors, which are float32, do not fit in it."""
    if dtype not in dtypes.INTEGERS and dtype not in HALF_FLOATS:
        return dtype
    with np.errstate(all="ignore"):
        rounded = np.array(factors).astype(helper.tensor_dtype_to_np_dtype(dtype)).astype(np.float64)
    if dtype in dtypes.INTEGERS:
        return dtype if (rounded == factors).all() else TensorProto.DOUBLE
    return dtype if np.allclose(rounded, factors, rtol=2**-10, atol=0) else TensorProto.FLOAT


def _scaled(draft: Draft, tensor: Tensor, factor: float) -> Tensor:
    return tensor if factor == 1 else draft.op("Mul", tensor, factor)


def _left_operand(draft: Draft, operand: Value, is_transposed: int) -> Tensor:
    rank = draft.facts.rank(operand) if is_transposed and draft.opset >= _FIRST_OPSET_WITH_ANY_RANK else 2
    if rank > 2:
        return draft.op("Transpose", operand, perm=[*range(rank - 2), rank - 1, rank - 2])
    return _oriented(draft, operand, is_transposed and rank == 2)


def _oriented(draft: Draft, matrix: Value, is_transposed: int) -> Tensor:
    if not is_transposed:
        return draft.tensor(matrix)
    facts = draft.facts
    is_private = len(matrix.uses) == 1 and not matrix.returns and matrix.name not in facts.pinned
    if (
        is_private
        and matrix.stored is not None
        and (tensor := facts.constant(matrix))
        and len(tensor.dims) == 2
    ):
        draft.store(matrix, facts.array(matrix).T)
        return draft.tensor(matrix)
    return draft.op("Transpose", matrix, perm=[1, 0])
