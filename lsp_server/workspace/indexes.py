"""Holds the indexes of sources that all analyses share, and keeps them true to the files."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from lsp_server.base.files import Stamp, stamp_of
from lsp_server.base.text import Text
from lsp_server.base.work import checkpoint
from lsp_server.callers.host import SourceFiles, SourceIndex
from lsp_server.callers.languages import is_searched_path
from lsp_server.workspace.source_texts import source_on_disk


class Question(NamedTuple):
    root: Path
    kind: Callable[[Path, SourceFiles], SourceIndex]
    method: Callable[..., Any]
    arguments: tuple[object, ...]


class Indexes:
    """Also serves as their `SourceFiles`, noting the version of all that they read."""

    def __init__(
        self,
        sources_in: Callable[[Path], Iterable[Path]] = lambda _: (),
        buffers: Mapping[Path, Text] | None = None,
    ) -> None:
        self.generation = 0
        """Grows whenever an answer may have changed."""
        self._sources_in = sources_in
        self._buffers = {} if buffers is None else buffers
        self._indexes: dict[tuple[Path, object], SourceIndex] = {}
        self._versions: dict[Path, Text | Stamp | None] = {}
        self._listings: dict[Path, frozenset[str]] = {}

    def answer(self, question: Question) -> Any:
        root, kind, method, arguments = question
        if (root, kind) not in self._indexes:
            self._indexes[root, kind] = kind(root, self)
        return method(self._indexes[root, kind], *arguments)

    def source(self, path: Path) -> Text | None:
        self._versions.setdefault(path, self._version_of(path))
        return self._buffers.get(path) or source_on_disk(path)

    def names_in(self, folder: Path) -> frozenset[str]:
        if folder not in self._listings:
            self._listings[folder] = self._list(folder)
        return self._listings[folder]

    def sources_in(self, root: Path) -> Iterable[Path]:
        return self._sources_in(root)

    def refresh(self, paths: Collection[Path] | None = None) -> None:
        """Looks again at these files and folders, or at all that were read."""
        changed = set()
        for folder in self._listings.keys() & (self._listings if paths is None else self._touched_by(paths)):
            before, self._listings[folder] = self._listings[folder], self._list(folder)
            changed |= {folder / name for name in before ^ self._listings[folder]}
        if moved := {path for path in changed if not path.suffix}:
            kept = (folder for folder in self._listings if moved.isdisjoint((folder, *folder.parents)))
            self._listings = {folder: self._listings[folder] for folder in kept}
        self.forget(changed)
        for path in [*self._versions] if paths is None else paths:
            checkpoint()
            if path in self._versions and self._versions[path] != self._version_of(path):
                self.forget({path})

    def _touched_by(self, paths: Collection[Path]) -> Iterator[Path]:
        """The folders whose listings may be others. An edit changes none, and each keystroke is one."""
        yield from paths
        for path in {
            each for given in paths for each in (given, *given.parents) if _may_be_source(each.name)
        }:
            if (path.name in self._listings.get(path.parent, ())) != self._exists(path):
                yield path.parent

    def forget(self, paths: set[Path]) -> None:
        for path in paths:
            self._versions.pop(path, None)
        if paths:
            self.generation += sum(index.forget(paths) for index in [*self._indexes.values()])

    def _exists(self, path: Path) -> bool:
        return path in self._buffers or os.path.lexists(path)

    def _version_of(self, path: Path) -> Text | Stamp | None:
        return self._buffers.get(path) or stamp_of(path)

    def _list(self, folder: Path) -> frozenset[str]:
        unsaved = [path.name for path in [*self._buffers] if path.parent == folder]
        try:
            return frozenset(filter(_may_be_source, (*os.listdir(folder), *unsaved)))
        except (OSError, ValueError):
            return frozenset(unsaved)


def _may_be_source(name: str) -> bool:
    """Whether it is a source, or a folder that an import could name."""
    return name != "__pycache__" and ("." not in name or is_searched_path(Path(name)))
