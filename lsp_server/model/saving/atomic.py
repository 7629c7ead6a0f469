"""Replaces files all at once: the new content is written beside the target and then renamed."""

import errno
import itertools
import os
import stat
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import quote
from lsp_server.model.saving.payloads import whole_file


class WriteError(OnnxLspError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"Cannot write {quote(path.name)}: {cause}")


def check_writable(path: Path) -> None:
    """Refuses a path that a rename must not replace, or cannot."""
    with explaining_failure(path):
        if not path.parent.is_dir():
            raise WriteError(path, f"the folder {quote(str(path.parent))} does not exist")
        if path.exists() and not path.is_file():
            raise WriteError(path, "it is a folder" if path.is_dir() else "it is a pipe or a device")
        if is_read_only(path):
            raise WriteError(path, "it is read-only")
        if not os.access(path.parent, os.W_OK):
            raise WriteError(path, "its folder is read-only")


def is_read_only(path: Path) -> bool:
    """A link never is, since it is replaced and not followed."""
    return path.exists() and not path.is_symlink() and not os.access(path, os.W_OK)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps every other save away from the model at `path`. The lock ends with the process that holds it."""
    # Importing it takes longer than checking a small model.
    from filelock import FileLock, Timeout

    digest = zlib.crc32(os.fsencode(path.name.casefold()))
    lock_path = path.with_name(f".{path.name[:40]}.{digest:08x}.lock")
    try:
        held = FileLock(lock_path, blocking=False).acquire()
    except Timeout:
        raise WriteError(path, "another save of it is under way. Try again") from None
    with held:
        try:
            yield
        finally:
            # This must precede the release. Whoever then locks the removed file finds that it has no name.
            discard(lock_path)


def is_same_entry(first: Path, second: Path) -> bool:
    """Whether replacing one replaces the other. A link and its target are different entries."""
    with suppress(OSError, ValueError):
        is_same_name = first.name.casefold() == second.name.casefold()
        return (
            is_same_name
            and first.parent.samefile(second.parent)
            and os.path.samestat(first.lstat(), second.lstat())
        )
    return False


def write_atomically(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Writes a file that is not a model. A link is followed, as an editor follows it."""
    chunks = [data] if isinstance(data, bytes) else data
    path = Path(os.path.realpath(path))
    check_writable(path)
    with explaining_failure(path), _staged(path, chunks, like=path) as temporary:
        _put_in_place(temporary, path)


class Switch:
    """The files that come with a new version of `target`, under names that nothing had."""

    def __init__(self, target: Path) -> None:
        self._target = target
        self.added: list[Path] = []

    def add_file(self, path: Path, chunks: Iterable[bytes], like: Path) -> None:
        """The new file gets the permissions of `like`."""
        with _staged(self._target, chunks, like) as temporary:
            self._claim(path, lambda: path.touch(exist_ok=False))
            _put_in_place(temporary, path)

    def back_up(self, backup: Path) -> None:
        """A second link to the old file costs neither time nor room, and outlives its replacement."""
        target = self._target
        try:
            if target.is_symlink():
                self._claim(backup, lambda: backup.symlink_to(target.readlink()))
            else:
                self._claim(backup, lambda: backup.hardlink_to(target))
        except OSError:
            self.add_file(backup, whole_file(target), like=target)

    def _claim(self, path: Path, create: Callable[[], None]) -> None:
        """`create` fails if the name has been taken since it was chosen, and that file is not ours."""
        self.added.append(path)
        try:
            create()
        except FileExistsError:
            self.added.remove(path)
            raise WriteError(path, "another program has just made a file of that name") from None


@contextmanager
def switching(target: Path, chunks: Iterable[bytes]) -> Iterator[Switch]:
    """Replaces `target` when the block ends well. Otherwise the files that the block added are removed."""
    switch = Switch(target)
    with _staged(target, chunks, like=target) as temporary:
        try:
            yield switch
            _put_in_place(temporary, target)
        finally:
            # An interrupt may come just after the rename, so only the file system knows whether it was made.
            for path in switch.added if temporary.exists() else ():
                discard(path)


@contextmanager
def explaining_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(path, cause_of(error)) from error


def cause_of(error: OSError) -> str:
    if error.errno == errno.ENOSPC:
        return "the disk is full"
    cause = str(error.strerror or error).lower()
    # Windows refuses to rename over a file that any program has open.
    may_be_open = isinstance(error, PermissionError) and error.filename2
    return f"{cause}. If another program has it open, close it there" if may_be_open else cause


@contextmanager
def _staged(target: Path, chunks: Iterable[bytes], like: Path) -> Iterator[Path]:
    """A complete, closed and flushed file beside `target`. It is removed unless it gets renamed."""
    temporary = target.with_name(f".{target.name[:40]}.{os.urandom(4).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            _inherit_access(temporary, like)
            for chunk in chunks:
                file.write(chunk)
            file.flush()
            os.fsync(file.fileno())
        yield temporary
    finally:
        discard(temporary)


def _put_in_place(temporary: Path, target: Path) -> None:
    os.replace(temporary, target)
    # Renames must reach the disk in their order. Windows and some file systems cannot flush a folder.
    with suppress(OSError):
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def discard(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def unused_path(path: Path) -> Path:
    """`path` if nothing has that name, or else the same with a number before its suffix."""
    numbered = (path.with_suffix(f".{number}{path.suffix}") for number in itertools.count(1))
    return next(
        candidate for candidate in itertools.chain([path], numbered) if not os.path.lexists(candidate)
    )


def _inherit_access(path: Path, original: Path) -> None:
    """Whoever could use the old file can use the new one, and nobody else."""
    with suppress(OSError):
        status = original.stat()
        # A hub's cache may keep the files behind its links read-only.
        path.chmod(stat.S_IMODE(status.st_mode) | (stat.S_IWUSR if original.is_symlink() else 0))
        if hasattr(os, "chown"):
            os.chown(path, status.st_uid, status.st_gid)
