"""Takes a doc string and metadata out of the header of a model or a function."""

from collections.abc import Iterator

from onnx import FunctionProto, ModelProto

from lsp_server.base.text import Span
from lsp_server.rewrite.text_edits.draft import Draft
from lsp_server.rewrite.text_edits.lists import edit_list
from lsp_server.syntax.lexer import lexemes


def strip_header(
    draft: Draft, header: Span | None, old: ModelProto | FunctionProto, new: ModelProto | FunctionProto
) -> None:
    if header is None or (old.doc_string, old.metadata_props) == (new.doc_string, new.metadata_props):
        return
    settings = {}
    for extent in _entries(draft, header):
        key, _, value, *_ = lexemes(draft.text.content, extent)
        settings[extent] = key.text not in ("doc_string", "metadata_props") or bool(getattr(new, key.text))
        if key.text == "metadata_props" and settings[extent]:
            brackets = Span(value.span.start, extent.end)
            stay = (entry in new.metadata_props for entry in old.metadata_props)
            edit_list(draft, brackets, dict(zip(_entries(draft, brackets), stay, strict=False)), ())
    if any(settings.values()):
        edit_list(draft, header, settings, ())
    else:
        draft.erase(header)


def _entries(draft: Draft, brackets: Span) -> Iterator[Span]:
    """What stands between the commas of a list, which may hold lists in square brackets."""
    depth, inside = 0, list[Span]()
    for lexeme in lexemes(draft.text.content, Span(brackets.start + 1, brackets.end)):
        if lexeme.span.end == brackets.end or (lexeme.text == "," and not depth):
            yield from [Span(inside[0].start, inside[-1].end)] if inside else ()
            inside = []
        else:
            depth += (lexeme.text == "[") - (lexeme.text == "]")
            inside.append(lexeme.span)
