"""How large the calls of a model's functions would become if they were inlined."""

from typing import NamedTuple

from lsp_server.model.graph import Graph
from lsp_server.model.index import Model
from lsp_server.operators.target import Target


class Inlined(NamedTuple):
    """What a call becomes once the calls in its function are inlined too, to the end."""

    node_count: int
    depth: int


def inlined_sizes(model: Model, target: Target) -> dict[Graph, Inlined]:
    """Leaves out the functions that can never be inlined to the end: those that reach a cycle of calls."""
    # A node that is no call stands in its function's list as None.
    calls = {
        body: [target.called_function(node) for graph in body.walk() for node in graph.nodes]
        for body in model.functions.values()
    }
    callees = {body: set(filter(None, called)) for body, called in calls.items()}
    callers: dict[Graph, list[Graph]] = {body: [] for body in callees}
    for body, called in callees.items():
        for callee in called:
            callers[callee].append(body)
    finished = [body for body, called in callees.items() if not called]
    sizes: dict[Graph, Inlined] = {}
    for body in finished:
        parts = [sizes[callee] if callee else Inlined(1, 0) for callee in calls[body]]
        depth = 1 + max((part.depth for part in parts), default=0)
        # Even a call that leaves no node behind is work, and those too can double at each level.
        sizes[body] = Inlined(max(1, sum(part.node_count for part in parts)), depth)
        for caller in callers[body]:
            callees[caller].remove(body)
            finished += [] if callees[caller] else [caller]
    return sizes
