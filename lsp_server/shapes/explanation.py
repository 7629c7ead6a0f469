"""Turns a fault into a finding, with notes that lead to where each side got its size."""

import math
import re
from collections import deque
from collections.abc import Callable, Iterator

from lsp_server.base.wording import printable, quote, shorten
from lsp_server.model.declared_types import shape_text
from lsp_server.model.dtypes import INTEGERS, dtype_name
from lsp_server.model.graph import Node, Value
from lsp_server.model.sites import Finding, Note
from lsp_server.shapes.call import Call
from lsp_server.shapes.declarations import Types
from lsp_server.shapes.dims import Dim, Expr, names_in
from lsp_server.shapes.faults import DTYPE_MISMATCH, Fault
from lsp_server.shapes.types import UNKNOWN, TensorType, innermost

_SLOT = re.compile(r"\{(\d+)(:name)?\}")
_LONGEST_TRAIL = 300
# These take their output's size from their second input, even when the first happens to have it too.
_SIZED_BY_SECOND_INPUT = ("MatMul", "Gemm", "Conv", "ConvTranspose", "Reshape", "Expand")


def explain(call: Call, fault: Fault, types: Types, is_traced: bool) -> Finding:
    node = call.node
    doing = _SLOT.sub(lambda match: _describe(call, int(match[1]), has_type=not match[2]), fault.doing)
    reason = printable(fault.reason)
    notes = tuple(dict.fromkeys(_notes(call, fault, types))) if is_traced else ()
    if not fault.baked:
        message = f"{node.label} cannot {doing}: {reason}"
    elif reshape := _folding_reshape(call, fault, types):
        message = (
            f"{reshape.label} works only when {reason}: its -1 takes up any other size, "
            f"and then {node.label} cannot {doing}"
        )
        others = (note for note in notes if note.site != reshape.site)
        node, notes = reshape, (Note(node.site, f"{node.label} fails at any other size"), *others)
    else:
        message = f"{node.label} works only when {reason}: it has to {doing}"
    return Finding(fault.rule, fault.severity, message, node.site, node.subject, notes)


def _sides(call: Call, fault: Fault, types: Types) -> Iterator[tuple[Value, Dim | None]]:
    """The inputs that a fault mentions, each with the size that it brings to the conflict."""
    inputs = call.node.inputs
    for place, slot in enumerate(int(match[1]) for match in _SLOT.finditer(fault.doing)):
        if slot < len(inputs) and (value := inputs[slot]):
            own = [size for size in fault.sizes if _has_size(value, size, types)]
            yield value, own[-1 if place else 0] if own else None


def _folding_reshape(call: Call, fault: Fault, types: Types) -> Node | None:
    """`x.view(1, -1)` runs at any batch size and only a later node fails, but it is the one to mend."""
    queue = deque(value for value, _ in _sides(call, fault, types))
    trail = set(queue)
    while queue and len(trail) < _LONGEST_TRAIL:
        value = queue.popleft()
        # Up to a tensor that still has its dynamic axes, nothing has gone wrong.
        if (node := value.producer) is None or fault.baked.keys() <= set(_tensor(value, types).shape or ()):
            continue
        if node.is_op("Reshape") and _fixes_baked_axis(node, fault, types):
            return node
        sources = [source for source in node.inputs if source and source not in trail]
        trail.update(sources)
        queue.extend(sources)
    return None


def _fixes_baked_axis(reshape: Node, fault: Fault, types: Types) -> bool:
    """Whether a target with a -1 holds the baked sizes at the places where the input has the dynamic ones."""
    if len(reshape.inputs) != 2:
        return False
    source, target = (_tensor(value, types) if value else UNKNOWN for value in reshape.inputs)
    places = [
        (size.names, kept)
        for size, kept in zip(source.shape or (), target.values or (), strict=False)
        if isinstance(size, Expr) and isinstance(kept, int) and kept > 0
    ]
    together = frozenset().union(*(names for names, _ in places)), math.prod(kept for _, kept in places)
    return -1 in (target.values or ()) and any(
        kept == baked and dim.names <= names
        for names, kept in (*places, together)
        for dim, baked in fault.baked.items()
    )


def _notes(call: Call, fault: Fault, types: Types) -> Iterator[Note]:
    baked = names_in(*fault.baked)
    for value, size in _sides(call, fault, types):
        if fault.rule == DTYPE_MISMATCH:
            yield _dtype_note(value, types)
        elif size in fault.baked.values() or baked.isdisjoint(names_in(*_tensor(value, types).shape or ())):
            # The side that is dynamic, as it should be, needs only the note at its input.
            what = "its shape" if size is None else f"the size {size}"
            yield _note(value, what, _size_origin(value, size, types), types)
    for name in sorted(baked):
        value, axis = call.scope.names.axes[name][0]
        yield Note(value.site, f"Axis {axis} of input {quote(value.name)} is declared dynamic here")


def _describe(call: Call, slot: int, has_type: bool) -> str:
    name = call.node.input_names[slot] if slot < len(call.types) else ""
    if not name:
        return "its input"
    return f"{quote(name)} {call.type(slot)}" if has_type else quote(name)


def _tensor(value: Value, types: Types) -> TensorType:
    return innermost(types.get(value) or UNKNOWN)


def _has_size(value: Value, size: Dim, types: Types) -> bool:
    tensor = _tensor(value, types)
    return size in (tensor.shape or ()) or (tensor.dtype in INTEGERS and size in (tensor.values or ()))


def _size_origin(value: Value, size: Dim | None, types: Types) -> Value:
    """Follows a size, or without one the whole shape, back to the first tensor that has it."""

    def shares_it(other: Value) -> bool:
        if size is None:
            return _tensor(other, types).shape == _tensor(value, types).shape
        return _has_size(other, size, types)

    return _origin(value, shares_it)


def _origin(value: Value, shares_it: Callable[[Value], bool]) -> Value:
    for _ in range(_LONGEST_TRAIL):
        if not value.producer or not (
            source := next(filter(shares_it, _likeliest_first(value.producer)), None)
        ):
            break
        value = source
    return value


def _likeliest_first(node: Node) -> list[Value]:
    inputs = node.inputs[1::-1] if node.op_type in _SIZED_BY_SECOND_INPUT else node.inputs
    return list(filter(None, inputs))


def _dtype_note(value: Value, types: Types) -> Note:
    dtype = _tensor(value, types).dtype
    origin = _origin(value, lambda other: _tensor(other, types).dtype == dtype)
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
        tensor = innermost(kind)
        is_list = tensor.dtype in INTEGERS and tensor.values
        content = f" and holds {shorten(shape_text(tensor.values), 80)}" if is_list else ""
        return Note(origin.site, f"The {role} {quote(origin.name)} is {kind}{content}")
    return Note(origin.site, f"{quote(value.name)} gets {what} from the {role} {quote(origin.name)} {kind}")
