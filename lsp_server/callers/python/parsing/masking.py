"""Prepares a text for the parser without moving anything, so that its byte offsets are our offsets."""

import re
from collections.abc import Callable, Iterable

from lsp_server.base.text import Span, Text

_CELL_MAGIC = re.compile(r"\s*(%%(\w*)[^\n]*)")
_CELLS_OF_PYTHON = frozenset({"time", "timeit", "capture", "prun"})
_TIMING_MAGIC = re.compile(r"^([ \t]*)(%time(?:it)?(?: +-[nrp] *\d+| +-[oqtc])* +)(?=\w)", re.MULTILINE)


def ascii_code(text: Text) -> str:
    """The text with one byte for each character, and without the cells that are in other languages."""
    code = text.content if text.content.isascii() else re.sub(r"[^\x00-\x7f]", "_", text.content)
    if text.content.startswith("\ufeff"):
        code = "\n" + code[1:]
    code = re.sub(r"\r(?!\n)", "\n", code).replace("\0", " ")
    code = _replaced(code, _foreign_spans(code, text), lambda length: " " * length)
    if "%time" not in code:
        return code
    # What follows the magic is a statement, which must keep its column.
    return _TIMING_MAGIC.sub(lambda match: match[1] + "0;".ljust(len(match[2])), code)


def timed_spans(text: Text) -> tuple[Span, ...]:
    if "%timeit" not in text.content:
        return ()
    cells = (
        cell.span
        for cell in text.cells
        if (m := _CELL_MAGIC.match(text.content, *cell.span)) and m[2] == "timeit"
    )
    lines = (text.line_of(m.start()) for m in _TIMING_MAGIC.finditer(text.content) if "timeit" in m[2])
    return (*cells, *map(text.line_span, lines))


def with_placeholders(code: str, spans: Iterable[Span]) -> str:
    """Puts a statement that does nothing in the place of each span."""
    return _replaced(code, spans, lambda length: f"({' ' * (length - 2)})" if length > 1 else "_" * length)


def _replaced(code: str, spans: Iterable[Span], filler: Callable[[int], str]) -> str:
    pieces, done = [], 0
    for start, end in spans:
        pieces += [code[done:start], filler(end - start)]
        done = end
    return "".join([*pieces, code[done:]])


def _foreign_spans(code: str, text: Text) -> Iterable[Span]:
    for cell in text.cells:
        if magic := _CELL_MAGIC.match(code, *cell.span):
            yield Span(*magic.span(1)) if magic[2] in _CELLS_OF_PYTHON else cell.span
