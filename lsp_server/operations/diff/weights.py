"""Compares stored tensors, a chunk at a time."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from lsp_server.base.files import UnreadableFileError
from lsp_server.base.wording import plural, printable, quote, shorten
from lsp_server.base.work import checkpoint
from lsp_server.model.external import PayloadError
from lsp_server.model.graph import Value
from lsp_server.model.tensor_data import TensorData
from lsp_server.model.values.dequantizing import Dequantized, dequantized
from lsp_server.model.values.notation import widen
from lsp_server.model.values.quantization import quantization_of
from lsp_server.model.values.stored import StoredTensor
from lsp_server.operations.diff.changes import Change, Distance, Kind
from lsp_server.operations.diff.scopes import scope_of
from lsp_server.operations.diff.traits import Weights
from lsp_server.shapes import TensorType

_MOST_SPELLED_OUT = 8


class Difference(NamedTuple):
    detail: str
    distance: Distance | None = None
    kind: Kind = "changed"


def weight_changes(old: Weights, new: Weights, used_alike: list[tuple[Value, Value]]) -> Iterator[Change]:
    """`used_alike` pairs the weights that corresponding nodes read in the same place."""
    pairs = dict.fromkeys(used_alike)
    _pair_the_rest(old, new, pairs, lambda weights, value: weights.samples[value])
    # A Constant's name is only a number, so it proves nothing.
    _pair_the_rest(old, new, pairs, lambda weights, value: value if value.producer else value.name)
    for before, after in pairs:
        checkpoint()
        difference = _requantized(old, before, new, after)
        if difference := difference or tensor_difference(old.tensors[before], new.tensors[after]):
            yield _change(after, difference, before)
    paired = {value for pair in pairs for value in pair}
    sides: tuple[tuple[Weights, Kind], ...] = ((old, "removed"), (new, "added"))
    for weights, kind in sides:
        for value, stored in weights.tensors.items():
            # Small constants come and go with the nodes that read them, which are reported.
            is_operand = value.producer and value.uses and stored.size <= _MOST_SPELLED_OUT
            if value not in paired and not is_operand:
                yield _change(value, Difference(_type(stored), kind=kind))


def _pair_the_rest(
    old: Weights,
    new: Weights,
    pairs: dict[tuple[Value, Value], None],
    key: Callable[[Weights, Value], Hashable],
) -> None:
    paired = {value for pair in pairs for value in pair}
    free: dict[Hashable, deque[Value]] = defaultdict(deque)
    for value in new.tensors:
        if value not in paired:
            free[key(new, value)].append(value)
    for value in old.tensors:
        if value not in paired and (candidates := free.get(key(old, value))):
            pairs[value, candidates.popleft()] = None


def _change(value: Value, difference: Difference, before: Value | None = None) -> Change:
    detail = difference.detail
    if value.uses and (value.producer or (before and before.name != value.name)):
        detail += f" (read by {value.uses[0].node.label})"
    category = "constant" if value.producer else "initializer"
    scope = scope_of(value.graph)
    return Change("weights", difference.kind, category, value.name, detail, None, scope, difference.distance)


def _requantized(old: Weights, before: Value, new: Weights, after: Value) -> Difference | None:
    """Where quantizing changed a weight's type, only its real values can be compared."""
    tensors = old.tensors[before], new.tensors[after]
    if tensors[0].dtype == tensors[1].dtype or any(each.indices for each in tensors):
        return None
    reals = _real_values(old, before), _real_values(new, after)
    if reals[0].shape != reals[1].shape or not any(isinstance(each, Dequantized) for each in reals):
        return None
    if any(each.dtype == TensorProto.STRING for each in tensors):
        return None
    try:
        distance = _distance(*reals)
    except (PayloadError, UnreadableFileError):
        return None
    return Difference(f"{' → '.join(map(_type, tensors))}; dequantized, {_distance_text(distance)}", distance)


def _real_values(weights: Weights, value: Value) -> TensorData | Dequantized:
    quantization = quantization_of(weights.model, value)
    real = dequantized(weights.model, value, quantization) if quantization else None
    return real or weights.tensors[value].data


def tensor_difference(old: StoredTensor, new: StoredTensor) -> Difference | None:
    """None when they hold the same values of the same type, however these are encoded."""
    # Equal records hold equal values, unless they only point to them. This also covers broken tensors.
    is_self_contained = not (old.indices or new.indices or old.data.tensor.external_data)
    if is_self_contained and old.data.tensor == new.data.tensor:
        return None
    types = f"{_type(old)} → {_type(new)}"
    try:
        if old.shape != new.shape or bool(old.indices) != bool(new.indices):
            return Difference(_spelled_out(old, new) or types)
        if (old.dtype == TensorProto.STRING) != (new.dtype == TensorProto.STRING):
            return Difference(types)
        if old.indices and new.indices and not _same_places(old, new):
            return Difference(f"other elements are set: {old.data.size:,} → {new.data.size:,} of them")
        distance = _distance(old.data, new.data)
        details = [types] if old.dtype != new.dtype else []
        if distance.changed:
            details.append(_spelled_out(old, new) or _distance_text(distance))
    except (PayloadError, UnreadableFileError) as error:
        return Difference(f"not compared: {error}", kind="unknown")
    return Difference("; ".join(details), distance) if details else None


def _same_places(old: StoredTensor, new: StoredTensor) -> bool:
    assert old.indices and new.indices
    if (old.indices.shape, old.indices.dtype) != (new.indices.shape, new.indices.dtype):
        return False
    return old.data.size == new.data.size and not _distance(old.indices, new.indices).changed


def _distance(old: TensorData | Dequantized, new: TensorData | Dequantized) -> Distance:
    changed, largest, gap, norm = 0, 0.0, 0.0, 0.0
    for before, after in zip(old.chunks(), new.chunks(), strict=True):
        if before.dtype.kind == "O":
            changed += int(np.count_nonzero(before != after))
        elif before.dtype != after.dtype or before.tobytes() != after.tobytes():
            before, after = widen(before), widen(after)
            changed += int(np.count_nonzero((before != after) & ~(np.isnan(before) & np.isnan(after))))
            gaps = _finite_magnitudes(before, after)
            largest, gap = max(largest, float(gaps.max(initial=0))), math.hypot(gap, _norm(gaps))
    if not largest:
        return Distance(old.size, changed)
    # Most weights of two versions are often equal, so the old values' norm is taken only when it is needed.
    for before in old.chunks():
        norm = math.hypot(norm, _norm(_finite_magnitudes(widen(before), 0)))
    relative = gap / norm if norm else math.inf
    return Distance(old.size, changed, largest, relative if math.isfinite(relative) else None)


def _finite_magnitudes(numbers: NDArray[Any], origin: NDArray[Any] | int) -> NDArray[np.float64]:
    with np.errstate(all="ignore"):
        magnitudes: NDArray[np.float64] = np.abs(numbers * 1.0 - origin)
    return magnitudes[np.isfinite(magnitudes)]


def _norm(magnitudes: NDArray[np.float64]) -> float:
    with np.errstate(all="ignore"):
        return math.sqrt(np.square(magnitudes).sum())


def _distance_text(distance: Distance) -> str:
    share = "all" if distance.changed == distance.elements else f"{distance.changed:,} of"
    text = f"{share} {plural(distance.elements, 'value')} changed"
    if distance.largest is not None:
        text += f", by at most {distance.largest:.3g}"
    return text if distance.relative is None else f"{text}, {100 * distance.relative:.3g}% in norm"


def _spelled_out(old: StoredTensor, new: StoredTensor) -> str | None:
    """Both values in full, if they are as small as a shape."""
    if any(each.indices or len(each.shape) > 1 or each.size > _MOST_SPELLED_OUT for each in (old, new)):
        return None
    return f"{_elements(old)} → {_elements(new)}"


def _elements(stored: StoredTensor) -> str:
    texts = [quote(each) if isinstance(each, str) else str(each) for each in stored.data.read(0, stored.size)]
    return f"[{', '.join(texts)}]" if stored.shape else texts[0]


def _type(stored: StoredTensor) -> str:
    return "sparse " * bool(stored.indices) + printable(
        shorten(str(TensorType(stored.dtype, stored.shape)), 200)
    )
