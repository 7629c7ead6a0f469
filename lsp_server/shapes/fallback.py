"""Asks onnx's own inference about an operator that has no rule here."""

import re

from onnx import NodeProto, TensorProto, defs, helper, shape_inference
from onnx.checker import ValidationError

from lsp_server.base.wording import printable, shorten
from lsp_server.shapes.call import Call, Output
from lsp_server.shapes.dims import Dim, Expr
from lsp_server.shapes.faults import Undecided
from lsp_server.shapes.type_protos import type_from_proto, type_to_proto
from lsp_server.shapes.types import TensorType, innermost

_SHAPE_FAULT = re.compile(r"\[ShapeInferenceError\]\s*(.+)")


def infer_with_onnx(call: Call, schema: defs.OpSchema) -> list[Output]:
    # Its native code assumes that the dtypes are known, and a subgraph would need the whole scope.
    if call.node.subgraphs or not all(innermost(kind).dtype for kind in filter(None, call.types)):
        raise Undecided
    symbols: dict[str, Dim] = {}

    def name_of(dim: Expr) -> str:
        symbols[str(dim)] = dim
        return str(dim)

    inputs = [f"input{slot}" if kind else "" for slot, kind in enumerate(call.types)]
    outputs = [f"output{slot}" if value else "" for slot, value in enumerate(call.node.outputs)]
    node = NodeProto(op_type=schema.name, domain=schema.domain, input=inputs, output=outputs)
    for name, attribute in call.attributes.items():
        node.attribute.append(attribute)
        node.attribute[-1].name = name
    present = [(name, kind) for name, kind in zip(inputs, call.types, strict=True) if kind]
    try:
        types = {name: type_to_proto(kind, name_of) for name, kind in present}
        data = {
            name: _tensor(name, kind)
            for name, kind in present
            if isinstance(kind, TensorType) and _is_constant(kind)
        }
        opsets = [helper.make_opsetid(schema.domain, call.opset)]
        inferred = shape_inference.infer_node_outputs(schema, node, types, data, opset_imports=opsets)
    except (
        shape_inference.InferenceError,
        ValidationError,
        RuntimeError,
        ValueError,
        TypeError,
        IndexError,
    ) as error:
        # onnx refuses some nodes that onnxruntime runs, so its word alone proves no error.
        if match := _SHAPE_FAULT.search(str(error)):
            call.warn("be given these inputs, according to onnx", printable(shorten(match[1], 200)))
        raise Undecided from error
    return [type_from_proto(inferred[name], symbols.get) if name in inferred else None for name in outputs]


def _is_constant(tensor: TensorType) -> bool:
    return tensor.values is not None and all(isinstance(value, int | float) for value in tensor.values)


def _tensor(name: str, tensor: TensorType) -> TensorProto:
    dims = [size for size in tensor.shape or () if isinstance(size, int)]
    return helper.make_tensor(
        name, tensor.dtype, dims, [v for v in tensor.values or () if isinstance(v, int | float)]
    )
