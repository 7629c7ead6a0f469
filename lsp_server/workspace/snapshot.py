"""One consistent, immutable view of the workspace. Every editor query is a function of it.

Only the analysis thread writes a snapshot or anything that it holds; other threads use `in_background`.
Any thread may fill an idempotent cache, such as a `lazy` attribute: one finished value that never changes.
"""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from lsp_server.base.diagnostics import Diagnostic
from lsp_server.base.settings import Settings
from lsp_server.base.text import Text
from lsp_server.callers.analysis import SourceAnalysis
from lsp_server.document.model_document import ModelDocument
from lsp_server.model.index import Model
from lsp_server.operations.running.results import NO_RESULTS, Results


@dataclass(frozen=True, eq=False)
class SourceDocument:
    """One version of a file or a notebook of calling code."""

    text: Text
    root: Path
    settings: Settings
    analysis: SourceAnalysis
    diagnostics: tuple[Diagnostic, ...]
    """The analysis's diagnostics, filtered by the settings."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    roots: tuple[Path, ...] = ()
    model_paths: tuple[Path, ...] = ()
    """Every model that the workspace knows."""
    models: Mapping[Path, ModelDocument] = field(default_factory=dict)
    """Those in memory: the open ones, those that open sources name, and others while there is room."""
    sources: Mapping[Path, SourceDocument] = field(default_factory=dict)
    """The sources that are open in the editor."""
    in_background: Callable[[Callable[[], None]], None] = operator.call
    """Runs slow work, such as filling a cache, on the analysis thread, behind what is on screen."""
    results: Mapping[Model, Results] = field(default_factory=dict)
    """What runs have found, by the version that was run."""

    def results_of(self, document: ModelDocument) -> Results:
        return self.results.get(document.model, NO_RESULTS) if document.model else NO_RESULTS
