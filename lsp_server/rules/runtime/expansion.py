"""The nodes that onnxruntime puts in the place of an operator that has a function but no kernel."""

from typing import Any

from onnx import FunctionProto, GraphProto, ModelProto, TypeProto, ValueInfoProto, helper

from lsp_server.model.graph import Node
from lsp_server.model.index import Model
from lsp_server.model.schemas import find_schema, schema_of


def has_expansion(node: Node) -> bool:
    schema: Any = schema_of(node)
    opset = node.opset or 0
    if schema is None:
        return False
    if schema.has_context_dependent_function:
        return True
    versions = [version for version in schema.function_opset_versions if version <= opset]
    if not versions:
        return False
    # A body is used at a later opset than its own only if none of its operators has changed in between.
    body = FunctionProto.FromString(schema.get_function_with_opset_version(max(versions)))
    return all(_since(inner.op_type, max(versions)) == _since(inner.op_type, opset) for inner in body.node)


def expand(node: Node, dtypes: tuple[int, ...]) -> Model | None:
    """The function's body as a graph with the node's input types and attributes, if they are known."""
    if node.subgraphs or any(
        name and not dtype for name, dtype in zip(node.input_names, dtypes, strict=False)
    ):
        return None
    types = [helper.make_tensor_type_proto(dtype, None) for dtype in dtypes[: len(node.inputs)]]
    schema: Any = schema_of(node)
    body = _body(node, schema, types)
    if body is None:
        return None
    given = {name: attribute.default_value for name, attribute in schema.attributes.items()}
    given |= {attribute.name: attribute for attribute in node.proto.attribute}
    for attribute in (attribute for inner in body.node for attribute in inner.attribute):
        if attribute.ref_attr_name in given:
            name = attribute.name
            attribute.CopyFrom(given[attribute.ref_attr_name])
            attribute.name = name
    inputs = [ValueInfoProto(name=name, type=entry) for name, entry in zip(body.input, types, strict=False)]
    imports = [helper.make_opsetid(node.domain, node.opset or 0)]
    return Model(ModelProto(graph=GraphProto(node=body.node, input=inputs), opset_import=imports))


def _since(op_type: str, opset: int) -> int | None:
    schema = find_schema("", op_type, opset)
    return schema.since_version if schema else None


def _body(node: Node, schema: Any, types: list[TypeProto]) -> FunctionProto | None:
    opset = node.opset or 0
    versions = [version for version in schema.context_dependent_function_opset_versions if version <= opset]
    try:
        if versions:
            body = schema.get_context_dependent_function_with_opset_version(
                max(versions), node.proto.SerializeToString(), [entry.SerializeToString() for entry in types]
            )
        else:
            body = schema.get_function_with_opset_version(opset)
    except (RuntimeError, ValueError):
        return None
    return FunctionProto.FromString(body) if body else None
