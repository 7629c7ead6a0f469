"""Turns a fault into a finding, with notes that lead to where each side got its size."""

import re
from collections.abc import Iterator, Mapping

from lsp_server.base.wording import printable, quote
from lsp_server.model.dtypes import INTEGERS, dtype_name
from lsp_server.model.graph import Node, Value
from lsp_server.model.sites import Finding, Note
from lsp_server.shapes.call import Call
from lsp_server.shapes.dims import Dim
from lsp_server.shapes.faults import DTYPE_MISMATCH, Fault
from lsp_server.shapes.types import UNKNOWN, TensorType, Type, innermost

_SLOT = re.compile(r"\{(\d+)\}")
_LONGEST_TRAIL = 300
# These take their output's size from their second input, even when the first happens to have it too.
_SIZED_BY_SECOND_INPUT = ("MatMul", "Gemm", "Conv", "ConvTranspose", "Reshape", "Expand")

Types = Mapping[Value, Type | None]


def explain(call: Call, fault: Fault, types: Types, is_traced: bool) -> Finding:
    node = call.node
    doing = _SLOT.sub(lambda match: _describe(call, int(match[1])), fault.doing)
    claim = f"can {doing} only when" if fault.baked else f"cannot {doing}:"
    notes = tuple(dict.fromkeys(_notes(call, fault, types))) if is_traced else ()
    message = f"{node.label} {claim} {printable(fault.reason)}"
    return Finding(fault.rule, fault.severity, message, node.site, node.subject, notes)


def _notes(call: Call, fault: Fault, types: Types) -> Iterator[Note]:
    inputs = call.node.inputs
    for slot in map(int, _SLOT.findall(fault.doing)):
        if slot >= len(inputs) or not (value := inputs[slot]):
            continue
        if fault.rule == DTYPE_MISMATCH:
            yield _dtype_note(value, types)
        else:
            # A side that has both sizes brings the one in its own place.
            own = [size for size in fault.sizes if _has_size(value, size, types)]
            is_first = fault.doing.find(f"{{{slot}}}") == fault.doing.find("{")
            yield _size_note(value, own[0 if is_first else -1] if own else None, types)
    for name in fault.baked:
        value, axis = call.scope.names.axes[name][0]
        yield Note(value.site, f"Axis {axis} of input {quote(value.name)} is declared dynamic here")


def _describe(call: Call, slot: int) -> str:
    names = call.node.input_names
    return f"{quote(names[slot])} {call.type(slot)}" if slot < len(names) and names[slot] else "its input"


def _tensor(value: Value, types: Types) -> TensorType:
    return innermost(types.get(value) or UNKNOWN)


def _has_size(value: Value, size: Dim, types: Types) -> bool:
    tensor = _tensor(value, types)
    return size in (tensor.shape or ()) or (tensor.dtype in INTEGERS and size in (tensor.values or ()))


def _size_note(value: Value, size: Dim | None, types: Types) -> Note:
    origin = value
    for _ in range(_LONGEST_TRAIL):
        if (node := origin.producer) is None:
            break
        if size is not None:
            source = next((v for v in _likeliest_first(node) if _has_size(v, size, types)), None)
        else:
            shape = _tensor(origin, types).shape
            source = next((v for v in filter(None, node.inputs) if _tensor(v, types).shape == shape), None)
        if source is None:
            break
        origin = source
    return _note(value, "its shape" if size is None else f"the size {size}", origin, types)


def _likeliest_first(node: Node) -> list[Value]:
    inputs = node.inputs[1::-1] if node.op_type in _SIZED_BY_SECOND_INPUT else node.inputs
    return list(filter(None, inputs))


def _dtype_note(value: Value, types: Types) -> Note:
    dtype, origin = _tensor(value, types).dtype, value
    for _ in range(_LONGEST_TRAIL):
        inputs = filter(None, origin.producer.inputs) if origin.producer else ()
        if (source := next((v for v in inputs if _tensor(v, types).dtype == dtype), None)) is None:
            break
        origin = source
    return _note(value, f"the dtype {dtype_name(dtype)}", origin, types)


def _note(value: Value, what: str, origin: Value, types: Types) -> Note:
    kind = types.get(origin) or UNKNOWN
    if origin.producer:
        return Note(
            origin.producer.site,
            f"{quote(value.name)} gets {what} from {origin.producer.label}, which gives {kind}",
        )
    role = "stored tensor" if origin.initializer is not None else "input"
    if origin is value:
        return Note(origin.site, f"The {role} {quote(origin.name)} is {kind}")
    return Note(origin.site, f"{quote(value.name)} gets {what} from the {role} {quote(origin.name)} {kind}")
