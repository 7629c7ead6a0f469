"""Infers the outputs of one node that is not a call of a local function."""

from contextlib import suppress

from lsp_server.base.wording import quote
from lsp_server.model import limits
from lsp_server.model.graph import Node, Value
from lsp_server.shapes.call import Call, Output, Reach, Rule, Scope
from lsp_server.shapes.dims import Dim, Expr
from lsp_server.shapes.facts import LARGEST_SIZE
from lsp_server.shapes.fallback import infer_with_onnx
from lsp_server.shapes.faults import Fault, Undecided
from lsp_server.shapes.operators import RULES
from lsp_server.shapes.signatures import Signature, find_signature
from lsp_server.shapes.type_protos import type_from_proto
from lsp_server.shapes.types import UNKNOWN, TensorType, Type

LONGEST_DIM = 120
"""Characters. A longer expression gets a name."""
_FIRST_OPSET = 7


def infer_node(call: Call) -> list[Type]:
    """Leaves what is wrong in `call.remarks`. A faulty node's shapes are unknown, so readers stay quiet."""
    node = call.node
    rule = RULES.get((node.domain, node.op_type))
    signature = find_signature(node.domain, node.op_type, call.opset)
    if not node.domain and call.opset < _FIRST_OPSET and node.op_type != "Constant":
        rule = None
    if rule is None and signature is None:
        return _trust_declarations(call)
    if signature is not None and not signature.fits(call):
        return []
    try:
        bound = signature.bind(call) if signature else {}
    except Fault as fault:
        call.remarks.append(fault)
        return []
    outputs = _apply(call, rule, signature)
    types: list[Type] = []
    for slot in range(len(node.outputs)):
        output = outputs[slot] if slot < len(outputs) else None
        if output is None or isinstance(output, tuple):
            dtype = signature.output_dtype(call, slot, bound) if signature else 0
            output = TensorType(dtype, output)
        types.append(output)
    return types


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


def _apply(call: Call, rule: Rule | None, signature: Signature | None) -> list[Output]:
    try:
        if rule is not None:
            result = rule(call)
            return result if isinstance(result, list) else [result]
        assert signature is not None
        return infer_with_onnx(call, signature.schema)
    except Fault as fault:
        call.remarks.append(fault)
    except (Undecided, ArithmeticError):
        pass
    return []


def _trust_declarations(call: Call) -> list[Type]:
    scope = call.scope
    for graph in call.node.subgraphs:
        inputs = [
            type_from_proto(v.declared, lambda _: None) if v.declared else UNKNOWN for v in graph.inputs
        ]
        with suppress(Undecided), call.facts.supposing():
            scope.run_subgraph(graph, inputs, Reach.SKIPPED)
    return [
        type_from_proto(value.declared, scope.names.declared) if value and value.declared else UNKNOWN
        for value in call.node.outputs
    ]
