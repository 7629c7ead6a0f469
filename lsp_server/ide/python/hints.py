"""Inlay hints: the types of results, where they are given a name."""

from collections import defaultdict

from lsp_server.base.text import Span
from lsp_server.base.wording import printable, shorten
from lsp_server.ide.records import InlayHint
from lsp_server.ide.snapshot import Snapshot, SourceDocument
from lsp_server.source.facts import Mark

_MOST_CHARACTERS = 70


def inlay_hints(snapshot: Snapshot, document: SourceDocument, span: Span) -> list[InlayHint]:
    if not document.settings.inlay_hints:
        return []
    labels: defaultdict[int, set[str | None]] = defaultdict(set)
    for mark in document.analysis.marks:
        if mark.is_target and mark.span.overlaps(span) and document.text[mark.span] != "_":
            labels[mark.span.end].add(_label(mark))
    return [
        InlayHint(offset, label)
        for offset, (label, *others) in sorted(labels.items())
        if label and not others
    ]


def _label(mark: Mark) -> str | None:
    if not mark.labels or not mark.is_firm:
        return None
    shown = [*mark.labels[:2], "…"] if len(mark.labels) > 3 else mark.labels
    text = f"[{', '.join(shown)}]" if mark.kind == "results" else mark.labels[0]
    return f": {printable(shorten(text, _MOST_CHARACTERS))}"
