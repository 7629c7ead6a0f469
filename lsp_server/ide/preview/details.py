"""The sidebar: the hover's card for the selection, its faults with their fixes, and where it leads."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from lsp_server.base import markdown
from lsp_server.base.wording import shorten
from lsp_server.draw import DrawOptions
from lsp_server.draw.cards import group_size
from lsp_server.draw.contents import contents_of
from lsp_server.draw.graph_names import graph_title, graphs_inside
from lsp_server.draw.groups import Group, GroupKind, nodes_of
from lsp_server.draw.measures import Measure
from lsp_server.draw.opening import open_groups
from lsp_server.draw.tree import Tree
from lsp_server.ide import cards
from lsp_server.ide.cards.node import Operand, operands_of
from lsp_server.ide.cards.parts import SIDEBAR
from lsp_server.ide.preview import navigation
from lsp_server.ide.preview.focus import focus_choices
from lsp_server.ide.preview.lists import Lists
from lsp_server.ide.preview.records import Choice, Details, Fault, Selectable
from lsp_server.ide.preview.session import Preview
from lsp_server.ide.preview.targets import subject_of, target_of_site
from lsp_server.ide.preview.views import still_valid
from lsp_server.ide.repair.code_actions import fixes_for
from lsp_server.ide.repair.edit_commands import sidebar_edits
from lsp_server.ide.viewer.addresses import address_of
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.protos import text_of
from lsp_server.model.sites import Finding
from lsp_server.workspace.snapshot import Snapshot

_MOST_FAULTS_WITH_FIXES = 8


def details_of(
    snapshot: Snapshot,
    preview: Preview,
    options: DrawOptions,
    target: Selectable | None,
    limits: Mapping[str, int] | None = None,
) -> Details:
    """Without a target, or for one that is gone, the details are those of the graph in view.

    `limits` says, by their titles, how many rows the lists may have that the user has extended.
    """
    drawer, lists = preview.drawer, Lists(preview.drawer, limits or {})
    options, _ = still_valid(drawer, options)
    structure = drawer.structure(options)
    subject = target and subject_of(drawer, target)
    if isinstance(subject, Node):
        return _with_edits(preview, _node_details(preview, lists, options, subject), subject)
    if isinstance(subject, Value):
        return _with_edits(preview, _tensor_details(snapshot, preview, lists, options, subject), subject)
    if isinstance(group := target and navigation.item_of(drawer, structure, target), Group):
        return _group_details(preview, lists, options, group)
    return _with_edits(preview, _graph_details(preview, lists, structure.flow.graph), None)


def _with_edits(preview: Preview, details: Details, subject: Node | Value | None) -> Details:
    return replace(details, edits=sidebar_edits(preview.document, subject))


def _node_details(preview: Preview, lists: Lists, options: DrawOptions, node: Node) -> Details:
    drawer, (inputs, outputs) = preview.drawer, operands_of(node)
    inputs += [Operand("outer", value.name, value) for value in node.captures if value not in node.inputs]
    listed = [
        *lists.links(Graphs=graphs_inside(drawer.inference.target, node)),
        *lists.operands("Inputs", inputs),
        *lists.operands("Outputs", outputs),
        *lists.attributes(node),
    ]
    # A card is marked for the faults of its weights too.
    unit = drawer.structure(options).flow.unit_of.get(node)
    marked = drawer.faults.on_cards(node.graph, [unit]) if unit and unit.node is node else []
    findings = list(dict.fromkeys([*marked, *drawer.faults.of(node)]))
    choices = focus_choices(navigation.in_graph(options, drawer.graph_names[node.graph]), node)
    text = cards.node_card(preview.document, node, preview.results, SIDEBAR)
    return Details(text, _faults(preview, lists, findings), len(findings), choices, listed, has_text=True)


def _tensor_details(
    snapshot: Snapshot, preview: Preview, lists: Lists, options: DrawOptions, value: Value
) -> Details:
    findings = preview.drawer.faults.of(value)
    slow_work: list[Callable[[], None]] = []
    text = cards.tensor_card(
        replace(snapshot, in_background=slow_work.append), preview.document, value, SIDEBAR
    )
    for work in slow_work:
        snapshot.in_background(work)
    return Details(
        text,
        _faults(preview, lists, findings),
        len(findings),
        focus_choices(options, value),
        lists.links(Producer=[value.producer] if value.producer else [], Consumers=value.consumers),
        has_text=True,
        is_pending=bool(slow_work),
        values=str(address_of(preview.drawer.model, value)),
    )


def _group_details(preview: Preview, lists: Lists, options: DrawOptions, group: Group) -> Details:
    drawer, structure = preview.drawer, preview.drawer.structure(options)
    inside = set(group.units)
    entering = (link.value for unit in group.units for link in unit.incoming if link.source not in inside)
    leaving = (link.value for unit in group.units for link in unit.outgoing if link.target not in inside)
    listed = lists.links(
        Inputs=list(dict.fromkeys(filter(None, entering))),
        Outputs=list(dict.fromkeys(filter(None, leaving))),
    )
    listed += lists.facts("Made of", contents_of(group).lines)
    listed += lists.facts("Operators", [(name, f"{n:,}") for name, n in group.operators.most_common()])
    findings = drawer.faults.on_cards(structure.flow.graph, group.units)
    choices = _opening_choices(structure.tree, options, group)
    measure = preview.measure(options) if preview.has_measure(options) else None
    faults = _faults(preview, lists, findings)
    return Details(_group_card(group, measure), faults, len(findings), choices, listed)


def _group_card(group: Group, measure: Measure | None) -> str:
    name = group.name if group.kind == GroupKind.MODULE else group.title
    title = f"**{group.kind.capitalize()}** {markdown.code(shorten(name, 200))}  \n{group_size(group)}"
    if measure and (reading := measure.read(nodes_of(group), is_module=True)):
        title += f"\n\n**{measure.title}** {markdown.escape(reading.text)}"
    return title


def _opening_choices(tree: Tree, options: DrawOptions, group: Group) -> list[Choice]:
    is_open = group in open_groups(tree, options).groups
    verb, change = ("Close", navigation.with_closed) if is_open else ("Open", navigation.with_open)
    choices = [Choice(verb, change(options, [group]))]
    # The one that is selected comes last, so that it is the first to get room.
    others = [other for other in tree.groups.values() if other.is_like(group) and other is not group]
    if others and group.kind not in (GroupKind.SECTION, GroupKind.BUNDLE):
        choices.append(Choice(f"{verb} all {len(others) + 1:,} alike", change(options, [*others, group])))
    return choices


def _graph_details(preview: Preview, lists: Lists, graph: Graph) -> Details:
    drawer = preview.drawer
    if graph is drawer.model.main:
        text, findings = cards.model_card(preview.document, SIDEBAR), drawer.faults.findings
        metadata = [(text_of(entry.key), text_of(entry.value)) for entry in drawer.model.proto.metadata_props]
        listed = [
            *lists.ports(graph, graph.required_inputs),
            *lists.links(Graphs=list(drawer.graph_names)[1:]),
            *lists.facts("Metadata", metadata),
        ]
    else:
        text = f"**Graph** {markdown.code(shorten(graph_title(graph), 200))}"
        findings = [
            each for each in drawer.faults.findings if each.site.graph[: len(graph.path)] == graph.path
        ]
        callers = (
            node for node in drawer.model.nodes() if graph in graphs_inside(drawer.inference.target, node)
        )
        listed = lists.links(Callers=[graph.owner] if graph.owner else list(callers))
        listed += lists.ports(graph, graph.inputs)
    return Details(text, _faults(preview, lists, findings, has_selection=False), len(findings), [], listed)


def _faults(
    preview: Preview, lists: Lists, findings: list[Finding], has_selection: bool = True
) -> list[Fault]:
    faults: list[Fault] = []
    for finding in lists.shown("Faults", findings):
        target = target_of_site(preview.drawer, finding.site)
        # Working out fixes takes time, so they wait for a selection, unless there is nothing to select.
        has_fixes = len(faults) < _MOST_FAULTS_WITH_FIXES if has_selection else target is None
        actions = fixes_for(preview.document, finding) if has_fixes else []
        fixes = [action.command for action in actions if action.command]
        faults.append(Fault(finding.severity, finding.rule, finding.message, target and str(target), fixes))
    return faults
