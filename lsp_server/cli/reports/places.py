"""Where a diagnostic is, in the terms that a person uses."""

import os
from pathlib import Path
from typing import NamedTuple

from lsp_server.base.files import absolute
from lsp_server.base.text import Encoding, Location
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


def place_of(location: Location, encoding: Encoding = "utf-32") -> PrintedPlace:
    text, span = location
    if span is None:
        return PrintedPlace(shown_path(text.path))
    cell = text.cell_at(span.start)
    first_line = text.line_of(cell.span.start) if cell else 0
    (line, column), (end_line, end_column) = (text.position(offset, encoding) for offset in span)
    return PrintedPlace(
        shown_path(text.path),
        line - first_line + 1,
        column + 1,
        end_line - first_line + 1,
        end_column + 1,
        cell.number if cell else None,
    )


def has_file_lines(location: Location) -> bool:
    """The lines of a binary model's text view, and those of a notebook's cell, are not lines of the file."""
    return location.span is not None and not location.text.is_view and not location.text.cells


def path_in_repository(path: Path) -> Path:
    """A path as a code host knows it: from the top of the repository, whatever folder the command runs in."""
    # The outermost comes first, since the host sees a submodule as a folder.
    tops = [folder for folder in reversed(path.parents) if os.path.exists(folder / ".git")]
    if (workspace := os.environ.get("GITHUB_WORKSPACE")) and path.is_relative_to(top := absolute(workspace)):
        # A workflow may check out into a folder of its workspace, or without a .git.
        return path.relative_to(next((folder for folder in tops if folder.is_relative_to(top)), top))
    around = [folder for folder in tops if Path.cwd().is_relative_to(folder)]
    return path.relative_to(around[-1]) if around else Path(shown_path(path))
