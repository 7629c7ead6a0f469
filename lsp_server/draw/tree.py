"""Nests the units of a graph: in the exporter's modules, in recognised blocks, and in stacks of layers."""

import re
from collections import Counter, defaultdict
from itertools import groupby

from lsp_server.base.work import checkpoint
from lsp_server.draw.flow import Flow, Role, Unit
from lsp_server.draw.groups import Group, GroupKind, Item, Repetition, units_in, units_of, unnumbered
from lsp_server.draw.meaning.parts import MINOR, Block, Job, Parts
from lsp_server.draw.meaning.placing import gathered
from lsp_server.draw.meaning.repeats import BoxRow, RowBox, numbered_owners
from lsp_server.draw.meaning.stretches import stretches_in
from lsp_server.draw.runs import cut_at_narrows, runs_by_label
from lsp_server.draw.scopes import Scope, adopt_fused, common_scope, scopes_of

_MOST_CHILDREN = 200
_SHORTEST_SECTION = 120
_MOST_SECTIONS = 64
_MOST_LOOSE_ENDS = 12
_MOST_LOOSE_ENDS_OF_AN_OVERVIEW = 4
_FEWEST_BESIDE_A_BLOCK = 4
_FEWEST_TO_STACK = 12
_MOST_STEPS_OF_A_LAYER = 8
_SHORTEST_INTERLUDE = 6


class Tree:
    """Whichever of its groups are closed, the boxes that remain form no cycle that the graph lacks."""

    def __init__(self, flow: Flow, parts: Parts, is_small: bool) -> None:
        self.is_small = is_small
        """Whether it is drawn whole at first, and not as an overview."""
        self.groups: dict[str, Group] = {}
        self.parent_of: dict[Item, Group] = {}
        self._parts = parts
        self._name_counts: Counter[str] = Counter()
        self._layer_counts: Counter[str] = Counter()
        self._most_loose_ends = _MOST_LOOSE_ENDS if is_small else _MOST_LOOSE_ENDS_OF_AN_OVERVIEW
        self._scopes = scopes_of(flow.nodes)
        depth = len(self._shared_scope(flow.nodes))
        adopt_fused(self._scopes)
        self.top: list[Item] = [
            *self._bundled([unit for unit in flow.inputs if unit.role != Role.WEIGHT], "inputs"),
            *self._bundled([unit for unit in flow.inputs if unit.role == Role.WEIGHT], "weights"),
            *self._split(flow.nodes, depth, None),
            *self._bundled(flow.outputs, "outputs"),
        ]

    def ancestors(self, item: Item) -> list[Group]:
        """The groups around an item, outermost first."""
        parent = self.parent_of.get(item)
        return [*self.ancestors(parent), parent] if parent else []

    def _add(self, kind: GroupKind, name: str, title: str, units: list[Unit]) -> Group:
        self._name_counts[name] += 1
        if (count := self._name_counts[name]) > 1:
            name = f"{name}#{count}"
            title += f" ({count})" if kind == GroupKind.MODULE else ""
        group = self.groups[name] = Group(kind, name, title, units, self._parts)
        return group

    def _fill(self, group: Group, children: list[Item]) -> Group:
        group.children = self._sectioned(children, group.name)
        self.parent_of.update(dict.fromkeys(group.children, group))
        return group

    def _shared_scope(self, units: list[Unit]) -> Scope:
        return common_scope([self._scopes[unit] for unit in units])

    def _split(self, units: list[Unit], depth: int, owner: Group | None) -> list[Item]:
        """The children of the graph, or of a module whose scope has `depth` parts."""
        numbers: dict[object, int] = {}
        labels = {
            unit: numbers.setdefault(self._scopes[unit][depth : depth + 1] or unit, len(numbers))
            for unit in units
        }
        name = owner.name if owner else ""
        items = [self._module(run, depth) if len(run) > 1 else run[0] for run in runs_by_label(labels)]
        blocks = dict.fromkeys(self._parts.block_of.get(item) for item in items if isinstance(item, Unit))
        # A block that is nearly all of a module would be one more box to open, and tell nothing new.
        largest = len(items) - (_FEWEST_BESIDE_A_BLOCK if owner else 1)
        items = self._in_blocks(items, list(filter(None, blocks)), name, largest)
        items = self._stacked(items, name)
        # A stack that is all there is needs no box of its own.
        if len(items) == 1 and isinstance(stack := items[0], Group) and stack.kind == GroupKind.STACK:
            items = self.groups.pop(stack.name).children
            for item in items:
                del self.parent_of[item]
            if owner:
                owner.repetition = stack.repetition
        items = self._with_stretches(self._with_interludes(items, len(units), name), name)
        return self._sectioned(items, name)

    def _with_stretches(self, items: list[Item], name: str) -> list[Item]:
        shortened: list[Item] = []
        taken = 0
        for title, stretch in reversed(list(stretches_in(items, self._parts))):
            shortened += [*items[taken : stretch.start], self._titled_section(items[stretch], name, title)]
            taken = stretch.stop
        return [*shortened, *items[taken:]]

    def _titled_section(self, items: list[Item], name: str, title: str) -> Group:
        return self._fill(
            self._add(GroupKind.SECTION, _within(name, _slug(title)), title, units_in(items)), items
        )

    def _with_interludes(self, items: list[Item], unit_count: int, name: str) -> list[Item]:
        """Gathers what a module computes itself between its modules, if that is a minor part of it."""
        if not any(isinstance(item, Group) and item.kind == GroupKind.MODULE for item in items):
            return items
        runs = [list(run) for _, run in groupby(items, key=self._is_minor)]
        result: list[Item] = []
        for before, run, after in zip([[], *runs], runs, [*runs[1:], []], strict=False):
            is_fit = _SHORTEST_INTERLUDE <= len(run) <= unit_count // 3 and self._is_minor(run[0])
            if is_fit and (title := _interlude_title(before[-1:], after[:1])):
                result.append(self._titled_section(run, name, title))
            else:
                result += run
        return result

    def _is_minor(self, item: Item) -> bool:
        return isinstance(item, Unit) and not item.weights and item not in self._parts.block_of

    def _module(self, units: list[Unit], depth: int) -> Group:
        checkpoint()
        # A module whose only content is another module shares its box.
        scope = self._shared_scope(units)
        group = self._add(GroupKind.MODULE, "/".join(scope), "/".join(scope[depth:]), units)
        return self._fill(group, self._split(units, len(scope), group))

    def _in_blocks(self, items: list[Item], blocks: list[Block], name: str, largest: int) -> list[Item]:
        """A block gets a box where it cuts across no module."""
        row = gathered(items, blocks, largest) if blocks else items
        return [self._block(each, name) if isinstance(each, Block) else each for each in row]

    def _block(self, block: Block, name: str) -> Group:
        checkpoint()
        group = self._add(
            GroupKind.BLOCK, _within(name, _slug(block.step.title)), block.step.title, block.units
        )
        group.block = block
        return self._fill(
            group, self._in_blocks(list(block.units), block.inner, group.name, len(block.units))
        )

    def _stacked(self, items: list[Item], name: str) -> list[Item]:
        if len(items) < _FEWEST_TO_STACK and all(isinstance(item, Unit) for item in items):
            return items
        boxes = list(map(self._row_box, items))
        stacked: list[Item] = []
        taken = 0
        for repeat in BoxRow(boxes).repeats():
            places = [*repeat.shared, *(place for layer in repeat.layers for place in layer)]
            stacked += [*items[taken : min(places)], *(items[place] for place in repeat.shared)]
            layers = [[items[place] for place in layer] for layer in repeat.layers]
            main = [[items[at] for at in layer if boxes[at].signature is not None] for layer in repeat.layers]
            stacked.append(self._stack(layers, main, name))
            taken = max(places) + 1
        return [*stacked, *items[taken:]]

    def _row_box(self, item: Item) -> RowBox:
        checkpoint()
        units = units_of(item)
        job = self._parts.job(units[0]) if isinstance(item, Unit) or item.block else Job.OTHER
        if job is Job.SUPPLY or job in MINOR or (isinstance(item, Unit) and self._parts.jobs[item] in MINOR):
            return RowBox(units, None, False)
        size = sum(size for unit in units for size in unit.weights.values())
        if isinstance(item, Unit):
            signature: object = item.node and item.node.op_type
        else:
            signature = unnumbered(item.title), tuple(item.steps) or frozenset(item.operators.items())
        return RowBox(units, (signature, size), job in (Job.ACTIVATION, Job.NORMALIZATION))

    def _stack(self, layers: list[list[Item]], main: list[list[Item]], name: str) -> Group:
        """`main` is each layer without its glue. If that is one box, the layer needs no other."""
        boxes = [item for each in main for item in each if len(each) == 1 and isinstance(item, Group)]
        children = [item for layer in layers for item in layer]
        if not boxes:
            boxes = self._layers(layers, name)
            children = list(boxes)
        repetition = Repetition(len(boxes), _layer_noun(boxes[0]), boxes[0])
        span = f"{boxes[0].name}..{boxes[-1].name.rpartition('/')[2]}"
        stack = self._add(GroupKind.STACK, span, repetition.title, units_in(children))
        stack.repetition = repetition
        return self._fill(stack, children)

    def _layers(self, layers: list[list[Item]], name: str) -> list[Group]:
        """They take the names of their weights, where those tell all of them apart."""
        members = list(map(units_in, layers))
        owners = list(map(numbered_owners, members))
        titles = [".".join(*found) for found in owners if len(found) == 1]
        if len(set(titles)) < len(layers):
            titles = [f"layer {self._layer_counts[name] + at + 1}" for at in range(len(layers))]
            self._layer_counts[name] += len(layers)
        groups = []
        for layer, units, title in zip(layers, members, titles, strict=True):
            checkpoint()
            group = self._add(GroupKind.LAYER, _within(name, title.replace(" ", "-")), title, units)
            groups.append(self._fill(group, self._stacked(layer, group.name)))
        return groups

    def _sectioned(self, items: list[Item], name: str, most: int = _MOST_CHILDREN) -> list[Item]:
        """The last resort, where there are too many to lay out."""
        if len(items) <= most:
            return items
        size = max(min(most, _SHORTEST_SECTION), len(items) // min(most, _MOST_SECTIONS))
        stretches = cut_at_narrows(list(map(units_of, items)), size)
        return [
            self._section(items[stretch], _within(name, f"part{at}"), f"Part {at} of {len(stretches)}")
            for at, stretch in enumerate(stretches, 1)
        ]

    def _section(self, items: list[Item], name: str, title: str) -> Group:
        units = units_in(items)
        titles = [item.title if isinstance(item, Group) else "" if item.node else item.name for item in items]
        if titles[0] != titles[-1] and all(titles):
            title = f"{titles[0]} … {titles[-1]}"
        kind = GroupKind.SECTION if units[0].node else GroupKind.BUNDLE
        return self._fill(self._add(kind, name, title, units), items)

    def _bundled(self, units: list[Unit], name: str) -> list[Item]:
        """Bundles the likes of "past.0.key" and "past.1.key", where there are too many to show."""
        if len(units) <= self._most_loose_ends:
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
            items.append(self._fill(group, list(members)))
        return self._sectioned(items, name, _MOST_LOOSE_ENDS)


def _within(outer: str, name: str) -> str:
    return f"{outer}/{name}" if outer else name


def _slug(title: str) -> str:
    return re.sub(r"[^\w.]+", "-", title.lower())


def _interlude_title(before: list[Item], after: list[Item]) -> str:
    """Empty unless its neighbours are modules, whose borders mean something."""
    named = (GroupKind.MODULE, GroupKind.STACK)
    titles = [each.title for each in before + after if isinstance(each, Group) and each.kind in named]
    if len(titles) < len(before + after):
        return ""
    return f"{'Between' if len(titles) > 1 else 'After' if before else 'Before'} {' and '.join(titles)}"


def _layer_noun(layer: Group) -> str:
    titles = {step.title for step in layer.steps}
    if titles >= {"Attention", "Feed-forward"} and len(layer.steps) <= _MOST_STEPS_OF_A_LAYER:
        return "Transformer layer"
    return unnumbered(layer.title) or "layer"
