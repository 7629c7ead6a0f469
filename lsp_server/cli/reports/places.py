"""Where a diagnostic is, in the terms that a person uses."""

from typing import NamedTuple

from lsp_server.base.text import Location
from lsp_server.base.wording import printable
from lsp_server.cli.arguments import shown_path


class PrintedPlace(NamedTuple):
    """Lines and columns count from 1, and are None for a whole file. A notebook's count within the cell."""

    path: str
    line: int | None = None
    column: int | None = None
    end_line: int | None = None
    end_column: int | None = None
    cell: int | None = None

    def __str__(self) -> str:
        parts = [printable(self.path), self.cell and f"cell {self.cell}", self.line, self.column]
        return ":".join(str(part) for part in parts if part)


def place_of(location: Location) -> PrintedPlace:
    text, span = location
    if span is None:
        return PrintedPlace(shown_path(text.path))
    cell = text.cell_at(span.start)
    first_line = text.line_of(cell.span.start) if cell else 0
    (line, column), (end_line, end_column) = text.position(span.start), text.position(span.end)
    return PrintedPlace(
        shown_path(text.path),
        line - first_line + 1,
        column + 1,
        end_line - first_line + 1,
        end_column + 1,
        cell.number if cell else None,
    )
