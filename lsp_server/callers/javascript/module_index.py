"""Which file an import means, and which files import another. All analyses under one root share it."""

import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from lsp_server.base.files import absolute
from lsp_server.base.work import checkpoint
from lsp_server.callers.host import SourceFiles
from lsp_server.callers.javascript.files import MOST_CHARACTERS, PAGE_SUFFIXES, is_generated

_MODULE_SUFFIXES = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".vue", ".svelte")
_SUFFIXES = (*_MODULE_SUFFIXES, *PAGE_SUFFIXES)
_SPECIFIER = re.compile(
    r"""(?:from|import|require|URL|Worker|importScripts|src=)[ (]*["']([^"'\s]{1,200})["']"""
)
_ALIAS = re.compile(r"^(?:[@~#]?/|[$@](?=\w))")
_TEST = re.compile(r"[._](?:test|spec|stories)\.")
_CONFIGS = ("tsconfig.json", "tsconfig.app.json", "tsconfig.base.json", "jsconfig.json")
_PATHS = re.compile(r'"([^"*]*)(\*?)"\s*:\s*\[([^]]*)')
_SOURCE_FOLDERS = ("", "src", "public")


class _Alias(NamedTuple):
    start: str
    is_prefix: bool
    base: Path
    target: str


class ModuleIndex:
    def __init__(self, root: Path, files: SourceFiles) -> None:
        self._root, self._files = root, files
        self._specifiers: dict[Path, frozenset[str]] = {}
        self._aliases: dict[Path, list[_Alias]] = {}
        self._importers: dict[tuple[Path, Path], tuple[Path, ...]] = {}

    def forget(self, files: Collection[Path]) -> bool:
        has_changed = False
        for file in files:
            if file.name in _CONFIGS:
                self._aliases, has_changed = {}, True
            if not file.suffix or file.suffix.lower() in _SUFFIXES:
                before = self._specifiers.pop(file, None)
                is_there = file.name in self._files.names_in(file.parent)
                has_changed |= before is None or not is_there or before != self._specifiers_in(file)
        if has_changed:
            self._importers = {}
        return has_changed

    def find(self, folder: Path, specifier: str) -> Path | None:
        """The source that code in `folder` means."""
        return next(filter(None, map(self._file_at, self.places(folder, specifier))), None)

    def places(self, folder: Path, specifier: str) -> tuple[Path, ...]:
        """Where an import may lead. An alias that no tsconfig has leads to a folder above, or its `src`."""
        specifier = specifier.partition("?")[0]
        if specifier.startswith("."):
            return (absolute(folder / specifier),)
        above = [each for each in (folder, *folder.parents) if each.is_relative_to(self._root)]
        paths = [
            base / target.replace("*", specifier[len(start) :])
            for config in above
            for start, is_prefix, base, target in self._aliases_in(config)
            if (specifier.startswith(start) if is_prefix else specifier == start)
        ]
        if ":" not in specifier and re.search(r"/|\.[cm]?js$", specifier):
            paths += [base / part / _ALIAS.sub("", specifier) for base in above for part in _SOURCE_FOLDERS]
        return tuple(map(absolute, paths))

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

    def _aliases_in(self, folder: Path) -> list[_Alias]:
        """The longest first. These files have comments and trailing commas, so they are no JSON."""
        if folder not in self._aliases:
            found = []
            for text in filter(None, (self._files.source(folder / name) for name in _CONFIGS)):
                code = re.sub(r"(?m)^\s*(?://.*|/\*.*\*/)", "", text.content)
                base = re.search(r'"baseUrl"\s*:\s*"([^"]*)"', code)
                listed = re.search(r'"paths"\s*:\s*\{([^}]*)', code)
                home = folder / base[1] if base else folder
                found += [_Alias("", True, home, "*")] * bool(base)
                for start, star, targets in _PATHS.findall(listed[1] if listed else ""):
                    found += [_Alias(start, bool(star), home, to) for to in re.findall('"([^"]*)"', targets)]
            self._aliases[folder] = sorted(found, key=lambda alias: -len(alias.start))
        return self._aliases[folder]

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
