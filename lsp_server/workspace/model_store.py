"""Keeps the workspace's models in step with the disk and the editor. It runs on the analysis thread."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Protocol

from lsp_server.base.diagnostics import Diagnostic, Severity
from lsp_server.base.files import FileChangedError, Stamp, UnreadableFileError, open_regular, stamp_of
from lsp_server.base.filtering import is_excluded
from lsp_server.base.settings import Settings
from lsp_server.base.text import Text
from lsp_server.base.work import checkpoint
from lsp_server.document.model_document import ModelDocument, document_of_text, open_document
from lsp_server.model.sites import Finding
from lsp_server.workspace.disk_cache import DiskCache
from lsp_server.workspace.jobs import Inputs, Jobs, Listener, Priority
from lsp_server.workspace.model_cache import BUDGET_NODES, ModelCache, cost_of
from lsp_server.workspace.model_checking import Recording

# A file that looks cut off counts as still being written until it has rested this long.
WRITER_PAUSE_SECONDS = 2.0
_RETRY_SECONDS = 0.25
# Work on a file of this size is too short to be worth a job of its own.
SMALL_FILE_BYTES = 256 * 1024


class Owner(Protocol):
    prepare: Callable[[ModelDocument], object]
    """Fills the caches of a model that a hover would otherwise fill on the event loop."""

    def is_reported(self, model: Path) -> bool:
        """Whether the model's diagnostics belong in the editor."""

    def is_named(self, model: Path) -> bool:
        """Whether the analysis of a source rests on the model."""

    def hoverable_models(self) -> set[Path]:
        """Those that an open text holds or names."""

    def pinned_models(self) -> set[Path]: ...

    def model_loaded(self, model: Path, is_new: bool) -> None:
        """The model came into memory or went away. Without `is_new`, it is as it was last known."""


@dataclass
class _Version:
    """What we remember of a model after it has left memory."""

    stamps: dict[Path, Stamp | None]
    """Of the model's file, unless it is open in the editor, and of its side files."""
    buffer: Text | None
    settings: Settings
    is_locked: bool
    """Whether the file could not be opened. No stamp changes when a lock ends or a permission is given."""
    weight_findings: tuple[Finding, ...] | None = field(default=None, compare=False)
    """None until the weights have been scanned."""
    recalled: tuple[Diagnostic, ...] | None = field(default=None, compare=False)
    """The diagnostics from the disk cache. They are shown until the weights have been scanned here."""
    recording: Recording | None = field(default=None, compare=False)
    """Until the result has gone to the disk cache."""

    @property
    def is_small(self) -> bool:
        return sum(stamp.size for stamp in self.stamps.values() if stamp) <= SMALL_FILE_BYTES


class ModelStore:
    def __init__(self, inputs: Inputs, jobs: Jobs, listener: Listener, owner: Owner) -> None:
        self._inputs = inputs
        self._jobs = jobs
        self._listener = listener
        self._owner = owner
        self.cache = ModelCache()
        self._disk = DiskCache.of_user()
        self._room_for_recalled = BUDGET_NODES
        self._versions: dict[Path, _Version] = {}
        self._reported: set[Path] = set()

    @staticmethod
    def key(path: Path) -> tuple[str, Path]:
        return "model", path

    def request(self, path: Path, priority: Priority, delay: float = 0, supersede: bool = False) -> None:
        """Queues `load`. Any thread may call this."""
        self._jobs.submit(self.key(path), priority, partial(self.load, path, priority), delay, supersede)

    def recall(self, path: Path) -> bool:
        """Reports a model that has not been read yet from the disk cache, if its result is there."""
        settings = self._inputs.projects.settings_of(path)
        if self._disk is None or path in self._versions or not (found := self._disk.recall(path, settings)):
            return False
        version = _Version(found.stamps, None, settings, False, recalled=found.result.diagnostics)
        # A more urgent job may have read the model meanwhile.
        if path in self._versions or not self._is_current(path, version) or not self._owner.is_reported(path):
            return False
        self._versions[path] = version
        self._reported.add(path)
        self._listener.diagnosed(path, found.result.diagnostics, None)
        return True

    def load_recalled(self) -> None:
        """For queries on all models in memory: reads as many as would be there without the disk cache."""
        for path in [path for path, version in self._versions.items() if version.recalled is not None]:
            is_wanted = self._room_for_recalled > 0 and path not in self.cache.documents
            if is_wanted and (document := self.load(path)):
                self._room_for_recalled -= cost_of(document)

    def load(self, path: Path, priority: Priority = Priority.NEEDED) -> ModelDocument | None:
        """The model as it is now. None when it does not exist; while it is being written, the old one."""
        document = self.cache.get(path)
        if path not in self._inputs.model_buffers and not os.path.lexists(path):
            self._forget(path)
            return None
        if document is None or not self._is_current(path, self._versions.get(path)):
            try:
                return self._read(path)
            except FileChangedError:
                # The job of a newer edit must not be put off.
                self.request(path, priority, _RETRY_SECONDS, supersede=path not in self._inputs.model_buffers)
                return self.cache.get(path)
        if not self.is_settled(path):
            self._report(document)
        return document

    def is_settled(self, path: Path) -> bool:
        """Whether what the editor shows of the model is what it should show."""
        version = self._versions.get(path)
        if not self._owner.is_reported(path):
            return path not in self._reported and (version is None or self._is_current(path, version))
        is_shown = path in self._reported and path not in self._inputs.unreported
        return is_shown and self._is_current(path, version)

    def reconcile(self) -> None:
        # A model whose view is open is looked for even while it is gone.
        for path in [*self._versions, *self._inputs.views]:
            checkpoint()
            self.follow(path)

    def follow(self, path: Path) -> None:
        """Reloads the model if it has changed, or drops it if nothing wants it any more."""
        is_in_memory = path in self.cache.documents
        if not self._owner.is_reported(path):
            self._withdraw(path)
            # Were a named model forgotten, reading it again would count as a change to its sources.
            if not is_in_memory and not self._owner.is_named(path):
                self._versions.pop(path, None)
        if not self.is_settled(path):
            self.request(path, Priority.NEEDED if is_in_memory else Priority.BACKGROUND)

    def users_of(self, files: set[Path]) -> set[Path]:
        """The models that were read from any of these files."""
        return {path for path, version in self._versions.items() if not files.isdisjoint(version.stamps)}

    def _is_current(self, path: Path, version: _Version | None) -> bool:
        return (
            version is not None
            and version.buffer is self._inputs.model_buffers.get(path)
            and version.settings == self._inputs.projects.settings_of(path)
            and all(stamp_of(file) == stamp for file, stamp in version.stamps.items())
            and not (version.is_locked and _can_open(path))
        )

    def _read(self, path: Path) -> ModelDocument:
        self.cache.free_dropped()
        settings, buffer = self._inputs.projects.settings_of(path), self._inputs.model_buffers.get(path)
        known = self._versions.get(path)
        is_seen = buffer is not None or self._is_current(path, known)
        recording = Recording(None if is_seen else self._disk, path, settings)
        document = (
            document_of_text(buffer, settings) if buffer else open_document(path, settings, recording.on_read)
        )
        stamps = {} if buffer else {path: document.stamp}
        stamps |= document.model.side_stamps if document.model else {}
        if buffer is None and _may_be_unfinished(document, stamps):
            raise FileChangedError(path)
        is_locked = buffer is None and document.model is None and not _can_open(path)
        version = _Version(stamps, buffer, settings, is_locked, recording=recording)
        known = self._versions.get(path)
        # A more urgent job may have read it meanwhile. Drawings and runs belong to that very document.
        if (stored := self.cache.get(path)) and self._is_current(path, known):
            return stored
        if known is not None and known == version and known.recalled is None:
            version = known
            document = replace(document, findings=document.findings + (known.weight_findings or ()))
        elif not settings.weights or version.is_small:
            document = _scanned(document, version)
        elif known is not None and known == version:
            version.recalled = known.recalled
        self._commit(document, version)
        _store(document, version)
        return document

    def _commit(self, document: ModelDocument, version: _Version) -> None:
        path = document.path
        # Placing the diagnostics prints the text view. That may be cancelled, so it precedes any change.
        if version.recalled is None:
            _ = document.diagnostics
        # Otherwise each of the editor's requests about the view would print it, one inside the other.
        if path in self._inputs.views:
            _ = document.listing
        if is_prepared := version.is_small or path in self._owner.hoverable_models():
            self._owner.prepare(document)
        # A more urgent job may have run in the middle of this one, and stored a newer version.
        if not self._is_current(path, version):
            raise FileChangedError(path)
        is_new = self._versions.get(path) is not version
        self._versions[path] = version
        self.cache.put(document, self._owner.pinned_models())
        self._owner.model_loaded(path, is_new)
        if is_new or not self.is_settled(path):
            self._report(document)
        if not is_prepared:
            self._jobs.submit(("prepare", path), Priority.NEEDED, partial(self.prepare, path))

    def prepare(self, path: Path) -> None:
        """Neither diagnostics nor a first picture need this, so it follows them where it can."""
        if document := self.cache.documents.get(path):
            self._owner.prepare(document)

    def _report(self, document: ModelDocument) -> None:
        path, version = document.path, self._versions[document.path]
        if not self._owner.is_reported(path):
            self._withdraw(path)
            return
        self._reported.add(path)
        self._inputs.unreported.discard(path)
        # An excluded model is read while it is open, for hover and the like.
        shown = document.diagnostics if version.recalled is None else version.recalled
        self._listener.diagnosed(path, () if is_excluded(path, document.settings) else shown, version.buffer)
        if version.weight_findings is None:
            self._jobs.submit(("weights", path), Priority.WEIGHTS, partial(self._scan_weights, path))

    def _scan_weights(self, path: Path) -> None:
        document, version = self.load(path), self._versions.get(path)
        if document is None or version is None or version.weight_findings is not None:
            return
        # A change to the file brings a scan of its own.
        with suppress(FileChangedError):
            scanned = _scanned(document, result := replace(version, recalled=None))
            if scanned is document and version.recalled is None:
                version.weight_findings = ()
                _store(document, version)
            else:
                self._commit(scanned, result)
                _store(scanned, result)

    def _withdraw(self, path: Path) -> None:
        self._inputs.unreported.discard(path)
        if path in self._reported:
            self._reported.remove(path)
            self._listener.diagnosed(path, (), None)

    def _forget(self, path: Path) -> None:
        self._withdraw(path)
        self.cache.drop(path)
        # The editor answers news of a model by asking for it, so the same news must not come twice.
        self._owner.model_loaded(path, is_new=self._versions.pop(path, None) is not None)


def _can_open(path: Path) -> bool:
    try:
        open_regular(path).close()
    except UnreadableFileError:
        return False
    return True


def _scanned(document: ModelDocument, version: _Version) -> ModelDocument:
    scanned = document.with_weights_scanned()
    version.weight_findings = scanned.findings[len(document.findings) :]
    return scanned


def _store(document: ModelDocument, version: _Version) -> None:
    if version.weight_findings is not None and (recording := version.recording):
        version.recording = None
        recording.finish(document)


def _may_be_unfinished(document: ModelDocument, stamps: dict[Path, Stamp | None]) -> bool:
    """Whether a file was written a moment ago, and the model has a fault that more writing could mend."""
    ages = [abs(time.time() - stamp.modified_ns / 1e9) for stamp in stamps.values() if stamp]
    if min(ages, default=WRITER_PAUSE_SECONDS) >= WRITER_PAUSE_SECONDS:
        return False
    if document.model is None or not document.model.opsets:
        return True
    return len(stamps) > 1 and any(finding.severity is Severity.ERROR for finding in document.findings)
