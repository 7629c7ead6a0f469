"""Diagnostics for people: each with the line that it is about, and a summary at the end."""

import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TextIO

from lsp_server.base.diagnostics import Diagnostic, Severity
from lsp_server.base.filtering import fold_housekeeping
from lsp_server.base.text import Location
from lsp_server.base.wording import listed, plural, printable
from lsp_server.cli.reports.places import place_of

if TYPE_CHECKING:
    from lsp_server.callers.coverage import ModelCall

_BOLD, _DIM, _GREEN = "1", "2", "1;32"
_COLOURS = {Severity.ERROR: "1;31", Severity.WARNING: "1;33", Severity.INFO: "1;34", Severity.HINT: "1;36"}
_NOUNS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.INFO: "note", Severity.HINT: "hint"}
_EXCERPT_WIDTH = 110
_MOST_NOTES = 6


class Palette(NamedTuple):
    is_coloured: bool

    @staticmethod
    def of(stream: TextIO) -> "Palette":
        return Palette(
            stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        )

    def paint(self, style: str, text: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.is_coloured else text

    def paint_as(self, severity: Severity, text: str) -> str:
        return self.paint(_COLOURS[severity], text)


def text_report(
    diagnostics: Sequence[Diagnostic],
    checked: Counter[str],
    palette: Palette,
    calls: "Sequence[ModelCall]" = (),
) -> str:
    """`checked` counts the files by the noun for their kind, such as "model"."""
    blocks = [_block(diagnostic, palette) for diagnostic in fold_housekeeping(diagnostics)]
    summary = _summary(diagnostics, checked, palette) + (f"\n{_tally(calls)}" if calls else "")
    return "\n\n".join([*blocks, summary])


def _tally(calls: "Sequence[ModelCall]") -> str:
    from lsp_server.callers.coverage import Depth

    depths = {Depth.CHECKED: "checked", Depth.PARTIAL: "in part", Depth.UNCHECKED: "not checked"}
    counts = Counter(call.depth for call in calls)
    # "In part" reads as "checked in part" only after "checked", so that count stands even when it is 0.
    parts = [f"{counts[d]:,} {words}" for d, words in depths.items() if counts[d] or d is Depth.CHECKED]
    return f"{plural(len(calls), 'model call')}: {', '.join(parts)}"


def _block(diagnostic: Diagnostic, palette: Palette) -> str:
    severity, place = diagnostic.severity, place_of(diagnostic.location)
    kind = palette.paint_as(severity, f"{severity}[{diagnostic.rule}]")
    lines = [f"{palette.paint(_BOLD, str(place))}: {kind} {printable(diagnostic.message)}"]
    margin = " " * max(4, len(str(place.line or "")) + 1)
    if excerpt := _excerpt(diagnostic.location):
        before, marked, after = excerpt
        carets = " " * _width(before) + palette.paint_as(severity, "^" * max(1, _width(marked)))
        lines.append(f"{palette.paint(_DIM, f'{place.line:>{len(margin)}} |')} {before}{marked}{after}")
        lines.append(f"{margin} {palette.paint(_DIM, '|')} {carets}")
    notes = [f"{place_of(location)}: {message}" for location, message in diagnostic.related[:_MOST_NOTES]]
    if len(diagnostic.related) > _MOST_NOTES:
        notes.append("and more, which --format json lists")
    notes += [
        f"fix ({'--fix' if fix.safe else '--unsafe-fixes'}): {fix.title}" for fix in diagnostic.fixes[:1]
    ]
    return "\n".join([*lines, *(f"{margin} {palette.paint(_DIM, '=')} {printable(note)}" for note in notes)])


def _excerpt(location: Location) -> tuple[str, str, str] | None:
    """The first line of a location, cut to fit: what stands before the span, in it and after it."""
    text, span = location
    if span is None:
        return None
    line = text.line_span(text.line_of(span.start))
    start = min(span.start, line.end)
    end = min(span.end, line.end, start + _EXCERPT_WIDTH)
    room = max(20, _EXCERPT_WIDTH - (end - start))
    first = max(line.start, start - max(room // 2, room - (line.end - end)))
    last = min(line.end, end + room - (start - first))
    before = ("…" if first > line.start else "") + text.content[first:start].lstrip()
    after = text.content[end:last].rstrip() + ("…" if last < line.end else "")
    parts = [printable(part.replace("\t", " ")) for part in (before, text.content[start:end], after)]
    return (parts[0], parts[1], parts[2]) if any(parts) else None


def _width(text: str) -> int:
    """The columns that a terminal gives to `text`."""
    return sum(
        0 if unicodedata.combining(character) else 1 + (unicodedata.east_asian_width(character) in "WF")
        for character in text
    )


def _summary(diagnostics: Sequence[Diagnostic], checked: Counter[str], palette: Palette) -> str:
    files = listed([plural(count, noun) for noun, count in sorted(checked.items(), reverse=True)])
    counts = Counter(diagnostic.severity for diagnostic in diagnostics)
    found = [
        palette.paint_as(severity, plural(counts[severity], _NOUNS[severity]))
        for severity in Severity
        if counts[severity]
    ]
    if not found:
        clean = f"{palette.paint(_GREEN, 'No problems')} in {files}."
        return clean if files else "Found no models, and no code that calls one."
    lines = [f"Found {listed(found)}{files and f' in {files}'}."]
    if any(diagnostic.location.text.is_view and diagnostic.location.span for diagnostic in diagnostics):
        lines.append(palette.paint(_DIM, "A binary model's line numbers are those of `onnx-lsp show MODEL`."))
    return "\n".join(lines)
