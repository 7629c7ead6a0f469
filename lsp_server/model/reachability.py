"""What depends on what: the one walk over a model's values, nodes and functions."""

from collections.abc import Callable, Container, Hashable, Iterable
from typing import TypeVar

from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model

_Item = TypeVar("_Item", bound=Hashable)


def reach(
    starts: Iterable[_Item], neighbours: Callable[[_Item], Iterable[_Item]], most_steps: int | None = None
) -> set[_Item]:
    """The starts and all that they lead to. Takes linear time, does not recurse, and survives cycles."""
    front, steps = set(starts), 0
    reached = set(front)
    while front and steps != most_steps:
        following: set[_Item] = set()
        for item in front:
            checkpoint()
            following.update(neighbours(item))
        front, steps = following - reached, steps + 1
        reached |= front
    return reached


def needed_by(ends: Iterable[Node | Value | None], given: Container[Value] = ()) -> set[Node | Value]:
    """These, and the nodes and values that it takes to compute them, also inside subgraphs."""

    def needs(item: Node | Value) -> Iterable[Node | Value]:
        if isinstance(item, Value):
            return [item.producer] if item.producer and item not in given else []
        return filter(None, [*item.inputs, *(value for graph in item.subgraphs for value in graph.outputs)])

    return reach(filter(None, ends), needs)


def called_functions(
    model: Model, callee: Callable[[Node], Graph | None], ignoring: Container[Node] = ()
) -> set[Graph]:
    """The local functions that running the model can reach. `callee` gives the one that a node calls."""

    def inner_graphs(graph: Graph) -> Iterable[Graph]:
        for node in graph.nodes:
            checkpoint()
            if node not in ignoring:
                yield from filter(None, (*node.subgraphs, callee(node)))

    return {
        graph for graph in reach([model.main] if model.functions else [], inner_graphs) if graph.is_function
    }
