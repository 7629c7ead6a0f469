"""The workspace's modules as one analysis sees them. The host notes each question to the shared index."""

import re
from collections.abc import Sequence
from pathlib import Path

from lsp_server.base.text import Text, decode
from lsp_server.callers.host import Host
from lsp_server.callers.python.imports import (
    count_sessions,
    imports_in,
    is_library,
    models_named_in,
    speaks_of_models,
)
from lsp_server.callers.python.module_index import ModuleIndex

_OPTION = re.compile(r"""\s(--?\w[\w-]*)[=\s]+["']?([^\s"'`\\-][^\s"'`]*)""")


def leads_to_models(text: Text, host: Host) -> bool:
    """Whether the file speaks of models, or imports a name that leads to one."""
    if speaks_of_models(text.content):
        return True
    imports = tuple(imports_in(text.content))
    return bool(imports) and host.ask(ModuleIndex, ModuleIndex.takes_a_lead, text.path.parent, imports)


class Modules:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._first_folders: tuple[Path, ...] = ()
        self._last_folders: tuple[Path, ...] = ()
        self._texts: dict[Path, Text | None] = {}
        self._commands: dict[Path, list[dict[str, str]]] = {}

    def search_in(self, folders: Sequence[Path], is_first: bool) -> None:
        """Follows a change to `sys.path`, as long as it stays within the workspace."""
        inside = tuple(folder for folder in folders if folder.is_relative_to(self._host.root))
        if is_first:
            self._first_folders = inside + self._first_folders
        else:
            self._last_folders += inside

    def find(self, importer: Path, name: str) -> Path | None:
        """The module's path without a suffix."""
        if is_library(name):
            return None
        added = self._first_folders, self._last_folders
        return self._host.ask(ModuleIndex, ModuleIndex.find, importer.parent, name, *added)

    def text(self, path: Path) -> Text | None:
        if path not in self._texts:
            file = self._host.ask(ModuleIndex, ModuleIndex.file_of, path)
            self._texts[path] = self._host.source(file) if file else None
        return self._texts[path]

    def models_named_for(self, text: Text) -> frozenset[str]:
        """The model files that the workspace's code and its README name, if `text` has its only session.

        With a second session, a name says nothing about which of the two it is meant for.
        """
        host = self._host
        if not host.model_paths() or count_sessions(text.content) != 1:
            return frozenset()
        if (named := host.ask(ModuleIndex, ModuleIndex.models_named_for, text.path)) is None:
            return frozenset()
        return named | models_named_in(self._manual(host.root))

    def commands_for(self, script: Text) -> list[dict[str, str]]:
        """The options and their values in each command for the script, in a README or in its own text."""
        if (path := script.path) not in self._commands:
            command = rf"(?<![\w./-])(?:\./)?((?:[\w.-]+/)*{re.escape(path.name)})( (?:\\\r?\n|.)*)"
            manuals = "\n".join((script.content, *map(self._manual, {self._host.root, path.parent})))
            found = re.findall(command, manuals)
            self._commands[path] = [dict(_OPTION.findall(rest)) for name, rest in found if path.match(name)]
        return self._commands[path]

    def _manual(self, folder: Path) -> str:
        return decode(self._host.read(folder / "README.md") or b"")

    def is_lead(self, path: Path, name: str | None) -> bool:
        return self._host.ask(ModuleIndex, ModuleIndex.is_lead, path, name)
