"""Reads sources from the disk, each as its language says."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import Stamp, open_regular, read_at, read_bytes, stamp_of
from lsp_server.base.text import Text, decode
from lsp_server.base.wording import byte_size, quote
from lsp_server.callers.languages import is_notebook_path, language_at

MOST_SOURCE_BYTES = 4 << 20
# A notebook holds its outputs too, images among them.
_MOST_NOTEBOOK_BYTES = 128 << 20
_MOST_BYTES_OF_START = 16 << 20


class SourceTooLargeError(OnnxLspError):
    pass


def read_source(path: Path) -> Text:
    most = _MOST_NOTEBOOK_BYTES if is_notebook_path(path) else MOST_SOURCE_BYTES
    if (stamp := stamp_of(path)) and stamp.size > most:
        raise SourceTooLargeError(
            f"{quote(path.name)} is larger than {byte_size(most)}, so it is not checked"
        )
    language, data = language_at(path), read_bytes(path)
    return language.read(path, data) if language else Text(path, decode(data))


def start_of_source(path: Path) -> Text:
    """Enough of a file that is too large to check to tell what it is about. Empty if it cannot be read."""
    with suppress(OnnxLspError), open_regular(path) as file:
        return Text(path, decode(read_at(file, 0, _MOST_BYTES_OF_START)))
    return Text(path, "")


def source_on_disk(path: Path) -> Text | None:
    """An unchanged file gives the same `Text`, so that its parse can be reused."""
    try:
        return _read_version(path, stamp_of(path))
    except OnnxLspError:
        return None


@lru_cache(maxsize=256)
def _read_version(path: Path, _stamp: Stamp | None) -> Text:
    return read_source(path)
