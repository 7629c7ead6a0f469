"""Splits Python into logical lines, and finds those that are not Python yet.

One unclosed bracket makes a parser misread the rest of the file. Indentation tells where such a line was
meant to end, so that it alone can be set aside.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from lsp_server.base.text import Span
from lsp_server.base.work import checkpoint

TOKEN = re.compile(
    r"""
    (?P<open>[(\[{]) | (?P<close>[)\]}]) | (?P<newline>\n) | (?P<comment>\#[^\r\n]*) | \\\r?\n
    | (?P<string>
        "{3}(?:[^"\\]++|\\.|"(?!""))*+"{3} | '{3}(?:[^'\\]++|\\.|'(?!''))*+'{3}
        | "(?!"")(?:[^"\\\n]++|\\\r?.)*+" | '(?!'')(?:[^'\\\n]++|\\\r?.)*+'
    )
    | (?P<unterminated>["'][^\r\n]*)
    """,
    re.VERBOSE | re.DOTALL,
)
_INDENT = re.compile(r"[ \t\f\r]*")
_NEXT_CODE = re.compile(r"(?:[ \t\r]*+(?:#[^\n]*+)?\n)*+([ \t]*)(.?)")
_MAGIC = re.compile(r"(?:[%!?]|[\w., ]++=[ \t]*[%!]|[\w.]++\?)[^\r\n]*")
_DANGLING = re.compile(
    r"(?:[A-Za-z_)\]]\.|[-+=/%@&|<>]|(?<!import )\*|\b(?:in|not|and|or|is|if|else|as|import))$"
)
_HEADER = re.compile(r"(?:if|elif|for|while|def|class|with|try|except|finally)\b")


class Line(NamedTuple):
    span: Span
    """From the first character of code to the last."""
    indent: int
    is_broken: bool = False


@dataclass
class Layout:
    lines: list[Line] = field(default_factory=list)
    strings: list[Span] = field(default_factory=list)
    """With their quotes, but without prefixes."""
    comments: list[Span] = field(default_factory=list)


def layout_of(code: str) -> Layout:
    layout = _split(code, trusts_brackets=True)
    if any(line.is_broken for line in layout.lines):
        return _split(code, trusts_brackets=False)
    return layout


def broken_spans(layout: Layout) -> Iterator[Span]:
    """Each broken line, together with the block that is indented under it."""
    broken: Line | None = None
    end = 0
    for line in layout.lines:
        if broken and line.indent <= broken.indent:
            yield Span(broken.span.start, end)
            broken = None
        if line.is_broken and not broken:
            broken = line
        end = line.span.end
    if broken:
        yield Span(broken.span.start, end)


def _split(code: str, trusts_brackets: bool) -> Layout:
    layout, offset = Layout(), 0
    while offset < len(code):
        checkpoint()
        indentation = _INDENT.match(code, offset)
        assert indentation
        start = indentation.end()
        if magic := _MAGIC.match(code, start):
            layout.lines.append(Line(Span(*magic.span()), start - offset, is_broken=True))
            offset = magic.end() + 1
        else:
            offset = _read_line(code, start, start - offset, layout, trusts_brackets)
    return layout


def _read_line(code: str, start: int, indent: int, layout: Layout, trusts_brackets: bool) -> int:
    """Adds the logical line at `start` to the layout, and returns where the next one begins."""
    depth, is_broken, end, comment = 0, False, len(code), None
    for token in TOKEN.finditer(code, start):
        match token.lastgroup:
            case "open":
                depth += 1
            case "close":
                is_broken |= depth == 0
                depth = max(depth - 1, 0)
            case "string":
                layout.strings.append(Span(*token.span()))
            case "comment":
                layout.comments.append(comment := Span(*token.span()))
            case "unterminated":
                is_broken = True
            case "newline" if not depth or not (trusts_brackets or _continues(code, token.end(), indent)):
                end = token.start()
                break
    text = code[start : comment.start if comment and comment.end >= end - 1 else end].rstrip()
    if text:
        is_broken = is_broken or depth > 0 or _is_unfinished(text)
        layout.lines.append(Line(Span(start, start + len(text)), indent, is_broken))
    return end + 1


def _continues(code: str, offset: int, indent: int) -> bool:
    following = _NEXT_CODE.match(code, offset)
    return following is not None and (len(following[1]) > indent or following[2] in (")", "]", "}"))


def _is_unfinished(text: str) -> bool:
    return bool(_DANGLING.search(text, max(len(text) - 7, 0)) or (":" not in text and _HEADER.match(text)))
