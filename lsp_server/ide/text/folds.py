"""The ranges of lines that fold: lists in brackets, nodes of many lines, and runs of nodes of one module."""

from collections.abc import Iterator

from lsp_server.base.text import Span
from lsp_server.base.work import checkpoint
from lsp_server.document.model_document import Listing, ModelDocument
from lsp_server.model.graph import Graph
from lsp_server.model.modules import module_path
from lsp_server.model.sites import Part

_LISTS = (Part.MODEL, Part.OPSET, Part.ATTRIBUTE, Part.INPUT, Part.OUTPUT, Part.VALUE_INFO, Part.NODE)


def folding(document: ModelDocument) -> list[Span]:
    """From a place in the line that stays to one in the last line that is hidden. One for each first line."""
    listing = document.listing
    line_of = listing.text.line_of
    widest: dict[int, Span] = {}
    for graph in document.model.graphs.values() if document.model else ():
        for span in (*_bracket_folds(listing, graph), *_module_folds(listing, graph)):
            first = line_of(span.start)
            if line_of(span.end) > first and span.end > widest.get(first, Span(0, 0)).end:
                widest[first] = span
    return sorted(widest.values())


def _bracket_folds(listing: Listing, graph: Graph) -> Iterator[Span]:
    """A closing bracket on a line of its own stays in sight, since the next list may open on that line."""
    source_map, text = listing.source_map, listing.text
    spans = [source_map.brackets_of(graph.path, part) for part in _LISTS]
    spans += [source_map.extent_of(node.site) for node in graph.nodes if node.subgraphs]
    for start, end in filter(None, spans):
        last_line = text.line_starts[text.line_of(end - 1)] if end else 0
        is_alone = last_line > start and not text.content[last_line : end - 1].strip()
        yield Span(start, text.line_span(text.line_of(last_line) - 1).end if is_alone else end)


def _module_folds(listing: Listing, graph: Graph) -> Iterator[Span]:
    """Nodes of no module, such as the constants that exporters add, do not break a run."""
    open_runs: list[tuple[str, int]] = []
    end = 0
    for row in listing.source_map.rows(graph.path, Part.NODE, Span(0, len(listing.text.content))):
        checkpoint()
        if not (path := module_path(graph.nodes[row.index])):
            continue
        shared = 0
        while shared < min(len(path), len(open_runs)) and open_runs[shared][0] == path[shared]:
            shared += 1
        yield from (Span(start, end) for _, start in open_runs[shared:])
        open_runs[shared:] = [(name, row.extent.start) for name in path[shared:]]
        end = row.extent.end
    yield from (Span(start, end) for _, start in open_runs)
