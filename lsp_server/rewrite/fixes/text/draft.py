"""Collects edits to a text in ONNX's syntax, and tidies the blanks that they leave."""

from lsp_server.base.diagnostics import TextEdit
from lsp_server.base.text import Span, Text
from lsp_server.syntax.lexer import lexemes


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

    def line_before(self, offset: int) -> str:
        return self.text.content[self.text.line_starts[self.text.line_of(offset)] : offset]

    def line_after(self, offset: int) -> str:
        return self.text.content[offset : self.text.line_span(self.text.line_of(offset)).end]

    def indent_at(self, offset: int) -> str:
        before = self.line_before(offset)
        return before[: len(before) - len(before.lstrip())]

    def starts_line(self, offset: int) -> bool:
        return not self.line_before(offset).strip()

    def ends_line(self, offset: int) -> bool:
        """Whether at most a comment follows."""
        return self.line_after(offset).lstrip()[:1] in ("", "#")

    def edits(self) -> tuple[TextEdit, ...]:
        """In the order of the text. None overlaps or touches another, so any editor applies them alike."""
        erasures = [TextEdit(self._with_blanks(span), "") for span in self._runs()]
        merged: list[TextEdit] = []
        for span, new_text in sorted([*self._edits, *erasures], key=lambda edit: edit.span.start):
            if merged and span.start <= merged[-1].span.end:
                last = merged.pop()
                span, new_text = Span(last.span.start, max(last.span.end, span.end)), last.new_text + new_text
            merged.append(TextEdit(span, new_text))
        return tuple(merged)

    def _runs(self) -> list[Span]:
        """The erased spans, joined where only blanks of one line lie between them."""
        runs: list[Span] = []
        for span in sorted(self._erased):
            if runs and not self.text.content[runs[-1].end : span.start].strip(" \t"):
                span = Span(runs.pop().start, span.end)
            runs.append(span)
        return runs

    def _with_blanks(self, span: Span) -> Span:
        before, after = self.line_before(span.start), self.line_after(span.end)
        blanks_before, blanks_after = len(before) - len(before.rstrip()), len(after) - len(after.lstrip())
        if not before.strip() and not after.strip():
            return Span(span.start - len(before), self.text.offset(self.text.line_of(span.end) + 1, 0))
        if not after.strip() or (before.strip() and after.lstrip()[0] in ")>]"):
            return Span(span.start - blanks_before, span.end)
        opens = not before or before[-1] in " \t(<["
        return Span(span.start, span.end + blanks_after) if opens else span
