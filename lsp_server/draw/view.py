"""The boxes and edges that one drawing shows."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from lsp_server.base.work import checkpoint
from lsp_server.draw.flow import Unit
from lsp_server.draw.groups import Group, Item, units_of
from lsp_server.draw.tree import Tree
from lsp_server.model.graph import Value

# Graphviz routes an edge through every rank that it passes, and that is what makes a layout slow.
_LONGEST_EDGE = 12
_LONGEST_ONLY_EDGE = 40
_MOST_RANKS_PASSED = 900
# The edges of a tensor that is read all over the graph, such as a mask, would tangle everything else.
_MANY_EDGES = 3
_LONGEST_OF_MANY = 2


@dataclass(eq=False)
class Edge:
    source: Item
    target: Item
    values: dict[Value, None] = field(default_factory=dict)
    """The tensors that it carries. It has none when only a shape is passed on."""


class View:
    def __init__(self, tree: Tree, opened: Collection[Group]) -> None:
        self.top = tree.top
        self.opened = opened
        self.boxes = list(self._visible(tree.top))
        """Producers first."""
        self.box_of: dict[Unit, Item] = {unit: box for box in self.boxes for unit in units_of(box)}
        self.edges: list[Edge] = []
        self.far_edges: defaultdict[Item, list[Edge]] = defaultdict(list)
        """For each box, the edges into it that are too long to draw. Its card names them instead."""
        self._keep_short(self._all_edges())

    def _visible(self, items: list[Item]) -> Iterator[Item]:
        for item in items:
            if isinstance(item, Group) and item in self.opened:
                yield from self._visible(item.children)
            else:
                yield item

    def _all_edges(self) -> list[Edge]:
        edges: dict[tuple[Item, Item], Edge] = {}
        for unit, target in self.box_of.items():
            checkpoint()
            for link in unit.incoming:
                source = self.box_of[link.source]
                if source is not target or link.source is target:
                    edge = edges.setdefault((source, target), Edge(source, target))
                    if link.value:
                        edge.values[link.value] = None
        return list(edges.values())

    def _keep_short(self, edges: list[Edge]) -> None:
        """Keeps the shortest edges while there is room. One that alone connects a box may be longer."""
        rank = _ranks(self.boxes, edges)
        length = {edge: abs(rank[edge.target] - rank[edge.source]) for edge in edges}
        far_reads = Counter(edge.source for edge in edges if length[edge] > _LONGEST_OF_MANY)
        room = _MOST_RANKS_PASSED
        sources: set[Item] = set()
        targets: set[Item] = set()
        kept = set()
        for edge in sorted(edges, key=length.__getitem__):
            is_only = edge.source not in sources or edge.target not in targets
            longest = _LONGEST_OF_MANY if far_reads[edge.source] >= _MANY_EDGES else _LONGEST_EDGE
            longest = _LONGEST_ONLY_EDGE if is_only else longest
            if length[edge] <= min(longest, room) or (is_only and length[edge] <= 1):
                kept.add(edge)
                sources.add(edge.source)
                targets.add(edge.target)
                room -= length[edge]
        for edge in edges:
            (self.edges if edge in kept else self.far_edges[edge.target]).append(edge)


def _ranks(boxes: list[Item], edges: list[Edge]) -> dict[Item, int]:
    """Estimates Graphviz's ranks: a box sits right above its first consumer, or else below its producers."""
    children: defaultdict[Item, list[Item]] = defaultdict(list)
    parents: defaultdict[Item, list[Item]] = defaultdict(list)
    for edge in edges:
        children[edge.source].append(edge.target)
        parents[edge.target].append(edge.source)
    rank: dict[Item, int] = {}
    for box in reversed(boxes):
        rank[box] = min((rank.get(child, 1) for child in children[box]), default=1) - 1
    for box in boxes:
        if parents[box] and not children[box]:
            rank[box] = 1 + max(rank[parent] for parent in parents[box])
    return rank
