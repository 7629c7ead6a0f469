"""All the drawings of one version of a model, with the work that they share."""

from collections.abc import Iterable
from typing import NamedTuple

import pydot

from lsp_server.base.work import collector_paused
from lsp_server.draw import folding
from lsp_server.draw.cards import Card, CardWriter
from lsp_server.draw.dot import DotWriter
from lsp_server.draw.faults import Faults
from lsp_server.draw.flow import Flow
from lsp_server.draw.focus import focused_nodes
from lsp_server.draw.graph_names import find_graph, name_graphs
from lsp_server.draw.groups import Item
from lsp_server.draw.measures import Measure
from lsp_server.draw.opening import open_groups
from lsp_server.draw.options import DrawOptions
from lsp_server.draw.tree import Tree
from lsp_server.draw.view import Edge, View
from lsp_server.model.graph import Graph, Node
from lsp_server.model.index import Model
from lsp_server.model.sites import Finding
from lsp_server.shapes import Inference

_KEPT_STRUCTURES = 4
_DRAWN_WHOLE = 24
"""A graph with no more nodes than this starts with everything open."""
_FOCUS_DRAWN_WHOLE = 100


class Structure(NamedTuple):
    """What stays the same while modules open and close and the look changes."""

    flow: Flow
    tree: Tree
    shows_shape_arithmetic: bool


class Drawing(NamedTuple):
    dot: pydot.Dot
    structure: Structure
    view: View
    ids: dict[Item | Edge, str]
    crowded_out: int
    """How many of the modules that were asked for stay closed for want of room."""
    cards: dict[Item, Card]


class Drawer:
    def __init__(self, model: Model, inference: Inference, findings: Iterable[Finding] = ()) -> None:
        self.model = model
        self.inference = inference
        self.faults = Faults(model, inference.target, findings)
        self.graph_names = name_graphs(model)
        self._structures: dict[tuple[object, ...], Structure] = {}

    def draw(self, options: DrawOptions, measure: Measure | None = None) -> Drawing:
        """`measure` is the one that `options.colour` names."""
        structure = self.structure(options)
        opening = open_groups(structure.tree, options)
        view = View(structure.tree, opening.groups)
        cards = CardWriter(self.model, self.inference, self.faults, structure.flow, view, options, measure)
        writer = DotWriter(cards)
        return Drawing(writer.write(), structure, view, writer.ids, opening.crowded_out, writer.written)

    def structure(self, options: DrawOptions) -> Structure:
        graph = find_graph(self.graph_names, options.graph)
        key = (
            graph,
            options.shape_arithmetic,
            options.around,
            options.steps,
            options.sources,
            options.targets,
        )
        with collector_paused():
            structure = self._structures.pop(key, None) or self._build(graph, options)
        self._structures = dict([*self._structures.items(), (key, structure)][-_KEPT_STRUCTURES:])
        return structure

    def needs_card(self, node: Node) -> bool:
        """Whether it is drawn even if it only wraps a weight or computes a size."""
        return self.faults.has_error(node)

    def _build(self, graph: Graph, options: DrawOptions) -> Structure:
        # Nodes in a cycle have no place among the sorted ones, and they must be drawn all the more.
        nodes = list(dict.fromkeys([*graph.sorted_nodes, *graph.nodes]))
        if options.is_focused:
            chosen = focused_nodes(graph, options)
            nodes = [node for node in nodes if node in chosen]
        inside = set(nodes)
        kept = set(filter(self.needs_card, nodes))
        if options.is_focused:
            kept.update(node for node in nodes if _leaves(node, inside))
        hidden = {node for node in nodes if folding.wraps_stored(node) and node not in kept}
        is_small = len(nodes) - len(hidden) <= (_FOCUS_DRAWN_WHOLE if options.is_focused else _DRAWN_WHOLE)
        is_shown = is_small if options.shape_arithmetic is None else options.shape_arithmetic
        if not is_shown:
            hidden |= folding.shape_arithmetic(nodes, self.inference, kept)
        flow = Flow(graph, nodes, hidden, is_whole=not options.is_focused)
        # The pattern matcher is of no use to a server that draws nothing.
        from lsp_server.draw.meaning.recognition import recognise

        return Structure(flow, Tree(flow, recognise(flow, self.model, self.inference), is_small), is_shown)


def _leaves(node: Node, inside: set[Node]) -> bool:
    """Whether only nodes outside the focus read it, so that no card could stand for it."""
    return len(inside) < len(node.graph.nodes) and inside.isdisjoint(node.children)
