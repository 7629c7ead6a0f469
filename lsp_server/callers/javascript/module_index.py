"""Which file an import means, and which files import another. All analyses under one root share it."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from lsp_server.base.files import absolute
from lsp_server.base.work import checkpoint
from lsp_server.callers.host import SourceFiles
from lsp_server.callers.javascript.files import MOST_CHARACTERS, is_generated

_MODULE_SUFFIXES = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".vue", ".svelte")
_SUFFIXES = (*_MODULE_SUFFIXES, ".html", ".htm")
_SPECIFIER = re.compile(
    r"""(?:from|import|require|URL|Worker|importScripts|src=)[ (]*["']([^"'\s]{1,200})["']"""
)
_ALIAS = re.compile(r"^(?:[@~#]?/|[$@](?=\w))")
_TEST = re.compile(r"[._](?:test|spec|stories)\.")


class ModuleIndex:
    def __init__(self, root: Path, files: SourceFiles) -> None:
        self._root, self._files = root, files
        self._specifiers: dict[Path, frozenset[str]] = {}
        self._importers: dict[tuple[Path, Path], tuple[Path, ...]] = {}

    def forget(self, files: Collection[Path]) -> bool:
        has_changed = False
        for file in files:
            if not file.suffix or file.suffix.lower() in _SUFFIXES:
                before = self._specifiers.pop(file, None)
                is_there = file.name in self._files.names_in(file.parent)
                has_changed |= before is None or not is_there or before != self._specifiers_in(file)
        if has_changed:
            self._importers = {}
        return has_changed

    def find(self, folder: Path, specifier: str) -> Path | None:
        """The file that code in `folder` means. An alias leads to a folder above, or to its `src`."""
        specifier = specifier.partition("?")[0]
        if specifier.startswith("."):
            return self._file_at(absolute(folder / specifier))
        if ":" in specifier or not re.search(r"/|\.[cm]?js$", specifier):
            return None
        paths = (base / _ALIAS.sub("", specifier) for base in self._bases(folder))
        return next(filter(None, map(self._file_at, map(absolute, paths))), None)

    def importers(self, path: Path, within: Path) -> tuple[Path, ...]:
        """The files under a folder that import a file, load it as a script or start it as a worker."""
        if (path, within) not in self._importers:
            stems = {path.stem, path.parent.name} if path.stem == "index" else {path.stem}
            found = []
            for other in sorted(self._files.sources_in(self._root)):
                checkpoint()
                if other.suffix.lower() in _SUFFIXES and other.is_relative_to(within) and other != path:
                    alike = (each for each in self._specifiers_in(other) if _stems(each) & stems)
                    found += [other] * any(self.find(other.parent, each) == path for each in alike)
            self._importers[path, within] = tuple(found)
        return self._importers[path, within]

    def _specifiers_in(self, path: Path) -> frozenset[str]:
        if path not in self._specifiers:
            # With the listing, we hear of new files beside this one.
            self._files.names_in(path.parent)
            text = None if _TEST.search(path.name) else self._files.source(path)
            content = text.content if text and not is_generated(text) else ""
            self._specifiers[path] = frozenset(_SPECIFIER.findall(content, 0, MOST_CHARACTERS))
        return self._specifiers[path]

    def _bases(self, folder: Path) -> Iterator[Path]:
        for above in (folder, *folder.parents):
            if above.is_relative_to(self._root):
                yield from (above, above / "src", above / "public")

    def _file_at(self, path: Path) -> Path | None:
        if not path.name:
            return None
        # TypeScript imports a file by the name that it will have once compiled.
        stem = re.sub(r"\.[cm]?jsx?$", "", path.name)
        names = [path.name] * (path.suffix.lower() in _MODULE_SUFFIXES)
        present = self._files.names_in(path.parent)
        for name in (*names, *(stem + suffix for suffix in _MODULE_SUFFIXES)):
            if name in present:
                return path.with_name(name)
        return self._file_at(path / "index") if path.name in present and path.name != "index" else None


def _stems(specifier: str) -> set[str]:
    path = PurePosixPath(specifier.partition("?")[0])
    return {path.name, path.stem} if path.name not in ("", "..") else {"index"}
