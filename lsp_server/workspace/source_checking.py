"""Checks one source: a file or a notebook of code that may call models."""

from pathlib import Path

from lsp_server.base.diagnostics import Diagnostic, Severity
from lsp_server.base.errors import INTERNAL_ERROR, OnnxLspError, report_bug
from lsp_server.base.filtering import filter_diagnostics
from lsp_server.base.settings import Settings
from lsp_server.base.text import Location, Text
from lsp_server.callers.analysis import SourceAnalysis
from lsp_server.callers.languages import language_of
from lsp_server.callers.rules import unchecked_call
from lsp_server.workspace.host import RecordingHost
from lsp_server.workspace.snapshot import SourceDocument
from lsp_server.workspace.source_texts import MOST_SOURCE_BYTES, SourceTooLargeError, read_source


def check_source(
    text: Text, host: RecordingHost, settings: Settings, is_open: bool = False
) -> SourceDocument:
    host.environment = settings.environment
    try:
        is_analysed = len(text.content) <= MOST_SOURCE_BYTES
        analysis = language_of(text).analyse(text, host) if is_analysed else SourceAnalysis()
    except Exception as error:  # noqa: BLE001
        message = report_bug("analysing this file", error)
        analysis = SourceAnalysis((Diagnostic(INTERNAL_ERROR, Severity.WARNING, message, Location(text)),))
    diagnostics = (*analysis.diagnostics, *(unchecked_call.hints(analysis.calls, text) if is_open else ()))
    return SourceDocument(text, host.root, settings, analysis, filter_diagnostics(diagnostics, settings))


def check_source_file(path: Path, host: RecordingHost, settings: Settings) -> SourceDocument:
    """Checks a file that is not open in the editor."""
    try:
        text, faults = read_source(path), []
    except OnnxLspError as error:
        text, is_large = Text(path, ""), isinstance(error, SourceTooLargeError)
        kind = ("limit-exceeded", Severity.INFO) if is_large else ("unreadable-file", Severity.WARNING)
        # In most languages a huge file is a bundle, or generated.
        is_told = not is_large or language_of(text).is_presumed_relevant
        faults = [Diagnostic(*kind, str(error), Location(text), path.name)] if is_told else []
    if language_of(text).could_use_models(text.content):
        return check_source(text, host, settings)
    return SourceDocument(text, host.root, settings, SourceAnalysis(), filter_diagnostics(faults, settings))
