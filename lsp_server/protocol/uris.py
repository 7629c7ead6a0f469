"""Paths to URIs and back, including those of the text views of binary models."""

import re
import sys
from pathlib import Path, PurePath, PureWindowsPath
from urllib.parse import quote, unquote, urlsplit

from lsp_server.base.files import absolute

VIEW_SCHEME = "onnx-view"
_VIEW_SUFFIX = ".onnxtxt"
_DRIVE = re.compile(r"/[A-Za-z]:")


def is_view_uri(uri: str) -> bool:
    return uri.startswith(f"{VIEW_SCHEME}:")


def path_text(uri: str, is_windows: bool) -> str | None:
    """The path of a `file:` URI, or that of the model behind a view's URI."""
    try:
        scheme, host, path, _, _ = urlsplit(uri)
    except ValueError:
        return None
    if scheme not in ("file", VIEW_SCHEME) or not path.startswith("/"):
        return None
    path = unquote(path, errors="surrogateescape")
    if scheme == VIEW_SCHEME:
        path = path.removesuffix(_VIEW_SUFFIX)
    if host not in ("", "localhost"):
        return f"//{unquote(host)}{path}" if is_windows else None
    return path[1:] if is_windows and _DRIVE.match(path) else path


def path_of(uri: str) -> Path | None:
    text = path_text(uri, sys.platform == "win32")
    return None if text is None or "\0" in text else absolute(text)


def untitled_path(uri: str, folder: Path) -> Path | None:
    """A stand-in for a document that was never saved. Its code most likely runs in `folder`."""
    scheme, _, name = uri.partition(":")
    return folder / f"<{quote(unquote(name), safe=' ')}>" if scheme == "untitled" else None


def is_untitled(path: Path) -> bool:
    return path.name.startswith("<") and path.name.endswith(">")


def file_uri(path: PurePath) -> str:
    posix = quote(path.as_posix(), errors="surrogateescape")
    if not isinstance(path, PureWindowsPath):
        return f"file://{posix}"
    # Editors write a drive in lower case.
    return f"file:{posix}" if posix.startswith("//") else f"file:///{posix[0].lower()}:{posix[4:]}"


def view_uri(path: PurePath) -> str:
    return VIEW_SCHEME + file_uri(path).removeprefix("file") + _VIEW_SUFFIX
