"""Finds and removes what no output of a model depends on."""

from collections.abc import Iterable, KeysView
from typing import NamedTuple

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.model.reachability import needed_by, needed_functions
from lsp_server.rewrite.editor.editor import Editor
from lsp_server.rewrite.editor.names import pinned_names


class Unused(NamedTuple):
    nodes: list[Node]
    """Dead nodes, Constant nodes among them. Those inside a dead node are not listed."""
    initializers: list[Value]
    functions: list[Graph]


def find_unused(model: Model) -> Unused:
    """Inputs are never unused in this sense: removing one would break the code that feeds it."""
    live = _live(model)
    graphs = [graph for graph in model.graphs.values() if graph.owner is None or graph.owner in live]
    nodes = [node for graph in graphs for node in graph.nodes if node not in live]
    initializers = [
        value
        for graph in graphs
        for value in graph.initializers
        if value not in live and not (value.is_input and graph.parent)
    ]
    called = needed_functions(model, frozenset(nodes))
    return Unused(nodes, initializers, [body for body in model.functions.values() if body not in called])


def remove_unused(model: Model) -> tuple[Model, Unused]:
    """The model without its dead nodes, unused initializers and uncalled functions, and what those were."""
    unused, editor = find_unused(model), Editor(model)
    if any(unused) and (
        undefined := undefined_names(model, (part for part in _live(model) if isinstance(part, Node)))
    ):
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


def _live(model: Model) -> KeysView[Node | Value]:
    pinned = pinned_names(model)
    ends: list[Node | Value | None] = [value for value in model.values() if value.name in pinned]
    for graph in model.graphs.values():
        ends += () if graph.parent else graph.outputs
        # Which definition of a repeated name its readers mean is open, so all of them stay.
        ends += graph.redefined
    for node in model.nodes():
        # A node without outputs can only be there for its side effects.
        ends += () if any(node.outputs) else (node, *node.captures)
    return needed_by(ends, enters_subgraphs=True)
