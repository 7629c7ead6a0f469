"""Names the graph that a change lies in."""

from lsp_server.base.wording import printable, quote
from lsp_server.model.graph import Graph


def scope_of(graph: Graph) -> str:
    """Empty for the main graph."""
    if graph.owner is None:
        return f"function {quote(graph.name)}" if graph.is_function else ""
    outer = scope_of(graph.owner.graph)
    return f"{printable(graph.attribute_name or '')} of {graph.owner.label}{outer and ' in '}{outer}"
