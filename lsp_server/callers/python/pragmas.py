"""The comments that speak to us: `# onnx-lsp: ignore[rule]` and `# onnx-lsp: model=PATH`."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from typing import NamedTuple

from lsp_server.base.text import Span, Text
from lsp_server.callers.python.parsing.lines import Layout

IGNORE = re.compile(r"#\s*onnx-lsp:\s*ignore\b(?:\[([^\]]*)\])?")
MODEL = re.compile(r"""#\s*onnx-lsp:\s*model\s*=\s*["']?(.*?)["']?(?=\s+#|\s*$)""")
_USES_A_MODEL = re.compile(r"InferenceSession\s*\(|\.run\w*\s*\(|readNet|\.load\w*\s*\(")


class Choice(NamedTuple):
    """The model that the user chose for one statement, or for every session that has none."""

    path: str
    span: Span
    statement: Span | None


class Silence(NamedTuple):
    rules: frozenset[str]
    """Empty for every rule."""
    statement: Span


@dataclass(frozen=True)
class Pragmas:
    choices: tuple[Choice, ...] = ()
    silences: tuple[Silence, ...] = ()

    def choice_at(self, offset: int) -> Choice | None:
        return next((c for c in self.choices if c.statement and c.statement.touches(offset)), None)

    @property
    def general_choice(self) -> Choice | None:
        return next((choice for choice in self.choices if choice.statement is None), None)

    def is_silenced(self, rule: str, offset: int) -> bool:
        return any(span.touches(offset) and (not rules or rule in rules) for rules, span in self.silences)


def read_pragmas(text: Text, layout: Layout) -> Pragmas:
    if "onnx-lsp:" not in text.content:
        return Pragmas()
    choices, silences = [], []
    for comment in layout.comments:
        if match := IGNORE.search(text.content, *comment):
            statement, _ = _statement_of(comment, text, layout)
            silences.append(Silence(frozenset(re.findall(r"[\w-]+", match[1] or "")), statement))
        if (match := MODEL.search(text.content, *comment)) and match[1]:
            statement, is_trailing = _statement_of(comment, text, layout)
            is_attached = is_trailing or _USES_A_MODEL.search(text[statement])
            choices.append(Choice(match[1], Span(*match.span(1)), statement if is_attached else None))
    return Pragmas(tuple(choices), tuple(silences))


def _statement_of(comment: Span, text: Text, layout: Layout) -> tuple[Span, bool]:
    """The statement that a comment stands in or after, else the one right below it; and which it is."""
    index = bisect_right(layout.lines, comment.start, key=lambda line: line.span.start)
    line = text.line_of(comment.start)
    if index and text.line_of((before := layout.lines[index - 1].span).end) >= line:
        return Span(before.start, max(before.end, comment.end)), True
    if index < len(layout.lines) and text.line_of((after := layout.lines[index].span).start) == line + 1:
        return after, False
    return comment, False
