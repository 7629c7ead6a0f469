"""What is being typed at the cursor. It is read from the tokens before it, which need not parse."""

from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from lsp_server.base.text import Span
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.text.operators import find_operator
from lsp_server.model.graph import Graph
from lsp_server.model.index import Model
from lsp_server.model.protos import domain_of
from lsp_server.model.sites import Part
from lsp_server.operators.signatures import Signature
from lsp_server.operators.target import Target
from lsp_server.syntax.cursor import CLOSERS
from lsp_server.syntax.lexer import NAME, NUMBER, OPEN_STRING, STRING, Lexeme, Lexer, lexemes

# Completion runs on the event loop, so it gives up inside a literal of very many values.
_MOST_TOKENS = 4000


@dataclass
class Typing:
    model: Model
    target: Target
    graph: Graph
    region: Literal["header", "signature", "body"]
    word: Span
    """The word under the cursor, which a completion replaces. It may be empty."""
    node_index: int = 0
    """How many nodes of the graph come before the one being typed."""
    previous: str = ""
    brackets: list[str] = field(default_factory=list)
    """Those that are open."""
    operator_words: list[Lexeme] | None = None
    """The domain and the operator so far. None before the node's equals sign."""
    overload: str = ""
    slot: int = 0
    """The number of the input."""
    attributes: list[str] = field(default_factory=list)
    """The names of the node's attributes so far."""
    has_value: bool = False
    """Whether an equals sign or a type follows the word."""

    @property
    def operator(self) -> Signature | None:
        if not self.operator_words:
            return None
        *domain, name = (word.name or "" for word in self.operator_words)
        return find_operator(self.target, self.graph, domain_of(".".join(domain)), name, self.overload)

    def read(self, word: Lexeme) -> None:
        if word.text in CLOSERS:
            self.brackets.append(word.text)
        elif word.text in CLOSERS.values():
            del self.brackets[-1:]
        elif word.text == "=" and self.region == "body" and self.brackets in ([], ["("]):
            # Parentheses that are still open here belong to the node above, which is unfinished.
            self.brackets, self.operator_words, self.attributes = [], [], []
            self.overload, self.slot = "", 0
        elif word.text == "," and self.brackets == ["("]:
            self.slot += 1
        elif word.name is not None:
            self._read_name(word)
        self.previous = word.text

    def _read_name(self, word: Lexeme) -> None:
        if self.brackets == ["<"] and self.previous in ("<", ","):
            self.attributes.append(word.name or "")
        elif self.brackets or self.operator_words is None:
            return
        elif self.previous in ("=", "."):
            self.operator_words.append(word)
        elif self.previous == ":":
            self.overload = word.name or ""
        else:
            self.operator_words = None


def typing_at(document: ModelDocument, offset: int) -> Typing | None:
    """None in a comment."""
    content = document.listing.text.content
    if (started := _start(document, offset)) is None:
        return None
    typing, end = started
    words = list(islice(lexemes(content, Span(end, offset)), _MOST_TOKENS))
    if len(words) == _MOST_TOKENS:
        return None
    if words and words[-1].kind in (NAME, STRING, OPEN_STRING, NUMBER) and words[-1].span.end >= offset:
        last = words.pop()
        # An open string takes the rest of its line, which is not ours to replace.
        typing.word = Span(last.span.start, offset) if last.kind == OPEN_STRING else last.span
    end = words[-1].span.end if words else end
    if "#" in content[end : typing.word.start].rpartition("\n")[2]:
        return None
    for word in words:
        typing.read(word)
    typing.has_value = Lexer(content, typing.word.end).token in ("=", ":")
    return typing


def _start(document: ModelDocument, offset: int) -> tuple[Typing, int] | None:
    """Finds the nearest place before the cursor at which the state is known."""
    model, (text, source_map) = document.model, document.listing
    if model is None or (graph := model.graphs.get(source_map.graph_at(offset))) is None:
        return None

    def around(part: Part) -> Span | None:
        span = source_map.brackets_of(graph.path, part)
        if span is None or offset <= span.start:
            return None
        is_closed = text.content[span.end - 1 : span.end] == CLOSERS.get(text.content[span.start])
        return (
            span if offset < span.end or not (is_closed or text.content[span.end : offset].strip()) else None
        )

    here, target = Span(offset, offset), document.inference.target
    if body := around(Part.NODE):
        start = body.start + text.content.startswith("{", body.start)
        if (row := source_map.last_row(graph.path, Part.NODE, offset)) is None:
            return Typing(model, target, graph, "body", here), start
        is_finished = row.extent.end < offset and text.content[row.extent.end - 1] in ")>"
        if is_finished and "\n" in text.content[row.extent.end : offset]:
            return Typing(model, target, graph, "body", here, row.index + 1), row.extent.end
        return Typing(model, target, graph, "body", here, row.index), row.extent.start
    if header := around(Part.MODEL):
        return Typing(model, target, graph, "header", here), header.start
    for part in (Part.INPUT, Part.OUTPUT, Part.VALUE_INFO):
        if entries := around(part):
            line_start = text.line_starts[text.line_of(offset)]
            typing = Typing(
                model, target, graph, "signature", here, previous=",", brackets=[text.content[entries.start]]
            )
            return typing, max(entries.start + 1, line_start)
    return None
