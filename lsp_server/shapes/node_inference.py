"""Infers the outputs of one node that is not a call of a local function."""

import sys
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from lsp_server.base.diagnostics import Severity
from lsp_server.base.wording import quote
from lsp_server.model import limits
from lsp_server.model.graph import Node, Value
from lsp_server.operators.signatures import Signature, standard_signature
from lsp_server.shapes.assumptions import Assumption
from lsp_server.shapes.call import Call, Detour, Output, Reach, Rule, Surroundings
from lsp_server.shapes.dims import Dim, Expr
from lsp_server.shapes.dtype_binding import bind, check_stated_dtype, fits, output_dtype
from lsp_server.shapes.facts import LARGEST_SIZE
from lsp_server.shapes.faults import SHAPE_MISMATCH, Fault, Undecided
from lsp_server.shapes.onnx_inference import Refused, infer_with_onnx
from lsp_server.shapes.operators import RULES
from lsp_server.shapes.type_protos import type_from_proto
from lsp_server.shapes.types import UNKNOWN, TensorType, Type

_FIRST_OPSET = 7
# onnxruntime had these before onnx did.
_RUN_AT_ANY_OPSET = ("LayerNormalization", "MeanVarianceNormalization", "ThresholdedRelu")
# These make up the bulk of real models, and onnx refuses nothing of theirs that their rules let pass.
_NEEDING_NO_SECOND_OPINION = {
    *("Add", "Cast", "Concat", "Constant", "Conv", "DequantizeLinear", "Div", "Equal", "Erf"),
    *("Expand", "Gather", "Gemm", "Identity", "LayerNormalization", "MatMul", "Mul", "Neg"),
    *("Pow", "QuantizeLinear", "ReduceMean", "Relu", "Reshape", "Shape", "Sigmoid", "Slice"),
    *("Sqrt", "Sub", "Tanh", "Transpose", "Unsqueeze", "Where"),
}
# The first release of onnxruntime whose kernel checks all that the operator's rule demands.
_CHECKED_FROM = {
    "AffineGrid": (1, 25),
    "Attention": (1, 27),
    "Col2Im": (1, 28),
    "CumSum": (1, 26),
    "GatherND": (1, 21),
    "LSTM": (1, 29),
    "LinearClassifier": (1, 26),
    "LinearRegressor": (1, 26),
    "MatMulNBits": (1, 23),
    "MaxUnpool": (1, 27),
    "NegativeLogLikelihoodLoss": (1, 24),
    "RotaryEmbedding": (1, 25),
    "SoftmaxCrossEntropyLoss": (1, 24),
}


def infer_node(call: Call) -> list[Type]:
    """Leaves what is wrong in `call.remarks`. A faulty node's shapes are unknown, so readers stay quiet."""
    node = call.node
    signature = standard_signature(node.domain, node.op_type, call.opset)
    rule = _find_rule(node.domain, node.op_type, call.opset)
    if signature is None or signature.schema is None:
        outputs = _apply(call, rule) if rule else []
        return _typed(call, outputs, None, {}) if outputs or call.remarks else _trust_declarations(call)
    if not fits(call, signature):
        return []
    try:
        bound = bind(call, signature)
        check_stated_dtype(call, signature)
    except Fault as fault:
        call.remarks.append(fault)
        return []
    outputs = _apply(call, rule or _left_to_onnx)
    if rule and not call.remarks and node.op_type not in _NEEDING_NO_SECOND_OPINION:
        _ask_second_opinion(call)
    types = _typed(call, outputs, signature, bound)
    return types if rule else _unless_distrusted(call, types)


def settled(kind: Type, node: Node | None, value: Value, scope: Surroundings) -> Type:
    """The type with its sizes simplified, and a name for each that is unknown or too long to read."""
    if not isinstance(kind, TensorType) or kind.shape is None or node is None:
        return kind
    if len(kind.shape) > limits.RANK.most:
        return TensorType(kind.dtype)
    if all(map(_is_plain, kind.shape)):
        return kind
    shape: list[Dim] = []
    for axis, size in enumerate(kind.shape):
        if isinstance(size, Expr):
            with suppress(ArithmeticError):
                size = scope.facts.simplified(size)
        if isinstance(size, Expr):
            shape.append(scope.names.shortened(size, node))
        elif size is not None and _is_plain(size):
            shape.append(size)
        else:
            shape.append(scope.names.arising_at(node, f"axis {axis} of {quote(value.name)}"))
    return TensorType(kind.dtype, tuple(shape), None, kind.extremes)


def _is_plain(size: Dim | None) -> bool:
    if isinstance(size, int):
        return 0 <= size <= LARGEST_SIZE
    return size is not None and str(size).isidentifier()


@lru_cache(maxsize=4096)
def _find_rule(domain: str, op_type: str, opset: int) -> Rule | None:
    """None for a version of the operator that its rule does not describe."""
    if not domain and opset < _FIRST_OPSET and op_type != "Constant":
        return None
    is_too_new = not standard_signature(domain, op_type, opset) and standard_signature(
        domain, op_type, sys.maxsize
    )
    return None if is_too_new and op_type not in _RUN_AT_ANY_OPSET else RULES.get((domain, op_type))


def _left_to_onnx(call: Call) -> list[Output]:
    try:
        return [
            None if kind == UNKNOWN else kind
            for kind in infer_with_onnx(call.node, call.types, call.attributes)
        ]
    except Refused as refusal:
        _pass_on(call, refusal)
        raise


def _ask_second_opinion(call: Call) -> None:
    """A rule describes what the kernel does. Before any kernel runs, onnxruntime asks onnx."""
    try:
        infer_with_onnx(call.node, call.types, call.attributes)
    except Refused as refusal:
        if call.is_refused_on_load():
            _pass_on(call, refusal)
    except Undecided:
        pass


def _pass_on(call: Call, refusal: Refused) -> None:
    # Each release of onnxruntime has its own onnx, so the word of ours proves no error.
    call.warn("be used in this way, according to onnx", str(refusal))


def _apply(call: Call, rule: Rule) -> list[Output]:
    try:
        result = rule(call)
    except Fault as fault:
        call.remarks.append(_for_target(call, fault))
        return []
    except (Undecided, ArithmeticError):
        return []
    return result if isinstance(result, list) else [result]


def _for_target(call: Call, fault: Fault) -> Fault:
    target, checked_from = call.scope.target, fault.checked_from or _CHECKED_FROM.get(call.node.op_type)
    if fault.rule != SHAPE_MISMATCH or checked_from is None or target.release >= checked_from:
        return fault
    reason = f"{fault.reason}. {target.name} may not notice, and then gives meaningless results"
    return replace(fault, reason=reason, severity=Severity.WARNING)


def _typed(
    call: Call, outputs: list[Output], signature: Signature | None, bound: dict[str, int]
) -> list[Type]:
    types: list[Type] = []
    for slot in range(len(call.node.outputs)):
        output = outputs[slot] if slot < len(outputs) else None
        if output is None or isinstance(output, tuple):
            output = TensorType(output_dtype(call, signature, slot, bound), output)
        types.append(output)
    return types


def _trust_declarations(call: Call) -> list[Type]:
    scope, call.is_particular = call.scope, True
    for graph in call.node.subgraphs:
        inputs = [type_from_proto(value.declared, lambda _: None) for value in graph.inputs]
        with suppress(Undecided), call.facts.supposing():
            scope.run_subgraph(graph, inputs, Reach.SKIPPED, Detour())
    declared = [
        type_from_proto(value.declared if value else None, scope.names.declared)
        for value in call.node.outputs
    ]
    return _unless_distrusted(call, declared)


def _unless_distrusted(call: Call, types: list[Type]) -> list[Type]:
    if Assumption.DECLARATIONS in call.scope.names.assumed:
        return types
    return [TensorType(kind.dtype) if isinstance(kind, TensorType) else UNKNOWN for kind in types]
