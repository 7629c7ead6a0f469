"""Picks the nodes of a focus view."""

from lsp_server.base.wording import closest, quote
from lsp_server.draw.graph_names import NotInModelError
from lsp_server.draw.options import DrawOptions
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.reachability import reach

_MOST_NAMES_TO_COMPARE = 5000


def focused_nodes(graph: Graph, options: DrawOptions) -> set[Node]:
    """The nodes that meet every part of the focus."""
    chosen = set(graph.nodes)
    if options.sources:
        first = [node for name in options.sources for node in _after(graph, name)]
        chosen &= reach(first, _children)
    if options.targets:
        last = [node for name in options.targets for node in _before(graph, name)]
        chosen &= reach(last, _parents)
    if options.around:
        centre = [node for name in options.around for node in _before(graph, name) or _after(graph, name)]
        chosen &= reach(centre, _parents, options.steps) | reach(centre, _children, options.steps)
    return chosen


def find_named(graph: Graph, name: str) -> Value | Node:
    """A tensor or else a node. A node may share its name with its output, and then either will do."""
    found = graph.values.get(name) or next((node for node in graph.nodes if node.subject == name), None)
    if found := found or graph.lookup(name):
        return found
    meant = closest(name, graph.values) if len(graph.values) <= _MOST_NAMES_TO_COMPARE else None
    advice = f". Did you mean {quote(meant)}?" if meant else ""
    raise NotInModelError(f"Graph {quote(graph.name)} has no tensor or node {quote(name)}{advice}")


def _before(graph: Graph, name: str) -> list[Node]:
    found = find_named(graph, name)
    node = found if isinstance(found, Node) else found.producer
    return [node] if node and node.graph is graph else []


def _after(graph: Graph, name: str) -> list[Node]:
    found = find_named(graph, name)
    return [found] if isinstance(found, Node) else [node for node in graph.nodes if found in node.reads]


def _parents(node: Node) -> list[Node]:
    return node.parents


def _children(node: Node) -> list[Node]:
    return node.children
