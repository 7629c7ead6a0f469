"""Finds the function that a node stands for: a local one, or the body in its operator's schema."""

from typing import Any, NamedTuple

from onnx import AttributeProto, FunctionProto, NodeProto, TypeProto, defs, helper
from onnx.checker import ValidationError
from onnx.shape_inference import InferenceError

from lsp_server.base.wording import printable, quote
from lsp_server.model.graph import Graph, Node
from lsp_server.model.index import Model
from lsp_server.model.schemas import schema_of
from lsp_server.rewrite.drafting.facts import Facts, Refusal
from lsp_server.shapes import SequenceType, TensorType, Type


def local_body(model: Model, node: Node) -> Graph | None:
    """Runtimes prefer an operator that they know to a local function of the same name."""
    return model.functions.get(node.function_key) if model.functions and not schema_of(node) else None


class Inlined(NamedTuple):
    """What a call becomes once the calls in its function are inlined too, to the end."""

    node_count: int
    depth: int


def inlined_sizes(model: Model) -> dict[Graph, Inlined]:
    """Leaves out the functions that can never be inlined to the end: those that reach a cycle of calls."""
    # A node that is no call stands in its function's list as None.
    calls = {
        body: [local_body(model, node) for graph in body.walk() for node in graph.nodes]
        for body in model.functions.values()
    }
    callees = {body: set(filter(None, called)) for body, called in calls.items()}
    callers: dict[Graph, list[Graph]] = {body: [] for body in callees}
    for body, called in callees.items():
        for callee in called:
            callers[callee].append(body)
    finished = [body for body, called in callees.items() if not called]
    sizes: dict[Graph, Inlined] = {}
    for body in finished:
        parts = [sizes[callee] if callee else Inlined(1, 0) for callee in calls[body]]
        depth = 1 + max((part.depth for part in parts), default=0)
        # Even a call that leaves no node behind is work, and those too can double at each level.
        sizes[body] = Inlined(max(1, sum(part.node_count for part in parts)), depth)
        for caller in callers[body]:
            callees[caller].remove(body)
            finished += [] if callees[caller] else [caller]
    return sizes


def has_schema_body(schema: defs.OpSchema | None) -> bool:
    native: Any = schema
    return schema is not None and (native.has_function or native.has_context_dependent_function)


def schema_body(facts: Facts, node: Node, schema: defs.OpSchema) -> FunctionProto:
    """The newest body that the model's opset allows, with the operator's defaults as its own."""
    native: Any = schema
    contextual = native.context_dependent_function_opset_versions
    versions, opset = [*native.function_opset_versions, *contextual], node.opset or 0
    if not (version := max((each for each in versions if each <= opset), default=0)):
        raise Refusal(f"ONNX has a body for it only from opset {min(versions)}. `--opset` upgrades the model")
    defaults = [each.default_value for each in schema.attributes.values() if each.default_value.type]
    try:
        if version in contextual:
            types = [_type_proto(facts, node, slot).SerializeToString() for slot in range(len(node.inputs))]
            call = _with_defaults(node.proto, defaults).SerializeToString()
            data = native.get_context_dependent_function_with_opset_version(version, call, types)
        else:
            data = native.get_function_with_opset_version(version)
    except (RuntimeError, ValueError, IndexError, defs.SchemaError, InferenceError, ValidationError) as error:
        raise Refusal(f"ONNX cannot build its body: {printable(str(error))}") from error
    body = FunctionProto.FromString(data)
    if not body.node:
        raise Refusal("ONNX has no body for these attributes and types")
    body.attribute_proto.extend(defaults)
    return body


def _with_defaults(node: NodeProto, defaults: list[AttributeProto]) -> NodeProto:
    call, given = NodeProto(), {attribute.name for attribute in node.attribute}
    call.CopyFrom(node)
    call.attribute.extend(default for default in defaults if default.name not in given)
    return call


def _type_proto(facts: Facts, node: Node, slot: int) -> TypeProto:
    if (value := node.inputs[slot]) is None:
        return TypeProto()
    if (proto := _proto_of(facts.inference.type_of(value))) is None:
        raise Refusal(f"the dtype of {quote(value.name)} is not known")
    return proto


def _proto_of(known: Type) -> TypeProto | None:
    if isinstance(known, SequenceType):
        element = _proto_of(known.element)
        return helper.make_sequence_type_proto(element) if element else None
    if not isinstance(known, TensorType) or not known.dtype:
        return None
    shape = None if known.shape is None else [size if isinstance(size, int) else None for size in known.shape]
    return helper.make_tensor_type_proto(known.dtype, shape)
