"""Inlay hints: the types of results, where they are given a name."""

from collections import defaultdict

from lsp_server.base.text import Span
from lsp_server.base.wording import printable, shorten
from lsp_server.ide.records import InlayHint
from lsp_server.ide.sources.targets import NamedPart
from lsp_server.workspace.snapshot import Snapshot, SourceDocument

_MOST_CHARACTERS = 70


def inlay_hints(snapshot: Snapshot, document: SourceDocument, span: Span) -> list[InlayHint]:
    if not document.settings.inlay_hints:
        return []
    labels: defaultdict[int, set[str | None]] = defaultdict(set)
    for mark in document.analysis.marks:
        is_shown = mark.is_target and mark.span.overlaps(span) and document.text[mark.span] != "_"
        if is_shown and mark.model in snapshot.models:
            labels[mark.span.end].add(_label(NamedPart(mark, snapshot.models[mark.model])))
    return [
        InlayHint(offset, label)
        for offset, (label, *others) in sorted(labels.items())
        if label and not others
    ]


def _label(target: NamedPart) -> str | None:
    mark, labels = target.mark, target.labels
    if not labels or not mark.is_firm:
        return None
    if mark.kind == "named_results":
        labels = [f"{name}: {label}" for name, label in zip(mark.tensors, labels, strict=True)]
    shown = [*labels[:2], "…"] if len(labels) > 3 else labels
    text = {"results": "[{}]", "named_results": "{{ {} }}"}.get(mark.kind, "{}").format(", ".join(shown))
    return f": {printable(shorten(text, _MOST_CHARACTERS))}"
