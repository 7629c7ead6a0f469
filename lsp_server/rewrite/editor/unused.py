"""Finds and removes what no output of a model depends on."""

from collections.abc import Iterable
from typing import NamedTuple

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.rewrite.editor.editor import Editor
from lsp_server.rewrite.editor.names import pinned_names
from lsp_server.rewrite.editor.pruning import called_functions


class Unused(NamedTuple):
    nodes: list[Node]
    """Dead nodes, Constant nodes among them. Those inside a dead node are not listed."""
    initializers: list[Value]
    functions: list[Graph]


def find_unused(model: Model) -> Unused:
    """Inputs are never unused in this sense: removing one would break the code that feeds it."""
    live_nodes, live_values = _reach(model)
    graphs = [graph for graph in model.graphs.values() if graph.owner is None or graph.owner in live_nodes]
    nodes = [node for graph in graphs for node in graph.nodes if node not in live_nodes]
    initializers = [
        value
        for graph in graphs
        for value in graph.initializers
        if value not in live_values and not (value.is_input and graph.parent)
    ]
    called = called_functions(model, frozenset(nodes))
    return Unused(nodes, initializers, [body for key, body in model.functions.items() if key not in called])


def remove_unused(model: Model) -> tuple[Model, Unused]:
    """The model without its dead nodes, unused initializers and uncalled functions, and what those were."""
    unused, editor = find_unused(model), Editor(model)
    if any(unused) and (undefined := undefined_names(model, _reach(model)[0])):
        raise OnnxLspError(
            f"Nothing defines {quote(min(undefined))}, so what looks unused may be what it was meant to be. "
            "Mend that first"
        )
    for node in unused.nodes:
        editor.remove_node(node)
    for value in unused.initializers:
        editor.remove_initializer(value)
    for body in unused.functions:
        editor.remove_function(body)
    return editor.finish(), unused


def undefined_names(model: Model, readers: Iterable[Node]) -> set[str]:
    """The names that these nodes read, or any graph returns, but that nothing defines."""
    names: set[str] = set()
    for node in readers:
        checkpoint()
        if None in node.inputs:
            names.update(name for name, value in zip(node.input_names, node.inputs, strict=True) if not value)
    for graph in model.graphs.values():
        names.update(name for name, value in zip(graph.output_names, graph.outputs, strict=True) if not value)
    return names - {""}


def _reach(model: Model) -> tuple[set[Node], set[Value]]:
    pinned = pinned_names(model)
    waiting = [value for graph in model.graphs.values() if not graph.parent for value in graph.outputs]
    waiting += [value for value in model.values() if value.name in pinned]
    # A node without outputs can only be there for its side effects.
    nodes = {node for node in model.nodes() if not any(node.outputs)}
    waiting += [value for node in nodes for value in node.reads]
    values: set[Value] = set()
    # Which definition of a repeated name its readers mean is open, so all of them stay.
    waiting += [value for graph in model.graphs.values() for value in graph.redefined]
    while waiting:
        checkpoint()
        if (value := waiting.pop()) is None or value in values:
            continue
        values.add(value)
        if (node := value.producer) is not None and node not in nodes:
            nodes.add(node)
            waiting += node.inputs
            waiting += [output for subgraph in node.subgraphs for output in subgraph.outputs]
    return nodes, values
