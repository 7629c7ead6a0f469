"""Which workspace folder a file belongs to, and which settings apply to it."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from lsp_server.base.configuration import CONFIGURATION_FILES, Configuration
from lsp_server.base.diagnostics import Diagnostic
from lsp_server.base.environment_files import ENVIRONMENT_FILES, Stamps, starts_environment
from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import read_bytes, stamp_of
from lsp_server.base.settings import Settings
from lsp_server.base.text import decode
from lsp_server.document.configuration import configuration_for, with_environment_of

PROJECT_FILES = frozenset((*CONFIGURATION_FILES, *ENVIRONMENT_FILES))
"""The names of the files whose change calls for `Projects.forget`."""

EditorSettings = Mapping[Path | None, Mapping[str, object]]
"""The editor's settings for each workspace folder, and under None those for files outside all of them."""


class Projects:
    """Reads each configuration file once, so a change to one calls for `forget`."""

    def __init__(
        self,
        roots: Sequence[Path] = (),
        editor: EditorSettings | None = None,
        adjust: Callable[[Settings], Settings] = lambda settings: settings,
    ) -> None:
        self.roots = tuple(roots)
        self._editor = editor or {}
        self._adjust = adjust
        self._by_folder: dict[Path, Configuration] = {}
        self._stamps: Stamps = {}
        self.configurations: list[Configuration] = []
        """Those that have been read so far."""

    def forget(self) -> None:
        self._by_folder.clear()
        self._stamps.clear()
        self.configurations.clear()

    def is_outdated(self) -> bool:
        """Whether an environment has changed since it was read. Editors do not report an installation."""
        return any(stamp_of(path) != stamp for path, stamp in list(self._stamps.items()))

    def faulty_configurations(self) -> dict[Path, tuple[Diagnostic, ...]]:
        """The files read so far that have mistakes or are past a limit. Several folders may share one."""
        by_file: defaultdict[Path, dict[object, Diagnostic]] = defaultdict(dict)
        for found in (found for read in self.configurations for found in read.diagnostics):
            by_file[found.location.path][found.location.span, found.message] = found
        return {path: tuple(own.values()) for path, own in by_file.items()}

    def root_of(self, path: Path) -> Path | None:
        """The innermost workspace folder that holds `path`."""
        holders = [root for root in self.roots if path.is_relative_to(root)]
        return max(holders, key=lambda root: len(root.parts), default=None)

    def settings_of(self, file: Path) -> Settings:
        return self.settings_in(file.parent)

    def settings_in(self, folder: Path) -> Settings:
        return self._configuration(folder).settings

    def _configuration(self, folder: Path) -> Configuration:
        if folder not in self._by_folder:
            root = self.root_of(folder)
            if root in (None, folder) or _is_configured(folder):
                read = configuration_for(folder, self._editor.get(root), self._stamps)
                self.configurations.append(read)
                self._by_folder[folder] = read._replace(settings=self._adjust(read.settings))
            elif starts_environment(folder):
                inherited = self._configuration(folder.parent)
                read = self._by_folder[folder] = with_environment_of(folder, inherited, self._stamps)
                self.configurations.append(read)
            else:
                self._by_folder[folder] = self._configuration(folder.parent)
        return self._by_folder[folder]


def _is_configured(folder: Path) -> bool:
    for name in CONFIGURATION_FILES:
        try:
            if re.search("onnx[-_]lsp", name + decode(read_bytes(folder / name))):
                return True
        except OnnxLspError:
            continue
    return False
