"""Infers the outputs of one node that is not a call of a local function."""

from dataclasses import replace

from lsp_server.base.wording import quote
from lsp_server.model import limits
from lsp_server.model.graph import Node, Value
from lsp_server.shapes.call import Call, Output, Reach, Rule
from lsp_server.shapes.dims import Dim
from lsp_server.shapes.facts import LARGEST_SIZE
from lsp_server.shapes.fallback import infer_with_onnx
from lsp_server.shapes.faults import Fault, Undecided
from lsp_server.shapes.naming import Names
from lsp_server.shapes.operators import RULES
from lsp_server.shapes.signatures import Signature, find_signature
from lsp_server.shapes.type_protos import type_from_proto
from lsp_server.shapes.types import UNKNOWN, TensorType, Type

LONGEST_DIM = 120
"""Characters. A longer expression gets a name."""
_FIRST_OPSET = 7


def infer_node(call: Call) -> list[Type]:
    """Leaves what it finds wrong in `call.remarks`. A faulty node's outputs are unknown, so readers stay quiet."""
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


def settled(kind: Type, node: Node | None, value: Value, names: Names) -> Type:
    """The type with a name for each size that is unknown or too long to read."""
    if not isinstance(kind, TensorType) or kind.shape is None or node is None:
        return kind
    if len(kind.shape) > limits.RANK.most:
        return TensorType(kind.dtype)
    if all(map(_is_readable, kind.shape)):
        return kind
    shape: list[Dim] = []
    for axis, size in enumerate(kind.shape):
        if size is None or (isinstance(size, int) and not _is_readable(size)):
            size = names.arising_at(node, f"axis {axis} of {quote(value.name)}")
        shape.append(size if isinstance(size, int) or _is_readable(size) else names.abbreviation(size, node))
    return replace(kind, shape=tuple(shape), values=None)


def _is_readable(size: Dim | None) -> bool:
    if isinstance(size, int):
        return 0 <= size <= LARGEST_SIZE
    return size is not None and len(str(size)) <= LONGEST_DIM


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
        try:
            with call.facts.supposing():
                scope.run_subgraph(graph, inputs, Reach.SKIPPED)
        except Undecided:
            break
    return [
        type_from_proto(value.declared, scope.names.declared) if value and value.declared else UNKNOWN
        for value in call.node.outputs
    ]
