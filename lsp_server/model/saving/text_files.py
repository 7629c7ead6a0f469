"""Changes a text file that the user wrote, keeping its encoding, its byte order mark and its line ends."""

import codecs
from contextlib import suppress
from pathlib import Path

from lsp_server.base.files import FileChangedError, read_bytes
from lsp_server.base.text import decode
from lsp_server.model.saving.atomic import WriteError, write_atomically

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_UNDECODED = "\N{REPLACEMENT CHARACTER}"


def replace_text(path: Path, old: str, new: str, declared: str | None = None) -> None:
    write_atomically(path, encoded_like(path, old, new, declared))


def encoded_like(path: Path, old: str, new: str, declared: str | None = None) -> bytes:
    """`new` in the file's encoding, which it may have `declared`. Refuses unless it still says `old`."""
    data = read_bytes(path)
    if decode(data, declared) != old:
        raise FileChangedError(path)
    mark = next((mark for mark in _MARKS if data.startswith(mark)), b"")
    encoding = declared or _MARKS.get(mark, "utf-8")
    with suppress(UnicodeEncodeError):
        if mark + old.encode(encoding) == data:
            return mark + new.encode(encoding)
    return _in_legacy_encoding(path, data, old, new)


def _in_legacy_encoding(path: Path, data: bytes, old: str, new: str) -> bytes:
    """In an encoding such as Latin-1, we can still change the ASCII between the bytes that we cannot read."""
    if _non_ascii(old) != _non_ascii(new) or len(data) != len(old) or _UNDECODED not in old:
        raise WriteError(path, "it is not in UTF-8, and the change would garble it")
    others = (byte for byte in data if byte >= 0x80)
    return bytes(next(others) if character == _UNDECODED else ord(character) for character in new)


def _non_ascii(text: str) -> list[str]:
    return [character for character in text if not character.isascii()]
