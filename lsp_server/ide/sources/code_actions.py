"""Code actions: quick fixes, silencing a line, and picking the model of a session."""

from collections.abc import Iterator

from lsp_server.base.diagnostics import Diagnostic, TextEdit, insertion
from lsp_server.base.text import Span
from lsp_server.base.wording import quote
from lsp_server.callers import unparsed
from lsp_server.callers.coverage import UNCHECKED_CALL
from lsp_server.callers.javascript import notation as javascript
from lsp_server.callers.languages import JAVASCRIPT, UNPARSED, language_of
from lsp_server.callers.pragmas import PragmaSyntax
from lsp_server.callers.python import notation as python
from lsp_server.ide.records import Action
from lsp_server.ide.sources.targets import binary_models, path_from, span_at
from lsp_server.workspace.snapshot import Snapshot, SourceDocument

_MOST_CANDIDATES = 12
_PRAGMAS = {JAVASCRIPT: javascript.PRAGMAS, UNPARSED: unparsed.PRAGMAS}


def actions(snapshot: Snapshot, document: SourceDocument, span: Span) -> list[Action]:
    touched = [d for d in document.diagnostics if d.location.span and d.location.span.overlaps(span)]
    fixes = [
        Action(fix.title, fix.edits, fixes=diagnostic, is_preferred=at == 0)
        for diagnostic in touched
        for at, fix in enumerate(diagnostic.fixes)
    ]
    silences = {d.rule: action for d in touched if (action := _silence(document, d))}
    hint = next((d for d in touched if d.rule == UNCHECKED_CALL), None)
    choices = [Action(title, (edit,), fixes=hint) for title, edit in _choices(snapshot, document, span)]
    rewrites = [Action(fix.title, fix.edits) for fix in document.analysis.rewrites]
    return [*fixes, *choices, *rewrites, *silences.values()]


def _silence(document: SourceDocument, diagnostic: Diagnostic) -> Action | None:
    span = diagnostic.location.span
    statement = span_at(document.analysis.statements, span.start) if span and span.end else None
    if statement is None:
        return None
    line, pragmas = _last_line(document, statement), _pragmas(document)
    existing = pragmas.ignore.search(document.text.content, statement.end, line.end)
    if existing and existing[1]:
        edit = insertion(existing.end(1), f", {diagnostic.rule}")
    else:
        edit = pragmas.comment(document.text, statement, f"ignore[{diagnostic.rule}]")
    return Action(f"Ignore {diagnostic.rule} on this line", (edit,), fixes=diagnostic)


def _choices(snapshot: Snapshot, document: SourceDocument, span: Span) -> Iterator[tuple[str, TextEdit]]:
    analysis = document.analysis
    statements = (span_at(analysis.statements, call.start) for call in analysis.unlinked)
    statement = next((found for found in statements if found and found.overlaps(span)), None)
    if statement is None:
        return
    line, pragmas = _last_line(document, statement), _pragmas(document)
    existing = pragmas.model.search(document.text.content, statement.end, line.end)
    guesses = [mark.model for mark in analysis.marks if mark.span.overlaps(statement)]
    for model in list(dict.fromkeys([*guesses, *binary_models(snapshot, document)]))[:_MOST_CANDIDATES]:
        path = path_from(document, model)
        # A line break in a file's name would end the comment, and the rest would be code.
        if path.isprintable() and "*/" not in path:
            new = pragmas.comment(document.text, statement, f"model={path}")
            yield f"Check against {quote(path)}", TextEdit(Span(*existing.span(1)), path) if existing else new


def _pragmas(document: SourceDocument) -> PragmaSyntax:
    return _PRAGMAS.get(language_of(document.text), python.PRAGMAS)


def _last_line(document: SourceDocument, statement: Span) -> Span:
    return document.text.line_span(document.text.line_of(statement.end))
