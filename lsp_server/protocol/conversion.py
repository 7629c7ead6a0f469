"""Turns the records of editor queries into the protocol's types."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from urllib.parse import quote

from lsprotocol import types

from lsp_server.base import markdown
from lsp_server.base.diagnostics import Diagnostic, Severity
from lsp_server.base.text import Location, Text
from lsp_server.base.work import checkpoint
from lsp_server.document.manual import page_path
from lsp_server.ide import records
from lsp_server.protocol.places import Places
from lsp_server.protocol.uris import file_uri

_SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
    Severity.INFO: types.DiagnosticSeverity.Information,
    Severity.HINT: types.DiagnosticSeverity.Hint,
}
_Item, _Symbol = types.CompletionItemKind, types.SymbolKind
_KINDS: dict[records.Kind, tuple[types.CompletionItemKind, types.SymbolKind]] = {
    "file": (_Item.File, _Symbol.File),
    "folder": (_Item.Folder, _Symbol.Package),
    "module": (_Item.Module, _Symbol.Namespace),
    "graph": (_Item.Class, _Symbol.Class),
    "function": (_Item.Function, _Symbol.Function),
    "operator": (_Item.Function, _Symbol.Method),
    "attribute": (_Item.Property, _Symbol.Property),
    "tensor": (_Item.Variable, _Symbol.Variable),
    "constant": (_Item.Constant, _Symbol.Constant),
    "input": (_Item.Field, _Symbol.Field),
    "output": (_Item.Interface, _Symbol.Interface),
    "type": (_Item.TypeParameter, _Symbol.TypeParameter),
    "keyword": (_Item.Keyword, _Symbol.Key),
    "snippet": (_Item.Snippet, _Symbol.String),
}


Markup = Callable[[str], types.MarkupContent]


def as_markdown(text: str) -> types.MarkupContent:
    return types.MarkupContent(types.MarkupKind.Markdown, text)


def as_plain_text(text: str) -> types.MarkupContent:
    return types.MarkupContent(types.MarkupKind.PlainText, markdown.plain(text))


def diagnostic(places: Places, found: Diagnostic) -> types.Diagnostic:
    page = page_path(found.rule)
    return types.Diagnostic(
        range=places.location(found.location).range,
        message=_cell_prefix(found.location) + found.message,
        severity=_SEVERITIES[found.severity],
        code=found.rule,
        code_description=types.CodeDescription(file_uri(page)) if page else None,
        source="onnx-lsp",
        related_information=[
            types.DiagnosticRelatedInformation(places.location(location), message)
            for location, message in found.related
        ]
        or None,
    )


def _cell_prefix(location: Location) -> str:
    """The cells of a closed notebook have no URIs, so the message must say where it belongs."""
    text, span = location
    if span is None or (cell := text.cell_at(span.start)) is None or cell.uri:
        return ""
    return f"Cell {cell.number}, line {text.line_of(span.start) - text.line_of(cell.span.start) + 1}: "


def completion(
    places: Places, text: Text, item: records.Completion, rank: int, markup: Markup
) -> types.CompletionItem:
    return types.CompletionItem(
        label=item.label,
        kind=_KINDS[item.kind][0],
        detail=item.detail or None,
        documentation=markup(item.documentation) if item.documentation else None,
        sort_text=f"{rank:06}",
        filter_text=item.filter_text,
        text_edit=places.text_edit(text, item.edit),
        insert_text_format=types.InsertTextFormat.Snippet if item.is_snippet else None,
    )


def signature_help(
    signature: records.SignatureHelp, markup: Markup, has_offsets: bool
) -> types.SignatureHelp:
    def units(offset: int) -> int:
        return Text(Path(), signature.label).position(offset, "utf-16")[1]

    parameters = [
        types.ParameterInformation(
            (units(start), units(end)) if has_offsets else signature.label[start:end], markup(documentation)
        )
        for (start, end), documentation in signature.parameters
    ]
    # An index past the end highlights no parameter.
    active = len(parameters) if signature.active is None else signature.active
    information = types.SignatureInformation(
        signature.label, markup(signature.documentation), parameters, active
    )
    return types.SignatureHelp([information], 0, active)


def document_symbol(places: Places, text: Text, symbol: records.OutlineItem) -> types.DocumentSymbol:
    checkpoint()
    return types.DocumentSymbol(
        name=symbol.name.strip() or "(unnamed)",
        kind=_KINDS[symbol.kind][1],
        range=places.range(text, symbol.extent),
        selection_range=places.range(text, symbol.span),
        detail=symbol.detail or None,
        children=[document_symbol(places, text, child) for child in symbol.children] or None,
    )


def flat_symbols(
    uri: str, symbols: Iterable[types.DocumentSymbol], container: str | None = None
) -> Iterator[types.SymbolInformation]:
    for symbol in symbols:
        location = types.Location(uri, symbol.range)
        yield types.SymbolInformation(
            location=location, name=symbol.name, kind=symbol.kind, container_name=container
        )
        yield from flat_symbols(uri, symbol.children or (), symbol.name)


def workspace_symbol(places: Places, symbol: records.WorkspaceSymbol) -> types.SymbolInformation:
    return types.SymbolInformation(
        name=symbol.name,
        kind=_KINDS[symbol.kind][1],
        location=places.location(symbol.location),
        container_name=symbol.location.path.name,
    )


def semantic_tokens(places: Places, text: Text, tokens: Iterable[records.Token]) -> types.SemanticTokens:
    data: list[int] = []
    last_line = last_column = 0
    for token in sorted(tokens):
        checkpoint()
        line, column = text.position(token.span.start, places.documents.encoding)
        end_line, end = text.position(token.span.end, places.documents.encoding)
        if end_line == line:
            modifiers = sum(1 << records.TOKEN_MODIFIERS.index(modifier) for modifier in token.modifiers)
            step = column - last_column if line == last_line else column
            data += [line - last_line, step, end - column, records.TOKEN_TYPES.index(token.type), modifiers]
            last_line, last_column = line, column
    return types.SemanticTokens(data)


def command(given: records.Command) -> types.Command:
    arguments = [
        file_uri(argument) if isinstance(argument, Path) else argument for argument in given.arguments
    ]
    return types.Command(title=given.title, command=given.name, arguments=arguments)


def hover_text(hover: records.Hover) -> str:
    """The link ends the card's first paragraph, since a long hover hides its end."""
    if hover.link is None:
        return hover.markdown
    link = command(hover.link)
    # VS Code decodes the arguments twice, so they must hold no percent sign.
    arguments = json.dumps(link.arguments).replace("%", "\\u0025")
    target = f"command:{link.command}?{quote(arguments, safe='')}"
    head, gap, rest = hover.markdown.partition("\n\n")
    return f"{head} · [{markdown.escape(link.title)}]({target}){gap}{rest}"


def code_action(places: Places, text: Text, action: records.Action) -> types.CodeAction:
    return types.CodeAction(
        title=action.title,
        kind=types.CodeActionKind.QuickFix if action.fixes else types.CodeActionKind.RefactorRewrite,
        diagnostics=[diagnostic(places, action.fixes)] if action.fixes else None,
        is_preferred=action.is_preferred or None,
        edit=places.workspace_edit(text, action.edits) if action.edits else None,
        command=command(action.command) if action.command else None,
    )
