"""Compares the scales and zero points of computed tensors, which have no values to compare.

Whether a scale suits the data takes a run to tell. Two things do not: that the other model has another one,
and that a node reads integers by another one than they were written with.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model import dtypes
from lsp_server.model.graph import Node, Use, Value
from lsp_server.model.matching import roles
from lsp_server.model.matching.nodes import Counterparts
from lsp_server.model.matching.plain import PlainModel
from lsp_server.model.reachability import reach
from lsp_server.model.values.quantization import Quantization, as_operand, as_output
from lsp_server.operations.diff.changes import Change
from lsp_server.operations.diff.nodes import node_change

_COPYING = ("Identity", "Cast")
_MOVING = (
    *("Identity", "Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze", "Gather", "Slice", "Split"),
    *("MaxPool", "Resize", "Pad"),
)
"""Quantizers let these work on the integers, which keep their scale."""
_FARTHEST_WRITER = 16
_FLOAT16_ROUNDING = 1e-3

_Numbers = NDArray[Any] | Value
"""A parameter's elements, or the output of DynamicQuantizeLinear that it is."""


@dataclass(frozen=True, eq=False)
class _Scaling:
    node: Node
    quantization: Quantization
    scale: _Numbers
    zero_point: _Numbers
    range: tuple[float, float, float] | None

    @property
    def dtype(self) -> str:
        """The zero point has that of the integers."""
        point = self.zero_point
        return point.dtype.name if self.quantization.zero_point and isinstance(point, np.ndarray) else ""

    @property
    def granularity(self) -> str:
        return self.quantization.granularity

    def covers_the_same(self, other: "_Scaling") -> bool:
        """With another dtype, the numbers are bound to differ, but not the range that they stand for."""
        is_equal = not any(self.differences(other))
        if is_equal or not (self.dtype and other.dtype) or self.dtype == other.dtype:
            return is_equal
        if self.range is None or other.range is None:
            return True
        step = max(self.range[2], other.range[2])
        return all(abs(a - b) <= step for a, b in zip(self.range[:2], other.range[:2], strict=True))

    def differences(self, other: "_Scaling") -> Iterator[tuple[str, str, str]]:
        """The name of each thing that differs, with what it is here and in the other."""
        parameters = ("scale", self.scale, other.scale), ("zero point", self.zero_point, other.zero_point)
        for name, own, theirs in parameters:
            if not _same(own, theirs):
                yield name, _text(own), _text(theirs) if _text(own) != _text(theirs) else "other values"
        layouts = str(self.quantization), str(other.quantization)
        if layouts[0] != layouts[1] and "tensor" not in (self.granularity, other.granularity):
            yield "layout", *layouts


class ActivationComparison:
    def __init__(self, old: PlainModel, new: PlainModel, counterparts: Counterparts) -> None:
        self.compared: set[Value] = set()
        """The new model's scales and zero points about which `changes` says all."""
        self._counterparts = counterparts
        self.changes = [*self._misreadings(old, new), *self._ranges(old, new)]

    def _misreadings(self, old: PlainModel, new: PlainModel) -> Iterator[Change]:
        readings = list(_readings(new))
        self.compared.update(each for _, _, read in readings for each in read.quantization.parameters)
        before, after = _faults(list(_readings(old))), _faults(readings)
        for (node, slot), fault in after.items():
            counterpart = self._counterparts.nodes.get(node)
            if counterpart is None or before.pop(Use(counterpart, slot), None) != fault:
                yield node_change("changed", node, f"reads input {slot} {fault}")
        for (node, slot), fault in before.items():
            shown = self._counterparts.nodes.get(node, node)
            yield node_change("changed", shown, f"in the old model, it read input {slot} {fault}")

    def _ranges(self, old: PlainModel, new: PlainModel) -> Iterator[Change]:
        earlier, unseen = _writings(old), set[Value]()
        for value, scalings in _writings(new).items():
            olds = earlier.get(self._counterparts.values.get(value) if value else None, [])
            for scaling in scalings:
                (self.compared if olds else unseen).update(scaling.quantization.parameters)
                if olds and (change := _range_change(olds, scaling)):
                    yield change
        self.compared -= unseen


def _range_change(olds: list[_Scaling], new: _Scaling) -> Change | None:
    alike = [old for old in olds if old.covers_the_same(new)]
    if any(old.dtype == new.dtype or not (old.dtype and new.dtype) for old in alike):
        return None
    old = (alike or olds)[0]
    types = f"{old.dtype} → {new.dtype}" if old.dtype and new.dtype and old.dtype != new.dtype else ""
    details = [types] if types else []
    details += (f"{name}: {before} → {after}" for name, before, after in old.differences(new))
    if old.range and new.range and not alike:
        ranges = (f"[{low:.4g}, {high:.4g}]" for low, high, _ in (old.range, new.range))
        details.append(f"range: {' → '.join(ranges)}")
    return node_change("changed", new.node, "; ".join(details), types if alike else None)


def _writings(plain: PlainModel) -> dict[Value | None, list[_Scaling]]:
    """The stored scalings, by the tensor whose numbers they round."""
    found: dict[Value | None, list[_Scaling]] = defaultdict(list)
    for node in filter(roles.is_quantized, plain.model.nodes()):
        checkpoint()
        scaling = _scaling(plain, node, as_output(node))
        if scaling and not isinstance(scaling.scale, Value) and node.outputs and node.outputs[0]:
            found[plain.source(node.outputs[0])].append(scaling)
    return found


def _readings(plain: PlainModel) -> Iterator[tuple[Use, _Scaling, _Scaling]]:
    """Each use of computed integers, with how they were written and how they are read."""
    for node in filter(roles.is_quantized, plain.model.nodes()):
        checkpoint()
        for slot, value in enumerate(node.inputs):
            if value is None or (reading := as_operand(node, slot)) is None:
                continue
            origin = _origin(value, _MOVING)
            writer = origin.producer if origin.producer and origin.producer.outputs[0] is origin else None
            written = writer and _scaling(plain, writer, as_output(writer))
            # Moving the elements may have moved the axis of the scales.
            is_known = written and (origin is value or written.granularity == "tensor")
            if written and is_known and (read := _scaling(plain, node, reading, written.scale)):
                yield Use(node, slot), written, read


def _faults(readings: list[tuple[Use, _Scaling, _Scaling]]) -> dict[Use, str]:
    faults = {}
    for use, written, read in readings:
        if differences := list(read.differences(written)):
            wrong = " and ".join(f"{name} {text}" for name, text, _ in differences)
            faults[use] = f"with {wrong}; it is written with {' and '.join(each[2] for each in differences)}"
    return faults


def _scaling(
    plain: PlainModel, node: Node, quantization: Quantization | None, implied: _Numbers | None = None
) -> _Scaling | None:
    """None unless both parameters are known. Where no scale is found, it is the `implied`."""
    if quantization is None:
        return None
    scale = _numbers(plain, quantization.scale) if quantization.scale else implied
    zero_point = _numbers(plain, quantization.zero_point) if quantization.zero_point else np.zeros(1, int)
    if scale is None or zero_point is None:
        return None
    return _Scaling(node, quantization, scale, zero_point, plain.range_of(quantization))


def _numbers(plain: PlainModel, parameter: Value) -> _Numbers | None:
    origin = _origin(parameter, _COPYING)
    if origin.producer and origin.producer.is_op("DynamicQuantizeLinear"):
        return origin
    stored = plain.tensors.get(origin)
    if stored is None or stored.indices or stored.dtype not in dtypes.FLOATS | dtypes.INTEGERS:
        return None
    try:
        return stored.data.read(0, stored.size)
    except OnnxLspError:
        return None


def _origin(value: Value, operators: tuple[str, ...]) -> Value:
    def source(each: Value) -> Iterator[Value]:
        if each.producer and each.producer.is_op(*operators) and (earlier := each.producer.input(0)):
            yield earlier

    return list(reach([value], source, _FARTHEST_WRITER))[-1]


def _same(first: _Numbers, second: _Numbers) -> bool:
    if isinstance(first, Value) or isinstance(second, Value):
        return first is second
    if first.size != second.size and 1 not in (first.size, second.size):
        return False
    is_converted = first.dtype != second.dtype and first.dtype.kind not in "iu"
    tolerance = _FLOAT16_ROUNDING if is_converted else 0
    return np.allclose(first.astype(float), second.astype(float), tolerance, 0, equal_nan=True)


def _text(numbers: _Numbers) -> str:
    if isinstance(numbers, Value):
        return quote(numbers.name)
    return str(numbers[0]) if numbers.size == 1 else f"[{numbers.size:,} values]"
