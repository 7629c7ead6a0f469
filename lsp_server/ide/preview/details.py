"""The sidebar: the hover's card for the selection, its faults with their fixes, and where it leads."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from lsp_server.base import markdown
from lsp_server.base.wording import shorten
from lsp_server.draw import Drawer, DrawOptions
from lsp_server.draw.cards import group_size, group_title
from lsp_server.draw.graph_names import graph_title, graphs_inside
from lsp_server.draw.groups import Group, GroupKind, Tree, nodes_of
from lsp_server.draw.measures import Measure
from lsp_server.draw.opening import open_groups
from lsp_server.ide import cards
from lsp_server.ide.preview import navigation
from lsp_server.ide.preview.focus import focus_choices
from lsp_server.ide.preview.links import link_to
from lsp_server.ide.preview.records import Choice, Details, Fault, LinkList, Selectable
from lsp_server.ide.preview.session import Preview
from lsp_server.ide.preview.targets import subject_of, target_of_site
from lsp_server.ide.preview.views import still_valid
from lsp_server.ide.repair.code_actions import fixes_for
from lsp_server.ide.repair.edit_commands import sidebar_edits
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.sites import Finding
from lsp_server.workspace.snapshot import Snapshot

_MOST_FAULTS = 30
_MOST_FAULTS_WITH_FIXES = 8
_MOST_LINKS = 40
_MOST_OPERATORS = 15


def details_of(
    snapshot: Snapshot, preview: Preview, options: DrawOptions, target: Selectable | None
) -> Details:
    """Without a target, or for one that is gone, the details are those of the graph in view."""
    drawer = preview.drawer
    options, _ = still_valid(drawer, options)
    structure = drawer.structure(options)
    subject = target and subject_of(drawer, target)
    if isinstance(subject, Node):
        return _with_edits(preview, _node_details(preview, options, subject), subject)
    if isinstance(subject, Value):
        return _with_edits(preview, _tensor_details(snapshot, preview, options, subject), subject)
    if isinstance(group := target and navigation.item_of(drawer, structure, target), Group):
        return _group_details(preview, options, group)
    return _with_edits(preview, _graph_details(preview, structure.flow.graph), None)


def _with_edits(preview: Preview, details: Details, subject: Node | Value | None) -> Details:
    return replace(details, edits=sidebar_edits(preview.document, subject))


def _node_details(preview: Preview, options: DrawOptions, node: Node) -> Details:
    drawer = preview.drawer
    lists = _lists(
        drawer,
        Graphs=graphs_inside(drawer.inference.target, node),
        Inputs=list(dict.fromkeys(node.reads)),
        Outputs=list(filter(None, node.outputs)),
    )
    # A card is marked for the faults of its weights too.
    unit = drawer.structure(options).flow.unit_of.get(node)
    marked = drawer.faults.on_cards(node.graph, [unit]) if unit and unit.node is node else []
    findings = list(dict.fromkeys([*marked, *drawer.faults.of(node)]))
    choices = focus_choices(navigation.in_graph(options, drawer.graph_names[node.graph]), node)
    text = cards.node_card(preview.document, node, preview.results)
    return Details(text, _faults(preview, findings), len(findings), choices, lists, has_text=True)


def _tensor_details(snapshot: Snapshot, preview: Preview, options: DrawOptions, value: Value) -> Details:
    drawer = preview.drawer
    lists = _lists(drawer, Producer=[value.producer] if value.producer else [], Consumers=value.consumers)
    findings = drawer.faults.of(value)
    slow_work: list[Callable[[], None]] = []
    text = cards.tensor_card(replace(snapshot, in_background=slow_work.append), preview.document, value)
    for work in slow_work:
        snapshot.in_background(work)
    faults, choices = _faults(preview, findings), focus_choices(options, value)
    return Details(text, faults, len(findings), choices, lists, has_text=True, is_pending=bool(slow_work))


def _group_details(preview: Preview, options: DrawOptions, group: Group) -> Details:
    drawer, structure = preview.drawer, preview.drawer.structure(options)
    inside = set(group.units)
    entering = (link.value for unit in group.units for link in unit.incoming if link.source not in inside)
    leaving = (link.value for unit in group.units for link in unit.outgoing if link.target not in inside)
    lists = _lists(
        drawer,
        Inputs=list(dict.fromkeys(filter(None, entering))),
        Outputs=list(dict.fromkeys(filter(None, leaving))),
    )
    findings = drawer.faults.on_cards(structure.flow.graph, group.units)
    choices = _opening_choices(structure.tree, options, group)
    measure = preview.measure(options) if preview.has_measure(options) else None
    return Details(_group_card(group, measure), _faults(preview, findings), len(findings), choices, lists)


def _group_card(group: Group, measure: Measure | None) -> str:
    name = group.name if group.kind == GroupKind.MODULE else group_title(group)
    title = f"**{group.kind.capitalize()}** {markdown.code(shorten(name, 200))}  \n{group_size(group)}"
    if measure and (reading := measure.read(nodes_of(group), is_module=True)):
        title += f"\n\n**{measure.title}** {markdown.escape(reading.text)}"
    counts = [(markdown.code(name), f"{n:,}") for name, n in group.operators.most_common(_MOST_OPERATORS)]
    return f"{title}\n\n{markdown.table(('Operator', 'Cards'), counts)}" if counts else title


def _opening_choices(tree: Tree, options: DrawOptions, group: Group) -> list[Choice]:
    is_open = group in open_groups(tree, options).groups
    verb, change = ("Close", navigation.with_closed) if is_open else ("Open", navigation.with_open)
    choices = [Choice(verb, change(options, [group]))]
    # The one that is selected comes last, so that it is the first to get room.
    others = [
        other for other in tree.groups.values() if other.pattern == group.pattern and other is not group
    ]
    if others and group.kind == GroupKind.MODULE:
        choices.append(Choice(f"{verb} all {len(others) + 1:,} alike", change(options, [*others, group])))
    return choices


def _graph_details(preview: Preview, graph: Graph) -> Details:
    drawer = preview.drawer
    if graph is drawer.model.main:
        text, findings = cards.model_card(preview.document), drawer.faults.findings
        lists = _lists(drawer, Graphs=list(drawer.graph_names)[1:])
    else:
        text = f"**Graph** {markdown.code(shorten(graph_title(graph), 200))}"
        findings = [
            each for each in drawer.faults.findings if each.site.graph[: len(graph.path)] == graph.path
        ]
        callers = (
            node for node in drawer.model.nodes() if graph in graphs_inside(drawer.inference.target, node)
        )
        lists = _lists(
            drawer,
            Callers=[graph.owner] if graph.owner else list(callers),
            Inputs=graph.inputs,
            Outputs=list(filter(None, graph.outputs)),
        )
    return Details(text, _faults(preview, findings, has_selection=False), len(findings), [], lists)


def _lists(drawer: Drawer, **subjects: Sequence[Graph | Node | Value]) -> list[LinkList]:
    return [
        LinkList(title, [link_to(drawer, subject) for subject in listed[:_MOST_LINKS]], len(listed))
        for title, listed in subjects.items()
        if listed
    ]


def _faults(preview: Preview, findings: list[Finding], has_selection: bool = True) -> list[Fault]:
    faults: list[Fault] = []
    for finding in findings[:_MOST_FAULTS]:
        target = target_of_site(preview.drawer, finding.site)
        # Working out fixes takes time, so they wait for a selection, unless there is nothing to select.
        has_fixes = len(faults) < _MOST_FAULTS_WITH_FIXES if has_selection else target is None
        actions = fixes_for(preview.document, finding) if has_fixes else []
        fixes = [action.command for action in actions if action.command]
        faults.append(Fault(finding.severity, finding.rule, finding.message, target and str(target), fixes))
    return faults
