"""Names for the graphs of a model. They are unique, and survive edits to other parts of the model."""

from collections import Counter

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import closest, listed, quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node
from lsp_server.model.index import Model
from lsp_server.operators.target import Target


class NotInModelError(OnnxLspError):
    """An option names a graph, module, node or tensor that the model does not have."""


def name_graphs(model: Model) -> dict[Graph, str]:
    """The main graph is "", a function has its own name, and a body is such as "loop/body"."""
    names = {model.main: ""}
    taken = Counter([""])
    for graph in model.graphs.values():
        checkpoint()
        if graph is model.main:
            continue
        name = graph.name
        if graph.owner:
            parts = names[graph.owner.graph], graph.owner.subject.strip("/"), graph.attribute_name
            name = "/".join(filter(None, parts))
        taken[name] += 1
        names[graph] = name if taken[name] == 1 else f"{name}#{taken[name]}"
    return names


def find_graph(names: dict[Graph, str], wanted: str) -> Graph:
    """Finds a graph by our name for it, or else by the name that it has in the file."""
    found = [graph for graph, name in names.items() if name == wanted]
    found = found or [graph for graph in names if graph.name == wanted]
    if found:
        return found[0]
    others = [name for name in names.values() if name]
    if meant := closest(wanted, others):
        advice = f"Did you mean {quote(meant)}?"
    else:
        advice = f"It has {listed(list(map(quote, others)))}" if others else "It has only its main graph"
    raise NotInModelError(f"The model has no graph {quote(wanted)}. {advice}")


def graph_title(graph: Graph) -> str:
    if graph.owner:
        op_type, name = graph.owner.op_type, graph.owner.subject.rpartition("/")[2]
        return f"{name if name.startswith(op_type) else f'{op_type} {name}'}: {graph.attribute_name}"
    return f"function {graph.name}" if graph.is_function else graph.name or "main graph"


def graphs_inside(target: Target, node: Node) -> tuple[Graph, ...]:
    """The graphs that can be entered from a node: its bodies, and the local function that it calls."""
    function = target.called_function(node)
    return (*node.subgraphs, function) if function else node.subgraphs
