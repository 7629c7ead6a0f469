"""The job that tells the error which a node adds from the error which it inherits.

The candidate runs first, and its values are recorded. Then each node of the reference runs on the candidate's
values of its inputs. What still differs in its output was added there.
"""

import math
from collections import ChainMap, deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lsp_server.execution.blocked_layout import blocked_in, unblocked
from lsp_server.execution.gaps import (
    FLOAT16_ROUNDING_DB,
    MASK_BELOW,
    ROUNDING_DB,
    dtype_of,
    gap_between,
    is_float,
)
from lsp_server.execution.non_finite import non_finite_in
from lsp_server.execution.recording import Recording, sample_of
from lsp_server.execution.records import AddedError, Gap
from lsp_server.execution.refitting import Refitter
from lsp_server.execution.runtime import Values
from lsp_server.execution.stepping import NodeStep, Stepper
from lsp_server.model.dtypes import FLOAT16_MOST
from lsp_server.model.graph import Node, Value
from lsp_server.model.matching import roles
from lsp_server.model.matching.pairing import match_tensors
from lsp_server.model.matching.tensors import Lead, TensorMatcher
from lsp_server.model.protos import element_count
from lsp_server.model.reading import read_model

_RELATED_DB = 10.0
"""Unrelated tensors are never this close."""
_CLOSE_DB = 20.0
_NOTICEABLE_DB = 3.0
_CLEARLY_CLOSER_DB = 6.0
_MOST_LOOKS_AHEAD = 32


class Side(NamedTuple):
    """The inputs and outputs of the two sides correspond in order. The reference's feed may be longer."""

    path: Path
    feed: Values
    outputs: list[str]


class Replayed(NamedTuple):
    error: AddedError
    is_rounding: bool
    is_firm: bool
    """Whether one node was compared with one that is surely its counterpart."""
    is_from_storing: bool
    """Whether most of it comes from the precision in which the result is kept, which its readers share."""


class Replay(NamedTuple):
    nodes: list[Replayed]
    outputs: Values
    """The candidate's, when it runs node by node."""
    failed: list[str]
    """The nodes that could not run alone."""


def replay(reference: Side, candidate: Side, scratch: Path) -> Replay:
    old, new = (Stepper(read_model(side.path), side.feed) for side in (reference, candidate))
    with Recording(new, scratch) as recording, np.errstate(all="ignore"):
        failed, blocked = [], set() if blocked_in(old.model.main) else blocked_in(new.model.main)
        unwanted = set() if roles.raw_sums(old.model.main) else roles.raw_sums(new.model.main)
        for step in new:
            failed += [step.node.label] if step.error else []
            for value in step.outputs.keys() - unwanted:
                recording.add(
                    value, unblocked(step.outputs[value]) if value in blocked else step.outputs[value]
                )
        outputs = {value.name: content for value, content in new.values.items() if value.is_output}
        inputs, ends = (
            [(old.model.main.values[a], new.model.main.values[b]) for a, b in zip(*names, strict=False)]
            for names in ((reference.feed, candidate.feed), (reference.outputs, candidate.outputs))
        )
        matcher = match_tensors(old.model, new.model, inputs, ends)
        is_healthy = not any(any(non_finite_in(content)) for content in outputs.values())
        comparer, nodes = (
            _Comparer(old, recording, matcher, dict(ends), blocked, is_healthy),
            list[Replayed](),
        )
        for step in old:
            failed += [step.node.label] if step.error else []
            nodes += comparer.compare(step)
    return Replay(nodes, outputs, failed)


class _Comparer:
    def __init__(
        self,
        stepper: Stepper,
        recording: Recording,
        matcher: TensorMatcher,
        ends: Mapping[Value, Value],
        blocked: set[Value],
        is_healthy: bool,
    ) -> None:
        self._stepper, self._recording, self._matcher, self._ends = stepper, recording, matcher, ends
        self._blocked, self._is_healthy = blocked, is_healthy
        self._refitter = Refitter(stepper)

    def compare(self, step: NodeStep) -> list[Replayed]:
        self._refitter.follow(step)
        arrays = ((value, each) for value, each in step.outputs.items() if isinstance(each, np.ndarray))
        return list(filter(None, (self._compare(value, array) for value, array in arrays)))

    def _compare(self, value: Value, wanted: NDArray[Any]) -> Replayed | None:
        """Measures a tensor against its counterpart, which then takes its place in the run."""
        lead = self._choose(value, wanted)
        if lead is None:
            return None
        nodes, counterpart = self._matcher.step_of(value), lead.copies[-1]
        found = self._real(counterpart, self._recording.read(counterpart), wanted)
        gap = self._gap(wanted, found, counterpart)
        self._matcher.pair(value, lead.copies)
        self._stepper.values[value] = found.astype(wanted.dtype, copy=False)
        is_narrow = any(self._is_float16(each) for each in _with_operands(lead.copies))
        is_rounding = gap.sqnr_db >= (FLOAT16_ROUNDING_DB if is_narrow else ROUNDING_DB)
        is_in_doubt = len(nodes) > 1 and is_float(wanted) and not (is_rounding or gap.fault)
        fit = self._refitter.fit(nodes, value, wanted, found) if is_in_doubt else None
        self._refitter.release(nodes)
        node, cause = fit or (_principal(nodes, lead.copies[0].producer), None)
        tensor = value if node is value.producer else next(roles.outputs_of([node]))
        subjects = tuple(each.subject for each in nodes)
        error = AddedError(node.subject, node.op_type, tensor.name, gap, subjects, counterpart.name, cause)
        is_from_storing = bool(gap.fault) or (
            counterpart is not lead.copies[0]
            and not is_rounding
            and self._closeness(wanted, lead.copies[0]) > gap.sqnr_db + _NOTICEABLE_DB
        )
        is_firm = len(nodes) == 1 and lead.is_convincing and lead.is_made_alike
        return Replayed(error, is_rounding, is_firm, is_from_storing)

    def _choose(self, value: Value, wanted: NDArray[Any]) -> Lead | None:
        scored = []
        for lead in self._leads(value, wanted, wanted.shape):
            scored.append((self._closeness(wanted, lead.copies[-1]), lead))
            if scored[-1][0] >= ROUNDING_DB:
                return lead
        # Where the values say little, the order of the leads stands.
        best = max((closeness for closeness, lead in scored if lead.is_convincing), default=0.0)
        enough = max(best - _NOTICEABLE_DB, _RELATED_DB)
        scored.sort(key=lambda each: (each[1].is_convincing, each[0] >= enough), reverse=True)
        for closeness, lead in scored:
            if self._is_counterpart(value, wanted, lead, closeness):
                return lead
        # Another shape is a fault only where nothing else changed. Optimizers reshape for their own ends.
        is_alone = not scored and len(self._matcher.step_of(value)) == 1
        reshaped = [lead for lead in self._leads(value, wanted) if all(lead.strength)] if is_alone else []
        end = self._ends.get(value)
        if end and self._is_of_its_kind(end, value, wanted):
            reshaped.append(Lead([end]))
        return next(iter(reshaped), None)

    def _leads(self, value: Value, wanted: NDArray[Any], shape: tuple[int, ...] | None = None) -> list[Lead]:
        def fits(new: Value) -> bool:
            entry = self._recording.entries.get(new)
            has_shape = entry is not None and shape in (None, entry.shape)
            return has_shape and self._is_of_its_kind(new, value, wanted)

        leads = self._matcher.leads(value, fits)
        if not is_float(wanted):
            return [lead._replace(copies=lead.copies[:1]) for lead in leads]
        return [lead for lead in leads if fits(lead.copies[-1])]

    def _is_counterpart(self, value: Value, wanted: NDArray[Any], lead: Lead, closeness: float) -> bool:
        readers = roles.readers_of(value)
        is_quantized = any(
            each.producer and each.producer.op_type == "QuantizeLinear" for each in lead.copies[1:]
        )
        # Quantizers give no room to the values that the next node cuts off.
        if is_quantized and readers and all(node.is_op("Relu", "Clip") for node in readers):
            return False
        is_related = lead.is_plausible and lead.shares_an_operator and closeness >= _RELATED_DB
        # This finds the way back after a wrong pair.
        is_related |= lead.is_made_alike and lead.is_read_alike and closeness >= _CLOSE_DB
        if not lead.is_convincing and not (is_related and is_float(wanted)):
            return False
        if lead.is_convincing and closeness >= _CLOSE_DB:
            return True
        needed = max(closeness + _CLEARLY_CLOSER_DB, _RELATED_DB) if lead.is_convincing else closeness
        return all(self._closeness(rival, lead.copies[-1]) <= needed for rival in self._rivals(value, wanted))

    def _rivals(self, value: Value, wanted: NDArray[Any]) -> Iterator[NDArray[Any]]:
        """Later tensors that a lead may really stand for: those of folded nodes, and of a node's twins."""
        node, ahead = value.producer, dict[Value, Any]()
        assert node is not None
        step_nodes = self._matcher.step_of(value)
        twins = [
            other
            for each in step_nodes
            for other in (each.reads[0].consumers if each.reads else ())
            if other.op_type == each.op_type and other not in step_nodes
        ]
        starts = (later for twin in twins for later in ([twin] if twin.index > node.index else twin.children))
        waiting = deque([*(each for each in starts if each.index > node.index), *roles.readers_of(value)])
        known = ChainMap(ahead, self._stepper.values)
        for _ in range(_MOST_LOOKS_AHEAD):
            if not waiting:
                return
            other = waiting.popleft()
            is_costly = bool(other.subgraphs) or (roles.is_product(other) and other not in twins)
            if is_costly or other.outputs[0] in ahead:
                continue
            if step := self._stepper.run(other, known):
                ahead |= step.outputs
                waiting += (reader for each in step.outputs for reader in roles.readers_of(each))
                yield from (a for a in step.outputs.values() if is_float(a) and a.shape == wanted.shape)
            else:
                # Once these have run, it is among their readers.
                waiting += (parent for parent in other.parents if parent.index > node.index)

    def _is_of_its_kind(self, new: Value, old: Value, wanted: NDArray[Any]) -> bool:
        if (entry := self._recording.entries.get(new)) is None:
            return False
        # The last block of channels may be padded.
        if new in self._blocked and entry.shape != wanted.shape:
            return False
        if not is_float(wanted):
            return dtype_of(entry.sample) == dtype_of(wanted)
        if is_float(entry.sample):
            return True
        # The integers belong to the reference's own quantized copy, if it has one.
        has_own_copy = any(node.op_type == "QuantizeLinear" for node in old.consumers)
        return not has_own_copy and self._recording.scaling_of(new) is not None

    def _is_float16(self, new: Value) -> bool:
        entry = self._recording.entries.get(new)
        return entry is not None and entry.sample.dtype == np.float16

    def _real(self, new: Value, array: NDArray[Any], wanted: NDArray[Any]) -> NDArray[Any]:
        if is_float(wanted) and not is_float(array) and (scaling := self._recording.scaling_of(new)):
            return np.asarray((array.astype(np.float32) - scaling[1]) * scaling[0])
        return array

    def _closeness(self, wanted: NDArray[Any], new: Value) -> float:
        entry = self._recording.entries[new]
        if entry.shape != wanted.shape:
            return -math.inf
        return self._gap(sample_of(wanted), self._real(new, entry.sample, wanted), new).sqnr_db

    def _gap(self, wanted: NDArray[Any], found: NDArray[Any], new: Value) -> Gap:
        # In float16, a mask overflows as soon as a score is added to it, and does no harm.
        is_harmless = self._is_healthy and self._is_float16(new)
        return gap_between(wanted, found, True, -FLOAT16_MOST if is_harmless else MASK_BELOW)


def _with_operands(copies: list[Value]) -> list[Value]:
    return [*copies, *(copies[0].producer.reads if copies[0].producer else ())]


def _principal(nodes: list[Node], fused: Node | None) -> Node:
    """The node that a step is known by: the one that others were folded into, or has the most weights."""

    def weight(node: Node) -> tuple[bool, bool, int]:
        stored = (value.stored for value in node.inputs if value and value.stored is not None)
        is_namesake = fused is not None and roles.family(node) == roles.family(fused)
        return (
            roles.is_product(node),
            is_namesake,
            max((element_count(each.dims) for each in stored), default=0),
        )

    heaviest = max(reversed(nodes), key=weight)
    return heaviest if weight(heaviest) > (False, False, 1) else nodes[-1]
