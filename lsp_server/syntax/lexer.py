"""Splits text into tokens, one at a time. Every character is part of a token, of a comment or of a blank."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lsp_server.base.text import Span

NAME, STRING, OPEN_STRING, NUMBER, SYMBOL, END = range(1, 7)
"""The kinds of token, which are the groups of the pattern. An open string lacks its closing quote."""

# Possessive repeats keep matching linear. None follows a group, which early Python 3.11 gets wrong.
NAME_PATTERN = r"[A-Za-z_][A-Za-z0-9_]*+"
ONE_LINE_STRING_PATTERN = r'"[^"\\\r\n]*+(?:\\[^\r\n][^"\\\r\n]*+)*"'
_BLANKS = r"[ \t\n\v\f\r]*+(?:\#[^\r\n]*+[ \t\n\v\f\r]*+)*"
# A string may hold line breaks, but more often one that reaches the next line is still being typed. The two
# can be told apart, since the grammar has punctuation after every string.
_LONG_STRING = rf'"(?:[^"\\]++|\\.)*"(?={_BLANKS}[,:=.()<>\[\]{{}}])'
_TOKEN = re.compile(
    rf"""{_BLANKS}(?:
        ({NAME_PATTERN})
      | ({ONE_LINE_STRING_PATTERN}|{_LONG_STRING})
      | ("[^\r\n]*+)
      | (-?[0-9]++(?:\.[0-9]*+)?(?:[eE][+-]?[0-9]*+)?|-[A-Za-z]++)
      | (=>|\\.|.)
      | ()
    )""",
    re.VERBOSE | re.DOTALL,
)
_BYTE_ORDER_MARK = "\ufeff"
_ESCAPE = re.compile(r"\\(.)|\r(\n)", re.DOTALL)


class Lexeme(NamedTuple):
    kind: int
    text: str
    span: Span

    @property
    def name(self) -> str | None:
        """The name that it spells, with or without quotes."""
        return unquote(self.text) if self.kind == STRING else self.text if self.kind == NAME else None


class Lexer:
    """A cursor whose fields describe the token that it stands on."""

    def __init__(self, text: str, offset: int = 0) -> None:
        self.text = text
        self.kind = END
        self.token = ""
        self.start = self.end = self.previous_end = offset
        self.jump_to(offset or int(text.startswith(_BYTE_ORDER_MARK)))

    def advance(self) -> None:
        match = _TOKEN.match(self.text, self.end)
        assert match and match.lastindex
        self.previous_end = self.end
        self.kind = kind = match.lastindex
        self.token = match[kind]
        self.start, self.end = match.span(kind)

    def jump_to(self, offset: int) -> None:
        self.end = offset
        self.advance()

    def take(self, symbol: str) -> bool:
        """Moves past the token if it is this one."""
        if self.token != symbol:
            return False
        self.advance()
        return True

    def starts_line(self) -> bool:
        return "\n" in self.text[self.previous_end : self.start]


def lexemes(text: str, span: Span) -> Iterator[Lexeme]:
    """The tokens that start inside `span`, which must not start inside a token or a comment."""
    lexer = Lexer(text, span.start)
    while lexer.start < span.end and lexer.kind != END:
        yield Lexeme(lexer.kind, lexer.token, Span(lexer.start, lexer.end))
        lexer.advance()


def has_comments(text: str) -> bool:
    """Whether a # stands between two tokens, and not only in strings."""
    if "#" not in text:
        return False
    return any(
        "#" in text[match.start() : match.start(match.lastindex or 0)] for match in _TOKEN.finditer(text)
    )


def unquote(token: str) -> str:
    """A string's value. A backslash stands for the character after it, so `\\n` is the letter n."""
    value = token[1:-1]
    if "\\" in value or "\r" in value:
        value = _ESCAPE.sub(lambda match: match[1] or match[2], value)
    # An editor may send half of a surrogate pair, which a proto cannot hold.
    return value if value.isascii() else value.encode("utf-8", "replace").decode()
