"""Picks a CPU kernel for a node, as onnxruntime does when it loads a model."""

from collections.abc import Iterator

from onnx import GraphProto, ModelProto, TensorProto, ValueInfoProto, helper

from lsp_server.base.wording import listed
from lsp_server.base.work import checkpoint
from lsp_server.model.dtypes import SCHEMA_SPELLINGS, dtype_name
from lsp_server.model.graph import Graph, Node
from lsp_server.model.index import Model
from lsp_server.operators import bodies
from lsp_server.operators.signatures import Signature, parameter_at, standard_signature_of
from lsp_server.operators.target import Kernel, Target
from lsp_server.rules.call_groups import CallGroup
from lsp_server.rules.context import Context
from lsp_server.rules.runtime.dropped_branches import has_fixed_shape
from lsp_server.shapes import Inference, TensorType, infer

# onnxruntime defines these by functions of its own, which its bindings do not show.
_HIDDEN_FUNCTIONS = ("FastGelu", "QuickGelu")


def kernel_users(context: Context, dropped: frozenset[Graph]) -> Iterator[tuple[CallGroup, list[Node]]]:
    """The nodes that onnxruntime finds a kernel for, in groups that need the same one."""
    for call in context.calls:
        if call.function or call.home not in context.called or call.node.is_op("Constant"):
            continue
        groups: dict[tuple[int, ...], list[Node]] = {}
        for node in call.nodes:
            checkpoint()
            if node.graph not in dropped and not _is_optimized_away(node, context.inference):
                groups.setdefault(_dtypes_at(node, context.inference), []).append(node)
        yield from ((call, nodes) for nodes in groups.values())


def _is_optimized_away(node: Node, inference: Inference) -> bool:
    """Whether onnxruntime, with its default options, removes the node before it looks for kernels."""
    if not node.is_op("Identity", "Dropout", "Cast", "Shape") or (source := node.input(0)) is None:
        return False
    if node.op_type == "Shape":
        return has_fixed_shape(source, inference)
    if node.op_type == "Cast" and len(set(_dtypes_at(node, inference))) > 1:
        return False
    # An output of the graph must still be made by some node.
    return source.producer is not None or not any(value in node.graph.outputs for value in node.outputs)


def _dtypes_at(node: Node, inference: Inference) -> tuple[int, ...]:
    """The element types of a node's inputs and then its outputs, with 0 for all that is not known."""
    types = [value and inference.types.get(value) for value in node.inputs + node.outputs]
    return tuple([found.dtype if isinstance(found, TensorType) else 0 for found in types])


def lacking_kernel(node: Node, inference: Inference, target: Target) -> str | None:
    """Ends the sentence "onnxruntime has no CPU kernel ...". None where it has one, or we cannot tell."""
    if (signature := target.signature(node.domain, node.op_type, node.opset)) is None:
        return None
    dtypes = _dtypes_at(node, inference)
    bound = _bind(node, signature, dtypes)
    widened = {
        name: TensorProto.FLOAT if dtype == TensorProto.FLOAT16 else dtype for name, dtype in bound.items()
    }
    kernels = target.kernels(signature)
    if any(not _refused(kernel, bound) or not _refused(kernel, widened) for kernel in kernels):
        return None
    if node.op_type in _HIDDEN_FUNCTIONS or node.is_op("Constant"):
        return None
    # onnxruntime keeps the body of an operator that ONNX has withdrawn.
    defined = standard_signature_of(node) or signature
    if not target.lacks(signature) and bodies.is_expanded_on_load(defined, node.opset or 0):
        lack = _lack_in_expansion(node, defined, inference, target)
        return lack and f"{lack}, and {node.op_type} is made of it"
    if not kernels:
        if node.domain:
            return f"of {node.op_type}"
        advice = ". It supports opsets from 7" if (node.opset or 0) < 7 else ""
        return f"of {node.op_type} at opset {node.opset}{advice}"
    return f"of {node.op_type} {_describe_refusal(kernels, bound)}"


def _bind(node: Node, signature: Signature, dtypes: tuple[int, ...]) -> dict[str, int]:
    """The element type for each name by which a kernel may restrict it: its type parameter's, or its own."""
    parameters = [parameter_at(signature.inputs, slot) for slot in range(len(node.inputs))]
    parameters += [parameter_at(signature.outputs, slot) for slot in range(len(node.outputs))]
    known = [
        (parameter, dtype) for parameter, dtype in zip(parameters, dtypes, strict=True) if dtype_name(dtype)
    ]
    type_names = {parameter.type_name for parameter in signature.inputs + signature.outputs}
    by_name = {
        parameter.name: dtype for parameter, dtype in known if parameter and parameter.name not in type_names
    }
    return by_name | {parameter.type_name: dtype for parameter, dtype in reversed(known) if parameter}


def _refused(kernel: Kernel, bound: dict[str, int]) -> list[str]:
    return [
        name
        for name, accepted in kernel.items()
        if name in bound and SCHEMA_SPELLINGS[bound[name]] not in accepted
    ]


def _describe_refusal(kernels: tuple[Kernel, ...], bound: dict[str, int]) -> str:
    for name, dtype in bound.items():
        if all(name in _refused(kernel, bound) for kernel in kernels):
            spellings = frozenset().union(*(kernel[name] for kernel in kernels))
            accepted = [
                dtype_name(other) or ""
                for other in TensorProto.DataType.values()
                if SCHEMA_SPELLINGS[other] in spellings
            ]
            return f"for {dtype_name(dtype)}" + (f", only for {listed(accepted, 8)}" if accepted else "")
    restricted = [name for name in kernels[0] if name in bound]
    return "for " + listed([f"{name} = {dtype_name(bound[name])}" for name in restricted])


def _lack_in_expansion(node: Node, signature: Signature, outer: Inference, target: Target) -> str | None:
    dtypes, opset = _dtypes_at(node, outer)[: len(node.inputs)], node.opset or 0
    is_unknown = any(name and not dtype for name, dtype in zip(node.input_names, dtypes, strict=True))
    if node.subgraphs or is_unknown or (written := bodies.body_opset(signature, opset)) is None:
        return None
    types = [helper.make_tensor_type_proto(dtype, None) for dtype in dtypes]
    try:
        body = bodies.body_of(node, signature, written, types)
    except bodies.NoBodyError:
        return None
    for proto in body.node:
        bodies.bind_attributes(proto, bodies.arguments_of(node, body))
    inputs = [ValueInfoProto(name=name, type=entry) for name, entry in zip(body.input, types, strict=False)]
    imports = [helper.make_opsetid(node.domain, opset)]
    model = Model(ModelProto(graph=GraphProto(node=body.node, input=inputs), opset_import=imports))
    inference = infer(model, target=target)
    kept = (inner for inner in model.main.nodes if not _is_optimized_away(inner, inference))
    return next(filter(None, (lacking_kernel(inner, inference, target) for inner in kept)), None)
