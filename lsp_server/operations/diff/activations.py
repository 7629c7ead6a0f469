"""Compares the scales and zero points of computed tensors, which have no values to compare.

Whether a scale suits the data takes a run to tell. Two things do not: that the other model has another one,
and that a node reads integers by another one than they were written with.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Node, Use, Value
from lsp_server.model.matching import roles
from lsp_server.model.matching.nodes import Counterparts
from lsp_server.model.matching.plain import PlainModel
from lsp_server.model.values.quantization import Quantization, as_operand, as_output
from lsp_server.model.values.scalings import Numbers, Scaling, origin_of, scaling_of
from lsp_server.operations.diff.changes import Change
from lsp_server.operations.diff.nodes import node_change

_MOVING = (
    *("Identity", "Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze", "Gather", "Slice", "Split"),
    *("MaxPool", "Resize", "Pad"),
)
"""Quantizers let these work on the integers, which keep their scale."""


@dataclass(frozen=True, eq=False)
class _Access:
    """How one node writes or reads integers."""

    node: Node
    quantization: Quantization
    scaling: Scaling
    range: tuple[float, float, float] | None

    @property
    def dtype(self) -> str:
        """The zero point has that of the integers."""
        point = self.scaling.zero_point
        return point.dtype.name if self.quantization.zero_point and isinstance(point, np.ndarray) else ""

    @property
    def granularity(self) -> str:
        return self.quantization.granularity

    def covers_the_same(self, other: "_Access") -> bool:
        """With another dtype, the numbers are bound to differ, but not the range that they stand for."""
        is_equal = not any(self.differences(other))
        if is_equal or not (self.dtype and other.dtype) or self.dtype == other.dtype:
            return is_equal
        if self.range is None or other.range is None:
            return True
        step = max(self.range[2], other.range[2])
        return all(abs(a - b) <= step for a, b in zip(self.range[:2], other.range[:2], strict=True))

    def differences(self, other: "_Access") -> Iterator[tuple[str, str, str]]:
        """The name of each thing that differs, with what it is here and in the other."""
        for name, own, theirs in self.scaling.mismatches(other.scaling):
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
        for value, writings in _writings(new).items():
            olds = earlier.get(self._counterparts.values.get(value) if value else None, [])
            for written in writings:
                (self.compared if olds else unseen).update(written.quantization.parameters)
                if olds and (change := _range_change(olds, written)):
                    yield change
        self.compared -= unseen


def _range_change(olds: list[_Access], new: _Access) -> Change | None:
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


def _writings(plain: PlainModel) -> dict[Value | None, list[_Access]]:
    """Those with a stored scale, by the tensor whose numbers they round."""
    found: dict[Value | None, list[_Access]] = defaultdict(list)
    for node in filter(roles.is_quantized, plain.model.nodes()):
        checkpoint()
        written = _access(plain, node, as_output(node))
        if written and not isinstance(written.scaling.scale, Value) and node.outputs and node.outputs[0]:
            found[plain.source(node.outputs[0])].append(written)
    return found


def _readings(plain: PlainModel) -> Iterator[tuple[Use, _Access, _Access]]:
    """Each use of computed integers, with how they were written and how they are read."""
    for node in filter(roles.is_quantized, plain.model.nodes()):
        checkpoint()
        for slot, value in enumerate(node.inputs):
            if value is None or (reading := as_operand(node, slot)) is None:
                continue
            origin = origin_of(value, lambda each: each.is_op(*_MOVING))
            writer = origin.producer if origin.producer and origin.producer.outputs[0] is origin else None
            written = writer and _access(plain, writer, as_output(writer))
            # Moving the elements may have moved the axis of the scales.
            is_known = written and (origin is value or written.granularity == "tensor")
            if written and is_known and (read := _access(plain, node, reading, written.scaling.scale)):
                yield Use(node, slot), written, read


def _faults(readings: list[tuple[Use, _Access, _Access]]) -> dict[Use, str]:
    faults = {}
    for use, written, read in readings:
        if differences := list(read.differences(written)):
            wrong = " and ".join(f"{name} {text}" for name, text, _ in differences)
            faults[use] = f"with {wrong}; it is written with {' and '.join(each[2] for each in differences)}"
    return faults


def _access(
    plain: PlainModel, node: Node, quantization: Quantization | None, implied: Numbers | None = None
) -> _Access | None:
    """None unless both parameters are known. Where no scale is found, it is the `implied`."""
    if quantization is None:
        return None
    scaling = scaling_of(plain.model, quantization)
    scaling = scaling if quantization.scale else scaling._replace(scale=implied)
    if scaling.scale is None or scaling.zero_point is None:
        return None
    return _Access(node, quantization, scaling, plain.range_of(quantization))


def _text(numbers: Numbers) -> str:
    if isinstance(numbers, Value):
        return quote(numbers.name)
    return str(numbers[0]) if numbers.size == 1 else f"[{numbers.size:,} values]"
