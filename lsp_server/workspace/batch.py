"""Checks files and folders once, for the command line.

What analyses models and sources is imported only when the disk cache leaves it something to do.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from lsp_server.base.caching import lazy
from lsp_server.base.files import absolute, stamp_of
from lsp_server.base.filtering import is_excluded
from lsp_server.base.settings import Settings
from lsp_server.base.work import collector_paused, starting_up
from lsp_server.callers.languages import is_source_path
from lsp_server.document.check_result import CheckResult
from lsp_server.workspace.discovery import Found, discover
from lsp_server.workspace.disk_cache import DiskCache
from lsp_server.workspace.projects import Projects

if TYPE_CHECKING:
    from lsp_server.workspace.batch_sources import SourceBatch
    from lsp_server.workspace.model_checking import ModelChecker

Progress = Callable[[int, int, str], None]
# A worker takes about this long to start, so it must get at least as much work.
_WORKER_SECONDS = 0.4


class Options(NamedTuple):
    fixes: Literal["none", "safe", "unsafe"] = "none"
    is_strict: bool = False
    is_tracked_only: bool = False
    cache: DiskCache | None = None
    most_workers: int | None = None


def check_paths(
    paths: Sequence[Path],
    adjust: Callable[[Settings], Settings],
    progress: Progress = lambda *_: None,
    options: Options | None = None,
) -> Iterator[CheckResult]:
    """One result for each model, source and faulty configuration, and for each model that a source names.

    The calls of models come last, in results of their own, since any source may lead to those of another.
    """
    options = options or Options()
    if options.fixes != "none":
        # Models may share side files, so each is read only after the one before it has been saved.
        options = options._replace(cache=None, most_workers=1)
    return _Batch(list(map(absolute, paths)), adjust, progress, options).run()


class _Batch:
    def __init__(
        self, paths: list[Path], adjust: Callable[[Settings], Settings], progress: Progress, options: Options
    ) -> None:
        self._paths, self._progress, self._options = paths, progress, options
        self._projects = Projects([path for path in paths if path.is_dir()], adjust=adjust)
        self._found_in = cache(lambda root: discover(root, self._projects, Found(), options.is_tracked_only))
        files = set(paths) - set(self._projects.roots)
        self._sources = set(filter(is_source_path, files))
        self._models = files - self._sources
        for found in map(self._found_in, self._projects.roots):
            self._models.update(found.models)
            self._sources.update(found.sources)
        self._queue = [*sorted(self._models), *sorted(self._sources)]

    def run(self) -> Iterator[CheckResult]:
        models = self._check_models()
        yield from map(self._as_in_a_clone, models) if self._options.is_tracked_only else models
        yield from self._check_sources()
        for path, diagnostics in self._projects.faulty_configurations().items():
            is_about_any = any(file.is_relative_to(path.parent) for file in self._queue)
            if is_about_any or not self._options.is_tracked_only:
                yield CheckResult(path, diagnostics)
        if self._sources:
            yield from self._source_batch.accounts(self._options.is_strict)

    def _check_models(self) -> Iterator[CheckResult]:
        models, ready = sorted(self._models), dict[Path, CheckResult]()
        for path in models:
            if result := self._recall(path):
                ready[path] = result
                self._progress(len(ready), len(self._queue), path.name)
        for result in self._check_in_workers([path for path in models if path not in ready]):
            ready[result.path] = result
            self._progress(len(ready), len(self._queue), result.path.name)
        done = len(ready)
        for path in models:
            if path not in ready:
                self._progress(done, len(self._queue), path.name)
                done += 1
            yield ready.get(path) or self._check_model(path)

    def _as_in_a_clone(self, result: CheckResult) -> CheckResult:
        root = self._projects.root_of(result.path)
        if not (root and result.side_files and result.path in self._found_in(root).models):
            return result
        from lsp_server.workspace.untracked import with_untracked_side_files

        return with_untracked_side_files(result, root, self._projects.settings_of(result.path))

    def _check_in_workers(self, models: list[Path]) -> Iterator[CheckResult]:
        """Gives nothing when workers would not pay."""
        costs = {path: _expected_seconds(path) for path in models}
        useful = min(int(sum(costs.values()) / _WORKER_SECONDS), len(models))
        if (workers := min(useful, self._options.most_workers or useful)) < 2:
            return
        from lsp_server.workspace import pool

        if (workers := min(workers, pool.affordable_workers())) > 1:
            # The longest go first, so that no worker is left alone with one at the end.
            work = {
                path: self._projects.settings_of(path) for path in sorted(models, key=lambda p: -costs[p])
            }
            yield from pool.check_in_workers(work, self._options.cache, workers)

    def _check_sources(self) -> Iterator[CheckResult]:
        seen, fixes = set(self._models), self._options.fixes
        for done, path in enumerate(sorted(self._sources), len(self._models)):
            self._progress(done, len(self._queue), path.name)
            result, models = self._source_batch.check(path, fixes != "none", fixes == "unsafe")
            yield result
            for named in sorted(models - seen):
                seen.add(named)
                if not is_excluded(named, self._projects.settings_of(named)):
                    yield self._recall(named) or self._check_model(named)

    def _recall(self, path: Path) -> CheckResult | None:
        disk = self._options.cache
        recalled = disk and disk.recall(path, self._projects.settings_of(path))
        return recalled.result if recalled else None

    def _check_model(self, path: Path) -> CheckResult:
        settings, fixes = self._projects.settings_of(path), self._options.fixes
        # A script may name a model from anywhere. It is checked, but nobody asked to change it.
        if fixes != "none" and any(map(path.is_relative_to, self._paths)):
            return self._checker.mend(path, settings, fixes == "unsafe")
        with starting_up():
            return self._checker.check(path, settings)

    @lazy
    def _checker(self) -> "ModelChecker":
        with collector_paused():
            from lsp_server.workspace.model_checking import ModelChecker

        return ModelChecker(self._options.cache)

    @lazy
    def _source_batch(self) -> "SourceBatch":
        with collector_paused():
            from lsp_server.workspace.batch_sources import SourceBatch

        return SourceBatch(self._sources, self._projects, self._found_in, self._checker)


def _expected_seconds(model: Path) -> float:
    """A guess from the size. The start of a file is mostly nodes, which cost far more than weights."""
    size = stamp.size if (stamp := stamp_of(model)) else 0
    return 0.005 + min(size * 1e-6, 0.25) + size * 1e-9
