"""One view for the panel: the DOT, and what each element of the picture stands for."""

from dataclasses import replace

from lsp_server.base.wording import plural, printable
from lsp_server.draw import Drawer, Drawing, DrawOptions
from lsp_server.draw.flow import Unit
from lsp_server.draw.graph_names import NotInModelError, graphs_inside
from lsp_server.draw.groups import Group, Item, units_of
from lsp_server.draw.opening import MOST_BOXES
from lsp_server.draw.view import Edge
from lsp_server.ide.preview import navigation
from lsp_server.ide.preview.colours import colour_choices, legend_of
from lsp_server.ide.preview.focus import describe_focus
from lsp_server.ide.preview.links import link_to
from lsp_server.ide.preview.records import GraphView, Link, Part, Selectable, ViewRequest
from lsp_server.ide.preview.session import Preview
from lsp_server.ide.preview.targets import subject_of, target_of, target_of_item
from lsp_server.model.graph import Graph


def graph_view(preview: Preview, request: ViewRequest) -> GraphView:
    drawer = preview.drawer
    options, notice = still_valid(drawer, request.options)
    options = _navigated(drawer, options, request)
    if not preview.has_measure(options):
        options = replace(options, colour="operator")
        notice = "The colours of the run are gone: they last only while the model stays as it is"
    measure = preview.measure(options)
    drawing = drawer.draw(options, measure)
    flow, view = drawing.structure.flow, drawing.view
    if drawing.crowded_out:
        notice = f"A view holds {MOST_BOXES} boxes, so {plural(drawing.crowded_out, 'earlier module')} closed"
        kept = {group.name for group in view.opened}
        options = replace(options, open=tuple(name for name in options.open if name in kept))
    elif not view.boxes:
        notice = "No node lies on such a path" if options.is_focused else "This graph is empty"
    node_count = sum(1 + len(unit.folded) for unit in flow.nodes)
    return GraphView(
        dot=drawing.dot.to_string(),
        options=options,
        parts=[_part(drawer, drawing, element) for element in drawing.ids],
        start=list(dict.fromkeys(drawing.ids[view.box_of[unit]] for unit in flow.inputs if unit.outgoing)),
        marked=_marked(drawer, drawing, request.selected) if request.selected else [],
        breadcrumbs=_breadcrumbs(preview, flow.graph),
        focus=describe_focus(options),
        summary=f"{plural(node_count, 'node')} in {plural(len(view.boxes), 'box', 'boxes')}",
        notice=notice or next((fault.message for fault in preview.document.unreadable), ""),
        shows_shape_arithmetic=drawing.structure.shows_shape_arithmetic,
        is_partial=bool(preview.document.unreadable),
        colourings=colour_choices(preview),
        legend=legend_of(preview, options, measure, flow.graph, request.ranked) if measure else None,
    )


def still_valid(drawer: Drawer, options: DrawOptions) -> tuple[DrawOptions, str]:
    """Drops a focus or a graph that an edit has removed from the model, and says so."""
    try:
        drawer.structure(options)
    except NotInModelError as error:
        graph = options.graph if options.graph in drawer.graph_names.values() else ""
        return replace(navigation.unfocused(options), graph=graph), str(error)
    return options, ""


def _navigated(drawer: Drawer, options: DrawOptions, request: ViewRequest) -> DrawOptions:
    if request.reveal:
        options = navigation.revealing(drawer, options, request.reveal, request.unhide)
    groups = drawer.structure(options).tree.groups
    if request.open and request.open.name in groups:
        options = navigation.with_open(options, [groups[request.open.name]])
    if request.close and request.close.name in groups:
        options = navigation.with_closed(options, [groups[request.close.name]])
    return options


def _part(drawer: Drawer, drawing: Drawing, element: Item | Edge) -> Part:
    graph, own_id = drawing.structure.flow.graph, drawing.ids[element]
    if isinstance(element, Edge):
        value = next(iter(element.values), None)
        target = target_of(drawer, value) if value else target_of_item(drawer, graph, element.source)
        ends = drawing.ids[element.source], drawing.ids[element.target]
        return Part(own_id, "edge", str(target), printable(target.name), ends=ends)
    around = drawing.structure.tree.parent_of.get(element)
    parent = drawing.ids[around] if around else None
    target = target_of_item(drawer, graph, element)
    if isinstance(element, Group):
        is_open = element in drawing.view.opened
        return Part(own_id, "open" if is_open else "closed", str(target), printable(element.title), parent)
    label = element.node.label if element.node else printable(element.name)
    stored = [row.stored for row in drawing.cards[element].rows]
    rows = [str(target_of(drawer, value)) if value else None for value in stored]
    return Part(own_id, "card", str(target), label, parent, entrances=_entrances(drawer, element), rows=rows)


def _entrances(drawer: Drawer, unit: Unit) -> list[Link]:
    graphs = graphs_inside(drawer.inference.target, unit.node) if unit.node else ()
    return [replace(link_to(drawer, graph), label=graph.attribute_name or "function") for graph in graphs]


def _marked(drawer: Drawer, drawing: Drawing, target: Selectable) -> list[str]:
    item = navigation.item_of(drawer, drawing.structure, target)
    if item is None:
        return []
    box = drawing.ids.get(item) or drawing.ids[drawing.view.box_of[units_of(item)[0]]]
    value = subject_of(drawer, target) if target.kind == "tensor" else None
    edges = [drawing.ids[edge] for edge in drawing.view.edges if value in edge.values]
    return edges if edges and isinstance(item, Unit) and item.node else [box, *edges]


def _breadcrumbs(preview: Preview, graph: Graph) -> list[Link]:
    """Each outer graph leads back to the node through which it was left."""
    drawer, main = preview.drawer, preview.drawer.model.main
    path = [link_to(drawer, graph)]
    while graph is not main:
        way_back, graph = graph.owner or main, graph.parent or main
        path.insert(0, replace(link_to(drawer, graph), target=str(target_of(drawer, way_back))))
    return [replace(path[0], label=printable(preview.document.path.name)), *path[1:]]
