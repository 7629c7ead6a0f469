"""The comments that speak to us: `onnx-lsp: ignore[rule]` and `onnx-lsp: model=PATH`."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from lsp_server.base.diagnostics import TextEdit, insertion
from lsp_server.base.text import Span, Text

VERBS = ("ignore", "model")
_RULE_NAME = re.compile(r"[\w-]+")


class ModelChoice(NamedTuple):
    """The model that the user chose for one statement, or for every session that has none."""

    path: str
    span: Span
    statement: Span | None


class Silence(NamedTuple):
    rules: frozenset[str]
    """Empty for every rule."""
    statement: Span


class Pragmas(NamedTuple):
    choices: tuple[ModelChoice, ...]
    silences: tuple[Silence, ...]
    verbs: tuple[Span, ...]
    """The first word of each comment, whether or not it means anything."""
    rule_names: tuple[Span, ...]

    def choice_at(self, offset: int) -> ModelChoice | None:
        return next((c for c in self.choices if c.statement and c.statement.touches(offset)), None)

    @property
    def general_choice(self) -> ModelChoice | None:
        return next((choice for choice in self.choices if choice.statement is None), None)

    def is_silenced(self, rule: str, offset: int) -> bool:
        return any(span.touches(offset) and (not rules or rule in rules) for rules, span in self.silences)


class PragmaSyntax:
    """How one language writes them: what starts a comment, and what a statement that uses a model holds."""

    def __init__(self, mark: str, uses_a_model: str) -> None:
        self.ignore = re.compile(rf"{mark}\s*onnx-lsp:\s*ignore\b(?:\s*[:=]?\s*\[([^\]]*))?")
        self._verb = re.compile(rf"{mark}\s*onnx-lsp:\s*([\w-]+)")
        self.model = re.compile(
            rf"""{mark}\s*onnx-lsp:\s*model\s*=\s*["']?(.*?)["']?(?=\s+{mark}|\s*\*/|\s*$)"""
        )
        self._uses_a_model = re.compile(uses_a_model)
        self._is_hash = mark == "#"

    def comment(self, text: Text, statement: Span, words: str) -> TextEdit:
        """Adds one to a statement's last line. An earlier line may end in a backslash, or inside a string."""
        end = text.line_span(text.line_of(statement.end)).end
        if self._is_hash:
            return insertion(end, f"  # onnx-lsp: {words}")
        # Markup or a template may follow on the line.
        if text.content[statement.end : end].strip()[:2] not in ("", "//"):
            return insertion(statement.end, f" /* onnx-lsp: {words} */")
        return insertion(end, f" // onnx-lsp: {words}")

    def read(self, text: Text, comments: Sequence[Span], statements: Sequence[Span]) -> Pragmas:
        choices, silences, verbs, rule_names = [], [], list[Span](), list[Span]()
        for comment in comments if "onnx-lsp:" in text.content else ():
            verbs += [Span(*verb.span(1)) for verb in self._verb.finditer(text.content, *comment)]
            if match := self.ignore.search(text.content, *comment):
                statement, _ = _statement_of(comment, text, statements)
                names = [Span(*name.span()) for name in _RULE_NAME.finditer(text.content, *match.span(1))]
                silences.append(Silence(frozenset(text[name] for name in names), statement))
                rule_names += names
            if (match := self.model.search(text.content, *comment)) and match[1]:
                statement, is_trailing = _statement_of(comment, text, statements)
                scope = statement if is_trailing or self._uses_a_model.search(text[statement]) else None
                choices.append(ModelChoice(match[1], Span(*match.span(1)), scope))
        return Pragmas(tuple(choices), tuple(silences), tuple(verbs), tuple(rule_names))


def _statement_of(comment: Span, text: Text, statements: Sequence[Span]) -> tuple[Span, bool]:
    """The statement that a comment stands in or after, else the one right below it; and which it is."""
    index = bisect_right(statements, comment.start, key=lambda statement: statement.start)
    line = text.line_of(comment.start)
    if index and text.line_of((before := statements[index - 1]).end) >= line:
        return Span(before.start, max(before.end, comment.end)), True
    if index < len(statements) and text.line_of(statements[index].start) == line + 1:
        return statements[index], False
    return comment, False
