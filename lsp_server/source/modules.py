"""Finds the workspace file that an import names, and tells the files that could lead to a model."""

import re
import sys
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from lsp_server.base.text import Text
from lsp_server.base.work import checkpoint
from lsp_server.source.host import Host

_LIBRARIES = sys.stdlib_module_names | {
    *(
        "numpy",
        "cv2",
        "PIL",
        "torch",
        "torchvision",
        "onnx",
        "onnxruntime",
        "huggingface_hub",
        "transformers",
    ),
    *("scipy", "pandas", "matplotlib", "sklearn", "tensorflow", "tqdm", "pytest", "requests", "yaml"),
}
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
    return _is_about_models(content) or any(not _is_library(name) for name in _imported(content))


def leads_to_models(text: Text, host: Host) -> bool:
    """Whether the file, or one that it imports directly or not, speaks of models."""
    if _is_about_models(text.content):
        return True
    seen, waiting = {text.path}, [text]
    for importer in waiting:
        for name in _imported_by(importer):
            checkpoint()
            path = find_module(host, importer.path, name)
            other = module_text(host, path) if path else None
            if other and other.path not in seen and len(seen) < _MOST_FILES:
                if _is_about_models(other.content):
                    return True
                seen.add(other.path)
                waiting.append(other)
    return False


def find_module(host: Host, importer: Path, name: str) -> Path | None:
    """The module's path without a suffix. An absolute import is tried in each folder up to the root."""
    dots = len(name) - len(name.lstrip("."))
    pieces = [piece.strip() for piece in name.split(".") if piece.strip()]
    if dots:
        return importer.parents[dots - 1].joinpath(*pieces) if dots <= len(importer.parents) else None
    if _is_library(name):
        return None
    folders = [importer.parent, *(up for up in importer.parent.parents if up.is_relative_to(host.root))]
    paths = [folder.joinpath(*pieces) for folder in (*folders, host.root / "src")]
    return next((path for path in paths if module_text(host, path)), None)


def module_text(host: Host, path: Path) -> Text | None:
    return host.source(path / "__init__.py") or (
        host.source(path.parent / f"{path.name}.py") if path.name else None
    )


def _is_about_models(content: str) -> bool:
    return _ABOUT_MODELS.search(content) is not None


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
