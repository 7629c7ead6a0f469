"""Finds which node of the new graph is which of the old, in time linear in their size.

Exporters renumber names, so names only break ties. Matching starts from nodes that are beyond doubt, and
spreads along the edges. When it gets stuck it takes the next weaker evidence and spreads again.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.matching.roles import plain_name
from lsp_server.model.matching.traits import Traits

_Key = Callable[[Traits, Node], Hashable]
"""Nodes with equal keys may be the same node. None means that the key says nothing about the node."""
_Group = tuple[list[Node], list[Node]]
"""Candidates from the old graph and from the new."""

_CERTAIN: tuple[_Key, ...] = (
    lambda traits, node: (traits.above[node], traits.below[node]),
    lambda traits, node: traits.content[node] if traits.has_parameters(node) else None,
)
_LIKELY: tuple[_Key, ...] = (
    lambda traits, node: traits.above[node],
    lambda traits, node: traits.below[node],
)
_TIE_BREAKERS: tuple[_Key, ...] = (
    lambda traits, node: traits.content[node],
    lambda traits, node: traits.below[node],
    lambda traits, node: tuple(plain_name(value.name) for value in traits.weights_of(node)) or None,
    lambda traits, node: traits.outline[node],
    lambda traits, node: plain_name(node.subject),
)
_LAST_RESORTS: tuple[_Key, ...] = (
    lambda traits, node: traits.outline[node] if traits.has_parameters(node) else None,
    lambda traits, node: (
        (traits.operator[node], plain_name(node.subject)) if traits.has_parameters(node) else None
    ),
)


class Counterparts:
    """The nodes and computed values of two models that correspond, in both directions."""

    def __init__(self) -> None:
        self.nodes: dict[Node, Node] = {}
        self.values: dict[Value, Value] = {}
        self.graphs: dict[Graph, Graph] = {}
        """From the old model to the new only."""


class NodeMatcher:
    """Matches one pair of graphs, and goes on from the pairs that it is given."""

    def __init__(self, old: Traits, new: Traits, counterparts: Counterparts) -> None:
        self._sides = (old, new)
        self._nodes = counterparts.nodes
        self._values = counterparts.values
        self._waiting: dict[Node, int] = {}
        """For each node, how many of its computed inputs have no counterpart yet."""
        self._ready: _Group = ([], [])
        # These hold the leads that are still to be followed, from the most reliable to the least.
        self._operands: deque[tuple[Value | None, Value | None]] = deque()
        self._results: deque[tuple[Value, Value]] = deque()
        self._ties: deque[_Group] = deque()

    def run(
        self, inputs: Iterable[tuple[Value, Value]], outputs: Iterable[tuple[Value | None, Value | None]]
    ) -> None:
        for traits, ready in zip(self._sides, self._ready, strict=True):
            for node in traits.nodes:
                self._waiting[node] = sum(self._is_pending(traits, value) for value in traits.inputs[node])
                if not self._waiting[node]:
                    ready.append(node)
        for old, new in inputs:
            if old not in self._values:
                self._pair_values(old, new)
        for node in self._sides[0].nodes:
            if self._nodes.get(node) in self._waiting:
                self._follow_operands(node, self._nodes[node])
        self._operands.extend(outputs)
        everything = (self._sides[0].nodes, self._sides[1].nodes)
        for keys in (_CERTAIN, _LIKELY):
            self._pair_unique(everything, keys)
            self._spread()
        for key in (*_LAST_RESORTS, self._unmatched_neighbourhood):
            for olds, news in self._groups(everything, key):
                self._pair_in_order(olds, news)

    def _unmatched_neighbourhood(self, traits: Traits, node: Node) -> Hashable:
        """Finds a stretch that lies between two changes. One node alone is too weak a likeness."""
        parents = tuple(traits.outline[parent] for parent in self._unmatched(traits.parents(node)))
        return (traits.outline[node], parents) if parents else None

    def _pair_in_order(self, olds: list[Node], news: list[Node]) -> None:
        free = (node for node in news if node not in self._nodes)
        for old in olds:
            if old not in self._nodes and (new := next(free, None)):
                self._pair(old, new)
                self._spread()

    def _spread(self) -> None:
        while True:
            checkpoint()
            if any(self._ready):
                ready, self._ready = self._ready, ([], [])
                self._settle(ready, self._computation)
            elif self._operands:
                self._follow_up(*self._operands.popleft())
            elif self._results:
                self._follow_down(*self._results.popleft())
            elif self._ties:
                for old, new in zip(*map(self._unmatched, self._ties.popleft()), strict=False):
                    self._pair(old, new)
            else:
                return

    def _computation(self, traits: Traits, node: Node) -> Hashable:
        """Equal for nodes that apply one operator to corresponding values."""
        operands = [None if value in traits.plain.tensors else value for value in traits.inputs[node]]
        if traits is self._sides[1]:
            operands = [value and self._values.get(value) for value in operands]
        return traits.operator[node], *filter(None, operands)

    def _follow_up(self, old: Value | None, new: Value | None) -> None:
        before, after = old and old.producer, new and new.producer
        if not (before and after and self._is_free(before, after)):
            return
        if self._sides[0].operator[before] == self._sides[1].operator[after]:
            self._pair(before, after)

    def _follow_down(self, old: Value, new: Value) -> None:
        readers = self._sides[0].consumers(old), self._sides[1].consumers(new)
        self._settle(readers, lambda traits, node: traits.outline[node])

    def _settle(self, candidates: _Group, key: _Key) -> None:
        for group in self._groups(candidates, key):
            self._pair_unique(group, _TIE_BREAKERS if len(group[0]) + len(group[1]) > 2 else ())
            olds, news = map(self._unmatched, group)
            if len(olds) == len(news) == 1:
                self._pair(olds[0], news[0])
            elif olds and news:
                self._ties.append((olds, news))

    def _pair_unique(self, candidates: _Group, keys: Sequence[_Key]) -> None:
        for key in keys:
            for olds, news in self._groups(candidates, key):
                if len(olds) == len(news) == 1:
                    self._pair(olds[0], news[0])

    def _groups(self, candidates: _Group, key: _Key) -> Iterator[_Group]:
        groups: dict[Hashable, _Group] = defaultdict(lambda: ([], []))
        for side, traits in enumerate(self._sides):
            for node in self._unmatched(candidates[side]):
                checkpoint()
                if (found := key(traits, node)) is not None:
                    groups[found][side].append(node)
        return (group for group in groups.values() if all(group))

    def _pair(self, old: Node, new: Node) -> None:
        checkpoint()
        self._nodes[old], self._nodes[new] = new, old
        self._follow_operands(old, new)
        for before, after in zip(old.outputs, new.outputs, strict=False):
            if before and after:
                self._pair_values(before, after)

    def _follow_operands(self, old: Node, new: Node) -> None:
        self._operands.extend(zip(self._sides[0].inputs[old], self._sides[1].inputs[new], strict=False))

    def _pair_values(self, old: Value, new: Value) -> None:
        self._values[old], self._values[new] = new, old
        self._results.append((old, new))
        for value, traits, ready in zip((old, new), self._sides, self._ready, strict=True):
            for node, _ in traits.uses[value]:
                self._waiting[node] -= 1
                if not self._waiting[node]:
                    ready.append(node)

    def _is_pending(self, traits: Traits, value: Value | None) -> bool:
        return value is not None and value not in traits.plain.tensors and value not in self._values

    def _is_free(self, *nodes: Node) -> bool:
        """Whether they belong to these two graphs and have no counterpart yet."""
        return all(node in self._waiting and node not in self._nodes for node in nodes)

    def _unmatched(self, nodes: list[Node]) -> list[Node]:
        return [node for node in nodes if node in self._waiting and node not in self._nodes]
