"""Checks one Python file or notebook, and notes what the result depends on."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lsp_server.api.document import ModelDocument
from lsp_server.base.diagnostics import Diagnostic, Severity
from lsp_server.base.errors import INTERNAL_ERROR, OnnxLspError, report_bug
from lsp_server.base.files import Stamp, absolute, stamp_of
from lsp_server.base.filtering import filter_diagnostics
from lsp_server.base.settings import Settings
from lsp_server.base.text import Location, Text
from lsp_server.ide.snapshot import SourceDocument
from lsp_server.ide.source_files import MOST_SOURCE_BYTES, SourceTooLargeError, read_source
from lsp_server.source import SourceAnalysis, analyse_source, could_use_models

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


@dataclass
class RecordingHost:
    """The analysis's `Host`. It remembers what was asked, so we know which changes call for another run."""

    root: Path
    find_source: Callable[[Path], Text | None]
    find_model: Callable[[Path], ModelDocument | None]
    list_models: Callable[[], Sequence[Path]]
    files: dict[Path, Stamp | None] = field(default_factory=dict)
    """Every path that was asked about, whether or not it exists."""
    models: set[Path] = field(default_factory=set)
    has_listed_models: bool = False

    def source(self, path: Path) -> Text | None:
        return self.find_source(self._note(path))

    def is_file(self, path: Path) -> bool:
        return os.path.isfile(self._note(path))

    def model(self, path: Path) -> ModelDocument | None:
        if not self.is_file(path):
            return None
        self.models.add(absolute(path))
        return self.find_model(absolute(path))

    def model_paths(self) -> Sequence[Path]:
        self.has_listed_models = True
        return self.list_models()

    def _note(self, path: Path) -> Path:
        if (path := absolute(path)) not in self.files:
            self.files[path] = stamp_of(path)
        return path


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
