"""One consistent, immutable view of the workspace. Every editor query is a function of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from lsp_server.base.diagnostics import Diagnostic
from lsp_server.base.settings import Settings
from lsp_server.base.text import Text
from lsp_server.callers.python import SourceAnalysis
from lsp_server.document.model_document import ModelDocument


@dataclass(frozen=True, eq=False)
class SourceDocument:
    """One version of a Python file or a notebook."""

    text: Text
    root: Path
    settings: Settings
    analysis: SourceAnalysis
    diagnostics: tuple[Diagnostic, ...]
    """The analysis's diagnostics, filtered by the settings."""


def _run_now(work: Callable[[], None]) -> None:
    work()


@dataclass(frozen=True, eq=False)
class Snapshot:
    roots: tuple[Path, ...] = ()
    model_paths: tuple[Path, ...] = ()
    """Every model that the workspace knows."""
    models: Mapping[Path, ModelDocument] = field(default_factory=dict)
    """Those in memory: the open ones, those that open sources name, and others while there is room."""
    sources: Mapping[Path, SourceDocument] = field(default_factory=dict)
    """The sources that are open in the editor."""
    in_background: Callable[[Callable[[], None]], None] = _run_now
    """Runs slow work, such as filling a cache, behind all analysis."""
