"""Diagnostics as workflow commands, which GitHub Actions shows as annotations."""

from collections.abc import Sequence
from pathlib import PurePath

from lsp_server.base.diagnostics import Diagnostic, Severity
from lsp_server.base.wording import printable
from lsp_server.cli.reports.places import place_of

_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning"}
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


def github_report(diagnostics: Sequence[Diagnostic]) -> str:
    return "\n".join(map(_command, diagnostics))


def _command(diagnostic: Diagnostic) -> str:
    place = place_of(diagnostic.location)
    properties: dict[str, object] = {
        "title": f"onnx-lsp ({diagnostic.rule})",
        "file": printable(PurePath(place.path).as_posix()),
    }
    # The lines of a binary model's text view, and those of a notebook's cell, are not lines of the file.
    if place.line and not place.cell and not diagnostic.location.text.is_view:
        properties |= {"line": place.line, "endLine": place.end_line}
        if place.line == place.end_line:
            properties |= {"col": place.column, "endColumn": place.end_column}
    # The job's log shows the message without the properties, so the message names the place too.
    lines = [f"{place}: {diagnostic.message}"]
    lines += [f"{place_of(location)}: {message}" for location, message in diagnostic.related]
    listed = ",".join(f"{key}={str(value).translate(_PROPERTY_ESCAPES)}" for key, value in properties.items())
    message = "\n".join(map(printable, lines)).translate(_MESSAGE_ESCAPES)
    return f"::{_LEVELS.get(diagnostic.severity, 'notice')} {listed}::{message}"
