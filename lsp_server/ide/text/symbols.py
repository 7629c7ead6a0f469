"""The outline of one model, and the search for names in all of them."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from lsp_server.base.text import Span
from lsp_server.base.wording import printable, shorten
from lsp_server.base.work import checkpoint
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.records import Kind, OutlineItem, WorkspaceSymbol
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.model.modules import module_path
from lsp_server.model.sites import Part, Site
from lsp_server.workspace.snapshot import Snapshot

_MOST_WORKSPACE_SYMBOLS = 200


@dataclass
class _Module:
    """Exporters move nodes about, so the nodes of one module need not stand together."""

    members: dict[str | int, _Module | OutlineItem] = field(default_factory=dict)
    """Inner modules by name and nodes by index, in the order in which they first appear."""

    def inner(self, name: str) -> _Module:
        module = self.members.setdefault(name, _Module())
        assert isinstance(module, _Module)
        return module

    def symbols(self) -> list[OutlineItem]:
        return [
            _group(_shown(str(key)), "module", member.symbols()) if isinstance(member, _Module) else member
            for key, member in self.members.items()
        ]


def outline(document: ModelDocument) -> list[OutlineItem]:
    graphs = document.model.graphs.values() if document.model else ()
    return [_graph_symbol(document, graph) for graph in graphs if graph.owner is None]


def workspace_symbols(snapshot: Snapshot, query: str) -> list[WorkspaceSymbol]:
    """The names that hold every word of `query`, shortest first. An empty query gives only the signatures."""
    words = query.lower().split()
    matches = (
        (name, kind, document, site)
        for document in snapshot.models.values()
        if document.model
        for name, kind, site in (_names(document.model) if words else _signature(document.model))
        if name and all(word in name.lower() for word in words)
    )
    best = heapq.nsmallest(_MOST_WORKSPACE_SYMBOLS, matches, key=lambda match: len(match[0]))
    return [WorkspaceSymbol(_shown(name), kind, document.locate(site)) for name, kind, document, site in best]


def value_kind(value: Value) -> Kind:
    if value.initializer is not None:
        return "constant"
    return "input" if value.is_input else "output" if value.is_output else "tensor"


def _signature(model: Model) -> Iterator[tuple[str, Kind, Site]]:
    for value in filter(None, [*model.main.required_inputs, *model.main.outputs]):
        yield value.name, value_kind(value), value.site


def _names(model: Model) -> Iterator[tuple[str, Kind, Site]]:
    for graph in model.graphs.values():
        yield graph.name, "function" if graph.is_function else "graph", graph.site
        for value in graph.values.values():
            checkpoint()
            yield value.name, value_kind(value), value.site
        for node in graph.nodes:
            checkpoint()
            yield node.name, "operator", node.site


def _graph_symbol(document: ModelDocument, graph: Graph) -> OutlineItem:
    def tensors(
        title: str, kind: Kind, entries: Sequence[tuple[str, Value | None, Site]]
    ) -> list[OutlineItem]:
        members = [
            _symbol(document, site, name, kind, str(document.inference.type_of(value)))
            for name, value, site in entries
        ]
        return [_group(title, "folder", members)] if members else []

    inputs = [(value.name, value, Site(graph.path, Part.INPUT, at)) for at, value in enumerate(graph.inputs)]
    outputs = [
        (name, graph.outputs[at], Site(graph.path, Part.OUTPUT, at))
        for at, name in enumerate(graph.output_names)
    ]
    children = [
        *tensors("inputs", "input", inputs),
        *tensors("outputs", "output", outputs),
        *tensors(
            "initializers", "constant", [(value.name, value, value.site) for value in graph.initializers]
        ),
        *_node_symbols(document, graph),
    ]
    kind: Kind = "function" if graph.is_function else "graph"
    return _symbol(document, graph.site, graph.attribute_name or graph.name, kind, "", children)


def _node_symbols(document: ModelDocument, graph: Graph) -> list[OutlineItem]:
    root = _Module()
    around = module_path(graph.owner) if graph.owner else ()
    for node in graph.nodes:
        path = module_path(node)
        module = root
        # The modules around a subgraph are already above it in the outline.
        for name in path[len(around) :] if path[: len(around)] == around else path:
            module = module.inner(name)
        module.members[node.index] = _node_symbol(document, node)
    return root.symbols()


def _node_symbol(document: ModelDocument, node: Node) -> OutlineItem:
    name = node.subject.rpartition("/")[2] or node.subject
    result = document.inference.type_of(node.outputs[0]) if node.outputs else ""
    subgraphs = [_graph_symbol(document, subgraph) for subgraph in node.subgraphs]
    return _symbol(document, node.site, name, "operator", f"{node.op_type} {result}", subgraphs)


def _symbol(
    document: ModelDocument,
    site: Site,
    name: str,
    kind: Kind,
    detail: str,
    children: Sequence[OutlineItem] = (),
) -> OutlineItem:
    checkpoint()
    source_map = document.listing.source_map
    span = source_map.span_of(site)
    # Editors drop a whole outline in which one part lies outside its parent, as may be in broken text.
    extent = _cover([span, source_map.extent_of(site), *(child.extent for child in children)])
    return OutlineItem(
        _shown(name), kind, extent, span, printable(shorten(detail.strip(), 100)), tuple(children)
    )


def _group(name: str, kind: Kind, members: Sequence[OutlineItem]) -> OutlineItem:
    return OutlineItem(
        name, kind, _cover([member.extent for member in members]), members[0].span, "", tuple(members)
    )


def _cover(spans: Sequence[Span]) -> Span:
    return Span(min(span.start for span in spans), max(span.end for span in spans))


def _shown(name: str) -> str:
    """Editors refuse a symbol whose name is blank."""
    return printable(shorten(name, 200)) if name.strip() else '""'
