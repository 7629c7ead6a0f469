"""Asks onnx's own inference about a node. onnxruntime does the same with each node when it loads a model."""

import re
from collections.abc import Mapping, Sequence

from onnx import AttributeProto, NodeProto, TensorProto, helper, shape_inference
from onnx.checker import ValidationError

from lsp_server.base.wording import printable, shorten
from lsp_server.model.graph import Node
from lsp_server.operators.signatures import standard_signature_of
from lsp_server.shapes.dims import Dim, Expr
from lsp_server.shapes.faults import Undecided
from lsp_server.shapes.type_protos import type_from_proto, type_to_proto
from lsp_server.shapes.types import UNKNOWN, TensorType, Type, innermost

_REFUSAL = re.compile(r"\[(?:Shape|Type)InferenceError\]\s*(.+?)(?: in (?:node \w+)?)?\.?$", re.MULTILINE)


class Refused(Undecided):
    """onnx finds fault with the node. The message is its reason."""


def infer_with_onnx(
    node: Node, kinds: Sequence[Type | None], attributes: Mapping[str, AttributeProto]
) -> list[Type]:
    signature = standard_signature_of(node)
    # Its native code assumes that the dtypes are known, and a subgraph would need the whole scope.
    is_typed = all(innermost(kind).dtype for kind in filter(None, kinds))
    if signature is None or signature.schema is None or node.subgraphs or not is_typed:
        raise Undecided
    symbols: dict[str, Dim] = {}

    def name_of(dim: Expr) -> str:
        symbols[str(dim)] = dim
        return str(dim)

    inputs = [f"input{slot}" if kind else "" for slot, kind in enumerate(kinds)]
    outputs = [f"output{slot}" if value else "" for slot, value in enumerate(node.outputs)]
    proto = NodeProto(op_type=signature.name, domain=signature.domain, input=inputs, output=outputs)
    for name, attribute in attributes.items():
        proto.attribute.append(attribute)
        proto.attribute[-1].name = name
    present = [(name, kind) for name, kind in zip(inputs, kinds, strict=True) if kind]
    try:
        types = {name: type_to_proto(kind, name_of) for name, kind in present}
        data = {
            name: _tensor(name, kind)
            for name, kind in present
            if isinstance(kind, TensorType) and _is_constant(kind)
        }
        opsets = [helper.make_opsetid(signature.domain, node.opset or 0)]
        inferred = shape_inference.infer_node_outputs(
            signature.schema, proto, types, data, opset_imports=opsets
        )
    except (
        shape_inference.InferenceError,
        ValidationError,
        RuntimeError,
        ValueError,
        TypeError,
        IndexError,
    ) as error:
        if match := _REFUSAL.search(str(error)):
            raise Refused(printable(shorten(match[1], 200))) from error
        raise Undecided from error
    return [type_from_proto(inferred[name], symbols.get) if name in inferred else UNKNOWN for name in outputs]


def _is_constant(tensor: TensorType) -> bool:
    return tensor.values is not None and all(isinstance(value, int | float) for value in tensor.values)


def _tensor(name: str, tensor: TensorType) -> TensorProto:
    dims = [size for size in tensor.shape or () if isinstance(size, int)]
    return helper.make_tensor(
        name, tensor.dtype, dims, [v for v in tensor.values or () if isinstance(v, int | float)]
    )
