"""The function bodies by which ONNX defines some operators, and how a call's attributes get into a body."""

from collections.abc import Mapping, Sequence
from typing import Any

from onnx import AttributeProto, FunctionProto, NodeProto, TypeProto, defs
from onnx.checker import ValidationError
from onnx.shape_inference import InferenceError

from lsp_server.base.wording import printable
from lsp_server.model.graph import Node
from lsp_server.operators.signatures import Signature, standard_signature


class NoBodyError(Exception):
    """The message says why ONNX has no body for a node."""


def body_opsets(signature: Signature | None) -> list[int]:
    """The opsets for which a body of the operator is written."""
    schema: Any = signature and signature.schema
    return (
        [*schema.function_opset_versions, *schema.context_dependent_function_opset_versions] if schema else []
    )


def body_opset(signature: Signature, opset: int) -> int | None:
    """That of the newest body which `opset` allows."""
    return max((written for written in body_opsets(signature) if written <= opset), default=None)


def needs_types(signature: Signature, written: int) -> bool:
    """Whether the body for that opset is built for each call, from its attributes and input types."""
    schema: Any = signature.schema
    return written in schema.context_dependent_function_opset_versions


def is_expanded_on_load(signature: Signature, opset: int) -> bool:
    """Whether a runtime that lacks a kernel puts the body in the operator's place."""
    schema: Any = signature.schema
    if schema and schema.has_context_dependent_function:
        return True
    if (written := body_opset(signature, opset)) is None:
        return False
    # A body is used at a later opset than its own only if none of its operators has changed in between.
    names = {
        inner.op_type
        for inner in FunctionProto.FromString(schema.get_function_with_opset_version(written)).node
    }
    return all(_since(name, written) == _since(name, opset) for name in names)


def body_of(node: Node, signature: Signature, written: int, types: Sequence[TypeProto]) -> FunctionProto:
    """The body for the opset `written`, with the operator's defaults as its own."""
    schema: Any = signature.schema
    defaults = [attribute.default for attribute in signature.attributes.values() if attribute.default]
    try:
        if needs_types(signature, written):
            call, given = NodeProto(), {attribute.name for attribute in node.proto.attribute}
            call.CopyFrom(node.proto)
            call.attribute.extend(default for default in defaults if default.name not in given)
            data = schema.get_context_dependent_function_with_opset_version(
                written, call.SerializeToString(), [entry.SerializeToString() for entry in types]
            )
        else:
            data = schema.get_function_with_opset_version(written)
    except (RuntimeError, ValueError, IndexError, defs.SchemaError, InferenceError, ValidationError) as error:
        raise NoBodyError(f"ONNX cannot build its body: {printable(str(error))}") from error
    body = FunctionProto.FromString(data)
    if not body.node:
        raise NoBodyError("ONNX has no body for these attributes and types")
    body.attribute_proto.extend(defaults)
    return body


def arguments_of(call: Node, function: FunctionProto) -> dict[str, AttributeProto]:
    return {attribute.name: attribute for attribute in [*function.attribute_proto, *call.proto.attribute]}


def bind_attributes(inner: NodeProto, arguments: Mapping[str, AttributeProto]) -> None:
    """Puts the call's values in the place of a node's references to them. One that is not given goes."""
    for index, attribute in reversed(list(enumerate(inner.attribute))):
        if not attribute.ref_attr_name:
            continue
        if (argument := arguments.get(attribute.ref_attr_name)) is None:
            del inner.attribute[index]
        else:
            name = attribute.name
            attribute.CopyFrom(argument)
            attribute.name = name


def _since(op_type: str, opset: int) -> int | None:
    return signature.since if (signature := standard_signature("", op_type, opset)) else None
