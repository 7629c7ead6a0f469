"""Picks a CPU kernel for a node, as onnxruntime does when it loads a model."""

from onnx import TensorProto

from lsp_server.base.wording import listed
from lsp_server.model.dtypes import dtype_name
from lsp_server.model.graph import Node
from lsp_server.rules.calls import usable_signature
from lsp_server.rules.runtime.expansion import expand, has_expansion
from lsp_server.rules.runtime_table import Kernel, cpu_kernels, is_absent
from lsp_server.rules.signatures import Signature, parameter_at
from lsp_server.shapes import Inference, TensorType, infer

# onnxruntime defines these by functions of its own, which its bindings do not show.
_HIDDEN_FUNCTIONS = ("FastGelu", "QuickGelu")


def dtypes_at(node: Node, inference: Inference) -> tuple[int, ...]:
    """The element types of a node's inputs and then its outputs, with 0 for all that is not known."""
    types = map(inference.type_of, node.inputs + node.outputs)
    return tuple([found.dtype if isinstance(found, TensorType) else 0 for found in types])


def lacking_kernel(node: Node, signature: Signature, inference: Inference) -> str | None:
    """Ends the sentence "onnxruntime has no CPU kernel ...". None where it has one, or we cannot tell."""
    dtypes = dtypes_at(node, inference)
    bound = _bind(node, signature, dtypes)
    widened = {
        name: TensorProto.FLOAT if dtype == TensorProto.FLOAT16 else dtype for name, dtype in bound.items()
    }
    kernels = cpu_kernels(node.domain, node.op_type, signature.since)
    if any(not _refused(kernel, bound) or not _refused(kernel, widened) for kernel in kernels):
        return None
    if node.op_type in _HIDDEN_FUNCTIONS or node.is_op("Constant"):
        return None
    if signature.is_standard and not is_absent(node.domain, node.op_type) and has_expansion(node):
        lack = _lack_in_expansion(node, dtypes)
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
        name for name, accepted in kernel.items() if name in bound and _spelled(bound[name]) not in accepted
    ]


def _spelled(dtype: int) -> str:
    return f"tensor({TensorProto.DataType.Name(dtype).lower()})"


def _describe_refusal(kernels: tuple[Kernel, ...], bound: dict[str, int]) -> str:
    for name, dtype in bound.items():
        if all(name in _refused(kernel, bound) for kernel in kernels):
            spellings = frozenset().union(*(kernel[name] for kernel in kernels))
            accepted = [
                dtype_name(other) or ""
                for other in TensorProto.DataType.values()
                if _spelled(other) in spellings
            ]
            return f"for {dtype_name(dtype)}" + (f", only for {listed(accepted, 8)}" if accepted else "")
    restricted = [name for name in kernels[0] if name in bound]
    return "for " + listed([f"{name} = {dtype_name(bound[name])}" for name in restricted])


def _lack_in_expansion(node: Node, dtypes: tuple[int, ...]) -> str | None:
    body = expand(node, dtypes)
    if body is None:
        return None
    inference = infer(body)
    for inner in body.main.nodes:
        signature = usable_signature(inner.domain, inner.op_type, inner.opset or 0)
        if signature and (lack := lacking_kernel(inner, signature, inference)):
            return lack
    return None
