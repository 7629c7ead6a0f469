"""The panel's queries on a drawn comparison. They are those of a model, with the changes added."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from lsp_server.base import markdown
from lsp_server.base.wording import printable
from lsp_server.draw import DrawOptions
from lsp_server.draw.groups import Group
from lsp_server.draw.measures import Measure
from lsp_server.draw.palette import PALETTES
from lsp_server.ide.cards.parts import stack
from lsp_server.ide.preview import navigation
from lsp_server.ide.preview.details import details_of
from lsp_server.ide.preview.links import link_to
from lsp_server.ide.preview.records import (
    ColourChoice,
    Details,
    GraphView,
    Legend,
    Link,
    Row,
    Selectable,
    Swatch,
    ViewRequest,
)
from lsp_server.ide.preview.session import Preview
from lsp_server.ide.preview.targets import subject_of, target_of, target_of_item
from lsp_server.ide.preview.views import graph_view, still_valid
from lsp_server.ide.viewer.addresses import Address
from lsp_server.model.graph import Node, Value
from lsp_server.operations.diff import Change, rendering
from lsp_server.operations.diff.comparison import Version, document_of
from lsp_server.operations.diff.history import Revision
from lsp_server.operations.diff.marks import ComparisonDrawer, Mark, Output, Place, error_of
from lsp_server.operations.diff.values import share_text
from lsp_server.operations.drawing import drawer_of
from lsp_server.workspace.snapshot import Snapshot

_FIRST_STEPS = 1000
_MOST_LISTED = 12


class _Marked(Preview):
    def has_measure(self, options: DrawOptions) -> bool:
        return True

    def measure(self, options: DrawOptions) -> Measure | None:
        assert isinstance(self.drawer, ComparisonDrawer)
        return self.drawer.marks


class Compared:
    """Making one reads all the weights of both models."""

    def __init__(self, old: Version, new: Version) -> None:
        self.new = document_of(new)
        self._is_on_disk = not isinstance(new, Revision)
        self.drawer = ComparisonDrawer(old, new)
        self.preview: Preview = _Marked(self.drawer.overlay.document, self.drawer)
        self._old = Preview(document_of(old), drawer_of(document_of(old)))
        self._steps = self._ordered_steps()

    def view(self, request: ViewRequest) -> GraphView:
        view, comparison = graph_view(self.preview, request), self.drawer.comparison
        fills = self.drawer.marks.fills(PALETTES[view.options.theme])
        legend = Legend(
            "Changes",
            [Swatch(mark.label, fills[mark]) for mark in Mark],
            [rendering.verdict_of(comparison)],
            [
                replace(link, colour=fills[mark])
                for link, mark in self._steps[: max(_FIRST_STEPS, request.ranked)]
            ],
            len(self._steps),
        )
        first, *others = view.breadcrumbs
        first = replace(first, label=printable(f"{comparison.old.name} → {comparison.new.name}"))
        start = self._first_changed_boxes(view) or view.start
        return replace(
            view,
            legend=legend,
            colourings=[ColourChoice("Changes", "operator", None)],
            breadcrumbs=[first, *others],
            start=start,
        )

    def _first_changed_boxes(self, view: GraphView) -> list[str]:
        """The camera starts on these."""
        if not self._steps or self._steps[0][1] is Mark.PRECISION:
            return []
        drawer, structure = self.drawer, self.drawer.structure(view.options)
        item = navigation.item_of(drawer, structure, Selectable.parse(self._steps[0][0].target))
        around = [item, *structure.tree.ancestors(item)] if item else []
        targets = {str(target_of_item(drawer, structure.flow.graph, each)) for each in around}
        return [part.id for part in view.parts if part.kind in ("card", "closed") and part.target in targets]

    def details(
        self,
        snapshot: Snapshot,
        options: DrawOptions,
        target: Selectable | None,
        limits: Mapping[str, int] | None = None,
    ) -> Details:
        """No edit is offered, since one could not tell which of the two files it would change."""
        drawer = self.drawer
        options = drawer.with_opening(still_valid(drawer, options)[0])
        details = details_of(snapshot, self.preview, options, target, limits)
        lists = [replace(each, links=list(map(self._viewable, each.links))) for each in details.lists]
        details = replace(details, lists=lists, edits=[])
        subject = target and subject_of(drawer, target)
        item = target and navigation.item_of(drawer, drawer.structure(options), target)
        if target and target.kind == "output":
            changes = drawer.marks.changes.get(Output(target.name), [])
        elif item and (isinstance(item, Group) or subject is (item.node or item.value)):
            changes = drawer.marks.of(item)
        elif subject:
            changes = self._changes_of(subject)
        else:
            return replace(details, markdown=self._summary())
        if subject and (original := drawer.overlay.originals.get(subject)):
            # A ghost has no values, so its card is the old model's.
            before = details_of(snapshot, self._old, DrawOptions(), target_of(self._old.drawer, original))
            details = replace(details, markdown=before.markdown, is_pending=before.is_pending)
        if subject in drawer.overlay.originals or not self._is_on_disk:
            details = replace(details, has_text=False, values=None)
        return replace(details, markdown=stack([_listed(changes) or "*Unchanged*", details.markdown]))

    def _viewable(self, row: Row) -> Row:
        """The tensor viewer opens the new model's file, which has no other values."""
        value = Address.parse(row.values).value_in(self.drawer.model) if row.values else None
        is_in_file = self._is_on_disk and value not in self.drawer.overlay.originals
        return row if is_in_file else replace(row, values=None)

    def _changes_of(self, subject: Node | Value) -> list[Change]:
        """For what has no card of its own, such as a weight."""
        if isinstance(subject, Node) or subject.stored is None:
            node = subject if isinstance(subject, Node) else subject.producer
            return self.drawer.marks.changes.get(node or subject, [])
        name = self.drawer.overlay.originals.get(subject, subject).name
        changes = self.drawer.comparison.changes
        return [change for change in changes if change.section == "weights" and change.subject == name]

    def _summary(self) -> str:
        """With the changes that have no place on the graph."""
        comparison, placed = self.drawer.comparison, {id(change) for change, _ in self.drawer.places}
        others = [
            change
            for change in comparison.changes
            if not change.precision and (change.breaks or id(change) not in placed)
        ]
        lines = [rendering.totals_of(comparison), *comparison.notes]
        blocks = list(map(markdown.escape, lines))
        if tallies := list(rendering.precision_tallies(comparison)):
            blocks += ["**Precision**", *map(markdown.escape, tallies)]
        return "\n\n".join([*blocks, _listed(others)])

    def _ordered_steps(self) -> list[tuple[Link, Mark]]:
        """The real changes as the data flows, and then the rounded weights, worst first."""
        by_place: defaultdict[Place, list[Change]] = defaultdict(list)
        for change, place in self.drawer.places:
            if not change.precision or error_of(change):
                by_place[place].append(change)
        graphs = self.drawer.model.graphs.values()
        order: dict[Place, int] = {
            node: at for at, node in enumerate(n for each in graphs for n in each.sorted_nodes)
        }
        steps = []
        for place, changes in by_place.items():
            mark, error = self.drawer.marks.mark_at(place), max(map(error_of, changes))
            if isinstance(place, Output):
                link = Link(
                    printable(place.name), str(Selectable("", "output", place.name)), "output", "output"
                )
            else:
                link = link_to(self.drawer, place)
            what = f"error {share_text(error)}" if mark is Mark.PRECISION else mark.name.lower()
            position = len(order) if isinstance(place, Output) else order.get(place, -1)
            key = (1, -error) if mark is Mark.PRECISION else (0, position)
            steps.append((key, replace(link, detail=what), mark))
        return [(link, mark) for _, link, mark in sorted(steps, key=lambda step: step[0])]


def _listed(changes: list[Change]) -> str:
    """The real changes come first."""
    items = [rendering.item_of(change) for change in sorted(changes, key=lambda each: bool(each.precision))]
    more = [f"And {len(items) - _MOST_LISTED:,} more."] if len(items) > _MOST_LISTED else []
    return "\n\n".join([*items[:_MOST_LISTED], *more])
