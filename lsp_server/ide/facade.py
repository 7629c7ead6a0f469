"""All that the protocol layer sees of the workspace and of the queries.

`AnalysisHost` takes the editor's events, and gives out an `Analysis`: one document in one snapshot.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from lsp_server.base.text import Location, Span, Text
from lsp_server.callers.languages import JAVASCRIPT, PYTHON, TRITON, UNPARSED, language_of
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide import cards, records, sources
from lsp_server.ide.preview.comparing import Compared
from lsp_server.ide.preview.comparisons import Comparisons
from lsp_server.ide.preview.details import details_of
from lsp_server.ide.preview.focus import extract_focus
from lsp_server.ide.preview.search import search
from lsp_server.ide.preview.session import Preview, Previews
from lsp_server.ide.preview.targets import span_of, target_at
from lsp_server.ide.preview.views import graph_view
from lsp_server.ide.records import DocumentKind
from lsp_server.ide.repair import code_actions, edit_commands, review
from lsp_server.ide.sources.feed_saving import feed_saving_actions
from lsp_server.ide.text import (
    annotations,
    completion,
    exported_lines,
    folds,
    hovers,
    navigation,
    origins,
    renaming,
    signatures,
    symbols,
)
from lsp_server.workspace.callers import find_callers, is_on_disk
from lsp_server.workspace.jobs import Jobs, Listener
from lsp_server.workspace.live import SCAN_KEY, Workspace
from lsp_server.workspace.projects import EditorSettings, Projects
from lsp_server.workspace.snapshot import Snapshot, SourceDocument

if TYPE_CHECKING:
    from lsp_server.ide.viewer.queries import Viewer

Change = review.Change
_Document = TypeVar("_Document", ModelDocument, SourceDocument)


class _Queries(NamedTuple, Generic[_Document]):
    hover: Callable[[Snapshot, _Document, int], records.Hover | None]
    complete: Callable[[Snapshot, _Document, int], list[records.Completion]]
    definition: Callable[[Snapshot, _Document, int], list[Location]]
    inlay_hints: Callable[[Snapshot, _Document, Span], list[records.InlayHint]]
    lenses: Callable[[Snapshot, _Document], list[records.Lens]]
    actions: Callable[[Snapshot, _Document, Span], list[records.Action]]
    completes_after_dot: bool = False


def _python_hover(snapshot: Snapshot, document: SourceDocument, offset: int) -> records.Hover | None:
    found = sources.hover(snapshot, document, offset)
    return found or exported_lines.exported_line_hover(snapshot, document.text, offset)


def _python_actions(snapshot: Snapshot, document: SourceDocument, span: Span) -> list[records.Action]:
    return [*sources.actions(snapshot, document, span), *feed_saving_actions(document, span)]


ON_MODELS = _Queries(
    hovers.hover,
    completion.complete,
    navigation.definition,
    annotations.inlay_hints,
    annotations.lenses,
    code_actions.actions,
)
_ON_MARKS = _Queries(
    sources.hover, lambda *_: [], sources.definition, sources.inlay_hints, sources.lenses, sources.actions
)
_ON_SOURCES = {
    TRITON: _ON_MARKS._replace(complete=sources.complete),
    UNPARSED: _ON_MARKS,
    PYTHON: _ON_MARKS._replace(hover=_python_hover, complete=sources.complete, actions=_python_actions),
    JAVASCRIPT: _ON_MARKS._replace(complete=sources.complete, completes_after_dot=True),
}


class Analysis:
    """The queries that every document answers."""

    def __init__(self, snapshot: Snapshot, document: _Document, queries: _Queries[_Document]) -> None:
        self._document: ModelDocument | SourceDocument = document
        self.has_inlay_hints: bool = document.settings.inlay_hints
        self.hover = partial(queries.hover, snapshot, document)
        self.complete = partial(queries.complete, snapshot, document)
        self.completes_after_dot = queries.completes_after_dot
        self.definition = partial(queries.definition, snapshot, document)
        self.inlay_hints = partial(queries.inlay_hints, snapshot, document)
        self.lenses = partial(queries.lenses, snapshot, document)
        self.actions = partial(queries.actions, snapshot, document)
        self.port_at = partial(edit_commands.port_at, snapshot, document)

    @property
    def text(self) -> Text:
        """That of a binary model is printed on first use, which is work for the analysis thread."""
        document = self._document
        return document.text if isinstance(document, SourceDocument) else document.listing.text

    def is_near_model(self, offset: int) -> bool:
        return not isinstance(self._document, SourceDocument) or sources.is_near_model(self._document, offset)


class Panel:
    """The queries on a model's drawing. Making the first for a model is work for the analysis thread."""

    def __init__(self, snapshot: Snapshot, shown: Preview) -> None:
        self.draw = shown.draw
        self.view = partial(graph_view, shown)
        self.search = partial(search, shown.drawer)
        self.details = partial(details_of, snapshot, shown)
        self.target_at = partial(target_at, shown)
        self.span_of = partial(span_of, shown)
        self.extract_focus = partial(extract_focus, shown)


def _viewer(snapshot: Snapshot, document: ModelDocument, address: str) -> "Viewer":
    # Starting the server must not wait for this import.
    from lsp_server.ide.viewer.queries import Viewer

    return Viewer(document, snapshot.results_of(document), address)


class ModelAnalysis(Analysis):
    """The further queries on a model. In a source, such requests are left to its language's own server."""

    def __init__(
        self, snapshot: Snapshot, document: ModelDocument, previews: Previews, workspace: Workspace
    ) -> None:
        super().__init__(snapshot, document, ON_MODELS)
        self.document = document
        self.signature_help = partial(signatures.signature_help, document)
        self.references = partial(navigation.references, document)
        self.highlights = partial(navigation.highlights, document)
        self.prepare_rename = partial(renaming.prepare_rename, document)
        self.rename = partial(renaming.rename, document)
        self.unquoted = renaming.unquoted
        self.outline = partial(symbols.outline, document)
        self.folding = partial(folds.folding, document)
        self.semantic_tokens = partial(annotations.semantic_tokens, document)
        self.source_of_node = partial(origins.source_of_node, snapshot, document)
        self.edit_actions = partial(edit_commands.edit_actions, document)
        self.is_replaced_by = partial(review.replaces, document)
        self.plan_copy = partial(review.plan_change, document)
        self.plan_change = partial(
            self.plan_copy, find_callers=partial(find_callers, workspace, document.path)
        )
        self.viewer = partial(_viewer, snapshot, document)
        self.panel: Callable[[], Panel] = lambda: Panel(
            snapshot, previews.of(document, snapshot.results_of(document))
        )


class ComparisonAnalysis(ModelAnalysis):
    """The new model, whose panel draws how it differs from the old one."""

    def __init__(self, compared: Compared, previews: Previews, workspace: Workspace) -> None:
        super().__init__(snapshot := workspace.snapshot, compared.new, previews, workspace)
        own, panel = self.panel(), Panel(snapshot, compared.preview)
        panel.view, panel.details = partial(compared.view), partial(compared.details, snapshot)
        # The text that the cursor is in, and a part to save, are the new model's.
        panel.target_at, panel.span_of, panel.extract_focus = own.target_at, own.span_of, own.extract_focus
        self.panel = lambda: panel


def _sides(*sides: ModelAnalysis | str) -> list[ModelDocument | str]:
    return [side if isinstance(side, str) else side.document for side in sides]


class AnalysisHost:
    """The event loop may call all of this but `load_model`, `keep_results` and what concerns comparisons.

    Work is waited for by the key of its job.
    """

    def __init__(self, jobs: Jobs, listener: Listener) -> None:
        # The first card walks the whole model, which a hover on the event loop must not do.
        self._workspace = Workspace(jobs, listener, prepare=cards.model_card)
        self._previews, self._comparisons = Previews(), Comparisons()
        self.release_comparison, self.close = self._comparisons.release, self._comparisons.close
        self.files_changed = self._workspace.files_changed
        self.ask_for_model = self._workspace.ask_for_model
        self.scan_key, self.is_on_disk = SCAN_KEY, is_on_disk
        self.holding = self._workspace.holding
        self.keep_results = self._workspace.keep_results

    def configure(self, roots: Sequence[Path], editor: EditorSettings, is_trusted: bool) -> None:
        adjust = (lambda settings: settings) if is_trusted else partial(replace, passes=())
        self._workspace.inputs.projects = Projects(roots, editor, adjust)

    def scan(self, is_watched: bool) -> None:
        self._workspace.is_watched = is_watched
        self._workspace.configure(self._workspace.inputs.projects)

    def edit(self, kind: DocumentKind, path: Path, buffer: Text | None) -> None:
        """`buffer` is None when the editor has closed the document."""
        if kind is DocumentKind.SOURCE:
            self._workspace.edit_source(path, buffer)
        elif kind is DocumentKind.TEXT_MODEL:
            self._workspace.edit_model(path, buffer)
        else:
            self._workspace.view_model(path, buffer is not None)

    def job_key(self, kind: DocumentKind, path: Path) -> Hashable:
        return (self._workspace.sources if kind is DocumentKind.SOURCE else self._workspace.models).key(path)

    def awaited_jobs(self, source: Path) -> list[Hashable]:
        """Those that load the models which a source still lacks, and the one that then checks it again."""
        models, sources = self._workspace.models, self._workspace.sources
        loads: list[Hashable] = [*map(models.key, sources.awaited_by(source))]
        return [*loads, sources.key(source)] if loads else []

    def analysis_of(self, buffer: Text) -> Analysis | None:
        """None unless the snapshot holds this very version of an open text."""
        snapshot = self._workspace.snapshot
        if (source := snapshot.sources.get(buffer.path)) and source.text is buffer:
            return Analysis(snapshot, source, _ON_SOURCES[language_of(buffer)])
        model = self.model(buffer.path)
        return model if model and model.document.written and model.text is buffer else None

    def model(self, path: Path) -> ModelAnalysis | None:
        """The version that is in memory, if any."""
        document = (snapshot := self._workspace.snapshot).models.get(path)
        return ModelAnalysis(snapshot, document, self._previews, self._workspace) if document else None

    def load_model(self, path: Path) -> ModelAnalysis | None:
        document = self._workspace.models.load(path)
        return (
            ModelAnalysis(self._workspace.snapshot, document, self._previews, self._workspace)
            if document
            else None
        )

    def compared(self, old: ModelAnalysis | str, new: ModelAnalysis | str) -> ComparisonAnalysis:
        """A string is a git revision of the other side."""
        return ComparisonAnalysis(self._comparisons.drawn(*_sides(old, new)), self._previews, self._workspace)

    def comparison_report(self, old: ModelAnalysis | str, new: ModelAnalysis | str) -> str:
        return self._comparisons.report(*_sides(old, new))

    def workspace_symbols(self, query: str) -> list[records.WorkspaceSymbol]:
        self._workspace.models.load_recalled()
        return symbols.workspace_symbols(self._workspace.snapshot, query)
