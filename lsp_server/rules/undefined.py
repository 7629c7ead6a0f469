"""Names that nodes read and nothing defines, and the tensors that they may be slips for."""

from itertools import islice
from typing import NamedTuple

from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Use, Value
from lsp_server.model.index import Model

# Comparing names is slow, and advice matters little in a model that lacks dozens of tensors.
_MOST_SEARCHES = 20
_MOST_CANDIDATES = 2000
_LIKENESS = 0.8


class Undefined(NamedTuple):
    name: str
    uses: list[Use]
    meant: Value | None
    """A tensor in scope with nearly that name."""


def find_undefined(model: Model) -> list[Undefined]:
    """One entry for each name, apart in the main graph and in each function."""
    uses: dict[tuple[int, str], list[Use]] = {}
    for node in model.nodes():
        checkpoint()
        if None in node.inputs:
            for slot, name in enumerate(node.input_names):
                if name and node.inputs[slot] is None:
                    uses.setdefault((node.graph.path[0], name), []).append(Use(node, slot))
    return [
        Undefined(name, found, _meant(name, found[0]) if place < _MOST_SEARCHES else None)
        for place, ((_, name), found) in enumerate(uses.items())
    ]


def _meant(name: str, use: Use) -> Value | None:
    from difflib import get_close_matches

    visible: list[Value] = []
    graph: Graph | None = use.node.graph
    while graph:
        visible += (value for value in graph.values.values() if value.producer is not use.node)
        graph = graph.parent
    # A slip usually leaves the right tensor without a reader.
    unread = (value for value in visible if not value.uses and not value.returns)
    for candidates in (unread, visible):
        checkpoint()
        by_name = {value.name[-200:].lower(): value for value in islice(candidates, _MOST_CANDIDATES)}
        if matches := get_close_matches(name[-200:].lower(), by_name, 1, _LIKENESS):
            return by_name[matches[0]]
    return None
