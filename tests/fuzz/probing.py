"""What several targets ask of a result."""

from lsp_server.base.text import Span

_PLACES_ASKED = 3


def assert_inside(diagnostics):
    for diagnostic in diagnostics:
        text, span = diagnostic.location
        assert span is None or 0 <= span.start <= span.end <= len(text.content), diagnostic.rule
        assert diagnostic.rule != "internal-error", diagnostic.message


def some(items, chooser):
    items = list(items)
    return chooser.sample(items, min(len(items), _PLACES_ASKED))


def ask_shared_queries(queries, snapshot, document, text, chooser, completes=True):
    for offset in some(range(len(text.content) + 1), chooser):
        for query in (queries.hover, queries.definition, *[queries.complete] * completes):
            query(snapshot, document, offset)
    queries.inlay_hints(snapshot, document, Span(0, len(text.content)))
    queries.lenses(snapshot, document)
