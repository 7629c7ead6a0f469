"""Shows the workspace to the analysis of calling code, and notes what the result depends on."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

from lsp_server.base.environment import Environment
from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import Stamp, UnreadableFileError, absolute, read_bytes, stamp_of
from lsp_server.base.text import Text
from lsp_server.callers.host import MOST_BYTES_READ, SourceFiles, SourceIndex
from lsp_server.document.model_document import ModelDocument
from lsp_server.model.interface import Interface, interface_of
from lsp_server.model.reading import is_text_model_path, read_model
from lsp_server.workspace.indexes import Indexes, Question

_Answer = TypeVar("_Answer")


@dataclass
class RecordingHost:
    """The analysis's `Host`. It remembers what was asked, so we know which changes call for another run."""

    root: Path
    find_source: Callable[[Path], Text | None]
    find_model: Callable[[Path], ModelDocument | None]
    list_models: Callable[[], Sequence[Path]]
    indexes: Indexes = field(default_factory=Indexes)
    checks: Callable[[Path], bool] = lambda _: False
    answers: dict[Question, Any] = field(default_factory=dict)
    files: dict[Path, Stamp | None] = field(default_factory=dict)
    """Every path that was asked about, whether or not it exists."""
    models: set[Path] = field(default_factory=set)
    has_listed_models: bool = False
    environment: Environment = field(default_factory=Environment)

    def source(self, path: Path) -> Text | None:
        return self.find_source(self._note(path))

    def ask(
        self,
        kind: Callable[[Path, SourceFiles], SourceIndex],
        method: Callable[..., _Answer],
        *arguments: object,
    ) -> _Answer:
        question = Question(self.root, kind, method, arguments)
        if question not in self.answers:
            self.answers[question] = self.indexes.answer(question)
        return cast("_Answer", self.answers[question])

    def read(self, path: Path) -> bytes | None:
        stamp = self.files[path := self._note(path)]
        try:
            return read_bytes(path) if stamp and stamp.size <= MOST_BYTES_READ else None
        except UnreadableFileError:
            return None

    def size_of(self, path: Path) -> int:
        stamp = self.files[self._note(path)]
        return stamp.size if stamp else 0

    def is_checked(self, path: Path) -> bool:
        return self.checks(path)

    def is_file(self, path: Path) -> bool:
        return os.path.isfile(self._note(path))

    def folders_in(self, folder: Path) -> Sequence[str]:
        _, names, _ = next(os.walk(self._note(folder)), (folder, [], []))
        return sorted(names)

    def model(self, path: Path) -> ModelDocument | None:
        if not self.is_file(path):
            return None
        self.models.add(absolute(path))
        return self.find_model(absolute(path))

    def interface(self, path: Path) -> Interface | None:
        path = self._note(path)
        return None if is_text_model_path(path) else _interface(path, self.files[path])

    def model_paths(self) -> Sequence[Path]:
        self.has_listed_models = True
        return self.list_models()

    def _note(self, path: Path) -> Path:
        if (path := absolute(path)) not in self.files:
            self.files[path] = stamp_of(path)
        return path


@lru_cache(maxsize=256)
def _interface(path: Path, stamp: Stamp | None) -> Interface | None:
    try:
        return interface_of(read_model(path)) if stamp else None
    except OnnxLspError:
        return None
