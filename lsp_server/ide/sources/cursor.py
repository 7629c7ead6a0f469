"""Reads the statement before the cursor. Code that is being typed seldom parses, so this goes by brackets."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from lsp_server.base.text import Span

_MOST_CHARACTERS = 4000
_NAME_BEFORE = re.compile(r"(?<![\w.#$!?])([\w.#$!?]+)\s*$")


@dataclass
class Bracket:
    """A bracket that is open at the cursor."""

    offset: int
    character: str
    callee: str
    """The dotted name before it, if any."""
    item_start: int
    index: int = 0
    """How many commas lie between it and the cursor."""
    is_in_value: bool = False
    """Whether the item at the cursor is past its colon."""
    strings: list[str] = field(default_factory=list)


class Cursor(NamedTuple):
    brackets: list[Bracket]
    """Outermost first."""
    string: Span | None
    """The inside of the string that the cursor is in."""
    start: int
    """Where the statement starts."""


def read_cursor(tokens: re.Pattern[str], content: str, start: int, offset: int) -> Cursor | None:
    """None in a comment, and in a statement that is too long to read at every key."""
    if offset - start > _MOST_CHARACTERS:
        return None
    brackets: list[Bracket] = []
    separators = re.compile(f"{tokens.pattern} | (?P<comma>,) | (?P<colon>:)", tokens.flags)
    for token in separators.finditer(content, start, offset):
        kind = token.lastgroup
        if kind == "unterminated" and token.end() == offset:
            return Cursor(brackets, Span(token.start() + 1, _string_end(content, token[0][0], offset)), start)
        if kind == "comment" and token.end() == offset:
            return None
        if kind == "open":
            name = _NAME_BEFORE.search(content, max(token.start() - 120, start), token.start())
            callee = re.sub("[!?]", "", name[1]) if name else ""
            brackets.append(Bracket(token.start(), token[0], callee, token.end()))
        elif brackets:
            _advance(brackets, token)
    return Cursor(brackets, None, start)


def _advance(brackets: list[Bracket], token: re.Match[str]) -> None:
    bracket = brackets[-1]
    match token.lastgroup:
        case "close":
            brackets.pop()
        case "comma":
            bracket.index, bracket.item_start, bracket.is_in_value = bracket.index + 1, token.end(), False
        case "colon":
            bracket.is_in_value = True
        case "string" if not bracket.is_in_value:
            bracket.strings.append(token[0][1:-1])


def _string_end(content: str, mark: str, offset: int) -> int:
    """The closing quote, unless it seems to be that of a later string."""
    rest = re.compile(rf"[^\s,(){{}}\[\]{mark}]*(?={mark})").match(content, offset)
    return rest.end() if rest else offset
