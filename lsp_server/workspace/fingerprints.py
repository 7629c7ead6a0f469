"""Proves that files, and this program, are as they were in another process.

A `Stamp` is not enough for that: a file can be overwritten with its size and its time of modification kept.
"""

import hashlib
import os
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple

import lsp_server
from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import open_regular
from lsp_server.base.work import checkpoint

# On these the system sets a file's change time when it is written, and no program can set it back. FAT has no
# such time, a network mount's may lag, Windows gives the time of creation, and tmpfs misses mapped writes.
_WITH_CHANGE_TIME = frozenset({"apfs", "btrfs", "ext3", "ext4", "f2fs", "overlay", "xfs", "zfs"})
# A second write within one tick of the file system's clock leaves the change time as it is.
REST_SECONDS = 2
_ALWAYS_HASHED_BYTES = 256 << 10
# Hashing more than this for one model takes about as long as checking it.
_MOST_HASHED_BYTES = 128 << 20
_CHUNK_BYTES = 1 << 20
_LIBRARIES = ("onnx", "numpy", "ml_dtypes", "google.protobuf")

Method = Literal["change time", "content", "absence", "listing"]


class UnsureError(Exception):
    """Nothing that is quick to find would show that the file has changed."""


class Fingerprint(NamedTuple):
    method: Method
    target: str
    """Where the path's links lead."""
    size: int = 0
    value: str = ""


class Fingerprinter:
    """Takes the fingerprints of one model's files, before they are read."""

    def __init__(self) -> None:
        self.taken: dict[Path, Fingerprint] = {}
        self._identities: dict[Path, str] = {}
        self._hashed = 0
        self._mounts: dict[str, str] = {}

    def take(self, path: Path) -> None:
        """Raises `UnsureError`."""
        if path in self.taken:
            return
        checkpoint()
        try:
            if os.path.exists(path):
                self._identities[path] = _identity(status := path.stat())
                self.taken[path] = _fingerprint(path, self._method_for(path, status))
                return
            self.taken[path] = _fingerprint(path, "absence")
            # The message about a missing file suggests one of its neighbours.
            if path.parent not in self.taken:
                self.taken[path.parent] = _fingerprint(path.parent, "listing")
        except (OSError, ValueError, OnnxLspError) as error:
            raise UnsureError from error

    def is_unchanged(self) -> bool:
        """The identities also catch content that was changed and then changed back."""
        with suppress(OSError):
            is_same = all(_identity(path.stat()) == known for path, known in self._identities.items())
            return is_same and all(matches(*each) for each in self.taken.items())
        return False

    def _method_for(self, path: Path, status: os.stat_result) -> Method:
        if status.st_size > _ALWAYS_HASHED_BYTES and self._file_system_of(path) in _WITH_CHANGE_TIME:
            if time.time() - status.st_ctime < REST_SECONDS:
                raise UnsureError
            return "change time"
        self._hashed += status.st_size
        if self._hashed > _MOST_HASHED_BYTES:
            raise UnsureError
        return "content"

    def _file_system_of(self, path: Path) -> str | None:
        import psutil

        # Of two mounts at one place, the later hides the earlier.
        self._mounts = self._mounts or {m.mountpoint: m.fstype for m in psutil.disk_partitions(all=True)}
        target = path.resolve()
        return next(filter(None, map(self._mounts.get, map(str, (target, *target.parents)))), None)


def matches(path: Path, known: Fingerprint) -> bool:
    try:
        is_resized = known.method == "content" and path.stat().st_size != known.size
        return not is_resized and _fingerprint(path, known.method) == known
    except (OSError, ValueError, OnnxLspError, UnsureError):
        return False


def program_fingerprint() -> str:
    """Changes when Python, our code or a library that shapes a result does. It imports none of them."""
    files: list[str] = []
    for folder, inner, names in os.walk(lsp_server.__path__[0]):
        inner[:] = set(inner) - {"__pycache__"}
        files += (f"{folder}/{name}" for name in names)
    # Any installation rewrites the files at the top of a package.
    for spec in filter(None, map(find_spec, _LIBRARIES)):
        for folder in spec.submodule_search_locations or ():
            files += (f"{folder}/{name}" for name in next(os.walk(folder), ("", [], []))[2])
    parts = [
        lsp_server.__version__,
        sys.version,
        os.environ.get("PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION", ""),
    ]
    for file in sorted(files):
        with suppress(OSError):
            parts += (file, _identity(os.stat(file)))
    return digest_of(*parts)


def digest_of(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode("utf-8", "surrogatepass")).hexdigest()


def _fingerprint(path: Path, method: Method) -> Fingerprint:
    target = os.path.realpath(path)
    if method == "listing":
        return Fingerprint(method, target, 0, digest_of(*sorted(os.listdir(path) if path.is_dir() else ())))
    if method == "absence":
        with suppress(FileNotFoundError):
            path.stat()
            raise UnsureError
        return Fingerprint(method, target, 0, "a broken link" if path.is_symlink() else "")
    # Opening it shows that it may still be read.
    with open_regular(path) as file:
        status = os.fstat(file.fileno())
        if method == "change time":
            return Fingerprint(method, target, status.st_size, _identity(status))
        content = hashlib.sha256()
        while chunk := file.read(_CHUNK_BYTES):
            checkpoint()
            content.update(chunk)
        return Fingerprint(method, target, status.st_size, content.hexdigest())


def _identity(status: os.stat_result) -> str:
    return f"{status.st_dev} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
