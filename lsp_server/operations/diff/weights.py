"""Pairs the stored tensors of two models, and says how they differ."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from typing import Literal

from onnx import TensorProto

from lsp_server.base.work import checkpoint
from lsp_server.model import dtypes
from lsp_server.model.graph import Value
from lsp_server.model.matching.plain import PlainModel
from lsp_server.model.values.dequantizing import Dequantized, dequantized, rounded
from lsp_server.model.values.quantization import Quantization, as_output, quantization_of
from lsp_server.operations.diff.changes import Change, Kind
from lsp_server.operations.diff.scopes import scope_of
from lsp_server.operations.diff.values import (
    MOST_SPELLED_OUT,
    Difference,
    Reals,
    distance_text,
    real_difference,
    tensor_difference,
    type_text,
)

_WIDE_FLOATS = (TensorProto.DOUBLE, TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16)
_FLOAT32_ROUNDING = 1e-6

WeightPairs = dict[tuple[Value, Value], Literal["alike", "transposed", "parameter"]]
"""A parameter is a scale or a zero point."""


def weight_changes(
    old: PlainModel, new: PlainModel, used_alike: WeightPairs, compared: set[Value]
) -> Iterator[Change]:
    """`used_alike` pairs the weights that corresponding nodes read in the same place.

    The scales and zero points in `compared` have been reported with their activations.
    """
    pairs, compared = dict(used_alike), set(compared)
    _pair_the_rest(old, new, pairs, _sample)
    # A Constant's name is only a number, so it proves nothing.
    _pair_the_rest(old, new, pairs, lambda plain, value: value if value.producer else value.name)
    # A quantizer that drops a Clip leaves its bounds behind.
    _pair_the_rest(old, new, pairs, _sample, _is_left_over)
    for (before, after), relation in sorted(pairs.items(), key=lambda pair: pair[1] == "parameter"):
        checkpoint()
        if relation != "parameter":
            difference = _difference(old, before, new, after, relation == "transposed", compared)
        else:
            is_new = after not in compared
            difference = tensor_difference(old.tensors[before], new.tensors[after]) if is_new else None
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


def _is_weight(plain: PlainModel, value: Value) -> bool:
    return not _only_serves_rounding(plain, value)


def _is_left_over(plain: PlainModel, value: Value) -> bool:
    return not value.uses or all(node.is_op("Clip") and node in plain.passed for node in value.consumers)


def _sample(plain: PlainModel, value: Value) -> Hashable:
    return plain.samples[value]


def _pair_the_rest(
    old: PlainModel,
    new: PlainModel,
    pairs: WeightPairs,
    key: Callable[[PlainModel, Value], Hashable],
    takes_part: Callable[[PlainModel, Value], bool] = _is_weight,
) -> None:
    paired = {value for pair in pairs for value in pair}
    olds, news = (
        [value for value in plain.tensors if value not in paired and takes_part(plain, value)]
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
    old: PlainModel, before: Value, new: PlainModel, after: Value, is_transposed: bool, compared: set[Value]
) -> Difference | None:
    """Of a quantized weight, the real values are compared, and its parameters then join `compared`."""
    tensors = old.tensors[before], new.tensors[after]
    if any(each.indices or each.dtype == TensorProto.STRING for each in tensors):
        return tensor_difference(*tensors)
    sides = _real_values(old, before), _real_values(new, after)
    schemes, reals = [scheme for scheme, _ in sides], [values for _, values in sides]
    rescalings = _rescalings(old, schemes[0], new, schemes[1])
    if not is_transposed and rescalings == []:
        # With the same scales, no rounding explains other integers.
        return tensor_difference(*tensors)
    is_float = tensors[0].dtype == tensors[1].dtype and tensors[0].dtype in _WIDE_FLOATS
    if is_float and any(schemes) and not is_transposed and (difference := tensor_difference(*tensors)):
        # Neither is rounded before the model runs.
        return difference
    is_raw = [
        not isinstance(each, Dequantized) and stored.dtype in dtypes.INTEGERS
        for each, stored in zip(reals, tensors, strict=True)
    ]
    if is_raw[0] != is_raw[1] and (old, new)[is_raw[1]].is_quantized:
        types = " → ".join(map(type_text, tensors))
        return Difference(f"{types}; not compared: its scale was not found", kind="unknown")
    if reals[0] is None or reals[1] is None or not (any(schemes) or is_transposed):
        return tensor_difference(*tensors)
    compared.update(schemes[1].parameters if schemes[1] and schemes[0] else ())
    difference = real_difference(tensors, reals[0], reals[1], is_transposed)
    # Quantizing anew gives other integers. With the same ones, however small a difference is no rounding.
    is_rescaled = any(not each.precision for each in rescalings or ()) and not is_transposed
    is_requantized = len({each.quantized_dtype for each in reals if isinstance(each, Dequantized)}) > 1
    distance = difference and difference.distance
    is_moved = distance and distance.changed and (distance.relative or math.inf) > _FLOAT32_ROUNDING
    if distance and is_moved and is_rescaled and not is_requantized and not tensor_difference(*tensors):
        return Difference(f"only its scale or zero point differs; {distance_text(distance)}", distance)
    return difference


def _real_values(plain: PlainModel, value: Value) -> tuple[Quantization | None, Reals | None]:
    """What its readers get. The values are None if the model lacks their scale."""
    if scheme := quantization_of(plain.model, value):
        return scheme, dequantized(plain.model, value, scheme)
    if value.uses and all(node.op_type == "QuantizeLinear" and slot == 0 for node, slot in value.uses):
        scheme = as_output(value.uses[0].node)
        if scheme and (reals := rounded(plain.model, value, scheme)):
            return scheme, reals
    return None, plain.tensors[value].data


def _rescalings(
    old: PlainModel, before: Quantization | None, new: PlainModel, after: Quantization | None
) -> list[Difference] | None:
    """How the parameters differ. None unless both weights have them, in the same layout."""
    if before is None or after is None or str(before) != str(after):
        return None
    found = []
    for name in ("scale", "zero_point", "input_scale"):
        first, second = old.tensors.get(getattr(before, name)), new.tensors.get(getattr(after, name))
        if first and second:
            found.append(tensor_difference(first, second))
        elif first or second:
            found.append(Difference(name, kind="added" if second else "removed"))
    return list(filter(None, found))
