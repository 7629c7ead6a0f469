"""What checking one file leaves. It holds no model, so it can be stored or sent to another process."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from lsp_server.base.diagnostics import Diagnostic, Related, Severity
from lsp_server.base.text import Location, Span, Text

if TYPE_CHECKING:
    from lsp_server.callers.coverage import ModelCall


class CheckResult(NamedTuple):
    path: Path
    diagnostics: tuple[Diagnostic, ...]
    noun: str | None = None
    """What a summary calls the file, such as "model". A file of settings is not counted."""
    fix_notes: Sequence[str] = ()
    dim_names: frozenset[str] = frozenset()
    """The dims of a model that a user may pin."""
    is_fix_refused: bool = False
    calls: "tuple[ModelCall, ...]" = ()
    """The calls of models in a source, as all the sources that lead to them together show them."""
    side_files: tuple[Path, ...] = ()
    """Those that a model names, whether or not they exist."""


def model_result_to_json(result: CheckResult) -> dict[str, Any]:
    """A model's diagnostics carry no fixes, and all stand in its own file."""
    texts: dict[Text, int] = {}

    def place(location: Location) -> tuple[int, Span | None]:
        return texts.setdefault(location.text, len(texts)), location.span

    diagnostics = [
        (
            (found.rule, found.severity, found.message, found.subject),
            place(found.location),
            [(place(location), message) for location, message in found.related],
        )
        for found in result.diagnostics
    ]
    return {
        "diagnostics": diagnostics,
        "texts": [(text.content, text.is_view) for text in texts],
        "dims": sorted(result.dim_names),
        "side_files": list(map(str, result.side_files)),
    }


def model_result_from_json(path: Path, stored: dict[str, Any]) -> CheckResult:
    texts = [Text(path, content, is_view=is_view) for content, is_view in stored["texts"]]

    def location(text: int, span: list[int] | None) -> Location:
        return Location(texts[text], Span(*span) if span else None)

    diagnostics = []
    for (rule, severity, message, subject), place, notes in stored["diagnostics"]:
        related = tuple(Related(location(*at), note) for at, note in notes)
        diagnostics.append(Diagnostic(rule, Severity(severity), message, location(*place), subject, related))
    dims, side_files = frozenset(stored["dims"]), tuple(map(Path, stored["side_files"]))
    return CheckResult(path, tuple(diagnostics), "model", dim_names=dims, side_files=side_files)
