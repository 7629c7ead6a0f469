"""Gets an earlier version of a model out of git."""

import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import gettempdir, mkdtemp
from typing import IO, NamedTuple
from weakref import finalize

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import open_regular, stamp_of
from lsp_server.base.git import ask_git, outside_git, start_git
from lsp_server.base.settings import Settings
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.document.model_document import ModelDocument, open_document
from lsp_server.model.saving.side_files import extents_in

_COPY_PREFIX = "onnx-lsp-revision-"
_BLOCK_BYTES = 1 << 20
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\r?\noid sha256:([0-9a-f]{64})\r?\nsize (\d+)\s*")
_MOST_POINTER_BYTES = 1024


class Revision(NamedTuple):
    document: ModelDocument
    """Of a temporary copy, which lasts until it is discarded, or as long as this document."""
    name: str
    notes: tuple[str, ...]
    """Which side files git lacks."""
    discard: Callable[[], object]


def commit_of(path: Path, revision: str) -> str:
    return _Git(path.parent, revision).commit


def open_revision(path: Path, revision: str, settings: Settings) -> Revision:
    _remove_abandoned_copies()
    git, folder = _Git(path.parent, revision), Path(mkdtemp(prefix=f"{_COPY_PREFIX}{os.getpid()}-"))
    try:
        document, notes = _copied(git, folder / path.name, revision, settings)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    discard = finalize(document, shutil.rmtree, folder, ignore_errors=True)
    return Revision(document, f"{path.name} at {revision}", tuple(notes), discard)


def _remove_abandoned_copies() -> None:
    """A process that is killed cannot remove its own, and a model may take gigabytes."""
    # Starting the server must not wait for this import.
    import psutil

    for folder in Path(gettempdir()).glob(f"{_COPY_PREFIX}*"):
        owner = re.match(rf"{_COPY_PREFIX}([0-9]{{1,9}})-", folder.name)
        if owner and not psutil.pid_exists(int(owner[1])):
            shutil.rmtree(folder, ignore_errors=True)


def _copied(git: "_Git", copy: Path, revision: str, settings: Settings) -> tuple[ModelDocument, list[str]]:
    git.copy(copy.name, copy)
    document = open_document(copy, settings)
    try:
        model = document.require_model()
    except OnnxLspError as error:
        raise OnnxLspError(f"At {quote(revision)}, {error}") from error
    notes = []
    for location in sorted({extent.location for extent in extents_in(model.proto) if extent.is_confined}):
        try:
            git.copy(location, copy.parent / location)
        except OnnxLspError as error:
            notes.append(str(error))
    return document, notes


class _Git:
    def __init__(self, folder: Path, revision: str) -> None:
        self._folder = folder
        self._revision = revision
        self._store = folder / ask_git(folder, outside_git(folder), "rev-parse", "--git-common-dir")
        unknown = f"git knows no commit {quote(revision)} in this repository"
        self.commit = ask_git(
            folder, unknown, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
        )

    def copy(self, name: str, target: Path) -> None:
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            self._copy_blob(name, target)
            pointer = (
                _LFS_POINTER.fullmatch(target.read_bytes())
                if target.stat().st_size < _MOST_POINTER_BYTES
                else None
            )
            if pointer:
                target.unlink()
                self._copy_lfs_object(name, pointer[1].decode(), int(pointer[2]), target)
        except (OSError, ValueError) as error:
            raise OnnxLspError(f"Cannot copy {quote(name)} out of git: {error}") from error

    def _copy_blob(self, name: str, target: Path) -> None:
        missing = OnnxLspError(f"git has no file {quote(name)} at {quote(self._revision)}. Was it committed?")
        if re.search("[\r\n\0]", name):
            raise missing
        with start_git(self._folder, "cat-file", "--batch", "--follow-symlinks") as process:
            assert process.stdin and process.stdout
            process.stdin.write(os.fsencode(f"{self.commit}:./{name}\n"))
            process.stdin.close()
            header = re.fullmatch(rb"[0-9a-f]+ blob (\d+)\n", process.stdout.readline())
            if header is None:
                raise missing
            _write(process.stdout, int(header[1]), target)

    def _copy_lfs_object(self, name: str, digest: str, size: int, target: Path) -> None:
        question = ("config", "--default", "lfs", "--get", "lfs.storage")
        storage = ask_git(self._folder, "git cannot read its configuration", *question)
        source = self._store / storage / "objects" / digest[:2] / digest[2:4] / digest
        if (stamp := stamp_of(source)) is None or stamp.size != size:
            raise OnnxLspError(
                f"{quote(name)} at {quote(self._revision)} is in Git LFS and has not been downloaded. "
                f"Run `git lfs fetch origin {self.commit}`"
            )
        with open_regular(source) as file:
            _write(file, size, target)


def _write(source: IO[bytes], size: int, target: Path) -> None:
    with target.open("xb") as file:
        while size:
            checkpoint()
            block = source.read(min(size, _BLOCK_BYTES))
            if not block:
                raise OSError("its content ends early")
            size -= file.write(block)
