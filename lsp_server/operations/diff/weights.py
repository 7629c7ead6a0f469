"""Pairs the stored tensors of two models, and says how they differ."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from typing import Literal

from onnx import TensorProto

from lsp_server.base.work import checkpoint
from lsp_server.model import dtypes
from lsp_server.model.graph import Value
from lsp_server.model.matching.plain import PlainModel
from lsp_server.model.values.dequantizing import Dequantized, dequantized
from lsp_server.model.values.quantization import Quantization, quantization_of
from lsp_server.operations.diff.changes import Change, Kind
from lsp_server.operations.diff.scopes import scope_of
from lsp_server.operations.diff.values import (
    MOST_SPELLED_OUT,
    Difference,
    real_difference,
    tensor_difference,
    type_text,
)

WeightPairs = dict[tuple[Value, Value], Literal["alike", "transposed", "parameter"]]
"""A parameter is a scale or a zero point."""


def weight_changes(old: PlainModel, new: PlainModel, used_alike: WeightPairs) -> Iterator[Change]:
    """`used_alike` pairs the weights that corresponding nodes read in the same place."""
    pairs = dict(used_alike)
    _pair_the_rest(old, new, pairs, lambda plain, value: plain.samples[value])
    # A Constant's name is only a number, so it proves nothing.
    _pair_the_rest(old, new, pairs, lambda plain, value: value if value.producer else value.name)
    for (before, after), relation in pairs.items():
        checkpoint()
        if relation != "parameter":
            difference = _difference(old, before, new, after, relation == "transposed")
        elif difference := tensor_difference(old.tensors[before], new.tensors[after]):
            difference = difference._replace(precision=None if difference.kind == "unknown" else "rescaled")
        if difference:
            yield _change(new, after, difference, before)
    paired = {value for pair in pairs for value in pair}
    sides: tuple[tuple[PlainModel, Kind], ...] = ((old, "removed"), (new, "added"))
    for plain, kind in sides:
        for value, stored in plain.tensors.items():
            # Small constants come and go with the nodes that read them, which are reported.
            is_operand = value.producer and value.uses and stored.size <= MOST_SPELLED_OUT
            if value not in paired and not is_operand and not _only_serves_rounding(plain, value):
                yield _change(plain, value, Difference(type_text(stored), kind=kind))


def _only_serves_rounding(plain: PlainModel, value: Value) -> bool:
    """Such as a scale. It comes and goes with the quantization, which is reported."""
    return bool(value.uses) and not plain.readers(value) and value not in plain.returned


def _pair_the_rest(
    old: PlainModel, new: PlainModel, pairs: WeightPairs, key: Callable[[PlainModel, Value], Hashable]
) -> None:
    paired = {value for pair in pairs for value in pair}
    olds, news = (
        [value for value in plain.tensors if value not in paired and not _only_serves_rounding(plain, value)]
        for plain in (old, new)
    )
    free: dict[Hashable, deque[Value]] = defaultdict(deque)
    for value in news:
        free[key(new, value)].append(value)
    for value in olds:
        if candidates := free.get(key(old, value)):
            pairs[value, candidates.popleft()] = "alike"


def _change(plain: PlainModel, value: Value, difference: Difference, before: Value | None = None) -> Change:
    detail, readers = difference.detail, plain.readers(value) or value.consumers
    if readers and (value.producer or (before and before.name != value.name)):
        detail += f" (read by {readers[0].label})"
    return Change(
        "weights",
        difference.kind,
        "constant" if value.producer else "initializer",
        value.name,
        detail,
        scope=scope_of(value.graph),
        distance=difference.distance,
        precision=difference.precision,
        places=tuple(readers) or (value,),
    )


def _difference(
    old: PlainModel, before: Value, new: PlainModel, after: Value, is_transposed: bool
) -> Difference | None:
    """Of a quantized weight, the real values are compared."""
    tensors = old.tensors[before], new.tensors[after]
    schemes = quantization_of(old.model, before), quantization_of(new.model, after)
    has_no_numbers = any(each.indices or each.dtype == TensorProto.STRING for each in tensors)
    if has_no_numbers:
        return tensor_difference(*tensors)
    if not is_transposed and _is_scaled_alike(old, schemes[0], new, schemes[1]):
        # With the same scales, no rounding explains other integers.
        return tensor_difference(*tensors)
    reals = [
        dequantized(plain.model, value, scheme) if scheme else plain.tensors[value].data
        for plain, value, scheme in zip((old, new), (before, after), schemes, strict=True)
    ]
    is_raw = [
        not isinstance(each, Dequantized) and stored.dtype in dtypes.INTEGERS
        for each, stored in zip(reals, tensors, strict=True)
    ]
    if is_raw[0] != is_raw[1] and (old, new)[is_raw[1]].is_quantized:
        types = " → ".join(map(type_text, tensors))
        return Difference(f"{types}; not compared: its scale was not found", kind="unknown")
    if reals[0] is None or reals[1] is None or not (any(schemes) or is_transposed):
        return tensor_difference(*tensors)
    return real_difference(tensors, reals[0], reals[1], is_transposed)


def _is_scaled_alike(
    old: PlainModel, before: Quantization | None, new: PlainModel, after: Quantization | None
) -> bool:
    if before is None or after is None or str(before) != str(after):
        return False
    for name in ("scale", "zero_point", "input_scale"):
        first, second = old.tensors.get(getattr(before, name)), new.tensors.get(getattr(after, name))
        if tensor_difference(first, second) if first and second else first is not second:
            return False
    return True
