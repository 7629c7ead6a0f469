"""The parser's place in the text: what it expects there, and how it finds its way again after a fault."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from lsp_server.base.text import Span
from lsp_server.base.wording import quote, shorten
from lsp_server.base.work import checkpoint
from lsp_server.model import limits
from lsp_server.syntax import lexer
from lsp_server.syntax.lexer import END, NAME, OPEN_STRING, STRING, Lexer, unquote
from lsp_server.syntax.vocabulary import TYPE_WORDS

# A subgraph takes three levels of a proto, and the protobuf runtime reads at most a hundred.
NESTING = limits.Limit(30, "levels of nested graphs and types")
MOST_FAULTS = 100

CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_ANY_NAME = rf"(?:{lexer.NAME_PATTERN}|{lexer.ONE_LINE_STRING_PATTERN})"
_NODE_HEAD = re.compile(
    rf"(?:\[[ \t]*+{_ANY_NAME}?\][ \t]*+)?(?:{_ANY_NAME}|[ \t,])+=[ \t]*+((?:{_ANY_NAME}|[.:])+)[ \t]*+[(<]"
)
_MOST_LOOKAHEAD = 2000


class SyntaxFault(NamedTuple):
    span: Span
    message: str


class Mismatch(Exception):
    """Abandons the entry or node that is being read. Its fault has been recorded."""


class Cursor(Lexer):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.faults: list[SyntaxFault] = []
        self._quiet_until = -1
        self._depth = 0
        self._counts: defaultdict[limits.Limit, int] = defaultdict(int)

    def fault(self, message: str, span: Span | None = None) -> Mismatch:
        """Records a fault, unless it may be an effect of the one before. Raising the result stops."""
        span = span or Span(self.start, self.end)
        if span.start > self._quiet_until and len(self.faults) < MOST_FAULTS:
            self.faults.append(SyntaxFault(span, message))
            line_end = self.text.find("\n", span.end)
            self._quiet_until = len(self.text) if line_end < 0 else line_end
        if len(self.faults) == MOST_FAULTS:
            self.faults.append(SyntaxFault(span, f"After {MOST_FAULTS} syntax errors, the rest is not read"))
            self.jump_to(len(self.text))
        return Mismatch()

    def expected(self, what: str) -> Mismatch:
        if self.kind == OPEN_STRING:
            return self.fault("This string has no closing quote")
        if self.previous_end and (self.kind == END or (self.starts_line() and self._starts_next_part())):
            # What is missing belongs to the line above; the token here is not at fault.
            return self.fault(f"Expected {what}", Span(self.previous_end - 1, self.previous_end))
        found = quote(shorten(self.token, 40)) if self.token else "the end of the text"
        return self.fault(f"Expected {what}, but found {found}")

    def expect(self, symbol: str) -> None:
        if self.token != symbol:
            raise self.expected(f"'{symbol}'")
        self.advance()

    def name(self, what: str = "a name") -> str:
        if self.kind not in (NAME, STRING):
            raise self.expected(what)
        name = self.token if self.kind == NAME else unquote(self.token)
        self.advance()
        return name

    def string(self) -> str:
        if self.kind != STRING:
            raise self.expected("a string in double quotes")
        return self.name()

    def count(self, limit: limits.Limit) -> None:
        """Counts one more of what `limit` bounds, so that we stop before all of it is in memory."""
        checkpoint()
        self._counts[limit] += 1
        limit.check(self._counts[limit])

    @contextmanager
    def nested(self) -> Iterator[None]:
        NESTING.check(self._depth)
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def entries(self, opener: str, read_entry: Callable[[], object], may_be_empty: bool = True) -> Span:
        """Reads a list in brackets and returns its span. A broken entry does not take the others with it."""
        start, closer = self.start, CLOSERS[opener]
        self.expect(opener)
        is_open = not (may_be_empty and self.take(closer))
        while is_open:
            self.count(limits.TEXT_ENTRIES)
            if self.at_next_node():
                self.expected(f"'{closer}'")
                break
            is_open = self._entry(read_entry, closer)
        return Span(start, self.previous_end)

    def at_next_node(self) -> bool:
        """Whether a line starts here that can only be a node. Whatever is open before it lacks its end."""
        if not self.starts_line() or not (head := _NODE_HEAD.match(self.text, self.start)):
            return False
        # An attribute on a line of its own starts like a node when its value is a type or a graph.
        return head[1] not in TYPE_WORDS and not _is_graph_signature(Lexer(self.text, head.end() - 1))

    def skip_to(self, *stops: str) -> None:
        """Skips to one of `stops` outside any new brackets, to the next node, or to the end.

        A closing bracket that matches no new one is outside them all. Nodes in new braces are a subgraph's.
        """
        waiting: list[str] = []
        open_counts = dict.fromkeys(CLOSERS.values(), 0)
        while self.kind != END:
            checkpoint()
            is_stop = self.token in stops and (not waiting or self.token in open_counts)
            if open_counts.get(self.token):
                while waiting[-1] != self.token:
                    open_counts[waiting.pop()] -= 1
                open_counts[waiting.pop()] -= 1
            elif is_stop or (not open_counts["}"] and self.at_next_node()):
                return
            elif self.token in CLOSERS:
                waiting.append(CLOSERS[self.token])
                open_counts[waiting[-1]] += 1
            self.advance()

    def _entry(self, read_entry: Callable[[], object], closer: str) -> bool:
        """Reads an entry and what follows it, and tells whether the list goes on."""
        try:
            read_entry()
            if self.token not in (",", closer):
                mismatch = self.expected(f"',' or '{closer}'")
                if self.kind in (NAME, STRING):
                    return True
                if self.token in CLOSERS or self.token == "=>":
                    return False
                raise mismatch
        except Mismatch:
            self.skip_to(",", "=>", *CLOSERS.values())
        return not self.take(closer) and self.take(",")

    def _starts_next_part(self) -> bool:
        return self.token in ("{", "}") or self.at_next_node()


def _is_graph_signature(ahead: Lexer) -> bool:
    """Whether `=>` follows the parentheses that `ahead` stands on."""
    if ahead.token != "(":
        return False
    depth = 0
    for _ in range(_MOST_LOOKAHEAD):
        depth += (ahead.token == "(") - (ahead.token == ")")
        ahead.advance()
        if depth == 0 or ahead.kind == END:
            return ahead.token == "=>"
        if ahead.token == "=":
            # An input's default follows, or else the parentheses were left open and this is the next node.
            return Lexer(ahead.text, ahead.end).kind not in (NAME, STRING)
    return True
