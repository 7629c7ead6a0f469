"""Checks one Python file or notebook."""

from pathlib import Path

from lsp_server.base.diagnostics import Diagnostic, Severity
from lsp_server.base.errors import INTERNAL_ERROR, OnnxLspError, report_bug
from lsp_server.base.files import Stamp, stamp_of
from lsp_server.base.filtering import filter_diagnostics
from lsp_server.base.settings import Settings
from lsp_server.base.text import Location, Text
from lsp_server.callers.python import SourceAnalysis, analyse_source, could_use_models
from lsp_server.workspace.host import RecordingHost
from lsp_server.workspace.snapshot import SourceDocument
from lsp_server.workspace.source_files import MOST_SOURCE_BYTES, SourceTooLargeError, read_source

_MOST_CACHED_TEXTS = 256


class SourceTexts:
    """Files as they are on disk. An unchanged file gives the same `Text`, so its parse can be reused."""

    def __init__(self) -> None:
        self._texts: dict[Path, tuple[Stamp | None, Text]] = {}

    def get(self, path: Path) -> Text | None:
        stamp = stamp_of(path)
        cached = self._texts.pop(path, None)
        if cached is None or cached[0] != stamp:
            try:
                cached = stamp, read_source(path)
            except OnnxLspError:
                return None
        self._texts[path] = cached
        if len(self._texts) > _MOST_CACHED_TEXTS:
            del self._texts[next(iter(self._texts))]
        return cached[1]


def check_source(text: Text, host: RecordingHost, settings: Settings) -> SourceDocument:
    try:
        is_analysed = len(text.content) <= MOST_SOURCE_BYTES
        analysis = analyse_source(text, host) if is_analysed else SourceAnalysis()
    except Exception as error:  # noqa: BLE001
        message = report_bug("analysing this file", error)
        analysis = SourceAnalysis((Diagnostic(INTERNAL_ERROR, Severity.WARNING, message, Location(text)),))
    return SourceDocument(
        text, host.root, settings, analysis, filter_diagnostics(analysis.diagnostics, settings)
    )


def check_source_file(path: Path, host: RecordingHost, settings: Settings) -> SourceDocument:
    """Checks a file that is not open in the editor."""
    diagnostics: tuple[Diagnostic, ...] = ()
    try:
        text = read_source(path)
    except OnnxLspError as error:
        text = Text(path, "")
        is_large = isinstance(error, SourceTooLargeError)
        rule, severity = (
            ("limit-exceeded", Severity.INFO) if is_large else ("unreadable-file", Severity.WARNING)
        )
        diagnostics = filter_diagnostics(
            [Diagnostic(rule, severity, str(error), Location(text), path.name)], settings
        )
    if could_use_models(text.content):
        return check_source(text, host, settings)
    return SourceDocument(text, host.root, settings, SourceAnalysis(), diagnostics)
