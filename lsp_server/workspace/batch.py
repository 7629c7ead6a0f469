"""Checks files and folders once, for the command line."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Literal

from lsp_server.base.diagnostics import Severity
from lsp_server.base.files import absolute, stamp_of
from lsp_server.base.filtering import filter_diagnostics, is_excluded
from lsp_server.base.settings import Settings
from lsp_server.callers.analysis import SourceAnalysis
from lsp_server.callers.coverage import UNCHECKED_CALL, ModelCall, merged
from lsp_server.callers.languages import is_source_path, language_of
from lsp_server.callers.rules.unchecked_call import unchecked
from lsp_server.document.check_result import CheckResult
from lsp_server.document.model_document import ModelDocument, open_document
from lsp_server.model.interface import interface_of
from lsp_server.workspace.discovery import Found, discover
from lsp_server.workspace.host import RecordingHost
from lsp_server.workspace.indexes import Indexes
from lsp_server.workspace.model_cache import ModelCache
from lsp_server.workspace.projects import Projects
from lsp_server.workspace.source_checking import check_source_file
from lsp_server.workspace.source_texts import source_on_disk

Fixes = Literal["none", "safe", "unsafe"]


def check_paths(
    paths: Sequence[Path],
    adjust: Callable[[Settings], Settings],
    progress: Callable[[int, int, str], None] = lambda *_: None,
    fixes: Fixes = "none",
    is_strict: bool = False,
    is_tracked_only: bool = False,
) -> Iterator[CheckResult]:
    """One result for each model, source and faulty configuration, and for each model that a source names.

    The calls of models come last, in results of their own, since any source may lead to those of another.
    """
    return _Batch(list(map(absolute, paths)), adjust, fixes, is_strict, is_tracked_only).run(progress)


class _Batch:
    def __init__(
        self,
        paths: list[Path],
        adjust: Callable[[Settings], Settings],
        fixes: Fixes,
        is_strict: bool,
        is_tracked_only: bool,
    ) -> None:
        self._paths, self._fixes, self._is_strict = paths, fixes, is_strict
        self._is_tracked_only = is_tracked_only
        self._calls: dict[Path, tuple[ModelCall, ...]] = {}
        self._has_mended = False
        self._projects = Projects([path for path in paths if path.is_dir()], adjust=adjust)
        self._found_in = cache(lambda root: discover(root, self._projects, Found(), is_tracked_only))
        self._cache = ModelCache()
        self._indexes = Indexes(lambda root: self._found_in(root).sources)
        self._sources: set[Path] = set()

    def run(self, progress: Callable[[int, int, str], None]) -> Iterator[CheckResult]:
        files = set(self._paths) - set(self._projects.roots)
        sources = set(filter(is_source_path, files))
        models = files - sources
        for found in map(self._found_in, self._projects.roots):
            models.update(found.models)
            sources.update(found.sources)
        self._sources = sources
        queue = [*sorted(models), *sorted(sources)]
        for done, path in enumerate(queue):
            progress(done, len(queue), path.name)
            if path not in sources:
                yield self._check_model(path)
                continue
            host = self._host_for(path)
            yield self._check_source(path, host)
            for named in sorted(host.models - models):
                models.add(named)
                if not is_excluded(named, self._projects.settings_of(named)):
                    yield self._check_model(named)
        for path, configuration in self._projects.faulty_configurations().items():
            if not self._is_tracked_only or any(file.is_relative_to(path.parent) for file in queue):
                yield CheckResult(path, configuration.diagnostics)
        for path, calls in groupby(merged(self._all_calls()), lambda call: call.location.path):
            if path in sources or not is_excluded(path, self._projects.settings_of(path)):
                yield self._account_for(path, tuple(calls))

    def _account_for(self, path: Path, calls: tuple[ModelCall, ...]) -> CheckResult:
        settings = self._projects.settings_of(path)
        is_listed = self._is_strict or settings.rules.get(UNCHECKED_CALL) in (
            Severity.ERROR,
            Severity.WARNING,
        )
        found = unchecked(calls, Severity.WARNING) if is_listed else []
        return CheckResult(path, filter_diagnostics(found, settings), calls=calls)

    def _check_model(self, path: Path) -> CheckResult:
        document = self._model(path).with_weights_scanned()
        ports = interface_of(document.model).accepted.values() if document.model else ()
        declared = (dim for port in ports for dim in port.dims or () if isinstance(dim, str))
        dim_names = frozenset({*declared, *document.inference.dims})
        # A script may name a model from anywhere. It is checked, but nobody asked to change it.
        if self._fixes != "none" and any(map(path.is_relative_to, self._paths)):
            from lsp_server.workspace.fixing import mend_model

            diagnostics, notes, is_refused = mend_model(document, self._fixes == "unsafe")
            return CheckResult(path, diagnostics, "model", notes, dim_names, is_refused)
        return CheckResult(path, document.diagnostics, "model", dim_names=dim_names)

    def _check_source(self, path: Path, host: RecordingHost) -> CheckResult:
        document = check_source_file(path, host, self._projects.settings_of(path))
        language = language_of(document.text)
        is_counted = language.is_presumed_relevant or document.analysis != SourceAnalysis()
        noun = language.noun if is_counted else None
        if calls := document.analysis.calls:
            self._calls[path] = calls
        if self._fixes == "none":
            return CheckResult(path, document.diagnostics, noun)
        from lsp_server.workspace.fixing import mend_source

        diagnostics, notes, is_refused = mend_source(document, self._host_for(path), self._fixes == "unsafe")
        self._has_mended |= diagnostics != document.diagnostics
        return CheckResult(path, diagnostics, noun, notes, is_fix_refused=is_refused)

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
            self._model,
            lambda: self._found_in(root).all_models,
            self._indexes,
            self._sources.__contains__,
        )

    def _model(self, path: Path) -> ModelDocument:
        document = self._cache.get(path)
        # A fix may have replaced the file since it was read.
        if document is None or document.stamp != stamp_of(path):
            self._cache.free_dropped()
            document = open_document(path, self._projects.settings_of(path))
            self._cache.put(document)
        return document
