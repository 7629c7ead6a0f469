"""Checks a node's element types against its operator's signature, and gives those of its outputs."""

from collections.abc import Mapping

from onnx import AttributeProto

from lsp_server.base.wording import listed
from lsp_server.model.dtypes import SCHEMA_SPELLINGS, dtype_name, known_dtype
from lsp_server.operators.signatures import DTYPE_ATTRIBUTES, Parameter, Signature, parameter_at
from lsp_server.shapes.call import Call
from lsp_server.shapes.faults import DTYPE_MISMATCH, Fault
from lsp_server.shapes.types import OptionalType, SequenceType, TensorType, Type


def fits(call: Call, signature: Signature) -> bool:
    """False for a node whose inputs or attributes are not the operator's, which other rules report."""
    if len(call.types) not in signature.input_counts:
        return False
    for kind, parameter in zip(call.types, signature.inputs, strict=False):
        if kind is None and parameter.option == "single":
            return False
    if call.attributes.keys() <= signature.attributes.keys():
        return True
    # onnx leaves names that start with two underscores to runtimes.
    return all(name in signature.attributes or name.startswith("__") for name in call.attributes)


def bind(call: Call, signature: Signature) -> dict[str, int]:
    """Checks the inputs' types, and returns the slot that fixes each type variable."""
    bound: dict[str, int] = {}
    for slot, kind in enumerate(call.types):
        if kind is None or (spelling := _spelling(kind)) is None:
            continue
        parameter = parameter_at(signature.inputs, slot) or signature.inputs[-1]
        if spelling not in parameter.types and not isinstance(kind, OptionalType):
            choices = _choices(parameter) or f"a {min(parameter.types).partition('(')[0]}"
            reason = f"at opset {call.opset} that input must be {choices.replace('seq', 'sequence')}"
            raise Fault(f"take {{{slot}}}", reason, rule=DTYPE_MISMATCH)
        first = bound.setdefault(parameter.type_name, slot) if parameter.is_homogeneous else slot
        if first != slot and _spelling(call.type(first)) != spelling:
            raise Fault(f"combine {{{first}}} with {{{slot}}}", _both(call, first, slot), rule=DTYPE_MISMATCH)
    return bound


def check_stated_dtype(call: Call, signature: Signature) -> None:
    """Checks an attribute that gives the first output its dtype."""
    for name in DTYPE_ATTRIBUTES if call.attributes else ():
        if (attribute := call.attributes.get(name)) is None or attribute.type != AttributeProto.INT:
            continue
        if not (allowed := signature.outputs[0].dtypes) or attribute.i in allowed:
            continue
        # For the quantizing operators, 0 means that none is stated.
        if attribute.i or name != "output_dtype":
            reason = f"at opset {call.opset} it must be {_choices(signature.outputs[0])}"
            raise Fault(
                f"give the dtype {dtype_name(attribute.i) or attribute.i}", reason, rule=DTYPE_MISMATCH
            )


def output_dtype(call: Call, signature: Signature | None, slot: int, bound: Mapping[str, int]) -> int:
    if signature is None or not signature.outputs:
        return 0
    parameter = signature.outputs[min(slot, len(signature.outputs) - 1)]
    if parameter.is_homogeneous and parameter.type_name in bound:
        return call.tensor(bound[parameter.type_name]).dtype
    if len(parameter.types) == 1:
        return min(parameter.dtypes, default=0)
    for name in DTYPE_ATTRIBUTES:
        if (attribute := call.attributes.get(name)) and attribute.type == AttributeProto.INT:
            return known_dtype(attribute.i)
    return 0


def _choices(parameter: Parameter) -> str:
    names = sorted(filter(None, map(dtype_name, parameter.dtypes)), key=lambda name: (len(name), name))
    return listed(names, 8, "or") if names else ""


def _spelling(kind: Type) -> str | None:
    """The type as schemas write it. None when it is not fully known, and for maps."""
    if isinstance(kind, TensorType):
        return SCHEMA_SPELLINGS[kind.dtype] if kind.dtype else None
    if isinstance(kind, SequenceType | OptionalType) and (element := _spelling(kind.element)):
        return f"{'seq' if isinstance(kind, SequenceType) else 'optional'}({element})"
    return None


def _both(call: Call, *slots: int) -> str:
    return " is not ".join(dtype_name(call.tensor(slot).dtype) or str(call.type(slot)) for slot in slots)
