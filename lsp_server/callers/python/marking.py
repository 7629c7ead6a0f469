"""Notes which pieces of the analysed file stand for models and tensors, for hover and its relatives."""

from pathlib import Path

from lsp_server.base.records import new_tuple
from lsp_server.base.text import Location, Span
from lsp_server.callers.analysis import Feed, Mark, MarkKind, add_mark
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

    def add_value(self, source: Source, span: tuple[int, int], value: Value, is_target: bool = False) -> None:
        if source is not self.source:
            return
        if isinstance(value, Array):
            if value.output:
                link, name, label = value.output
                self._add(span, "result", link, (name,), (label,), is_target)
        elif isinstance(value, List):
            if value.outputs:
                links, names, labels = zip(*value.outputs, strict=True)
                self._add(span, "results", links[0], names, labels, is_target)
        elif isinstance(value, Session | Loaded | Binding) and value.link:
            self._add(span, "session", value.link)
        elif isinstance(value, Maybe):
            self.add_value(source, span, value.value, is_target)

    def add_name(self, place: Place | None, link: ModelLink, name: str) -> None:
        if place and place.source is self.source:
            self._add(place.node.byte_range, "name", link, (name,))

    def _add(
        self,
        span: tuple[int, int],
        kind: MarkKind,
        link: ModelLink,
        tensors: tuple[str, ...] = (),
        labels: tuple[str, ...] = (),
        is_target: bool = False,
    ) -> None:
        fields = new_tuple(Span, span), kind, link.path, tensors, labels, link.is_firm, is_target
        add_mark(self.marks, new_tuple(Mark, fields))

    def add_feed(self, place: Place | None, link: ModelLink) -> None:
        if place and place.source is self.source:
            self.feeds[Feed(place.span, link.path)] = None

    def add_unlinked(self, location: Location) -> None:
        if location.text is self.source.text and location.span:
            self.unlinked[location.span] = None
