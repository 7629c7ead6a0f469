"""Keeps the results of checking models on disk, for the next process.

An entry's name covers this program, the model's path and its settings. The entry holds the fingerprints of
the files that the check read, and counts only while all of them match. Whatever goes wrong here is a miss.
"""

import json
import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import Stamp, absolute, read_bytes, stamp_of
from lsp_server.base.settings import Settings
from lsp_server.document.check_result import CheckResult, model_result_from_json, model_result_to_json
from lsp_server.workspace.fingerprints import Fingerprint, digest_of, matches, program_fingerprint

FOLDER_VARIABLE = "ONNX_LSP_CACHE_DIR"
OFF_VARIABLE = "ONNX_LSP_NO_CACHE"
# The entries are spread over 16 shelves, so that making room for one looks at few others.
_SHELF_BYTES = 8 << 20
_SHELF_ENTRIES = 512


class Recalled(NamedTuple):
    result: CheckResult
    stamps: dict[Path, Stamp | None]
    """Of the model's file and its side files."""


class DiskCache(NamedTuple):
    folder: Path
    program: str
    """Taken at the start, since the code on disk may be replaced while we run."""

    @staticmethod
    def of_user() -> "DiskCache | None":
        if os.environ.get(OFF_VARIABLE):
            return None
        from platformdirs import user_cache_dir

        chosen = os.environ.get(FOLDER_VARIABLE)
        folder = os.path.expanduser(chosen or user_cache_dir("onnx-lsp", appauthor=False))
        # A user without a home folder would get one called "~" in the project.
        return None if folder.startswith("~") else DiskCache(absolute(folder), program_fingerprint())

    def recall(self, path: Path, settings: Settings) -> Recalled | None:
        file = self.entry_for(path, settings)
        with suppress(OnnxLspError, OSError, zlib.error, ValueError, TypeError, LookupError, AttributeError):
            # zlib's checksum finds damage that would still be valid JSON.
            entry = json.loads(zlib.decompress(read_bytes(file)))
            files = {Path(name): Fingerprint(*known) for name, known in entry["files"].items()}
            stamps = {each: stamp_of(each) for each, known in files.items() if known.method != "listing"}
            if entry["name"] == file.name and all(matches(*each) for each in files.items()):
                with suppress(OSError):
                    os.utime(file)
                return Recalled(model_result_from_json(path, entry), stamps)
        return None

    def store(self, file: Path, result: CheckResult, files: dict[Path, Fingerprint]) -> None:
        entry = {"name": file.name, "files": {str(path): known for path, known in files.items()}}
        data = zlib.compress(json.dumps(entry | model_result_to_json(result)).encode(), 1)
        if len(data) > _SHELF_BYTES:
            return
        draft = file.with_suffix(f".{os.urandom(4).hex()}")
        with suppress(OSError):
            # Entries quote the models, which others may not be allowed to read.
            file.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
            file.parent.mkdir(exist_ok=True)
            try:
                draft.write_bytes(data)
                draft.replace(file)
            finally:
                draft.unlink(missing_ok=True)
            _make_room(file.parent)

    def entry_for(self, path: Path, settings: Settings) -> Path:
        # Whether a side file is a link out of the model's folder depends on where that really is.
        name = digest_of(self.program, str(path), os.path.realpath(path.parent), repr(settings))
        return self.folder / "checked-models" / name[0] / name


def _make_room(shelf: Path) -> None:
    """Keeps the entries that were used last."""
    stamps = [(stamp, file) for file in shelf.iterdir() if (stamp := stamp_of(file))]
    room = _SHELF_BYTES
    for count, (stamp, file) in enumerate(sorted(stamps, key=lambda each: -each[0].modified_ns), 1):
        room -= stamp.size
        if room < 0 or count > _SHELF_ENTRIES:
            file.unlink(missing_ok=True)
