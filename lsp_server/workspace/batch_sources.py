"""The part of a batch that checks sources, and accounts for their calls of models."""

from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path

from lsp_server.base.diagnostics import Severity
from lsp_server.base.filtering import filter_diagnostics, is_excluded
from lsp_server.callers.analysis import SourceAnalysis
from lsp_server.callers.coverage import UNCHECKED_CALL, ModelCall, merged
from lsp_server.callers.languages import language_of
from lsp_server.callers.rules.unchecked_call import unchecked
from lsp_server.document.check_result import CheckResult
from lsp_server.workspace.discovery import Found
from lsp_server.workspace.host import RecordingHost
from lsp_server.workspace.indexes import Indexes
from lsp_server.workspace.model_checking import ModelChecker
from lsp_server.workspace.projects import Projects
from lsp_server.workspace.source_checking import check_source_file
from lsp_server.workspace.source_texts import source_on_disk


class SourceBatch:
    def __init__(
        self, sources: set[Path], projects: Projects, found_in: Callable[[Path], Found], models: ModelChecker
    ) -> None:
        self._sources, self._projects, self._found_in, self._models = sources, projects, found_in, models
        self._indexes = Indexes(lambda root: found_in(root).sources)
        self._calls: dict[Path, tuple[ModelCall, ...]] = {}
        self._has_mended = False

    def check(self, path: Path, is_mended: bool, is_unsafe: bool) -> tuple[CheckResult, set[Path]]:
        """Also gives the models that the source names."""
        host = self._host_for(path)
        document = check_source_file(path, host, self._projects.settings_of(path))
        language = language_of(document.text)
        is_counted = language.is_presumed_relevant or document.analysis != SourceAnalysis()
        noun = language.noun if is_counted else None
        if calls := document.analysis.calls:
            self._calls[path] = calls
        if not is_mended:
            return CheckResult(path, document.diagnostics, noun), host.models
        from lsp_server.workspace.fixing import mend_source

        diagnostics, notes, is_refused = mend_source(document, self._host_for(path), is_unsafe)
        self._has_mended |= diagnostics != document.diagnostics
        return CheckResult(path, diagnostics, noun, notes, is_fix_refused=is_refused), host.models

    def accounts(self, is_strict: bool) -> Iterator[CheckResult]:
        """One result for each file that holds calls of models."""
        for path, group in groupby(merged(self._all_calls()), lambda call: call.location.path):
            settings, calls = self._projects.settings_of(path), tuple(group)
            if path in self._sources or not is_excluded(path, settings):
                is_raised = settings.rules.get(UNCHECKED_CALL) in (Severity.ERROR, Severity.WARNING)
                found = unchecked(calls, Severity.WARNING) if is_strict or is_raised else []
                yield CheckResult(path, filter_diagnostics(found, settings), calls=calls)

    def _all_calls(self) -> Iterator[ModelCall]:
        for path, calls in self._calls.items():
            # A fix moves the calls of its file, and any other file may have led to them.
            if self._has_mended:
                settings = self._projects.settings_of(path)
                yield from check_source_file(path, self._host_for(path), settings).analysis.calls
            else:
                yield from calls

    def _host_for(self, source: Path) -> RecordingHost:
        is_below = source.is_relative_to(Path.cwd())
        root = self._projects.root_of(source) or (Path.cwd() if is_below else source.parent)
        return RecordingHost(
            root,
            source_on_disk,
            lambda model: self._models.document(model, self._projects.settings_of(model)),
            lambda: self._found_in(root).all_models,
            self._indexes,
            self._sources.__contains__,
        )
