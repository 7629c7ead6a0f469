"""Finds what the panel selects in a model and in its text, and the reverse."""

from lsp_server.base.text import Span
from lsp_server.draw import Drawer
from lsp_server.draw.faults import subject_at
from lsp_server.draw.flow import Role
from lsp_server.draw.groups import Group, Item
from lsp_server.ide.preview.records import Selectable
from lsp_server.ide.preview.session import Preview
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.sites import Part, Site


def target_of(drawer: Drawer, subject: Graph | Node | Value) -> Selectable:
    if isinstance(subject, Graph):
        return Selectable(drawer.graph_names[subject], "graph")
    if isinstance(subject, Value):
        return Selectable(drawer.graph_names[subject.graph], "tensor", subject.name)
    # Nodes may have no name or share one. The name of an output is unique in any sound graph.
    own = (value.name for value in subject.outputs if value and subject.graph.values[value.name] is value)
    return Selectable(drawer.graph_names[subject.graph], "node", next(own, f"#{subject.index}"))


def target_of_item(drawer: Drawer, graph: Graph, item: Item) -> Selectable:
    name = drawer.graph_names[graph]
    if isinstance(item, Group):
        return Selectable(name, "group", item.name)
    if item.node:
        return target_of(drawer, item.node)
    return Selectable(name, "output" if item.role == Role.OUTPUT else "tensor", item.name)


def target_of_site(drawer: Drawer, site: Site) -> Selectable | None:
    graph = drawer.model.graphs[site.graph]
    if site.part is Part.OUTPUT:
        return Selectable(drawer.graph_names[graph], "output", graph.output_names[site.index])
    subject = subject_at(drawer.model, site)
    return target_of(drawer, subject) if subject else None


def subject_of(drawer: Drawer, target: Selectable) -> Node | Value | None:
    """None for a graph or a group, and for what this version of the model no longer has."""
    graph = graph_of(drawer, target)
    if graph is None or target.kind in ("graph", "group"):
        return None
    if target.kind != "node":
        return graph.lookup(target.name)
    if value := graph.values.get(target.name):
        return value.producer
    index = target.name.removeprefix("#")
    return graph.nodes[int(index)] if index.isdecimal() and int(index) < len(graph.nodes) else None


def graph_of(drawer: Drawer, target: Selectable) -> Graph | None:
    return next((graph for graph, name in drawer.graph_names.items() if name == target.graph), None)


def target_at(preview: Preview, offset: int) -> Selectable | None:
    """What a cursor in the model's text is on: anywhere in a node's text means that node."""
    source_map = preview.document.listing.source_map
    site = source_map.site_at(offset) or source_map.node_at(offset)
    return target_of_site(preview.drawer, site) if site else None


def span_of(preview: Preview, target: Selectable) -> Span | None:
    subject, graph = subject_of(preview.drawer, target), graph_of(preview.drawer, target)
    if graph and target.kind == "output" and target.name in graph.output_names:
        return preview.document.locate(
            Site(graph.path, Part.OUTPUT, graph.output_names.index(target.name))
        ).span
    return preview.document.locate(subject.site).span if subject else None
