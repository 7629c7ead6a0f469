"""Finds the models and the sources of a folder."""

import os
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import read_bytes
from lsp_server.base.filtering import is_excluded, is_path_pattern
from lsp_server.base.path_patterns import PathPatterns
from lsp_server.base.text import decode
from lsp_server.base.work import checkpoint
from lsp_server.callers.languages import is_searched_path
from lsp_server.model.reading import is_model_path
from lsp_server.workspace.projects import Projects

IGNORE_FILE = ".gitignore"
SKIPPED_FOLDERS = frozenset(
    {".git", ".hg", ".svn", ".venv", ".tox", ".nox", ".ipynb_checkpoints", "__pycache__"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache", "node_modules", "site-packages", "dist-packages"}
)
_ENVIRONMENT_MARKS = frozenset({"pyvenv.cfg", "conda-meta"})
# Ignored folders are where models are kept, but also data sets with millions of files.
_MOST_IGNORED_ENTRIES = 20_000


@dataclass
class Found:
    models: list[Path] = field(default_factory=list)
    sources: list[Path] = field(default_factory=list)
    ignored_models: list[Path] = field(default_factory=list)
    """Models that git ignores. They are offered as choices, and checked once a source names them."""

    @property
    def all_models(self) -> tuple[Path, ...]:
        return tuple(sorted({*self.models, *self.ignored_models}))


_IgnoreFile = Callable[[Path, bool], bool | None]
"""Whether it ignores a path, given whether that is a folder. None when it does not say."""


def discover(root: Path, projects: Projects, found: Found, is_tracked_only: bool = False) -> Found:
    """Adds what lies in `root` to `found`. Links to folders are not followed, so loops cannot arise.

    With `is_tracked_only`, the files in git's index count, and no others, whatever .gitignore says.
    """
    is_tracked = _index_of(root) if is_tracked_only else None
    ignored_folders: list[Path] = []
    folders: list[tuple[Path, tuple[_IgnoreFile, ...]]] = [(root, ())]
    while folders:
        folder, ignore_files = folders.pop()
        entries = _entries(folder)
        names = {entry.name for entry in entries}
        if folder != root and names & _ENVIRONMENT_MARKS:
            continue
        if IGNORE_FILE in names:
            ignore_files += _read_ignore_file(folder)
        for path, is_folder in _candidates(folder, entries, projects):
            verdicts = (ignore_file(path, is_folder) for ignore_file in reversed(ignore_files))
            is_ignored = next((verdict for verdict in verdicts if verdict is not None), False)
            is_counted = is_tracked(path) if is_tracked else not is_ignored
            if is_folder and is_ignored and not is_counted:
                ignored_folders.append(path)
            elif is_folder:
                folders.append((path, (lambda *_: True,) if is_ignored else ignore_files))
            elif is_counted:
                (found.models if is_model_path(path) else found.sources).append(path)
            elif is_ignored and is_model_path(path):
                found.ignored_models.append(path)
    found.ignored_models += _models_in(ignored_folders, projects)
    return found


def _index_of(root: Path) -> Callable[[Path], bool]:
    """Whether git tracks a file, or anything in a folder."""
    from lsp_server.base.git import tracked_files

    def spelling(path: Path) -> str:
        # On macOS git composes accents, and the disk may not.
        return unicodedata.normalize("NFC", str(path))

    files = tracked_files(root)
    folders = {above for folder in {file.parent for file in files} for above in (folder, *folder.parents)}
    spellings = set(map(spelling, [*files, *folders]))
    return lambda path: spelling(path) in spellings


def _models_in(folders: list[Path], projects: Projects) -> list[Path]:
    """Breadth first, so that one huge folder does not use up the others' share."""
    models, seen = [], 0
    for folder in folders:
        entries = _entries(folder, _MOST_IGNORED_ENTRIES // 10)
        if (seen := seen + len(entries)) > _MOST_IGNORED_ENTRIES:
            break
        if not any(entry.name in _ENVIRONMENT_MARKS for entry in entries):
            for path, is_folder in _candidates(folder, entries, projects):
                if is_folder:
                    folders.append(path)
                elif is_model_path(path):
                    models.append(path)
    return models


def _entries(folder: Path, most: int | None = None) -> list[os.DirEntry[str]]:
    entries = []
    try:
        with os.scandir(folder) as listing:
            for entry in listing:
                checkpoint()
                entries.append(entry)
                if len(entries) == most:
                    break
    except OSError:
        pass
    return entries


def _candidates(folder: Path, entries: list[os.DirEntry[str]], projects: Projects) -> list[tuple[Path, bool]]:
    candidates = []
    for entry in entries:
        checkpoint()
        path, is_folder = folder / entry.name, entry.is_dir(follow_symlinks=False)
        is_wanted = entry.name not in SKIPPED_FOLDERS if is_folder else _is_our_file(path)
        if is_wanted and not is_excluded(path, projects.settings_in(folder), is_folder):
            candidates.append((path, is_folder))
    return candidates


def _is_our_file(path: Path) -> bool:
    # macOS keeps a file's attributes in "._name" on other systems' disks, and Emacs locks with ".#name".
    return (is_model_path(path) or is_searched_path(path)) and not path.name.startswith(("._", ".#"))


def _read_ignore_file(folder: Path) -> tuple[_IgnoreFile, ...]:
    try:
        # Only a line feed ends a line. The usual patterns for macOS hold carriage returns.
        lines = decode(read_bytes(folder / IGNORE_FILE)).split("\n")
    except OnnxLspError:
        return ()
    # A common .gitignore has 150 patterns, and compiling all would take longer than a cached check.
    words = [(_word_in(line), line) for line in lines if line.strip() and not line.startswith("#")]
    compiled = cache(lambda chosen: PathPatterns(filter(is_path_pattern, chosen)))

    def verdict(path: Path, is_folder: bool) -> bool | None:
        text = str(relative := path.relative_to(folder))
        chosen = tuple(line for word, line in words if word in text)
        return compiled(chosen).verdict(relative, is_folder) if chosen else None

    return (verdict,)


def _word_in(pattern: str) -> str:
    """Text that is part of every path that the pattern matches."""
    return max(re.findall(r"[\w.-]+", pattern.partition("[")[0]), key=len, default="")
