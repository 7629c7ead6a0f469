"""Notes which pieces of the analysed file stand for models and tensors, for hover and its relatives."""

from pathlib import Path

from lsp_server.base.text import Location, Span
from lsp_server.callers.analysis import Feed, Mark, add_mark
from lsp_server.callers.linking import ModelLink
from lsp_server.callers.python.array_values import Array
from lsp_server.callers.python.model_values import Session
from lsp_server.callers.python.parsing.tree import Place, Source
from lsp_server.callers.python.values import Binding, List, Loaded, Maybe, Value

MARKED_TYPES = frozenset({Session, Binding, Array, List, Loaded, Maybe})


class Marks:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.marks: dict[tuple[Span, Path], Mark] = {}
        self.feeds: dict[Feed, None] = {}
        self.unlinked: dict[Span, None] = {}

    def add(self, mark: Mark) -> None:
        add_mark(self.marks, mark)

    def add_value(self, source: Source, span: Span, value: Value, is_target: bool = False) -> None:
        if source is not self.source:
            return
        match value:
            case Array():
                if value.output:
                    link, name, label = value.output
                    self.add(Mark(span, "result", link.path, (name,), (label,), link.is_firm, is_target))
            case List():
                if value.outputs:
                    links, names, labels = zip(*value.outputs, strict=True)
                    self.add(Mark(span, "results", links[0].path, names, labels, links[0].is_firm, is_target))
            case Session() | Loaded() | Binding() if value.link:
                self.add(Mark(span, "session", value.link.path, is_firm=value.link.is_firm))
            case Maybe():
                self.add_value(source, span, value.value, is_target)

    def add_name(self, place: Place | None, link: ModelLink, name: str) -> None:
        if place and place.source is self.source:
            self.add(Mark(place.span, "name", link.path, (name,), is_firm=link.is_firm))

    def add_feed(self, place: Place | None, link: ModelLink) -> None:
        if place and place.source is self.source:
            self.feeds[Feed(place.span, link.path)] = None

    def add_unlinked(self, location: Location) -> None:
        if location.text is self.source.text and location.span:
            self.unlinked[location.span] = None
