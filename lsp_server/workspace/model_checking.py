"""Checks one model's file, and leaves the result in the disk cache if it can be trusted later."""

from pathlib import Path

from lsp_server.base.errors import bug_count
from lsp_server.base.files import absolute, stamp_of
from lsp_server.base.settings import Settings
from lsp_server.document.check_result import CheckResult
from lsp_server.document.model_document import ModelDocument, open_document
from lsp_server.model.index import Model
from lsp_server.model.interface import interface_of
from lsp_server.workspace.disk_cache import DiskCache
from lsp_server.workspace.fingerprints import Fingerprinter, UnsureError
from lsp_server.workspace.model_cache import ModelCache

# The other reasons for which a file is not read, such as a lack of memory, may be gone next time.
_LASTING_REFUSALS = ("not-a-model", "syntax-error")


class Recording:
    """What one check of a model rests on. It starts before the file is opened."""

    def __init__(self, cache: DiskCache | None, path: Path, settings: Settings) -> None:
        self._cache = cache
        self._entry = cache and cache.entry_for(path, settings)
        self._files = Fingerprinter()
        self._bugs = bug_count()
        self._side_files: list[Path] = []
        self._note([path])

    def on_read(self, model: Model) -> None:
        # Few models have side files, and this is far quicker than looking at every tensor.
        if b"location" in model.proto.SerializeToString():
            from lsp_server.model.saving.side_files import extents_in

            places = {place.location: place for place in extents_in(model.proto)}.values()
            self._side_files = [place.path(model.path) for place in places if place.is_confined]
            self._note(self._side_files)

    def result_of(self, document: ModelDocument) -> CheckResult:
        dims, side_files = _dim_names(document), tuple(sorted(map(absolute, self._side_files)))
        diagnostics = document.brief_diagnostics
        return CheckResult(document.path, diagnostics, "model", dim_names=dims, side_files=side_files)

    def finish(self, document: ModelDocument) -> None:
        """Takes the document with its weights scanned."""
        if self._cache is None or self._entry is None:
            return
        result = self.result_of(document)
        is_lasting = all(found.rule in _LASTING_REFUSALS for found in document.unreadable)
        if is_lasting and bug_count() == self._bugs and self._files.is_unchanged():
            self._cache.store(self._entry, result, self._files.taken)

    def _note(self, paths: list[Path]) -> None:
        try:
            for path in paths if self._cache else ():
                self._files.take(path)
        except UnsureError:
            self._cache = None


class ModelChecker:
    """Opens models for one batch, and keeps the latest in memory for the sources that name them."""

    def __init__(self, cache: DiskCache | None) -> None:
        self._disk = cache
        self._memory = ModelCache()
        self._recordings: dict[Path, Recording] = {}

    def document(self, path: Path, settings: Settings, will_scan: bool = False) -> ModelDocument:
        document = self._memory.get(path)
        # A fix may have replaced the file since it was read.
        if document is None or document.stamp != stamp_of(path):
            self._memory.free_dropped()
            recording = self._recordings[path] = Recording(self._disk, path, settings)
            document = open_document(path, settings, recording.on_read, will_scan)
            self._memory.put(document)
        return document

    def check(self, path: Path, settings: Settings) -> CheckResult:
        document = self.document(path, settings, will_scan=True).with_weights_scanned()
        recording = self._recordings.pop(path)
        recording.finish(document)
        return recording.result_of(document)

    def mend(self, path: Path, settings: Settings, is_unsafe: bool) -> CheckResult:
        from lsp_server.workspace.fixing import mend_model

        document = self.document(path, settings).with_weights_scanned()
        result = self._recordings.pop(path).result_of(document)
        diagnostics, notes, is_refused = mend_model(document, is_unsafe)
        return result._replace(diagnostics=diagnostics, fix_notes=notes, is_fix_refused=is_refused)


def _dim_names(document: ModelDocument) -> frozenset[str]:
    ports = interface_of(document.model).accepted.values() if document.model else ()
    declared = (dim for port in ports for dim in port.dims or () if isinstance(dim, str))
    return frozenset({*declared, *document.inference.dims})
