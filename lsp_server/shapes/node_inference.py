"""Infers the outputs of one node that is not a call of a local function."""

import sys
from contextlib import suppress
from functools import lru_cache, partial

from lsp_server.base.wording import quote
from lsp_server.model import limits
from lsp_server.model.graph import Node, Value
from lsp_server.operators.signatures import Signature, standard_signature
from lsp_server.shapes.call import Call, Detour, Output, Reach, Rule, Scope
from lsp_server.shapes.dims import Dim, Expr
from lsp_server.shapes.dtype_binding import bind, fits, output_dtype
from lsp_server.shapes.facts import LARGEST_SIZE
from lsp_server.shapes.fallback import infer_with_onnx
from lsp_server.shapes.faults import Fault, Undecided
from lsp_server.shapes.operators import RULES
from lsp_server.shapes.type_protos import type_from_proto
from lsp_server.shapes.types import TensorType, Type

LONGEST_DIM = 120
"""Characters. A longer expression gets a name."""
_FIRST_OPSET = 7
# onnxruntime had these before onnx did.
_RUN_AT_ANY_OPSET = ("LayerNormalization", "MeanVarianceNormalization", "ThresholdedRelu")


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
    except Fault as fault:
        call.remarks.append(fault)
        return []
    outputs = _apply(call, rule or partial(infer_with_onnx, schema=signature.schema))
    return _typed(call, outputs, signature, bound)


def settled(kind: Type, node: Node | None, value: Value, scope: Scope) -> Type:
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
            shape.append(size if len(str(size)) <= LONGEST_DIM else scope.names.abbreviation(size, node))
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


def _apply(call: Call, rule: Rule) -> list[Output]:
    try:
        result = rule(call)
    except Fault as fault:
        call.remarks.append(fault)
        return []
    except (Undecided, ArithmeticError):
        return []
    return result if isinstance(result, list) else [result]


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
    scope = call.scope
    for graph in call.node.subgraphs:
        inputs = [type_from_proto(value.declared, lambda _: None) for value in graph.inputs]
        with suppress(Undecided), call.facts.supposing():
            scope.run_subgraph(graph, inputs, Reach.SKIPPED, Detour())
    return [
        type_from_proto(value.declared if value else None, scope.names.declared)
        for value in call.node.outputs
    ]
