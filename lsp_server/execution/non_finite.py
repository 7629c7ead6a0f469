"""Follows NaN and infinity through a run, back to the node where they start.

Healthy models hold infinities too: a mask is often a constant of minus infinity, or the logarithm of 0.
"""

from typing import Any, NamedTuple

import numpy as np

from lsp_server.base.wording import listed, plural, quote
from lsp_server.execution.gaps import is_float, type_text
from lsp_server.execution.records import Origin
from lsp_server.execution.stepping import NodeStep
from lsp_server.model.graph import Node, Value


class Counts(NamedTuple):
    nans: int = 0
    infinities: int = 0

    def __str__(self) -> str:
        parts = (self.nans and f"{self.nans:,} NaN", self.infinities and f"{self.infinities:,} Inf")
        return " and ".join(part for part in parts if part)


class _Start(NamedTuple):
    order: int
    origin: Origin


def non_finite_in(value: Any) -> Counts:
    if isinstance(value, list):
        return Counts(*map(sum, zip(*map(non_finite_in, value), strict=True)))
    if not is_float(value) or (is_finite := np.isfinite(value)).all():
        return Counts()
    nans = int(np.count_nonzero(np.isnan(value)))
    return Counts(nans, value.size - int(np.count_nonzero(is_finite)) - nans)


class NonFiniteTrail:
    def __init__(self) -> None:
        self._computed: set[Value] = set()
        """Those that depend on the values of an input."""
        self._nans: dict[Value, _Start] = {}
        self._infinities: dict[Value, _Start] = {}
        """Only those that do not come from a constant."""

    def origin_of(self, outputs: list[Value]) -> Origin | None:
        for starts in (self._nans, self._infinities):
            if found := [starts[value] for value in outputs if value in starts]:
                return min(found).origin
        return None

    def follow(self, step: NodeStep) -> None:
        node = step.node
        is_computed = not node.is_op("Shape", "Size") and any(map(self._is_computed, step.inputs))
        self._computed.update(step.outputs if is_computed else ())
        for value, content in step.outputs.items():
            if not any(counts := non_finite_in(content)):
                continue
            given = {each: non_finite_in(array) for each, array in step.inputs.items()}
            nans, infinities = (
                [starts[each] for each in given if each in starts]
                for starts in (self._nans, self._infinities)
            )
            is_constant = not is_computed or any(
                found.infinities and not (each.is_input and each.stored is None)
                for each, found in given.items()
            )
            own = _Start(len(self._nans) + len(self._infinities), _origin(step, value, counts, given))
            if counts.nans:
                is_read = any(found.nans for found in given.values())
                self._nans[value] = min(nans or ([] if is_read else infinities) or [own])
            if counts.infinities and (infinities or not is_constant):
                self._infinities[value] = min(infinities or [own])

    def _is_computed(self, value: Value) -> bool:
        return value in self._computed or (value.is_input and value.stored is None)


def _origin(step: NodeStep, value: Value, counts: Counts, given: dict[Value, Counts]) -> Origin:
    node, content = step.node, step.outputs[value]
    size = f" among {plural(content.size, 'value')}" if is_float(content) else ""
    sources = [_described(each, array, given[each]) for each, array in step.inputs.items()]
    message = f"{node.label} makes {counts}{size} of {quote(value.name)}{_from(node, sources)}"
    return Origin(node.subject, value.name, message)


def _from(node: Node, sources: list[str]) -> str:
    return f", from {listed(sources, 4)}" if sources and not node.subgraphs else ""


def _described(value: Value, content: Any, counts: Counts) -> str:
    name = quote(value.name)
    if any(counts):
        kind = "the stored " if value.stored is not None else "the input " if value.is_input else ""
        return f"{kind}{name} (which holds {counts})"
    if not is_float(content) or not content.size:
        return f"{name} {type_text(content)}"
    lowest, highest = (f"{float(end):.4g}" for end in (content.min(), content.max()))
    return f"{name} ({lowest if lowest == highest else f'{lowest} to {highest}'})"
