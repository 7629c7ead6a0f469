"""Keeps the workspace's models in step with the disk and the editor. It runs on the analysis thread."""

import os
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol

from lsp_server.api.document import ModelDocument, document_of_text, open_document
from lsp_server.base.diagnostics import Severity
from lsp_server.base.files import FileChangedError, Stamp, stamp_of
from lsp_server.base.settings import Settings
from lsp_server.base.text import Text
from lsp_server.ide.cards import model_card
from lsp_server.ide.jobs import Inputs, Jobs, Listener, Priority
from lsp_server.ide.residents import Residents
from lsp_server.model.sites import Finding

# A file that looks cut off counts as still being written until it has rested this long.
WRITER_PAUSE_SECONDS = 2.0
_RETRY_SECONDS = 0.25
# Work on a file of this size is too short to be worth a job of its own.
SMALL_FILE_BYTES = 256 * 1024


class Owner(Protocol):
    def is_reported(self, model: Path) -> bool:
        """Whether the model's diagnostics belong in the editor."""

    def pinned_models(self) -> set[Path]: ...

    def model_loaded(self, model: Path, is_new: bool) -> None:
        """The model came into memory or went away. `is_new` is false when it was only read again."""


@dataclass
class _Version:
    """What we remember of a model after it has left memory."""

    stamps: dict[Path, Stamp | None]
    """Of the model's file, unless it is open in the editor, and of its side files."""
    buffer: Text | None
    settings: Settings
    weight_findings: tuple[Finding, ...] | None = None
    """None until the weights have been scanned."""


class ModelStore:
    def __init__(self, inputs: Inputs, jobs: Jobs, listener: Listener, owner: Owner) -> None:
        self._inputs = inputs
        self._jobs = jobs
        self._listener = listener
        self._owner = owner
        self.residents = Residents()
        self._versions: dict[Path, _Version] = {}
        self._reported: set[Path] = set()

    @staticmethod
    def key(path: Path) -> tuple[str, Path]:
        return "model", path

    def request(self, path: Path, priority: Priority, delay: float = 0, supersede: bool = False) -> None:
        """Queues `load`. Any thread may call this."""
        self._jobs.submit(self.key(path), priority, partial(self.load, path, priority), delay, supersede)

    def load(self, path: Path, priority: Priority = Priority.NEEDED) -> ModelDocument | None:
        """The model as it is now. None when it does not exist; while it is being written, the old one."""
        document = self.residents.get(path)
        if path not in self._inputs.model_buffers and not os.path.lexists(path):
            self._forget(path)
            return None
        if document is None or not self._is_current(path):
            try:
                return self._read(path)
            except FileChangedError:
                self.request(path, priority, _RETRY_SECONDS, supersede=True)
        elif not self.is_settled(path):
            self._report(document)
        return document

    def is_settled(self, path: Path) -> bool:
        """Whether what the editor shows of the model is what it should show."""
        if not self._owner.is_reported(path):
            return path not in self._reported and (path not in self._versions or self._is_current(path))
        return path in self._reported and self._is_current(path)

    def reconcile(self, paths: set[Path] | None = None, delay: float = 0) -> None:
        """Reloads the models that have changed, and drops what nothing wants any more."""
        for path in list(self._versions) if paths is None else paths:
            if not self._owner.is_reported(path):
                self._withdraw(path)
                if path not in self.residents.documents:
                    self._versions.pop(path, None)
            if not self.is_settled(path):
                is_in_use = path in self.residents.documents
                self.request(path, Priority.NEEDED if is_in_use else Priority.BACKGROUND, delay)

    def users_of(self, files: set[Path]) -> set[Path]:
        """The models that were read from any of these files."""
        return {path for path, version in self._versions.items() if not files.isdisjoint(version.stamps)}

    def _is_current(self, path: Path) -> bool:
        version = self._versions.get(path)
        return (
            version is not None
            and version.buffer is self._inputs.model_buffers.get(path)
            and version.settings == self._inputs.projects.settings_of(path)
            and all(stamp_of(file) == stamp for file, stamp in version.stamps.items())
        )

    def _read(self, path: Path) -> ModelDocument:
        settings, buffer = self._inputs.projects.settings_of(path), self._inputs.model_buffers.get(path)
        document = document_of_text(buffer, settings) if buffer else open_document(path, settings)
        stamps = {} if buffer else {path: document.stamp}
        stamps |= document.model.side_stamps if document.model else {}
        version, known = _Version(stamps, buffer, settings), self._versions.get(path)
        if buffer is None and _may_be_unfinished(document, stamps):
            raise FileChangedError(path)
        is_new = known is None or replace(known, weight_findings=None) != version
        if known is not None and not is_new:
            version = known
            document = replace(document, findings=document.findings + (known.weight_findings or ()))
        elif sum(stamp.size for stamp in stamps.values() if stamp) <= SMALL_FILE_BYTES:
            document = _scanned(document, version)
        self._commit(document, version, is_new)
        return document

    def _commit(self, document: ModelDocument, version: _Version, is_new: bool) -> None:
        # Placing the diagnostics prints the text view. That may be cancelled, so it precedes any change.
        _ = document.diagnostics
        # The first card walks the whole model, which a hover on the event loop must not do.
        model_card(document)
        self._versions[document.path] = version
        self.residents.put(document, self._owner.pinned_models())
        self._owner.model_loaded(document.path, is_new)
        if is_new or document.path not in self._reported:
            self._report(document)

    def _report(self, document: ModelDocument) -> None:
        path, version = document.path, self._versions[document.path]
        if not self._owner.is_reported(path):
            self._withdraw(path)
            return
        self._reported.add(path)
        self._listener.diagnosed(path, document.diagnostics, version.buffer)
        if version.weight_findings is None and document.settings.weights:
            self._jobs.submit(("weights", path), Priority.WEIGHTS, partial(self._scan_weights, path))

    def _scan_weights(self, path: Path) -> None:
        document, version = self.load(path), self._versions.get(path)
        if document is None or version is None or version.weight_findings is not None:
            return
        try:
            scanned = _scanned(document, result := replace(version))
        except FileChangedError:
            return
        _ = scanned.diagnostics
        if self._versions.get(path) is version and self._is_current(path):
            version.weight_findings = result.weight_findings
            if scanned is not document:
                self._commit(scanned, version, is_new=True)

    def _withdraw(self, path: Path) -> None:
        if path in self._reported:
            self._reported.remove(path)
            self._listener.diagnosed(path, (), None)

    def _forget(self, path: Path) -> None:
        self._withdraw(path)
        self._versions.pop(path, None)
        self.residents.documents.pop(path, None)
        self._owner.model_loaded(path, is_new=True)


def _scanned(document: ModelDocument, version: _Version) -> ModelDocument:
    scanned = document.with_weights_scanned()
    version.weight_findings = scanned.findings[len(document.findings) :]
    return scanned


def _may_be_unfinished(document: ModelDocument, stamps: dict[Path, Stamp | None]) -> bool:
    """Whether a file was written a moment ago, and the model has a fault that more writing could mend."""
    ages = [abs(time.time() - stamp.modified_ns / 1e9) for stamp in stamps.values() if stamp]
    if min(ages, default=WRITER_PAUSE_SECONDS) >= WRITER_PAUSE_SECONDS:
        return False
    if document.model is None or not document.model.opsets:
        return True
    return len(stamps) > 1 and any(finding.severity is Severity.ERROR for finding in document.findings)
