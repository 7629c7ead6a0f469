"""Opening the user's files without hanging on a pipe, and noticing when they change."""

import errno
import os
import stat
from pathlib import Path
from typing import BinaryIO, NamedTuple

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import quote


class UnreadableFileError(OnnxLspError):
    """The file is missing, is not a regular file, or may not be read."""


class FileChangedError(OnnxLspError):
    """The file is no longer the one that was read."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{quote(path.name)} changed while it was in use. Try again")


class Stamp(NamedTuple):
    """Tells versions of a file apart without reading them."""

    size: int
    modified_ns: int
    inode: int

    @staticmethod
    def of(status: os.stat_result) -> "Stamp":
        return Stamp(status.st_size, status.st_mtime_ns, status.st_ino)


def stamp_of(path: Path) -> Stamp | None:
    try:
        return Stamp.of(path.stat())
    except (OSError, ValueError):
        return None


def absolute(path: str | os.PathLike[str]) -> Path:
    """The path by which we know a file. Links are kept: side files lie beside the link, not its target."""
    return Path(os.path.abspath(path))


def open_regular(path: Path) -> BinaryIO:
    """Opens a regular file, unbuffered. Files are never mapped: a truncated mapping kills the process."""
    try:
        mode = path.stat().st_mode
        if stat.S_ISREG(mode):
            return path.open("rb", buffering=0)
        cause = "it is a folder" if stat.S_ISDIR(mode) else "it is a pipe or a device, not a file"
    except FileNotFoundError:
        cause = "it is a link to a file that does not exist" if path.is_symlink() else "it does not exist"
    except OSError as error:
        cause = "its links form a loop" if error.errno == errno.ELOOP else str(error.strerror).lower()
    except ValueError:
        cause = "that is not a valid path"
    raise UnreadableFileError(f"Cannot read {quote(path.name)}: {cause}")


def read_bytes(path: Path) -> bytes:
    with open_regular(path) as file:
        return file.read()


def read_at(file: BinaryIO, offset: int, length: int) -> bytes:
    """Reads `length` bytes, or fewer where the file ends. One system call may return only a part."""
    file.seek(offset)
    data = file.read(length)
    while len(data) < length and (more := file.read(length - len(data))):
        data += more
    return data
