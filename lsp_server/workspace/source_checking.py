"""Checks one source: a file or a notebook of code that may call models."""

from pathlib import Path

from lsp_server.base.diagnostics import Diagnostic, Severity
from lsp_server.base.errors import INTERNAL_ERROR, OnnxLspError, report_bug
from lsp_server.base.filtering import filter_diagnostics
from lsp_server.base.settings import Settings
from lsp_server.base.text import Location, Text
from lsp_server.base.wording import byte_size
from lsp_server.callers.analysis import SourceAnalysis, past_limit
from lsp_server.callers.languages import language_of
from lsp_server.callers.rules import unchecked_call
from lsp_server.workspace.host import RecordingHost
from lsp_server.workspace.snapshot import SourceDocument
from lsp_server.workspace.source_texts import (
    MOST_SOURCE_BYTES,
    SourceTooLargeError,
    read_source,
    start_of_source,
)


def check_source(
    text: Text, host: RecordingHost, settings: Settings, is_open: bool = False
) -> SourceDocument:
    host.environment = settings.environment
    try:
        analysis = _analysis(text, host)
    except Exception as error:  # noqa: BLE001
        message = report_bug("analysing this file", error)
        analysis = SourceAnalysis((Diagnostic(INTERNAL_ERROR, Severity.WARNING, message, Location(text)),))
    diagnostics = (*analysis.diagnostics, *(unchecked_call.hints(analysis.calls, text) if is_open else ()))
    return SourceDocument(text, host.root, settings, analysis, filter_diagnostics(diagnostics, settings))


def check_source_file(path: Path, host: RecordingHost, settings: Settings) -> SourceDocument:
    """Checks a file that is not open in the editor."""
    try:
        text = read_source(path)
    except OnnxLspError as error:
        text, is_large = Text(path, ""), isinstance(error, SourceTooLargeError)
        kind = ("limit-exceeded", Severity.INFO) if is_large else ("unreadable-file", Severity.WARNING)
        is_told = not is_large or _is_expected_to_be_checked(start_of_source(path))
        fault = Diagnostic(*kind, str(error), Location(text), path.name)
        faults = filter_diagnostics([fault], settings) if is_told else ()
        return SourceDocument(text, host.root, settings, SourceAnalysis(), faults)
    if language_of(text).could_use_models(text.content):
        return check_source(text, host, settings)
    return SourceDocument(text, host.root, settings, SourceAnalysis(), ())


def _analysis(text: Text, host: RecordingHost) -> SourceAnalysis:
    if len(text.content) <= MOST_SOURCE_BYTES:
        return language_of(text).analyse(text, host)
    excess = f"is larger than {byte_size(MOST_SOURCE_BYTES)}"
    return past_limit(text, excess) if _is_expected_to_be_checked(text) else SourceAnalysis()


def _is_expected_to_be_checked(huge: Text) -> bool:
    """In most languages a huge file is a bundle or a table of data, of which the user need not hear."""
    language = language_of(huge)
    if language.is_presumed_relevant:
        return True
    return not language.is_generated(huge) and language.could_use_models(huge.content)
