"""Builds a list of sizes anew from those at hand, where that takes fewer nodes than the model spends on it.

The shape engine says what each list holds, such as `[0, seq - 1, 0]`, however it was computed.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from onnx import TensorProto

from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.rewrite.drafting.draft import Draft, Tensor
from lsp_server.rewrite.passes.simplifying.sweep import Sweep
from lsp_server.shapes.types import Element

_TITLE = "computed shape"
_MOST_CANDIDATES = 8

_Elements = tuple[Element, ...]


class _ListPart(NamedTuple):
    """Some neighbouring elements: numbers, a whole list, a scalar, or those at `indices` of a list."""

    source: Value | None
    numbers: Sequence[Element] = ()
    indices: Sequence[int] = ()
    is_scalar: bool = False

    @property
    def cost(self) -> int:
        return self.is_scalar or bool(self.indices)

    def built(self, draft: Draft) -> Tensor:
        if self.source is None:
            return draft.constant(self.numbers, TensorProto.INT64)
        if self.is_scalar:
            return draft.op("Unsqueeze", self.source, axes=[0])
        return draft.op("Gather", self.source, self.indices) if self.indices else draft.tensor(self.source)


def rebuild_sizes(sweep: Sweep) -> None:
    for graph in sweep.facts.model.graphs.values():
        _Rebuilding(sweep, graph).run()


class _Rebuilding:
    """Counts the readers of every value as the drafts will leave them, so each draft surely saves a node."""

    def __init__(self, sweep: Sweep, graph: Graph) -> None:
        self._sweep = sweep
        self._places = {node: place for place, node in enumerate(graph.sorted_nodes)}
        self._elements: dict[Value, _Elements] = {}
        self._holders: defaultdict[Element, list[Value]] = defaultdict(list)
        for node in graph.sorted_nodes:
            checkpoint()
            is_free = node not in sweep.taken and not node.subgraphs
            if is_free and len(node.outputs) == 1 and (value := node.outputs[0]):
                self._note(value)
        self._readers: Counter[Value] = Counter()
        going = set(sweep.taken)
        for value in reversed(self._elements):
            self._readers[value] = len(value.returns) + sum(use.node not in going for use in value.uses)
            if value.producer and not self._readers[value]:
                going.add(value.producer)

    def _note(self, value: Value) -> None:
        kind = self._sweep.facts.type_of(value)
        if kind.dtype == TensorProto.INT64 and kind.values and None not in kind.values:
            symbolic = {each for each in kind.values if not isinstance(each, int)}
            if symbolic:
                self._elements[value] = kind.values
            for element in symbolic if self._rank(value) <= 1 else ():
                self._holders[element].append(value)

    def run(self) -> None:
        for value in reversed(self._elements):
            if self._readers[value] and self._rank(value) == 1:
                checkpoint()
                self._rebuild(value)

    def _rebuild(self, value: Value) -> None:
        node = value.producer
        assert node is not None
        best, most_saved = None, 0
        for parts in self._plans(value):
            sources = [part.source for part in parts if part.source]
            change, freed = self._released(node, sources)
            made = sum(part.cost for part in parts) + (len(parts) > 1)
            # What must keep its name takes an Identity at least.
            saved = freed - max(made, self._sweep.facts.must_keep_name(value))
            if saved > most_saved:
                best, most_saved = (parts, change), saved
        if best is None:
            return
        with self._sweep.trying(_TITLE, node):
            draft = self._sweep.draft(_TITLE, [node])
            tensors = [part.built(draft) for part in best[0]]
            draft.finish({value: draft.op("Concat", *tensors, axis=0) if len(tensors) > 1 else tensors[0]})
            self._sweep.add(draft)
            self._readers.update(best[1])

    def _released(self, node: Node, sources: list[Value]) -> tuple[Counter[Value], int]:
        """How the counts of readers change, and how many nodes go, if `sources` are read in its place."""
        change, gone = Counter(sources), [node]
        for each in gone:
            for value in filter(None, each.inputs):
                change[value] -= 1
                if value in self._elements and value.producer and self._readers[value] + change[value] == 0:
                    gone.append(value.producer)
        return change, len(gone)

    def _plans(self, value: Value) -> Iterable[list[_ListPart]]:
        elements = self._elements[value]
        for holder in self._at_hand(elements[0], value):
            if self._rank(holder) == 1 and set(elements) <= set(held := self._elements[holder]):
                yield [_ListPart(holder, indices=[held.index(element) for element in elements])]
        parts: list[_ListPart] = []
        for is_number, group in groupby(elements, lambda element: isinstance(element, int)):
            run = tuple(group)
            found = [_ListPart(None, run)] if is_number else self._parts(run, value)
            if not found:
                return
            parts += found
        yield parts

    def _parts(self, elements: _Elements, wanted: Value) -> list[_ListPart]:
        """Empty if one of them is not at hand."""
        parts: list[_ListPart] = []
        while elements:
            options = [self._longest_part(elements, each) for each in self._at_hand(elements[0], wanted)]
            if not options:
                return []
            part, length = min(options, key=lambda option: (option[0].cost, -option[1]))
            parts.append(part)
            elements = elements[length:]
        return parts

    def _longest_part(self, elements: _Elements, holder: Value) -> tuple[_ListPart, int]:
        held = self._elements[holder]
        if self._rank(holder) == 0:
            return _ListPart(holder, is_scalar=True), 1
        if elements[: len(held)] == held:
            return _ListPart(holder), len(held)
        length = next((index for index, each in enumerate(elements) if each not in held), len(elements))
        return _ListPart(holder, indices=[held.index(each) for each in elements[:length]]), length

    def _at_hand(self, element: Element, wanted: Value) -> list[Value]:
        """The first values that hold it, of those that stay and that are made before `wanted`."""
        found: list[Value] = []
        for holder in self._holders.get(element, ()):
            assert holder.producer is not None and wanted.producer is not None
            if self._places[holder.producer] >= self._places[wanted.producer]:
                break
            if self._readers[holder] and (len(found) < _MOST_CANDIDATES or len(self._elements[holder]) == 1):
                found.append(holder)
        return found

    def _rank(self, value: Value) -> int:
        return len(self._sweep.facts.type_of(value).shape or ())
