"""Collects edits to a text in ONNX's syntax, and tidies the blanks that they leave."""

import re

from lsp_server.base.diagnostics import TextEdit
from lsp_server.base.text import Span, Text
from lsp_server.base.work import checkpoint
from lsp_server.syntax.lexer import lexemes

_REST_OF_LINE = re.compile(r"[ \t]*+(?:#[^\r\n]*+)?(?![^\r\n])")


class Draft:
    def __init__(self, text: Text) -> None:
        self.text = text
        self._erased: list[Span] = []
        self._edits: list[TextEdit] = []

    def replace(self, span: Span, new_text: str) -> None:
        self._edits.append(TextEdit(span, new_text))

    def insert(self, offset: int, new_text: str) -> None:
        self.replace(Span(offset, offset), new_text)

    def erase(self, span: Span) -> None:
        """Removes the tokens in a span, but not the comments between them."""
        self._erased += [lexeme.span for lexeme in lexemes(self.text.content, span)]

    def cut(self, span: Span) -> None:
        self._erased.append(span)

    def retouch(self, span: Span, new_text: str) -> None:
        """Makes a span say `new_text`, keeping the tokens at both ends that already do."""
        old, new = list(lexemes(self.text.content, span)), list(lexemes(new_text, Span(0, len(new_text))))
        if len(old) == len(new):
            for before, after in zip(old, new, strict=True):
                if before.text != after.text:
                    self.replace(before.span, after.text)
            return
        # One token always stays on each side, so that there is something to replace.
        for end in (0, -1):
            while len(old) > 1 and len(new) > 1 and old[end].text == new[end].text:
                del old[end], new[end]
        middle, changed = (
            Span(old[0].span.start, old[-1].span.end),
            new_text[new[0].span.start : new[-1].span.end],
        )
        if "#" in self.text[middle]:
            self.insert(middle.start, f"{changed} ")
            self.erase(middle)
        else:
            self.replace(middle, changed)

    def indent_at(self, offset: int) -> str:
        start = self.text.line_starts[self.text.line_of(offset)]
        return self.text.content[start : self._blanks_end(start)]

    def line_start(self, offset: int) -> int | None:
        """Where the line starts, if only blanks come before `offset` in it."""
        start = self._blanks_start(offset)
        return start if start == 0 or self.text.content[start - 1] in "\r\n" else None

    def line_end(self, offset: int) -> int | None:
        """Where the line's text ends, if at most a comment comes after `offset` in it."""
        match = _REST_OF_LINE.match(self.text.content, offset)
        return offset + len(match[0].rstrip()) if match else None

    def edits(self) -> tuple[TextEdit, ...]:
        """In the order of the text. None overlaps or touches another, so any editor applies them alike."""
        erasures = [TextEdit(self._with_blanks(span), "") for span in self._runs()]
        merged: list[tuple[Span, list[str]]] = []
        for span, new_text in sorted([*self._edits, *erasures], key=lambda edit: edit.span.start):
            checkpoint()
            pieces: list[str] = []
            if merged and span.start <= merged[-1][0].end:
                last, pieces = merged.pop()
                span = Span(last.start, max(last.end, span.end))
            pieces.append(new_text)
            merged.append((span, pieces))
        return tuple(TextEdit(span, "".join(pieces)) for span, pieces in merged)

    def _runs(self) -> list[Span]:
        """The erased spans, joined where only blanks of one line lie between them."""
        runs: list[Span] = []
        for span in sorted(self._erased):
            if runs and not self.text.content[runs[-1].end : span.start].strip(" \t"):
                span = Span(runs.pop().start, span.end)
            runs.append(span)
        return runs

    def _with_blanks(self, span: Span) -> Span:
        content, start, end = self.text.content, self._blanks_start(span.start), self._blanks_end(span.end)
        is_first, following = self.line_start(span.start) is not None, content[end : end + 1]
        is_last = following in ("", "\r", "\n")
        if is_first and is_last:
            return Span(start, self.text.offset(self.text.line_of(end) + 1, 0))
        if is_last or (following in ")>]" and not is_first):
            return Span(start, span.end)
        return Span(span.start, end) if is_first or content[span.start - 1] in " \t(<[" else span

    # A whole model may be on one line, so nothing here looks at more of a line than it must.
    def _blanks_start(self, offset: int) -> int:
        while offset > 0 and self.text.content[offset - 1] in " \t":
            offset -= 1
        return offset

    def _blanks_end(self, offset: int) -> int:
        while self.text.content.startswith((" ", "\t"), offset):
            offset += 1
        return offset
