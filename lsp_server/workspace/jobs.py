"""What the workspace needs from whoever runs it: a queue of jobs, and someone to tell."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Protocol

from lsp_server.base.diagnostics import Diagnostic
from lsp_server.base.text import Text
from lsp_server.workspace.projects import Projects


class Priority(IntEnum):
    """The most urgent first."""

    INTERACTIVE = 0
    """The user is waiting: an edit, or a request."""
    NEEDED = 1
    """Something on the screen depends on it."""
    SAVING = 2
    BACKGROUND = 3
    WEIGHTS = 4


class Jobs(Protocol):
    def submit(
        self,
        key: Hashable,
        priority: Priority,
        work: Callable[[], object],
        delay: float = 0,
        supersede: bool = True,
    ) -> object:
        """Queues `work`, and cancels the job with the same key.

        Without `supersede` that job stands in for it, and runs once more if it has already started.
        """


class Listener(Protocol):
    """Called on the analysis thread."""

    def diagnosed(self, path: Path, diagnostics: tuple[Diagnostic, ...], buffer: Text | None) -> None:
        """All diagnostics of a file. `buffer` is the editor's text that they describe, if it is open."""

    def changed(self, path: Path) -> None:
        """What queries say about a file has changed, for another reason than an edit to it."""

    def progressed(self, done: int, total: int) -> None: ...

    def misconfigured(self, problem: str) -> None: ...


@dataclass
class Inputs:
    """What the editor has told us. The event loop writes single entries, which jobs take up."""

    projects: Projects = field(default_factory=Projects)
    model_buffers: dict[Path, Text] = field(default_factory=dict)
    source_buffers: dict[Path, Text] = field(default_factory=dict)
    views: set[Path] = field(default_factory=set)
    """The binary models whose text view is open."""
    unreported: set[Path] = field(default_factory=set)
    """Models that it has edited, opened or closed since their last report, which it may not have taken."""
    asked_for: tuple[Path, ...] = ()
    """The models that the latest commands were about, such as the one in the preview."""
    running: list[Path] = field(default_factory=list)
    """The models of the runs that are under way."""
