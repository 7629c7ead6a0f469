"""Tables for the terminal."""

from collections.abc import Container, Sequence

from lsp_server.base.wording import printable

MOST_LISTED = 10


def table(rows: Sequence[Sequence[str]], numbers: Container[int] = (), indent: str = "  ") -> list[str]:
    """Lines whose columns line up: on the left, or on the right for the columns among `numbers`."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]

    def padded(column: int, cell: str) -> str:
        return cell.rjust(widths[column]) if column in numbers else cell.ljust(widths[column])

    return [indent + "  ".join(padded(*each) for each in enumerate(row)).rstrip() for row in cells]


def first_rows(rows: Sequence[Sequence[str]], lists_all: bool) -> list[str]:
    """A table that is cut short, and says so, unless `--all` was given."""
    if lists_all or len(rows) <= MOST_LISTED:
        return table(rows)
    return [*table(rows[:MOST_LISTED]), f"  and {len(rows) - MOST_LISTED:,} more, which `--all` lists"]
