"""Texts, and places in them. An offset counts code points; other units exist only at the edges."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Literal, NamedTuple

from lsp_server.base.caching import lazy

Encoding = Literal["utf-8", "utf-16", "utf-32"]

# Editors break lines at these alone. `str.splitlines` also breaks at form feed and U+2028.
_LINE_BREAK = re.compile(r"\r\n|\r|\n")


class Span(NamedTuple):
    """The offsets from `start` up to, but without, `end`."""

    start: int
    end: int

    def touches(self, offset: int) -> bool:
        """Whether a cursor at `offset` is inside the span or at either end."""
        return self.start <= offset <= self.end

    def overlaps(self, other: "Span") -> bool:
        return self.start <= other.end and other.start <= self.end


class Cell(NamedTuple):
    """One code cell of a notebook, whose cells are joined into one text."""

    span: Span
    number: int
    """The cell's 1-based place among all cells of the notebook."""
    uri: str | None = None
    """The editor's name for the cell, while the notebook is open."""


@dataclass(frozen=True, eq=False)
class Text:
    """One version of a file's text."""

    path: Path
    content: str
    cells: tuple[Cell, ...] = ()
    is_view: bool = False
    """Whether this is the generated, read-only text of a binary model."""
    encoding: str | None = None
    """The one that the file declares for itself."""
    language_id: str = ""
    """The editor's name for its language, while it is open."""

    @lazy
    def line_starts(self) -> list[int]:
        # A search for the breaks takes five times as long.
        lines = self.content.replace("\r\n", " \n").replace("\r", "\n").split("\n")
        return [*accumulate([len(line) + 1 for line in lines[:-1]], initial=0)]

    @lazy
    def newline(self) -> str:
        """The line break that text inserted into this one should use."""
        match = _LINE_BREAK.search(self.content)
        return match.group() if match else "\n"

    def __getitem__(self, span: Span) -> str:
        return self.content[span.start : span.end]

    def line_of(self, offset: int) -> int:
        """The 0-based line that holds `offset`."""
        return bisect_right(self.line_starts, offset) - 1

    def line_span(self, line: int) -> Span:
        """A 0-based line without its line break."""
        starts = self.line_starts
        end = starts[line + 1] if line + 1 < len(starts) else len(self.content)
        return Span(starts[line], starts[line] + len(self.content[starts[line] : end].rstrip("\r\n")))

    def unindented(self, line: int) -> Span:
        span = self.line_span(line)
        return Span(span.end - len(self[span].lstrip()), span.end)

    def cell_at(self, offset: int) -> Cell | None:
        return next((cell for cell in reversed(self.cells) if cell.span.start <= offset), None)

    def position(self, offset: int, encoding: Encoding = "utf-32") -> tuple[int, int]:
        """The 0-based line and column of `offset`, with the column in units of `encoding`."""
        line = self.line_of(offset)
        return line, _units(self.content[self.line_starts[line] : offset], encoding)

    def offset(self, line: int, column: int, encoding: Encoding = "utf-32") -> int:
        """The inverse of `position`. A place past the end of a line or of the text means that end."""
        if line >= len(self.line_starts):
            return len(self.content)
        span = self.line_span(line)
        characters = self[span]
        if encoding == "utf-32" or characters.isascii():
            return min(span.start + column, span.end)
        for index, character in enumerate(characters):
            column -= _units(character, encoding)
            if column < 0:
                return span.start + index
        return span.end


class Location(NamedTuple):
    """A place in a file. Without a span it means the file as a whole."""

    text: Text
    span: Span | None = None

    @property
    def path(self) -> Path:
        return self.text.path

    @staticmethod
    def of_file(path: Path) -> "Location":
        return Location(Text(path, ""))


def join_cells(path: Path, cells: Iterable[tuple[int, str, str | None]]) -> Text:
    """The text of a notebook, from each code cell's number, content and URI."""
    contents, joined, start = [], [], 0
    for number, content, uri in cells:
        # A lone carriage return at the end would merge with the line break that we add.
        contents.append(content + ("\r\n" if content.endswith("\r") else "\n"))
        joined.append(Cell(Span(start, start + len(content)), number, uri))
        start += len(contents[-1])
    return Text(path, "".join(contents), tuple(joined))


def _units(characters: str, encoding: Encoding) -> int:
    if encoding == "utf-32" or characters.isascii():
        return len(characters)
    if encoding == "utf-8":
        return len(characters.encode("utf-8", "surrogatepass"))
    return len(characters.encode("utf-16-le", "surrogatepass")) // 2


def decode(data: bytes, encoding: str | None = None) -> str:
    """Without an encoding, the data is taken for one of Unicode's. A byte order mark is dropped."""
    return data.decode(encoding or json.detect_encoding(data), "replace")
