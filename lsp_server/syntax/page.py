"""The text that a printer is writing: its length so far, its indent, and the layout of lists."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from onnx import TensorProto

from lsp_server.base.records import new_tuple
from lsp_server.base.text import Span
from lsp_server.base.work import checkpoint
from lsp_server.syntax.source_map import SourceMap
from lsp_server.syntax.spelling import print_name
from lsp_server.syntax.tensor_text import print_values

SupplyValues = Callable[[TensorProto], TensorProto]
_Entry = TypeVar("_Entry")


class Page:
    def __init__(self, supply_values: SupplyValues | None = None, indent: str = "") -> None:
        self.source_map = SourceMap()
        self.exact = supply_values is not None
        """Whether the text must parse back to the same model, rather than be easy to read."""
        self.offset = 0
        self._supply_values = supply_values
        self._line_break = f"\n{indent}"
        self._pieces: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def name(self, name: str | bytes) -> str:
        return print_name(name, self.exact)

    def values(self, tensor: TensorProto) -> str:
        return print_values(self._supply_values(tensor) if self._supply_values else tensor, self.exact)

    def append(self, text: str) -> None:
        self._pieces.append(text)
        self.offset += len(text)

    def write(self, text: str) -> Span:
        """Like `append`, for when the text's place is needed."""
        start = self.offset
        self.append(text)
        return new_tuple(Span, (start, self.offset))

    def new_line(self) -> None:
        self.append(self._line_break)

    @contextmanager
    def indented(self) -> Iterator[None]:
        outer = self._line_break
        self._line_break += "  "
        yield
        self._line_break = outer

    def row(self, brackets: str, entries: Sequence[_Entry], write_entry: Callable[[_Entry], object]) -> Span:
        """A list on one line."""
        start = self.offset
        self.append(brackets[0])
        for index, entry in enumerate(entries):
            if index:
                checkpoint()
                self.append(", ")
            write_entry(entry)
        self.append(brackets[1])
        return Span(start, self.offset)

    def block(
        self, brackets: str, entries: Sequence[_Entry], write_entry: Callable[[_Entry], object]
    ) -> Span:
        """A list with a line for each entry."""
        if not entries:
            return self.write(brackets)
        start = self.write(brackets[0]).start
        with self.indented():
            for index, entry in enumerate(entries):
                checkpoint()
                self.append(f",{self._line_break}" if index else self._line_break)
                write_entry(entry)
        self.new_line()
        return Span(start, self.write(brackets[1]).end)
