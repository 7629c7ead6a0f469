"""What depends on what: the one walk over a model's values, nodes and functions."""

from collections.abc import Callable, Container, Hashable, Iterable, KeysView
from typing import TypeVar

from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model

_Item = TypeVar("_Item", bound=Hashable)


def reach(
    starts: Iterable[_Item], neighbours: Callable[[_Item], Iterable[_Item]], most_steps: int | None = None
) -> KeysView[_Item]:
    """The starts and all that they lead to, nearest first. Takes linear time, and survives cycles."""
    steps = dict.fromkeys(starts, 0)
    queue = list(steps)
    for item in queue:
        checkpoint()
        for other in neighbours(item) if steps[item] != most_steps else ():
            if other not in steps:
                steps[other] = steps[item] + 1
                queue.append(other)
    return steps.keys()


def needed_by(
    ends: Iterable[Node | Value | None], given: Container[Value] = (), enters_subgraphs: bool = False
) -> KeysView[Node | Value]:
    """These, and the nodes and values that it takes to compute them from the `given` ones.

    A subgraph needs all that it reads, unless we enter it to follow only what its outputs need.
    """

    def needs(item: Node | Value) -> Iterable[Node | Value]:
        if isinstance(item, Value):
            return [item.producer] if item.producer and item not in given else []
        if not enters_subgraphs:
            return item.reads
        return filter(None, [*item.inputs, *(value for graph in item.subgraphs for value in graph.outputs)])

    return reach(filter(None, ends), needs)


def called_functions(
    model: Model, callee: Callable[[Node], Graph | None], ignoring: Container[Node] = ()
) -> set[Graph]:
    """The local functions that the main graph calls, however indirectly, other than from these nodes."""

    def inner_graphs(graph: Graph) -> Iterable[Graph]:
        for node in graph.nodes:
            checkpoint()
            if node not in ignoring:
                yield from filter(None, (*node.subgraphs, callee(node)))

    return {
        graph for graph in reach([model.main] if model.functions else [], inner_graphs) if graph.is_function
    }


def needed_functions(model: Model, ignoring: Container[Node] = ()) -> set[Graph]:
    """Those that some runtime may call. The graphs that train a model are not indexed, and may call any."""
    return (
        set(model.functions.values())
        if model.proto.training_info
        else called_functions(model, lambda node: node.namesake, ignoring)
    )
