"""The tree of boxes that open and close: modules, sections of long modules, and bundles of inputs."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import StrEnum

from lsp_server.base.caching import lazy
from lsp_server.base.work import checkpoint
from lsp_server.draw.flow import Flow, Role, Unit
from lsp_server.draw.folding import is_weight, stored_origin, stored_size
from lsp_server.draw.runs import cut_at_narrows, runs_by_label
from lsp_server.model.graph import Node, Value
from lsp_server.model.modules import module_path

_MOST_CHILDREN = 160
_SECTIONS_OF_A_GRAPH = 64
_SECTIONS_OF_A_MODULE = 32
_SHORTEST_SECTION_OF_A_MODULE = 16
_MOST_LOOSE_ENDS = 12
_DEEPEST_MODULE = 12

_Scope = tuple[str, ...]


class GroupKind(StrEnum):
    MODULE = "module"
    SECTION = "section"
    """A stretch of a graph or module that has too many parts to show at once."""
    BUNDLE = "bundle"
    """Inputs, outputs or unused weights."""


@dataclass(eq=False)
class Group:
    kind: GroupKind
    name: str
    """Unique in its graph, such as "encoder/layer.0"."""
    title: str
    """Empty for a section, which is known by its content."""
    units: list[Unit]
    children: list[Item] = field(default_factory=list)

    @lazy
    def pattern(self) -> str:
        """What the names of repeated layers have in common."""
        return re.sub(r"[._#]?\d+", "", self.name)

    @lazy
    def node_count(self) -> int:
        return sum(1 + len(unit.folded) for unit in self.units if unit.node)

    @lazy
    def operators(self) -> Counter[str]:
        return Counter(unit.node.op_type for unit in self.units if unit.node)

    @lazy
    def parameter_count(self) -> int:
        return sum(map(stored_size, {weight for unit in self.units for weight in _weights_of(unit)}))


Item = Group | Unit


def units_of(item: Item) -> list[Unit]:
    return item.units if isinstance(item, Group) else [item]


def nodes_of(item: Item) -> list[Node]:
    """All that a box stands for. A card's own node comes first."""
    return [node for unit in units_of(item) if unit.node for node in (unit.node, *unit.folded)]


def _weights_of(unit: Unit) -> list[Value]:
    checkpoint()
    origins = map(stored_origin, unit.node.reads if unit.node else filter(None, [unit.value]))
    return [origin for origin in origins if origin and is_weight(origin)]


class Tree:
    """Whichever of its groups are closed, the boxes that remain form no cycle that the graph lacks."""

    def __init__(self, flow: Flow) -> None:
        self.groups: dict[str, Group] = {}
        self.parent_of: dict[Item, Group] = {}
        self._name_counts: Counter[str] = Counter()
        self._scopes = _scopes_of(flow.nodes)
        self._unit_count = len(flow.nodes)
        self.top: list[Item] = [
            *self._bundled([unit for unit in flow.inputs if unit.role != Role.WEIGHT], "inputs"),
            *self._bundled([unit for unit in flow.inputs if unit.role == Role.WEIGHT], "weights"),
            *self._split(flow.nodes, len(self._shared_scope(flow.nodes)), ""),
            *self._bundled(flow.outputs, "outputs"),
        ]

    def ancestors(self, item: Item) -> list[Group]:
        """The groups around an item, outermost first."""
        parent = self.parent_of.get(item)
        return [*self.ancestors(parent), parent] if parent else []

    def _add(self, kind: GroupKind, name: str, title: str, units: list[Unit]) -> Group:
        self._name_counts[name] += 1
        if (count := self._name_counts[name]) > 1:
            name, title = f"{name}#{count}", title and f"{title} ({count})"
        group = self.groups[name] = Group(kind, name, title, units)
        return group

    def _fill(self, group: Group, children: list[Item]) -> Group:
        group.children = children
        self.parent_of.update(dict.fromkeys(children, group))
        return group

    def _shared_scope(self, units: list[Unit]) -> _Scope:
        return _common([self._scopes[unit] for unit in units])

    def _split(self, units: list[Unit], depth: int, name: str) -> list[Item]:
        """The children of a module whose scope has `depth` parts."""
        numbers: dict[object, int] = {}
        labels = {
            unit: numbers.setdefault(self._scopes[unit][depth : depth + 1] or unit, len(numbers))
            for unit in units
        }
        runs = runs_by_label(labels)
        return self._sectioned([self._module(run, depth) if len(run) > 1 else run[0] for run in runs], name)

    def _module(self, units: list[Unit], depth: int) -> Group:
        checkpoint()
        # A module whose only content is another module shares its box.
        scope = self._shared_scope(units)
        group = self._add(GroupKind.MODULE, "/".join(scope), "/".join(scope[depth:]), units)
        return self._fill(group, self._split(units, len(scope), group.name))

    def _sectioned(self, items: list[Item], name: str, most: int = _MOST_CHILDREN) -> list[Item]:
        if len(items) <= most:
            return items
        members = list(map(units_of, items))
        if members[0][0].node and 2 * sum(map(len, members)) > self._unit_count:
            size = max(4, len(items) // _SECTIONS_OF_A_GRAPH)
        else:
            size = max(
                min(most, _SHORTEST_SECTION_OF_A_MODULE), len(items) // min(most, _SECTIONS_OF_A_MODULE)
            )
        starts = [isinstance(item, Group) or bool(_weights_of(item)) for item in items]
        return [
            self._section(items[stretch], f"{name}/part{number}".removeprefix("/"))
            for number, stretch in enumerate(cut_at_narrows(members, size, starts), 1)
        ]

    def _section(self, items: list[Item], name: str) -> Group:
        units = [unit for item in items for unit in units_of(item)]
        titles = [item.title if isinstance(item, Group) else "" if item.node else item.name for item in items]
        titles = list(filter(None, titles))
        title = f"{titles[0]} … {titles[-1]}" if 2 * len(titles) > len(items) else ""
        group = self._add(GroupKind.SECTION if units[0].node else GroupKind.BUNDLE, name, title, units)
        return self._fill(group, self._sectioned(items, group.name))

    def _bundled(self, units: list[Unit], name: str) -> list[Item]:
        """Bundles the likes of "past.0.key" and "past.1.key", where there are too many to show."""
        if len(units) <= _MOST_LOOSE_ENDS:
            return list(units)
        alike: defaultdict[str, list[Unit]] = defaultdict(list)
        for unit in units:
            alike[re.sub(r"\d+", "*", unit.name)].append(unit)
        items: list[Item] = []
        for pattern, members in alike.items():
            if len(members) == 1:
                items += members
                continue
            group = self._add(GroupKind.BUNDLE, f"{name}/{pattern}", pattern, members)
            items.append(self._fill(group, self._sectioned(list(members), group.name)))
        return self._sectioned(items, name, _MOST_LOOSE_ENDS)


def _scopes_of(units: list[Unit]) -> dict[Unit, _Scope]:
    """Each node's module. A node that a later tool put between two nodes of one module joins that module."""
    scopes = {}
    for unit in units:
        checkpoint()
        scopes[unit] = module_path(unit.node)[:_DEEPEST_MODULE] if unit.node else ()
    strays = [unit for unit in units if not scopes[unit] and not unit.name.startswith("/")]
    if len(strays) == len(units):
        return scopes
    above, below = dict(scopes), dict(scopes)
    for unit in strays:
        checkpoint()
        above[unit] = _common([above[link.source] for link in unit.incoming if link.source in above])
    for unit in reversed(strays):
        checkpoint()
        below[unit] = _common([below.get(link.target, ()) for link in unit.outgoing])
        is_first = not any(link.source in above for link in unit.incoming)
        scopes[unit] = below[unit] if is_first else _common([above[unit], below[unit]])
    return scopes


def _common(scopes: list[_Scope]) -> _Scope:
    first, last = min(scopes, default=()), max(scopes, default=())
    length = next((at for at, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), len(first))
    return first[:length]
