"""The live workspace: takes the editor's events, queues the work that they call for, and keeps the snapshot.

The methods under "Events" only note what happened, so the event loop may call them. All else runs in jobs.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.filtering import is_excluded
from lsp_server.base.text import Text
from lsp_server.base.wording import quote
from lsp_server.callers.languages import is_searched_path
from lsp_server.document.model_document import ModelDocument
from lsp_server.model.reading import is_model_path
from lsp_server.operations.running.results import Results
from lsp_server.workspace.discovery import IGNORE_FILE, SKIPPED_FOLDERS, Found, discover
from lsp_server.workspace.jobs import Inputs, Jobs, Listener, Priority
from lsp_server.workspace.model_store import ModelStore
from lsp_server.workspace.projects import PROJECT_FILES, Projects
from lsp_server.workspace.result_store import ResultStore
from lsp_server.workspace.snapshot import Snapshot
from lsp_server.workspace.source_store import SourceStore

# Watchers miss files outside the workspace, side files, and whatever the user excludes from watching.
_POLL_SECONDS = 2.0
_UNWATCHED_SCAN_SECONDS = 10.0
# In a huge folder, scans rest this many times as long as they take.
_SCAN_REST_FACTOR = 20
# One export or checkout comes as a burst of events.
_BURST_SECONDS = 0.1
_MOST_ASKED_FOR = 2
SCAN_KEY = "scan"


class Workspace:
    def __init__(self, jobs: Jobs, listener: Listener, prepare: Callable[[ModelDocument], object]) -> None:
        self._jobs = jobs
        self._listener = listener
        self.prepare = prepare
        self.inputs = Inputs()
        self.models = ModelStore(self.inputs, jobs, listener, self)
        self.sources = SourceStore(self.inputs, jobs, listener, self.models, self)
        self._results = ResultStore()
        self.snapshot = Snapshot()
        self.is_watched = False
        """Whether the editor tells us of new files."""
        self.model_paths: tuple[Path, ...] = ()
        self.found_sources: set[Path] = set()
        self._found_models: set[Path] = set()
        self._changes_during_scan: set[Path] | None = None
        self._unchecked: set[Path] = set()
        self._to_check = 0
        self._faulty_configurations: set[Path] = set()
        self._editor_problems: set[str] = set()

    # Events

    def configure(self, projects: Projects) -> None:
        """Starts work, or starts it anew after a change of folders or settings."""
        self.inputs.projects = projects
        self._jobs.submit(SCAN_KEY, Priority.NEEDED, self._scan)
        self._jobs.submit("poll", Priority.NEEDED, self._poll)

    def edit_model(self, path: Path, text: Text | None) -> None:
        """`text` is None when the editor has closed it."""
        _store(self.inputs.model_buffers, path, text)
        self.inputs.unreported.add(path)
        self.models.request(path, Priority.INTERACTIVE, supersede=True)

    def edit_source(self, path: Path, text: Text | None) -> None:
        is_opened = path not in self.inputs.source_buffers
        _store(self.inputs.source_buffers, path, text)
        if is_opened:
            self._load_for_open_sources()
        self.sources.request(path)
        self._jobs.submit(("importers", path), Priority.NEEDED, partial(self.sources.files_changed, {path}))

    def view_model(self, path: Path, is_open: bool) -> None:
        (self.inputs.views.add if is_open else self.inputs.views.discard)(path)
        self.inputs.unreported.add(path)
        self.models.request(path, Priority.INTERACTIVE if is_open else Priority.BACKGROUND)

    @contextmanager
    def holding(self, path: Path) -> Iterator[None]:
        """A model stays in memory while it runs, since the results are about that very `Model`."""
        self.inputs.running.append(path)
        try:
            yield
        finally:
            self.inputs.running.remove(path)

    def ask_for_model(self, path: Path) -> None:
        """Loads a model for a command, and keeps it for the next one however many others load meanwhile."""
        others = [other for other in self.inputs.asked_for if other != path]
        self.inputs.asked_for = (path, *others)[:_MOST_ASKED_FOR]
        self.models.request(path, Priority.INTERACTIVE)

    def files_changed(self, paths: Iterable[Path]) -> None:
        self._jobs.submit(object(), Priority.INTERACTIVE, partial(self._take_changes, set(paths)))

    # What the stores ask of their owner

    def is_reported(self, model: Path) -> bool:
        if model in self._found_models or model in self.inputs.model_buffers or model in self.inputs.views:
            return True
        return self.is_named(model) and not is_excluded(model, self.inputs.projects.settings_of(model))

    def is_named(self, model: Path) -> bool:
        return self.sources.is_named(model)

    def hoverable_models(self) -> set[Path]:
        return {*self.inputs.model_buffers, *self.inputs.views, *self.sources.models_of_open_sources()}

    def pinned_models(self) -> set[Path]:
        return {*self.hoverable_models(), *self.inputs.running, *self.inputs.asked_for, *self._results.paths}

    def model_loaded(self, model: Path, is_new: bool) -> None:
        outdated = self._results.model_loaded(model, self.models.cache.documents.get(model), is_new)
        self.commit()
        self.sources.model_loaded(model, is_new)
        for path in {*outdated, *([model] if is_new else [])}:
            self._listener.changed(path)

    def commit(self) -> None:
        models, sources = dict(self.models.cache.documents), dict(self.sources.documents)
        roots, results = self.inputs.projects.roots, self._results.by_model
        self.snapshot = Snapshot(roots, self.model_paths, models, sources, self._in_background, results)

    # Jobs

    def keep_results(self, results: Results, document: ModelDocument, *others: ModelDocument) -> None:
        """`document` is the version that they are about, and `others` are those that it was compared with."""
        for used in (*others, document):
            now = self.models.load(used.path)
            if now is None or now.model is not used.model:
                raise OnnxLspError(
                    f"{quote(used.path.name)} changed while it ran, so the results were dropped"
                )
        changed = self._results.add(document, results)
        self.commit()
        for path in changed:
            self._listener.changed(path)

    def _in_background(self, work: Callable[[], None]) -> None:
        self._jobs.submit(object(), Priority.SAVING, work)

    def _scan(self) -> None:
        projects, found, start = self.inputs.projects, Found(), time.thread_time()
        changes: set[Path] = set()
        self._changes_during_scan = changes
        for root in projects.roots:
            discover(root, projects, found)
        self.sources.indexes.forget(self.found_sources.symmetric_difference(found.sources))
        self._found_models, self.found_sources = set(found.models), set(found.sources)
        if (model_paths := found.all_models) != self.model_paths:
            self.model_paths = model_paths
            self.sources.model_list_changed()
        self.commit()
        # These were judged against the last scan's lists, and this one may have passed them too early.
        self._changes_during_scan = None
        if changes and self._may_add_or_remove_files(changes):
            self._request_scan()
        self._report_configurations(projects)
        self._start_checks({path for path in found.models if not self.models.is_settled(path)})
        self.models.reconcile()
        self.sources.reconcile()
        if not self.is_watched:
            rest = max(_UNWATCHED_SCAN_SECONDS, _SCAN_REST_FACTOR * (time.thread_time() - start))
            self._jobs.submit("rescan", Priority.NEEDED, self._reread_configurations, rest)

    def _request_scan(self) -> None:
        # A scan under way is left to finish, or a steady flow of new files would keep any from doing so.
        self._jobs.submit(SCAN_KEY, Priority.NEEDED, self._scan, _BURST_SECONDS, supersede=False)

    def _reread_configurations(self) -> None:
        self.inputs.projects.forget()
        self._request_scan()

    def _poll(self) -> None:
        self._jobs.submit("next poll", Priority.NEEDED, self._request_poll, _POLL_SECONDS)
        if self.inputs.projects.is_outdated():
            self._reread_configurations()
        self.models.reconcile()
        self.sources.reconcile(list(self.sources.documents))

    def _request_poll(self) -> None:
        self._jobs.submit("poll", Priority.NEEDED, self._poll, supersede=False)

    def _start_checks(self, models: set[Path]) -> None:
        for path in sorted(models - self._unchecked):
            self._unchecked.add(path)
            self._to_check += 1
            self._jobs.submit(object(), Priority.BACKGROUND, partial(self._start_check, path))
        if models:
            self._report_progress()

    def _start_check(self, model: Path) -> None:
        if not self.models.recall(model) and not self.models.is_settled(model):
            self.models.request(model, Priority.BACKGROUND)
        # Jobs of one priority keep their order, so this follows the check however that ends.
        self._jobs.submit(object(), Priority.BACKGROUND, partial(self._note_checked, model))

    def _note_checked(self, model: Path) -> None:
        self._unchecked.remove(model)
        self._report_progress()
        if not self._unchecked:
            self._to_check = 0
            self._load_for_open_sources()

    def _load_for_open_sources(self) -> None:
        # The hover on a line that was exported looks in the models in memory, which the code does not name.
        if self.inputs.source_buffers:
            self._jobs.submit("recalled", Priority.WEIGHTS, self.models.load_recalled, supersede=False)

    def _report_progress(self) -> None:
        self._listener.progressed(self._to_check - len(self._unchecked), self._to_check)

    def _take_changes(self, paths: set[Path]) -> None:
        if self._changes_during_scan is not None:
            self._changes_during_scan |= paths
        if any(path.name in PROJECT_FILES and not self._is_skipped(path) for path in paths):
            self._reread_configurations()
        elif self._may_add_or_remove_files(paths):
            self._request_scan()
        for model in self.models.users_of(paths) | (paths & self._found_models):
            if not self.models.is_settled(model):
                self.models.request(model, Priority.NEEDED, _BURST_SECONDS, supersede=True)
        self.sources.files_changed(paths)
        self.sources.reconcile(paths & self.found_sources)

    def _may_add_or_remove_files(self, paths: set[Path]) -> bool:
        known = {*self.model_paths, *self.found_sources}
        gone = set()
        for path in paths:
            if self._is_skipped(path):
                continue
            if not os.path.lexists(path):
                gone.add(path)
            elif path not in known and (is_model_path(path) or is_searched_path(path) or os.path.isdir(path)):
                return True
        # A folder that is moved or deleted comes as one event, with none for the files in it.
        holds_known = bool(gone) and any(not gone.isdisjoint((path, *path.parents)) for path in known)
        return holds_known or any(path.name == IGNORE_FILE for path in paths)

    def _is_skipped(self, path: Path) -> bool:
        root = self.inputs.projects.root_of(path)
        return root is not None and not SKIPPED_FOLDERS.isdisjoint(path.relative_to(root).parts)

    def _report_configurations(self, projects: Projects) -> None:
        faulty = projects.faulty_configurations()
        for path in self._faulty_configurations | faulty.keys():
            self._listener.diagnosed(path, faulty.get(path, ()), None)
        self._faulty_configurations = set(faulty)
        problems = {problem for read in projects.configurations for problem in read.editor_problems}
        for problem in sorted(problems - self._editor_problems):
            self._listener.misconfigured(problem)
        self._editor_problems = problems


def _store(buffers: dict[Path, Text], path: Path, text: Text | None) -> None:
    if text is None:
        buffers.pop(path, None)
    else:
        buffers[path] = text
