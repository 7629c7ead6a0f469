"""Finds the workspace file that an import names, and tells the files that could lead to a model."""

import re
import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from lsp_server.base.text import Text
from lsp_server.base.work import checkpoint
from lsp_server.callers.host import Host
from lsp_server.callers.python.notation import MAY_CALL_A_MODEL

_LIBRARIES = sys.stdlib_module_names.union(
    ("numpy", "cv2", "PIL", "torch", "torchvision", "onnx", "onnxruntime", "huggingface_hub", "transformers"),
    ("scipy", "pandas", "matplotlib", "sklearn", "tensorflow", "tqdm", "pytest", "requests", "yaml"),
)
_ABOUT_MODELS = re.compile(
    r"InferenceSession|\.(?i:onnx)(?:te?xt)?[\"']|onnx\.load|readNet|onnx-lsp:|from onnx import load"
)
_IMPORT = re.compile(
    r"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+import[ \t]*(\([^()]*\)|[^\r\n#]*)|import[ \t]+([\w., \t]+))",
    re.MULTILINE,
)
_MOST_FILES = 60


def could_use_models(content: str) -> bool:
    """A quick test that spares many files of a workspace the analysis."""
    return bool(_ABOUT_MODELS.search(content) or MAY_CALL_A_MODEL.search(content)) or any(
        not _is_library(name) for name in _imported(content)
    )


class Modules:
    """The workspace's files as one analysis sees them. Each is looked for once."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._first_folders: list[Path] = []
        self._last_folders: list[Path] = []
        self._texts: dict[Path, Text | None] = {}
        self._found: dict[tuple[Path, str], Path | None] = {}
        self._cleared: set[Path] = set()

    def leads_to_models(self, text: Text) -> bool:
        """Whether the file, or one that it imports directly or not, speaks of models."""
        if _speaks_of_models(text):
            return True
        seen, waiting = {text.path}, [text]
        for importer in waiting:
            if importer.path in self._cleared:
                continue
            for name in _imported_by(importer):
                checkpoint()
                path = self.find(importer.path, name)
                other = self.text(path) if path else None
                if other and other.path not in seen and len(seen) < _MOST_FILES:
                    if _speaks_of_models(other):
                        return True
                    seen.add(other.path)
                    waiting.append(other)
        self._cleared |= seen
        return False

    def search_in(self, folders: Sequence[Path], is_first: bool) -> None:
        """Follows a change to `sys.path`, as long as it stays within the workspace."""
        inside = [folder for folder in folders if folder.is_relative_to(self._host.root)]
        if is_first:
            self._first_folders[:0] = inside
        else:
            self._last_folders += inside
        self._found.clear()

    def find(self, importer: Path, name: str) -> Path | None:
        """The module's path without a suffix. An absolute import is tried in each folder up to the root."""
        if _is_library(name):
            return None
        key = importer.parent, name
        if key not in self._found:
            self._found[key] = self._search(importer, name)
        return self._found[key]

    def _search(self, importer: Path, name: str) -> Path | None:
        dots, root = len(name) - len(name.lstrip(".")), self._host.root
        pieces = [piece.strip() for piece in name.split(".") if piece.strip()]
        if dots:
            return importer.parents[dots - 1].joinpath(*pieces) if dots <= len(importer.parents) else None
        above = (up for up in importer.parent.parents if up.is_relative_to(root))
        folders = (*self._first_folders, importer.parent, *self._last_folders, *above, root / "src")
        paths = (folder.joinpath(*pieces) for folder in folders)
        return next((path for path in paths if self.text(path)), None)

    def text(self, path: Path) -> Text | None:
        if path not in self._texts:
            self._texts[path] = self._host.source(path / "__init__.py") or (
                self._host.source(path.parent / f"{path.name}.py") if path.name else None
            )
        return self._texts[path]


@lru_cache(maxsize=256)
def _speaks_of_models(text: Text) -> bool:
    return bool(_ABOUT_MODELS.search(text.content) or MAY_CALL_A_MODEL.search(text.content))


def _is_library(name: str) -> bool:
    return name.partition(".")[0] in _LIBRARIES


@lru_cache(maxsize=256)
def _imported_by(text: Text) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for name in _imported(text.content) if not _is_library(name)))


def _imported(content: str) -> Iterator[str]:
    """Every module that an import could name, including `package.name` for `from package import name`."""
    for package, names, modules in _IMPORT.findall(content):
        if package:
            yield package
        for name in re.findall(r"(?:^|,)[\s(]*([\w.]+)", names or modules):
            yield f"{package}{'' if package.endswith('.') else '.'}{name}" if package else name
