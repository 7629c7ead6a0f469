"""Diagnostics as workflow commands, which GitHub Actions shows as annotations."""

import os
from collections.abc import Sequence
from pathlib import PurePath

from lsp_server.base.diagnostics import Diagnostic, Severity
from lsp_server.base.files import absolute
from lsp_server.base.filtering import fold_housekeeping
from lsp_server.base.wording import printable
from lsp_server.cli.reports.places import place_of

_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning"}
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


def github_report(diagnostics: Sequence[Diagnostic]) -> str:
    return "\n".join(map(_command, fold_housekeeping(diagnostics)))


def _command(diagnostic: Diagnostic) -> str:
    place = place_of(diagnostic.location)
    # GitHub looks for the file from the top of the checkout, whatever folder the step runs in.
    path, checkout = diagnostic.location.path, os.environ.get("GITHUB_WORKSPACE")
    file = (
        path.relative_to(absolute(checkout))
        if checkout and path.is_relative_to(absolute(checkout))
        else PurePath(place.path)
    )
    properties: dict[str, object] = {
        "title": f"onnx-lsp ({diagnostic.rule})",
        "file": printable(file.as_posix()),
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
