"""Reads protobuf's text format without a schema. Unlike protobuf's own parser, it keeps the spans."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from lsp_server.base.text import Span
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\r\n]*)
      | (?P<string>"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')
      | (?P<number>(?:-[ \t]*)?\.?[0-9](?:[eE][-+]|[\w.])*)
      | (?P<word>-?[A-Za-z_]\w*)
      | (?P<mark>\S)""",
    re.VERBOSE,
)
_INTEGER = re.compile(r"(-?)\s*(?:0[xX](?P<hex>[0-9a-fA-F]{1,16})|0(?P<octal>[0-7]{0,22})|[1-9][0-9]{0,19})")
_CLOSERS = {"{": "}", "<": ">"}
_MOST_DEPTH = 32


class Token(NamedTuple):
    kind: str
    text: str
    """Of a string that is a value, what it spells."""
    span: Span

    @property
    def integer(self) -> int | None:
        if self.kind != "number" or not (match := _INTEGER.fullmatch(self.text)):
            return None
        return int("".join(self.text.split()), 16 if match["hex"] else 8 if match["octal"] else 10)


@dataclass(eq=False)
class Field:
    name: Token
    written: Span
    """Its value, or its list with the brackets."""
    values: list["Token | Message"] = field(default_factory=list)
    is_list: bool = False

    @property
    def span(self) -> Span:
        return Span(self.name.span.start, self.written.end)


@dataclass(eq=False)
class Message:
    """A field may be repeated, hold a list, or both. Of one that takes a single value, the last counts."""

    span: Span
    fields: list[Field] = field(default_factory=list)

    def named(self, name: str) -> list[Field]:
        return [each for each in self.fields if each.name.text == name]

    def messages(self, name: str) -> list["Message"]:
        return [value for each in self.named(name) for value in each.values if isinstance(value, Message)]

    def tokens(self, name: str) -> list[Token]:
        return [value for each in self.named(name) for value in each.values if isinstance(value, Token)]

    def message(self, name: str) -> "Message":
        """An empty one if there is none."""
        return (self.messages(name) or [Message(self.span)])[-1]

    def text(self, name: str) -> str:
        return tokens[-1].text if (tokens := self.tokens(name)) else ""

    def integers(self, name: str) -> tuple[int, ...]:
        return tuple(token.integer or 0 for token in self.tokens(name))

    def integer(self, name: str) -> int:
        return (self.integers(name) or (0,))[-1]

    def is_set(self, name: str) -> bool:
        return self.text(name) in ("true", "True", "t", "1")

    def span_of(self, *names: str) -> Span:
        """The value of the first of these fields that is there, or else the message's first character."""
        for fields in filter(None, map(self.named, names)):
            return Span(fields[0].written.start, fields[-1].written.end)
        return Span(self.span.start, min(self.span.start + 1, self.span.end))


class SyntaxFault(NamedTuple):
    message: str
    span: Span


class Parsed(NamedTuple):
    root: Message
    """As far as it could be read."""
    fault: SyntaxFault | None
    code: list[Token]
    comments: list[Span]


class _StopError(Exception):
    pass


def parse(content: str) -> Parsed:
    tokens = [Token(m.lastgroup or "", m[0], Span(*m.span())) for m in _TOKEN.finditer(content)]
    code = [token for token in tokens if token.kind != "comment"]
    root, fault = Message(Span(0, len(content))), None
    try:
        _Parser(code).read_fields(root, "", 0)
    except _StopError as stop:
        fault = SyntaxFault(*stop.args)
    return Parsed(root, fault, code, [token.span for token in tokens if token.kind == "comment"])


def string_literal(text: str) -> str:
    escaped = (c if c.isprintable() and c not in '"\\' else _escaped(c) for c in text)
    return f'"{"".join(escaped)}"'


def _escaped(character: str) -> str:
    return "".join(f"\\{byte:03o}" for byte in character.encode(errors="replace"))


def _unescaped(literal: str) -> str:
    from google.protobuf.text_encoding import CUnescape

    try:
        return CUnescape(literal[1:-1]).decode() if "\\" in literal else literal[1:-1]
    except ValueError:
        return literal[1:-1]


class _Parser:
    def __init__(self, tokens: list[Token]) -> None:
        self._left = [Token("end", "", tokens[-1].span if tokens else Span(0, 0)), *reversed(tokens)]
        self._end = 0
        """That of the last token taken."""

    def read_fields(self, message: Message, closer: str, depth: int) -> None:
        while self._left[-1].text != closer:
            checkpoint()
            if self._left[-1].kind != "word":
                raise self._expected(f"a field or {quote(closer)}" if closer else "a field")
            name = self._take()
            has_colon = self._skip(":")
            message.fields.append(read := Field(name, self._left[-1].span))
            self._read_values(read, has_colon, depth)
            read.written = Span(read.written.start, self._end)
            self._skip(",", ";")

    def _read_values(self, read: Field, has_colon: bool, depth: int) -> None:
        read.is_list = self._skip("[")
        if read.is_list and self._skip("]"):
            return
        self._read_value(read, has_colon, depth)
        while read.is_list and not self._skip("]"):
            if not self._skip(","):
                raise self._expected("',' or ']'")
            self._read_value(read, has_colon, depth)

    def _read_value(self, read: Field, has_colon: bool, depth: int) -> None:
        first = self._left[-1]
        if first.text in _CLOSERS and depth < _MOST_DEPTH:
            read.values.append(message := Message(self._take().span))
            self.read_fields(message, _CLOSERS[first.text], depth + 1)
            message.span = Span(first.span.start, self._take().span.end)
        elif first.kind not in ("string", "number", "word"):
            raise self._expected(f"a value for {quote(read.name.text)}")
        elif not has_colon:
            raise _StopError(f"Expected ':' after {quote(read.name.text)}", read.name.span)
        elif first.kind == "string":
            parts = []
            while self._left[-1].kind == "string":
                parts.append(_unescaped(self._take().text))
            read.values.append(Token("string", "".join(parts), Span(first.span.start, self._end)))
        else:
            read.values.append(self._take())

    def _take(self) -> Token:
        self._end = self._left[-1].span.end
        return self._left.pop()

    def _skip(self, *marks: str) -> bool:
        return self._left[-1].text in marks and bool(self._take())

    def _expected(self, wanted: str) -> _StopError:
        kind, text, span = self._left[-1]
        if text in ("'", '"'):
            return _StopError("This string is not closed", span)
        found = "the file ends" if kind == "end" else f"found {quote(text)}"
        return _StopError(f"Expected {wanted}, but {found}", span)
