"""All that the analysis may learn of the world. The host notes what is asked, to know when to rerun it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

from lsp_server.base.diagnostics import Diagnostic
from lsp_server.base.environment import Environment
from lsp_server.base.text import Text
from lsp_server.model.index import Model
from lsp_server.model.interface import Interface
from lsp_server.shapes import Inference

MOST_BYTES_READ = 64 << 20
"""The largest files that code reads are those of tokenizers."""


class KnownModel(Protocol):
    @property
    def model(self) -> Model | None:
        """None when the file is not a model."""

    @property
    def inference(self) -> Inference: ...

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]: ...


class SourceFiles(Protocol):
    """The workspace as an index sees it."""

    def source(self, path: Path) -> Text | None: ...

    def names_in(self, folder: Path) -> Collection[str]:
        """Those of its sources and folders."""

    def sources_in(self, root: Path) -> Iterable[Path]: ...


class SourceIndex(Protocol):
    """What a front end knows of all the sources under one root. All analyses share it."""

    def forget(self, files: Collection[Path]) -> bool:
        """Takes in changed files and folders, and tells whether any answer may now be another."""


_Index = TypeVar("_Index", bound=SourceIndex)
_Answer = TypeVar("_Answer")


class Host(Protocol):
    @property
    def root(self) -> Path:
        """The workspace folder of the file under analysis, or its own folder when it lies in none."""

    @property
    def environment(self) -> Environment:
        """The versions of libraries that the project uses."""

    def source(self, path: Path) -> Text | None:
        """Another source file, as the editor has it. None when there is no such file."""

    def ask(
        self, kind: Callable[[Path, SourceFiles], _Index], method: Callable[..., _Answer], *arguments: object
    ) -> _Answer:
        """Calls a method of the shared index of that kind. The analysis rests on the answer alone."""

    def read(self, path: Path) -> bytes | None:
        """A small file that is not code. None when it cannot be read."""

    def size_of(self, path: Path) -> int:
        """In bytes. 0 when there is no such file."""

    def is_checked(self, path: Path) -> bool:
        """Whether another source gets diagnostics of its own."""

    def is_file(self, path: Path) -> bool: ...

    def folders_in(self, folder: Path) -> Sequence[str]:
        """Their names, in order."""

    def model(self, path: Path) -> KnownModel | None:
        """None when there is no such file, or while it is still loading."""

    def interface(self, path: Path) -> Interface | None:
        """A look at a binary model that may be unrelated to the code, without having it checked."""

    def model_paths(self) -> Sequence[Path]:
        """The models found in the workspace."""
