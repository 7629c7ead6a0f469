"""Where each part of a model stands in its text. The parser and the printer both fill one in."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from lsp_server.base.text import Span
from lsp_server.model.sites import MAIN, GraphPath, Part, Site

_ROW = 6
_IN_NODE = (Part.NODE_INPUT, Part.NODE_OUTPUT, Part.ATTRIBUTE)
_DECLARED_TOGETHER = (Part.INITIALIZER, Part.SPARSE_INITIALIZER)
# One name can be two sites, such as an input with a default. The one that defines it comes first.
_SEARCH_ORDER = (
    *_IN_NODE,
    *(Part.NODE, Part.INITIALIZER, Part.SPARSE_INITIALIZER, Part.INPUT, Part.OUTPUT),
    *(Part.VALUE_INFO, Part.OPSET, Part.MODEL),
)


class Row(NamedTuple):
    index: int  # type: ignore[assignment]
    slot: int
    span: Span
    extent: Span


class SpanTable:
    """The sites of one part of one graph, in the order of the text. A row takes 48 bytes."""

    def __init__(self) -> None:
        self._cells = array("q")

    def __len__(self) -> int:
        return len(self._cells) // _ROW

    def __getitem__(self, number: int) -> Row:
        index, slot, start, end, extent_start, extent_end = self._cells[number * _ROW : (number + 1) * _ROW]
        return Row(index, slot, Span(start, end), Span(extent_start, extent_end))

    def add(self, index: int, slot: int, start: int, end: int, extent_start: int, extent_end: int) -> None:
        self._cells.fromlist([index, slot, start, end, extent_start, extent_end])

    def find(self, index: int, slot: int) -> Row | None:
        cells, number = self._cells, index
        if number >= len(self) or cells[number * _ROW] != index or cells[number * _ROW + 1] != slot:
            number = bisect_left(self._starts, (index, slot), key=lambda at: (cells[at], cells[at + 1]))
        row = self[number] if 0 <= number < len(self) else None
        return row if row and row[:2] == (index, slot) else None

    def overlapping(self, span: Span) -> Iterator[Row]:
        """The rows whose extents overlap or touch `span`."""
        first = bisect_left(self._starts, span.start, key=lambda at: self._cells[at + 5])
        last = bisect_right(self._starts, span.end, key=lambda at: self._cells[at + 4])
        return map(self.__getitem__, range(first, last))

    def last_before(self, offset: int) -> Row | None:
        count = bisect_left(self._starts, offset, key=lambda at: self._cells[at + 4])
        return self[count - 1] if count else None

    @property
    def _starts(self) -> range:
        return range(0, len(self._cells), _ROW)


class GraphSpans:
    """The places in one graph or function, without those in its subgraphs."""

    def __init__(self, path: GraphPath) -> None:
        self.path = path
        self.name = self.extent = Span(0, 0)
        self.tables: dict[Part, SpanTable] = {}
        self.brackets: dict[Part, Span] = {}

    def table(self, part: Part) -> SpanTable:
        if part not in self.tables:
            self.tables[part] = SpanTable()
        return self.tables[part]

    def add(self, part: Part, span: Span, extent: Span | None = None) -> None:
        """Records the next entry of one of the graph's lists."""
        table = self.table(part)
        table.add(len(table), 0, *span, *(extent or span))


class SourceMap:
    def __init__(self) -> None:
        self._graphs: dict[GraphPath, GraphSpans] = {}
        self._in_text_order: list[GraphSpans] = []

    def add_graph(self, path: GraphPath) -> GraphSpans:
        """Graphs must be added in the order in which they start."""
        self._in_text_order.append(spans := GraphSpans(path))
        self._graphs[path] = spans
        return spans

    def span_of(self, site: Site) -> Span:
        """The name or operator at a site. For a site that the text lacks, the nearest thing around it."""
        return self._find(site).span

    def extent_of(self, site: Site) -> Span:
        """The whole declaration, node, attribute, opset entry or graph at a site, without any comma.

        An input with a default and its initializer have the same extent.
        """
        if site.part is Part.MODEL and (header := self.brackets_of(site.graph, Part.MODEL)):
            return header
        return self._find(site).extent

    def brackets_of(self, graph: GraphPath, part: Part) -> Span | None:
        """The list that holds such parts, with its brackets. None where the text has no such list.

        `MODEL` is the header of the model or of a function, `NODE` the body, and `ATTRIBUTE` the attributes
        that a function declares. Initializers and value_info share one list.
        """
        spans = self._graphs.get(graph)
        return spans.brackets.get(Part.VALUE_INFO if part in _DECLARED_TOGETHER else part) if spans else None

    def graph_at(self, offset: int) -> GraphPath:
        """The innermost graph or function around `offset`. Outside all of them, the one before it."""
        after = bisect_right(self._in_text_order, offset, key=lambda spans: spans.extent.start)
        path = self._in_text_order[after - 1].path if after else (MAIN,)
        while len(path) > 1 and not self._graphs[path].extent.touches(offset):
            path = path[:-3]
        return path

    def site_at(self, offset: int) -> Site | None:
        """The site whose span touches `offset`."""
        if not (spans := self._graphs.get(self.graph_at(offset))):
            return None
        if spans.name.touches(offset):
            return Site(spans.path, Part.GRAPH)
        found = (
            Site(spans.path, part, row.index, row.slot)
            for part in _SEARCH_ORDER
            if part in spans.tables
            for row in spans.tables[part].overlapping(Span(offset, offset))
            if row.span.touches(offset)
        )
        return next(found, None)

    def node_at(self, offset: int) -> Site | None:
        """The innermost node whose text touches `offset`."""
        path = self.graph_at(offset)
        for row in self.rows(path, Part.NODE, Span(offset, offset)):
            return Site(path, Part.NODE, row.index)
        return Site(path[:-3], Part.NODE, path[-3]) if len(path) > 1 else None

    def rows(self, graph: GraphPath, part: Part, within: Span) -> Iterator[Row]:
        """The sites of one part of a graph whose extents overlap `within`, in order."""
        spans = self._graphs.get(graph)
        return spans.tables[part].overlapping(within) if spans and part in spans.tables else iter(())

    def last_row(self, graph: GraphPath, part: Part, offset: int) -> Row | None:
        """The last site of one part of a graph whose extent starts before `offset`."""
        spans = self._graphs.get(graph)
        return spans.tables[part].last_before(offset) if spans and part in spans.tables else None

    def _find(self, site: Site) -> Row:
        spans = self._graphs.get(site.graph)
        if spans is None:
            if len(site.graph) == 1:
                return Row(0, 0, Span(0, 0), Span(0, 0))
            return self._find(Site(site.graph[:-3], Part.ATTRIBUTE, *site.graph[-3:-1]))
        if (table := spans.tables.get(site.part)) and (row := table.find(site.index, site.slot)):
            return row
        if site.part in _IN_NODE:
            return self._find(Site(site.graph, Part.NODE, site.index))
        if site.part is Part.OPSET and Part.MODEL in spans.tables:
            return spans.tables[Part.MODEL][0]
        return Row(0, 0, spans.name, spans.extent)
