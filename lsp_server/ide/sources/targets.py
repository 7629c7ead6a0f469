"""What a place in code refers to in a model."""

from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lsp_server.base.text import Span
from lsp_server.callers.analysis import Mark
from lsp_server.callers.languages import TRITON, language_of
from lsp_server.callers.linking import nearest_first
from lsp_server.document.model_document import ModelDocument
from lsp_server.model.graph import Value
from lsp_server.model.reading import is_text_model_path
from lsp_server.workspace.snapshot import Snapshot, SourceDocument


class NamedPart(NamedTuple):
    mark: Mark
    document: ModelDocument

    @property
    def value(self) -> Value | None:
        model = self.document.model
        is_tensor = self.mark.kind in ("name", "result") and self.mark.tensors
        return model.find_value(self.mark.tensors[0]) if model and is_tensor else None

    @property
    def labels(self) -> Sequence[str]:
        """The types of its tensors, with the sizes of the feed where those are known."""
        mark, document = self
        values = document.model.main.values if document.model else {}
        return mark.labels or [str(document.inference.type_of(values.get(name))) for name in mark.tensors]


def targets_at(snapshot: Snapshot, document: SourceDocument, offset: int) -> list[NamedPart]:
    """There are several when a line runs with several models."""
    marks = [mark for mark in document.analysis.marks if mark.span.touches(offset)]
    marks = [mark for mark in marks if mark.model in snapshot.models]
    if not marks:
        return _tensor_named_at(snapshot, document, offset)
    innermost = min((mark.span for mark in marks), key=lambda span: span.end - span.start)
    firsts = [*{mark.model: mark for mark in reversed(marks) if mark.span == innermost}.values()][::-1]
    return [NamedPart(mark, snapshot.models[mark.model]) for mark in firsts]


def _tensor_named_at(snapshot: Snapshot, document: SourceDocument, offset: int) -> list[NamedPart]:
    span = span_at(document.analysis.strings, offset)
    if span is None:
        return []
    name = document.text[span].strip("'\"`")
    marks = sorted(document.analysis.marks, key=lambda mark: abs(mark.span.start - offset))
    paths = dict.fromkeys(mark.model for mark in marks)
    models = (snapshot.models[path] for path in paths if path in snapshot.models)
    targets = (NamedPart(Mark(span, "name", model.path, (name,)), model) for model in models)
    return [target for target in targets if target.value][:1]


def is_near_model(document: SourceDocument, offset: int) -> bool:
    """Whether a place is known to concern a model, even before that has loaded."""
    analysis = document.analysis
    here = span_at(analysis.statements, offset) or Span(offset, offset)
    calls = (call.location.span for call in analysis.calls if call.location.text is document.text)
    spans = (*(mark.span for mark in analysis.marks), *calls)
    return language_of(document.text) is TRITON or any(span and span.overlaps(here) for span in spans)


def binary_models(snapshot: Snapshot, document: SourceDocument) -> list[Path]:
    """The models that the file could load, the nearest first."""
    binaries = [path for path in snapshot.model_paths if not is_text_model_path(path)]
    return nearest_first(binaries, document.text.path)


def span_at(spans: Sequence[Span], offset: int) -> Span | None:
    """The span at an offset, among spans that are in order."""
    index = bisect_right(spans, offset, key=lambda span: span.start)
    return spans[index - 1] if index and spans[index - 1].touches(offset) else None


def path_from(document: SourceDocument, model: Path) -> str:
    """How the file would best name a model: from its own folder, or else from the root."""
    for folder in (document.text.path.parent, document.root):
        if model.is_relative_to(folder):
            return model.relative_to(folder).as_posix()
    return model.as_posix()
