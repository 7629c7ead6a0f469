"""Keeps the diagnostics of sources current. It runs on the analysis thread."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from lsp_server.base.files import Stamp, stamp_of
from lsp_server.base.filtering import is_excluded
from lsp_server.base.settings import Settings
from lsp_server.base.text import Text
from lsp_server.base.work import checkpoint
from lsp_server.document.model_document import ModelDocument
from lsp_server.workspace.host import RecordingHost
from lsp_server.workspace.indexes import Indexes, Question
from lsp_server.workspace.jobs import Inputs, Jobs, Listener, Priority
from lsp_server.workspace.model_store import SMALL_FILE_BYTES, ModelStore
from lsp_server.workspace.snapshot import SourceDocument
from lsp_server.workspace.source_checking import check_source, check_source_file
from lsp_server.workspace.source_texts import source_on_disk

# Files that import the one being typed in are checked again when the typing pauses.
_DEPENDENT_DELAY_SECONDS = 0.15


class Owner(Protocol):
    model_paths: tuple[Path, ...]
    found_sources: set[Path]

    def commit(self) -> None: ...


@dataclass(slots=True)
class _Basis:
    """What a source's last analysis rested on."""

    settings: Settings
    files: dict[Path, Stamp | None]
    buffers: dict[Path, Text | None]
    """For each source that was read, the editor's text of it, or None if it was not open."""
    models: set[Path]
    has_listed_models: bool
    awaited: set[Path]
    """The models that were still loading."""
    answers: dict[Question, object]
    generation: int
    """That of the indexes, when the answers were last known to hold."""
    has_calls: bool = True
    """Whether the analysis met a model's call or a tensor's name."""


class SourceStore:
    def __init__(
        self, inputs: Inputs, jobs: Jobs, listener: Listener, models: ModelStore, owner: Owner
    ) -> None:
        self._inputs = inputs
        self._jobs = jobs
        self._listener = listener
        self._models = models
        self._owner = owner
        self.documents: dict[Path, SourceDocument] = {}
        """The open ones."""
        self.indexes = Indexes(self._sources_in, inputs.source_buffers)
        self._bases: dict[Path, _Basis] = {}
        self._namers: dict[Path, set[Path]] = {}
        """For each model, the sources that name it."""
        self._reported: set[Path] = set()

    @staticmethod
    def key(path: Path) -> tuple[str, Path]:
        return "source", path

    def request(self, path: Path, delay: float = 0, supersede: bool = True) -> None:
        """Queues a check. Any thread may call this."""
        priority = Priority.INTERACTIVE if path in self._inputs.source_buffers else Priority.BACKGROUND
        self._jobs.submit(self.key(path), priority, partial(self._check, path), delay, supersede)

    def is_named(self, model: Path) -> bool:
        return model in self._namers

    def models_of_open_sources(self) -> set[Path]:
        return {model for path in self.documents for model in self._bases[path].models}

    def may_call_with(self, path: Path, files: set[Path]) -> bool:
        """Whether an analysis of a source could meet a model's call, and read one of these files."""
        basis = self._bases.get(path)
        if basis is None or basis.awaited or not self._is_current(path, basis):
            return True
        is_near = basis.has_listed_models or not files.isdisjoint((path, *basis.files, *basis.models))
        return basis.has_calls and is_near

    def awaited_by(self, path: Path) -> set[Path]:
        basis = self._bases.get(path)
        return basis.awaited if basis else set()

    def files_changed(self, files: set[Path]) -> None:
        generation = self.indexes.generation
        self.indexes.refresh(files)
        for path, basis in [*self._bases.items()]:
            is_near = path in self.documents or not files.isdisjoint(basis.files)
            if is_near and not self._is_current(path, basis):
                self.request(path, _DEPENDENT_DELAY_SECONDS, supersede=False)
        if self.indexes.generation != generation:
            self._jobs.submit("answers", Priority.BACKGROUND, self._ask_again, _DEPENDENT_DELAY_SECONDS)

    def _ask_again(self) -> None:
        for path, basis in [*self._bases.items()]:
            checkpoint()
            if not self._do_answers_hold(basis):
                self.request(path, supersede=False)

    def _do_answers_hold(self, basis: _Basis) -> bool:
        if basis.generation != (generation := self.indexes.generation):
            if any(self.indexes.answer(question) != answer for question, answer in basis.answers.items()):
                return False
            basis.generation = generation
        return True

    def _is_found(self, path: Path) -> bool:
        return path in self._owner.found_sources

    def _sources_in(self, root: Path) -> list[Path]:
        return [path for path in self._owner.found_sources if path.is_relative_to(root)]

    def model_list_changed(self) -> None:
        for path, basis in self._bases.items():
            if basis.has_listed_models:
                self.request(path)

    def model_loaded(self, model: Path, is_new: bool) -> None:
        for path in self._namers.get(model, ()):
            if is_new or model in self._bases[path].awaited:
                self.request(path)

    def reconcile(self, paths: Iterable[Path] | None = None) -> None:
        """Checks the sources, by default all, whose files or settings are not as they were."""
        if paths is None:
            self.indexes.refresh()
        for path in {*self._bases, *self._owner.found_sources} if paths is None else paths:
            checkpoint()
            if not self._is_current(path, self._bases.get(path)):
                self.request(path, supersede=False)

    def _is_current(self, path: Path, basis: _Basis | None) -> bool:
        buffers = self._inputs.source_buffers
        return (
            basis is not None
            and (path in self._owner.found_sources or path in buffers)
            and basis.settings == self._inputs.projects.settings_of(path)
            and all(buffers.get(file) is buffer for file, buffer in basis.buffers.items())
            and all(stamp_of(file) == stamp for file, stamp in basis.files.items())
            and self._do_answers_hold(basis)
        )

    def _check(self, path: Path) -> None:
        buffer, projects = self._inputs.source_buffers.get(path), self._inputs.projects
        stamp = stamp_of(path)
        if buffer is None and (path not in self._owner.found_sources or stamp is None):
            self._commit(path, None, None, None)
            return
        used: dict[Path, ModelDocument | None] = {}
        buffers = {path: buffer}
        find_model = partial(self._find_model, used, buffer is not None)
        root, settings = projects.root_of(path) or path.parent, projects.settings_of(path)
        listed, generation = self._owner.model_paths, self.indexes.generation
        host = RecordingHost(
            root,
            partial(self._find_source, buffers),
            find_model,
            lambda: listed,
            self.indexes,
            self._is_found,
        )
        document = (
            check_source(buffer, host, settings, is_open=True)
            if buffer
            else check_source_file(path, host, settings)
        )
        awaited = {model for model, found in used.items() if found is None}
        files = host.files if buffer else host.files | {path: stamp}
        basis = _Basis(
            settings, files, buffers, host.models, host.has_listed_models, awaited, host.answers, generation
        )
        basis.has_calls = bool(document.analysis.calls or document.analysis.names)
        self._commit(path, buffer, document, basis)
        # More urgent jobs may have run in the middle of this one, before we knew that it depended on them.
        now = self._models.cache.documents
        is_outdated = host.has_listed_models and listed is not self._owner.model_paths
        if is_outdated or any(now.get(model, found) is not found for model, found in used.items()):
            self.request(path)
        elif not self._is_current(path, basis) and self._inputs.source_buffers.get(path) is buffer:
            self.request(path, _DEPENDENT_DELAY_SECONDS)

    def _find_source(self, buffers: dict[Path, Text | None], path: Path) -> Text | None:
        return buffers.setdefault(path, self._inputs.source_buffers.get(path)) or source_on_disk(path)

    def _find_model(
        self, used: dict[Path, ModelDocument | None], is_open: bool, path: Path
    ) -> ModelDocument | None:
        if path not in used:
            stamp = stamp_of(path)
            # The next keystroke would cancel a load inside this job, so a large model gets a job of its own.
            if is_open and stamp is not None and stamp.size > SMALL_FILE_BYTES:
                self._models.prepare(path)
                used[path] = self._models.cache.get(path)
                if used[path] is None:
                    self._models.request(path, Priority.NEEDED)
            else:
                used[path] = self._models.load(path)
        return used[path]

    def _commit(
        self, path: Path, buffer: Text | None, document: SourceDocument | None, basis: _Basis | None
    ) -> None:
        models = self._replace_basis(path, basis)
        before = self.documents.pop(path, None)
        if buffer and document:
            self.documents[path] = document
        if before or buffer:
            self._owner.commit()
        if before and before.text is buffer:
            self._listener.changed(path)
        for model in models:
            self._models.follow(model)
        diagnostics = document.diagnostics if document and not is_excluded(path, document.settings) else ()
        # Another check follows when the models have loaded. Until then, only squiggles on show must move.
        if basis and basis.awaited and path not in self._reported:
            return
        self._listener.diagnosed(path, diagnostics, buffer)
        (self._reported.add if diagnostics else self._reported.discard)(path)

    def _replace_basis(self, path: Path, basis: _Basis | None) -> set[Path]:
        """Returns the models that the source has started or stopped naming."""
        old = self._bases.pop(path, None)
        before, after = old.models if old else set(), basis.models if basis else set()
        if basis:
            self._bases[path] = basis
        for model in after - before:
            self._namers.setdefault(model, set()).add(path)
        for model in before - after:
            self._namers[model].remove(path)
            if not self._namers[model]:
                del self._namers[model]
        return before ^ after
