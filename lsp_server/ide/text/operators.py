"""Finds the signatures that the editor shows, withdrawn ones included."""

from collections.abc import Iterator

from lsp_server.model.graph import Graph
from lsp_server.operators.signatures import (
    Signature,
    function_signature,
    standard_operators,
    standard_signature,
)
from lsp_server.operators.target import Target


def find_operator(
    target: Target, graph: Graph, domain: str, name: str, overload: str = ""
) -> Signature | None:
    """What a node of `graph` calls by that name, or would call had it not been withdrawn."""
    if isinstance(found := target.resolve_name(graph, domain, name, overload), Graph):
        return function_signature(found)
    opset = graph.opsets.get(domain, 0)
    # ONNX's signature has documentation even where only the runtime keeps the operator alive.
    return standard_signature(domain, name, opset) or target.own_signature(domain, name, opset)


def operators_in(target: Target, graph: Graph) -> Iterator[Signature]:
    """Every operator that a node of `graph` may use: the model's functions first."""
    yield from (function_signature(body) for body in graph.functions.values() if body.path != graph.path[:1])
    for domain, name in [*sorted(standard_operators()), *sorted(target.own_operators - standard_operators())]:
        operator = find_operator(target, graph, domain, name)
        if operator and not operator.is_deprecated:
            yield operator
