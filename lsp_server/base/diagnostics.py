"""What we report about a file, and the edits that mend it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from lsp_server.base.text import Location, Span, Text, join_cells


class Severity(StrEnum):
    ERROR = "error"
    """Proven: the model does not load, or it or the calling code fails on every run."""
    WARNING = "warning"
    """It runs, but at one size only, with wrong numbers, wastefully, or depending on the runtime."""
    INFO = "info"
    HINT = "hint"


class TextEdit(NamedTuple):
    span: Span
    new_text: str


def insertion(offset: int, new_text: str) -> TextEdit:
    return TextEdit(Span(offset, offset), new_text)


@dataclass(frozen=True)
class Fix:
    """Edits to the text that a diagnostic is in. A safe fix cannot change what working code computes."""

    title: str
    edits: tuple[TextEdit, ...]
    safe: bool = True


class Related(NamedTuple):
    location: Location
    message: str


@dataclass(frozen=True)
class Diagnostic:
    rule: str
    severity: Severity
    message: str
    location: Location
    subject: str | None = None
    """The name of the node, tensor or file at fault."""
    related: tuple[Related, ...] = ()
    fixes: tuple[Fix, ...] = ()


class RulePage(NamedTuple):
    """A rule's entry in the manual. `text` is Markdown, and its first line sums the rule up."""

    name: str
    severity: Severity
    text: str


def apply_edits(content: str, edits: tuple[TextEdit, ...]) -> str:
    """Applies edits that do not overlap. Insertions at one offset keep their order."""
    pieces, done = [], 0
    for span, new_text in sorted(edits, key=lambda edit: edit.span):
        pieces += [content[done : span.start], new_text]
        done = span.end
    return "".join([*pieces, content[done:]])


def edited_text(text: Text, edits: Sequence[TextEdit]) -> Text:
    if not text.cells:
        return Text(text.path, apply_edits(text.content, tuple(edits)))
    cells = []
    for cell in text.cells:
        start = cell.span.start
        own = [
            TextEdit(Span(s.start - start, s.end - start), new)
            for s, new in edits
            if cell.span.touches(s.start)
        ]
        cells.append((cell.number, apply_edits(text[cell.span], tuple(own)), cell.uri))
    return join_cells(text.path, cells)
