"""Splits Python into logical lines, and finds those that are not Python yet.

One unclosed bracket makes a parser misread the rest of the file. Indentation tells where such a line was
meant to end, so that it alone can be set aside.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from typing import NamedTuple

from lsp_server.base.records import new_tuple
from lsp_server.base.text import Span
from lsp_server.base.work import checkpoint

TOKEN = re.compile(
    r"""
    (?P<open>[(\[{]) | (?P<close>[)\]}]) | (?P<newline>\n) | (?P<comment>\#[^\r\n]*) | \\\r?\n
    | (?P<string>
        "{3}(?>[^"\\]++|\\.|"(?!""))*+"{3} | '{3}(?>[^'\\]++|\\.|'(?!''))*+'{3}
        | "(?!"")(?>[^"\\\n]++|\\\r?.)*+" | '(?!'')(?>[^'\\\n]++|\\\r?.)*+'
    )
    | (?P<unterminated>["'][^\r\n]*)
    """,
    re.VERBOSE | re.DOTALL,
)
_WORDS = r"""[^()\[\]{}\n\#"'\\]*+"""
_PLAIN = reduce(lambda inner, _: rf"{_WORDS}(?>[(\[{{]{inner}[)\]}}]{_WORDS})*+", range(3), _WORDS)
"""Code on one line without strings or comments, whose brackets are closed."""
_NEXT_TOKEN = re.compile(rf"{_PLAIN} (?:{TOKEN.pattern} | \\ | \Z)", TOKEN.flags)
_STATEMENT = re.compile(r"[ \t]*(?:def|class|return|import)\b")
_NEXT_CODE = re.compile(r"(?>[ \t\r]*+(?:#[^\n]*+)?\n)*+([ \t]*)(.?)")
_MAGIC = r"(?:[%!?]|(?:cd|pushd) ++(?![-+*/|&]?=|[,:])|[\w., ]++=[ \t]*[%!]|[\w.]++\?)[^\r\n]*"
_NEXT_LINE = re.compile(rf"(?>[ \t\f\r]*+\n)*+([ \t\f\r]*+)(?!\Z)(?:({_MAGIC})|({_PLAIN})(?=\n))?")
_DANGLING = re.compile(
    r"(?<=[A-Za-z_)\]]\.)|(?<=[-+=/%@&|<>*])(?<!import \*)"
    r"|(?<=\b(?:in|or|is|if|as))|(?<=\b(?:not|and))|(?<=\belse)|(?<=\bimport)"
)
"""Matches at the end of a line that cannot end there."""
_BLOCK_END = re.compile(r"\n(?<!\\\n)(?<!\\\r\n)(?=[ \t]*+(?:def|class|async def) )")
"""Where a text is cut into blocks, whose layouts are kept since an edit changes only one of them."""
_MOST_KEPT = 1024
_HEADER = re.compile(r"(?:if|elif|for|while|def|class|with|try|except|finally)\b")


class _Scan(NamedTuple):
    end: int
    is_broken: bool
    strings: list[Span]
    comments: list[Span]


@dataclass
class Layout:
    lines: list[Span] = field(default_factory=list)
    """From the first character of code to the last."""
    indents: list[int] = field(default_factory=list)
    """That of each line."""
    broken: list[int] = field(default_factory=list)
    """The numbers of the lines that are not Python."""
    strings: list[Span] = field(default_factory=list)
    """With their quotes, but without prefixes."""
    comments: list[Span] = field(default_factory=list)


def layout_of(code: str) -> Layout:
    layout, offset, trusts_brackets = Layout(), 0, True
    for end in (*map(re.Match.end, _BLOCK_END.finditer(code)), len(code)):
        if offset >= end:
            continue
        checkpoint()
        if block := _sound_layout(code[offset:end], trusts_brackets):
            layout.lines += _moved(block.lines, offset)
            layout.indents += block.indents
            layout.strings += _moved(block.strings, offset)
            layout.comments += _moved(block.comments, offset)
            offset = end
        else:
            offset, trusts_brackets = _read_lines(layout, code, offset, end, trusts_brackets)
    return layout


@lru_cache(maxsize=_MOST_KEPT)
def _sound_layout(block: str, trusts_brackets: bool) -> Layout | None:
    """None when a line is broken, or is cut short. Only such a line depends on the code after the block."""
    layout = Layout()
    _, still_trusts = _read_lines(layout, block, 0, len(block), trusts_brackets)
    return None if layout.broken or still_trusts != trusts_brackets else layout


def _moved(spans: list[Span], offset: int) -> list[Span]:
    return [new_tuple(Span, (start + offset, end + offset)) for start, end in spans]


def _read_lines(layout: Layout, code: str, offset: int, end: int, trusts_brackets: bool) -> tuple[int, bool]:
    """Adds the lines that start before `end`. Gives the offset after them, and `trusts_brackets` there."""
    while (line := _NEXT_LINE.match(code, offset)) and (start := line.end(1)) < end:
        checkpoint()
        (blanks, magic, plain), offset = line.groups(), line.end()
        indent = len(blanks)
        if magic:
            _add_span(layout, Span(start, offset), indent, is_broken=True)
        elif plain:
            _add_line(layout, plain, start, indent, is_broken=False)
        else:
            scan = _scan(code, start, indent, trusts_brackets)
            if scan.is_broken and trusts_brackets:
                trusts_brackets = False
                scan = _scan(code, start, indent, trusts_brackets)
            _add(layout, code, start, indent, scan)
            offset = scan.end
    return offset, trusts_brackets


def broken_spans(layout: Layout) -> Iterator[Span]:
    """Each broken line, together with the block that is indented under it."""
    last = -1
    for first in layout.broken:
        if first > last:
            last = first
            while last + 1 < len(layout.lines) and layout.indents[last + 1] > layout.indents[first]:
                last += 1
            yield Span(layout.lines[first].start, layout.lines[last].end)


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
    text = code[start : scan.comments[-1].start if has_last_word else scan.end]
    _add_line(layout, text, start, indent, scan.is_broken)


def _add_line(layout: Layout, text: str, start: int, indent: int, is_broken: bool) -> None:
    if text := text.rstrip():
        is_unfinished = _DANGLING.match(text, len(text)) or (":" not in text and _HEADER.match(text))
        span = new_tuple(Span, (start, start + len(text)))
        _add_span(layout, span, indent, is_broken or bool(is_unfinished))


def _add_span(layout: Layout, span: Span, indent: int, is_broken: bool) -> None:
    if is_broken:
        layout.broken.append(len(layout.lines))
    layout.lines.append(span)
    layout.indents.append(indent)


def _continues(code: str, offset: int, indent: int, trusts_brackets: bool) -> bool:
    if trusts_brackets:
        return not _STATEMENT.match(code, offset)
    following = _NEXT_CODE.match(code, offset)
    return following is not None and (len(following[1]) > indent or following[2] in (")", "]", "}"))
