"""Diagnostics as workflow commands, which GitHub Actions shows as annotations."""

from collections.abc import Sequence

from lsp_server.base.diagnostics import Diagnostic, Severity
from lsp_server.base.filtering import fold_housekeeping
from lsp_server.base.wording import printable
from lsp_server.cli.reports.places import has_file_lines, path_in_repository, place_of

_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning"}
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


def github_report(diagnostics: Sequence[Diagnostic]) -> str:
    return "\n".join(map(_command, fold_housekeeping(diagnostics)))


def _command(diagnostic: Diagnostic) -> str:
    place = place_of(diagnostic.location)
    properties: dict[str, object] = {
        "title": f"onnx-lsp ({diagnostic.rule})",
        "file": printable(path_in_repository(diagnostic.location.path).as_posix()),
    }
    if has_file_lines(diagnostic.location):
        properties |= {"line": place.line, "endLine": place.end_line}
        if place.line == place.end_line:
            properties |= {"col": place.column, "endColumn": place.end_column}
    # The job's log shows the message without the properties, so the message names the place too.
    lines = [f"{place}: {diagnostic.message}"]
    lines += [f"{place_of(location)}: {message}" for location, message in diagnostic.related]
    listed = ",".join(f"{key}={str(value).translate(_PROPERTY_ESCAPES)}" for key, value in properties.items())
    message = "\n".join(map(printable, lines)).translate(_MESSAGE_ESCAPES)
    return f"::{_LEVELS.get(diagnostic.severity, 'notice')} {listed}::{message}"
