"""Draws a comparison: each card says what happened to it, and only modules with changes are open."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum

from lsp_server.base.wording import plural
from lsp_server.draw import Drawer, Drawing, DrawOptions
from lsp_server.draw.faults import callers_in, entrances
from lsp_server.draw.flow import Role, Unit
from lsp_server.draw.groups import Group, Item, nodes_of, units_of
from lsp_server.draw.measures import Measure, Reading
from lsp_server.draw.opening import groups_matching
from lsp_server.draw.palette import Palette
from lsp_server.draw.view import Edge
from lsp_server.model.graph import Node, Value
from lsp_server.operations.diff.changes import Change, Comparison
from lsp_server.operations.diff.comparison import Version, compare, document_of
from lsp_server.operations.diff.overlay import Overlay
from lsp_server.operations.diff.rendering import verdict_of
from lsp_server.operations.diff.values import MOST_SPELLED_OUT, share_text

_MOST_OPENING_BOXES = 80
_MOST_BOXES_FOR_PRECISION = 30
_MOST_DETAILS = 3


class Mark(IntEnum):
    """In the order of the palette's fills."""

    ADDED, REMOVED, CHANGED, PRECISION = range(4)

    @property
    def label(self) -> str:
        return ("+ added", "\u2212 removed", "\u0394 changed", "\u2248 precision only")[self]


_MARKS = {"added": Mark.ADDED, "removed": Mark.REMOVED}


@dataclass(frozen=True)
class Output:
    """An output of the main graph, whose card is another than that of the node which makes it."""

    name: str


Place = Node | Value | Output


@dataclass(frozen=True)
class Marks(Measure):
    changes: dict[Place, list[Change]] = field(default_factory=dict)
    inside: dict[object, list[Change]] = field(default_factory=dict)
    """For a node, the changes in its bodies and in the function that it calls."""
    ghosts: frozenset[Node | Value] = frozenset()

    @property
    def labels(self) -> Sequence[str]:
        return [mark.label for mark in Mark]

    def fills(self, palette: Palette) -> Sequence[str]:
        return palette.marks

    def is_gone(self, edge: Edge) -> bool:
        is_to_ghost = isinstance(edge.target, Unit) and edge.target.node in self.ghosts
        return is_to_ghost or (bool(edge.values) and self.ghosts.issuperset(edge.values))

    def read(self, nodes: Sequence[Node], is_module: bool = False) -> Reading | None:
        """The sidebar lists the changes themselves."""
        return None

    def read_box(self, item: Item) -> Reading | None:
        if isinstance(item, Unit):
            is_gone = (item.node or item.value) in self.ghosts
            # What an old output was made by is marked already.
            if (mark := self.mark_of(item)) is None:
                return Reading("old output", None, is_gone=True) if is_gone and not item.node else None
            details = [] if mark in (Mark.ADDED, Mark.REMOVED) else list(self._phrases(item))
            if len(details) > _MOST_DETAILS + 1:
                details[_MOST_DETAILS:] = [f"and {len(details) - _MOST_DETAILS:,} more"]
            return Reading(mark.label, mark, details, is_gone)
        counts = Counter(mark for unit in item.units if (mark := self.mark_of(unit)) is not None)
        if not counts:
            return None
        shown = sorted(counts.keys() - {Mark.PRECISION}) or [Mark.PRECISION]
        texts = [f"{counts[mark]:,} {'in ' * (mark is Mark.PRECISION)}{mark.name.lower()}" for mark in shown]
        error = max((error_of(change) for change in self.of(item) if change.precision), default=0)
        details = [f"worst error {share_text(error)}"] if error and shown == [Mark.PRECISION] else []
        return Reading(texts[0], shown[0] if len(shown) == 1 else Mark.CHANGED, [*texts[1:], *details])

    def of(self, item: Item) -> list[Change]:
        places: list[Place] = [*nodes_of(item), *filter(None, map(_port_of, units_of(item)))]
        found = (each for table in (self.changes, self.inside) for at in places for each in table.get(at, ()))
        return list({id(change): change for change in found}.values())

    def mark_of(self, unit: Unit) -> Mark | None:
        place = unit.node or _port_of(unit)
        marks = [Mark.PRECISION if change.precision else Mark.CHANGED for change in self.of(unit)]
        return min(*marks, self.mark_at(place)) if place in self.changes else min(marks, default=None)

    def mark_at(self, place: Place) -> Mark:
        return min(_mark(change, place) for change in self.changes[place])

    def _phrases(self, unit: Unit) -> Iterator[str]:
        """What a card has room for."""
        place = unit.node or _port_of(unit)
        for change in self.changes.get(place, ()) if place else ():
            error = error_of(change)
            if change.section == "weights" and change.kind != "changed":
                yield f"weight {'not compared' if change.kind == 'unknown' else change.kind}"
            elif change.kind != "changed":
                yield change.kind
            elif change.precision and change.distance and not change.distance.changed:
                yield f"{change.precision}, exact"
            elif change.precision and change.distance and not error:
                yield change.precision
            elif not error or (not change.precision and _is_spelled_out(change)):
                yield from change.detail.partition(" (read by")[0].split("; ")
            elif change.precision:
                yield f"{change.precision}, error {share_text(error)}"
            else:
                yield f"weight differs by {share_text(error)}"
        if inside := [change for change in self.inside.get(unit.node, ()) if not change.precision]:
            yield f"{plural(len(inside), 'change')} inside"


def _mark(change: Change, place: Place) -> Mark:
    if change.precision:
        return Mark.PRECISION
    is_of_a_weight = change.section == "weights" and isinstance(place, Node)
    return Mark.CHANGED if is_of_a_weight else _MARKS.get(change.kind, Mark.CHANGED)


def _is_spelled_out(change: Change) -> bool:
    return change.distance is not None and change.distance.elements <= MOST_SPELLED_OUT


def _port_of(unit: Unit) -> Value | Output | None:
    if unit.role == Role.OUTPUT and unit.value and len(unit.value.graph.path) == 1:
        return Output(unit.name)
    return None if unit.node or unit.role == Role.OUTER else unit.value


def error_of(change: Change) -> float:
    """That of a lone number, such as an epsilon, says little about the model."""
    distance = change.distance
    return (distance.relative or 0) if distance and distance.elements > 1 else 0


class ComparisonDrawer(Drawer):
    def __init__(self, old: Version, new: Version) -> None:
        self.comparison = compare(old, new)
        self.overlay = Overlay(document_of(old), document_of(new), self.comparison)
        super().__init__(self.overlay.document.require_model(), self.overlay.document.inference)
        self.places = list(self._placed(self.comparison))
        """Each change with where it is, leaving out those that concern the whole model."""
        changes: defaultdict[Place, list[Change]] = defaultdict(list)
        inside: defaultdict[object, list[Change]] = defaultdict(list)
        callers = callers_in(self.model, self.inference.target)
        for change, place in self.places:
            changes[place].append(change)
            for node in () if isinstance(place, Output) else entrances(place.graph, callers):
                inside[node].append(change)
        sides = f"{self.comparison.old.name} → {self.comparison.new.name}"
        notes = [f"{sides}: {verdict_of(self.comparison)}"]
        self.marks = Marks(
            "Change",
            {},
            str,
            notes=notes,
            changes=changes,
            inside=inside,
            ghosts=frozenset(self.overlay.originals),
        )

    def _placed(self, comparison: Comparison) -> Iterator[tuple[Change, Place]]:
        for change in comparison.changes:
            for shown in filter(None, map(self.overlay.shown, change.places)):
                is_output = change.category in ("output", "graph") and shown.graph is self.model.main
                yield change, Output(shown.name) if is_output and isinstance(shown, Value) else shown

    def needs_card(self, node: Node) -> bool:
        return any(not change.precision for change in self.marks.changes.get(node, ()))

    def draw(self, options: DrawOptions, measure: Measure | None = None) -> Drawing:
        return super().draw(self.with_opening(options), self.marks)

    def with_opening(self, options: DrawOptions) -> DrawOptions:
        """Opens the way to changes while there is room, and closes what the user has not opened."""
        tree = self.structure(options).tree
        marks = {unit: self.marks.mark_of(unit) for item in tree.top for unit in units_of(item)}
        changed = {unit for unit, mark in marks.items() if mark not in (None, Mark.PRECISION)}
        room = _MOST_OPENING_BOXES if changed else _MOST_BOXES_FOR_PRECISION
        changed = changed or {unit for unit, mark in marks.items() if mark is Mark.PRECISION}
        opened: list[Group] = []
        boxes, level = len(tree.top), tree.top
        while level:
            wanted = [
                each for each in level if isinstance(each, Group) and not changed.isdisjoint(each.units)
            ]
            boxes += sum(len(group.children) - 1 for group in wanted)
            # A level opens as a whole, so that no change seems to matter less than another.
            level = [child for group in wanted for child in group.children if boxes <= room]
            opened += wanted if level else []
        asked = [group for pattern in options.open for group in groups_matching(tree, pattern)]
        kept = {*opened, *asked, *(outer for group in asked for outer in tree.ancestors(group))}
        closed = (name for name, group in tree.groups.items() if group not in kept)
        return replace(
            options,
            open=tuple(dict.fromkeys([*(each.name for each in opened if each not in asked), *options.open])),
            close=tuple(dict.fromkeys([*options.close, *closed])),
        )
