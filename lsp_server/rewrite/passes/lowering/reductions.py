"""Compound reductions, and Sum and Mean, in terms of primitives."""

import math
from typing import Any

from onnx import TensorProto

from lsp_server.model.graph import Node
from lsp_server.rewrite.drafting.draft import Draft, Tensor
from lsp_server.rewrite.passes.arguments import HALF_FLOATS, attribute, required


def total(draft: Draft, node: Node) -> Tensor:
    result = draft.tensor(required(node))
    for slot in range(1, len(node.inputs)):
        result = draft.op("Add", result, required(node, slot))
    return result


def mean(draft: Draft, node: Node) -> Tensor:
    return draft.op("Div", total(draft, node), len(node.inputs))


def compound_reduction(draft: Draft, node: Node) -> Tensor:
    x, dtype = required(node), draft.facts.dtype(required(node))
    wide = draft.cast(x, TensorProto.FLOAT if dtype in HALF_FLOATS else dtype)
    over = {name: attribute(node, name) for name in ("keepdims", "noop_with_empty_axes")}
    over["axes"] = node.input(1) or node.attribute("axes")
    match node.op_type:
        case "ReduceL1":
            result = draft.op("ReduceSum", draft.op("Abs", wide), **over)
        case "ReduceLogSum":
            result = draft.op("Log", draft.op("ReduceSum", wide, **over))
        case "ReduceLogSumExp":
            result = _log_sum_exp(draft, wide, over)
        case _:
            squares = draft.op("ReduceSum", draft.op("Mul", wide, wide), **over)
            result = draft.op("Sqrt", squares) if node.op_type == "ReduceL2" else squares
    return draft.cast(result, dtype)


def _log_sum_exp(draft: Draft, x: Tensor, over: dict[str, Any]) -> Tensor:
    """The largest element is taken out so that Exp cannot overflow, unless it is infinite itself."""
    largest = draft.op("ReduceMax", x, **over | {"keepdims": 1})
    shift = draft.op("Where", draft.op("Less", draft.op("Abs", largest), math.inf), largest, 0)
    logarithm = draft.op("Log", draft.op("ReduceSum", draft.op("Exp", draft.op("Sub", x, shift)), **over))
    return draft.op("Add", logarithm, shift if over["keepdims"] else draft.op("ReduceSum", shift, **over))
