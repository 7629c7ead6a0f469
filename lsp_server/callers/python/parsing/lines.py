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
_NEXT_TOKEN = re.compile(r"""[^()\[\]{}\n\#"'\\]*+""" + f"(?:{TOKEN.pattern}" + r"| \\ | \Z)", TOKEN.flags)
_BLANK_LINES = re.compile(r"(?:[ \t\f\r]*+\n)*+([ \t\f\r]*)")
_STATEMENT = re.compile(r"[ \t]*(?:def|class|return|import)\b")
_NEXT_CODE = re.compile(r"(?:[ \t\r]*+(?:#[^\n]*+)?\n)*+([ \t]*)(.?)")
_MAGIC = re.compile(r"(?:[%!?]|(?:cd|pushd) ++(?![-+*/|&]?=|[,:])|[\w., ]++=[ \t]*[%!]|[\w.]++\?)[^\r\n]*")
_DANGLING = re.compile(
    r"(?:[A-Za-z_)\]]\.|[-+=/%@&|<>]|(?<!import )\*|\b(?:in|not|and|or|is|if|else|as|import))$"
)
_HEADER = re.compile(r"(?:if|elif|for|while|def|class|with|try|except|finally)\b")


class Line(NamedTuple):
    span: Span
    """From the first character of code to the last."""
    indent: int
    is_broken: bool = False


class _Scan(NamedTuple):
    end: int
    is_broken: bool
    strings: list[Span]
    comments: list[Span]


@dataclass
class Layout:
    lines: list[Line] = field(default_factory=list)
    strings: list[Span] = field(default_factory=list)
    """With their quotes, but without prefixes."""
    comments: list[Span] = field(default_factory=list)


def layout_of(code: str) -> Layout:
    layout, offset, trusts_brackets = Layout(), 0, True
    while (start := _BLANK_LINES.match(code, offset)) and start.end() < len(code):
        checkpoint()
        indent = len(start[1])
        if magic := _MAGIC.match(code, start.end()):
            layout.lines.append(Line(Span(*magic.span()), indent, is_broken=True))
            offset = magic.end()
            continue
        scan = _scan(code, start.end(), indent, trusts_brackets)
        if scan.is_broken and trusts_brackets:
            trusts_brackets = False
            scan = _scan(code, start.end(), indent, trusts_brackets)
        _add(layout, code, start.end(), indent, scan)
        offset = scan.end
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


def _scan(code: str, start: int, indent: int, trusts_brackets: bool) -> _Scan:
    """Reads up to the end of the logical line at `start`."""
    depth, is_broken, end, strings, comments = 0, False, len(code), [], []
    for token in _NEXT_TOKEN.finditer(code, start):
        match token.lastgroup:
            case "open":
                depth += 1
            case "close":
                is_broken |= depth == 0
                depth = max(depth - 1, 0)
            case "newline" if not depth or not _continues(code, token.end(), indent, trusts_brackets):
                end = token.end() - 1
                break
            case "string":
                strings.append(Span(*token.span("string")))
            case "comment":
                comments.append(Span(*token.span("comment")))
            case "unterminated":
                is_broken = True
    return _Scan(end, is_broken or depth > 0, strings, comments)


def _add(layout: Layout, code: str, start: int, indent: int, scan: _Scan) -> None:
    layout.strings += scan.strings
    layout.comments += scan.comments
    has_last_word = scan.comments and scan.comments[-1].end >= scan.end - 1
    if text := code[start : scan.comments[-1].start if has_last_word else scan.end].rstrip():
        layout.lines.append(
            Line(Span(start, start + len(text)), indent, scan.is_broken or _is_unfinished(text))
        )


def _continues(code: str, offset: int, indent: int, trusts_brackets: bool) -> bool:
    if trusts_brackets:
        return not _STATEMENT.match(code, offset)
    following = _NEXT_CODE.match(code, offset)
    return following is not None and (len(following[1]) > indent or following[2] in (")", "]", "}"))


def _is_unfinished(text: str) -> bool:
    return bool(_DANGLING.search(text, max(len(text) - 7, 0)) or (":" not in text and _HEADER.match(text)))
