"""Reads the arguments of a node that a pass replaces, and refuses where they are not what it needs."""

from typing import Any

from onnx import TensorProto

from lsp_server.base.wording import quote
from lsp_server.model.graph import Node, Value
from lsp_server.model.protos import attribute_value, text_of
from lsp_server.operators.signatures import Signature, default_of, standard_signature_of
from lsp_server.rewrite.drafting.facts import Facts, Refusal

HALF_FLOATS = (TensorProto.FLOAT16, TensorProto.BFLOAT16)


def require_well_formed(node: Node, signature: Signature) -> None:
    if any(each.ref_attr_name for each in node.proto.attribute):
        raise Refusal(
            "the caller of its function sets its attributes. Inline the function first, with `lower`"
        )
    lacks_one = any(
        not value and formal.option != "optional"
        for value, formal in zip(node.inputs, signature.inputs, strict=False)
    )
    if lacks_one or len(node.inputs) not in signature.input_counts:
        raise Refusal("it lacks an input, or has too many")
    if not signature.output_counts[0] <= len(node.outputs) <= signature.output_counts[-1]:
        raise Refusal("it lacks an output, or has too many")
    given, declared = {each.name: each.type for each in node.proto.attribute}, signature.attributes
    faulty = [name for name, kind in given.items() if name not in declared or declared[name].kind != kind]
    faulty += [name for name, each in declared.items() if each.is_required and name not in given]
    if faulty:
        raise Refusal(f"its attribute {quote(text_of(faulty[0]))} is missing, unknown or of the wrong type")


def attribute(node: Node, name: str) -> Any:
    """The attribute, or its default at the node's opset, or None."""
    default = default_of(standard_signature_of(node), name)
    return node.attribute(name, attribute_value(default) if default else None)


def required(node: Node, slot: int = 0) -> Value:
    if (value := node.input(slot)) is None:
        raise Refusal(f"it lacks input {slot}")
    return value


def is_last_axis(facts: Facts, value: Value, axis: int) -> bool:
    shape = facts.type_of(value).shape
    return axis == -1 or (shape is not None and axis == len(shape) - 1)


def axes_from(facts: Facts, value: Value, axis: int) -> list[int]:
    """`axis` and all after it. Only with a negative axis may the rank be unknown."""
    shape = facts.type_of(value).shape
    if shape is not None and not -len(shape) <= axis < len(shape):
        raise Refusal(f"{quote(value.name)} has no axis {axis}")
    return list(range(max(axis, -64), 0) if axis < 0 else range(axis, facts.rank(value)))
