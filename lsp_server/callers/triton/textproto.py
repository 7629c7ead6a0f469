"""Reads protobuf's text format without a schema. Unlike protobuf's own parser, it keeps the spans."""

import re
from contextlib import suppress
from typing import NamedTuple

from google.protobuf.text_encoding import CEscape, CUnescape
from google.protobuf.text_format import ParseInteger

from lsp_server.base.text import Location, Span, Text
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.callers.deployments import Setting

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\r\n]*)
      | (?P<string>"(?>[^"\\\n]|\\.)*+"|'(?>[^'\\\n]|\\.)*+')
      | (?P<number>(?:-[ \t]*)?\.?[0-9](?:[eE][-+]|[\w.])*)
      | (?P<word>-?[A-Za-z_]\w*)
      | (?P<mark>\\\S|\S)""",
    re.VERBOSE,
)
_CLOSERS = {"{": "}", "<": ">"}
_MOST_DEPTH = 32
MOST_CHARACTERS = 100_000


class Token(NamedTuple):
    kind: str
    text: str
    span: Span


class _StopError(Exception):
    pass


def tokens_in(content: str) -> list[Token]:
    return [Token(match.lastgroup or "", match[0], Span(*match.span())) for match in _TOKEN.finditer(content)]


def parse(text: Text, code: list[Token]) -> tuple[Setting, tuple[str, Location] | None]:
    """The settings as far as they can be read, and what is wrong after that."""
    whole = Span(0, len(text.content))
    root = Setting(text, "", whole, whole, whole, "braces")
    try:
        _Parser(code).read_fields(root, "", 0)
    except _StopError as stop:
        return root, (stop.args[0], Location(text, stop.args[1]))
    return root, None


def string_literal(text: str) -> str:
    return f'"{CEscape(text, as_utf8=True)}"'  # type: ignore[arg-type]


def _unescaped(literal: str) -> str:
    with suppress(ValueError):
        return CUnescape(literal[1:-1]).decode()
    return literal[1:-1]


class _Parser:
    def __init__(self, tokens: list[Token]) -> None:
        self._left = [Token("end", "", tokens[-1].span if tokens else Span(0, 0)), *reversed(tokens)]
        self._end = 0
        """That of the last token taken."""

    def read_fields(self, holder: Setting, closer: str, depth: int) -> None:
        while self._left[-1].text != closer:
            checkpoint()
            if self._left[-1].kind != "word":
                raise self._expected(f"a field or {quote(closer)}" if closer else "a field")
            name, has_colon = self._take(), self._skip(":")
            first, start, is_list = len(holder.parts), self._left[-1].span.start, self._skip("[")
            if is_list and self._skip("]"):
                holder.parts.append(Setting(holder.source, name.text, name.span, name.span, name.span))
            else:
                self._read_value(holder, name, has_colon, depth)
                while is_list and not self._skip("]"):
                    if not self._skip(","):
                        raise self._expected("',' or ']'")
                    self._read_value(holder, name, has_colon, depth)
            for part in holder.parts[first:]:
                part.written = Span(start, self._end)
            self._skip(",", ";")

    def _read_value(self, holder: Setting, name: Token, has_colon: bool, depth: int) -> None:
        kind, text, span = self._left[-1]
        if text in _CLOSERS:
            if depth == _MOST_DEPTH:
                raise _StopError(f"This is nested more than {_MOST_DEPTH} levels deep", span)
            kind = "braces"
        elif kind not in ("string", "number", "word"):
            raise self._expected(f"a value for {quote(name.text)}")
        elif not has_colon:
            raise _StopError(f"Expected ':' after {quote(name.text)}", name.span)
        value = Setting(holder.source, name.text, name.span, self._take().span, span, kind)
        holder.parts.append(value)
        if kind == "braces":
            self.read_fields(value, _CLOSERS[text], depth + 1)
            self._take()
        elif kind == "string":
            value.text = _unescaped(text)
            while self._left[-1].kind == "string":
                value.text += _unescaped(self._take().text)
        else:
            value.text = text
            with suppress(ValueError):
                value.integer = ParseInteger("".join(text.split()), is_signed="-" in text, is_long=True)
        value.span = Span(span.start, self._end)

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
