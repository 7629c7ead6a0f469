"""Completion of the names of inputs and outputs, of the whole feed, and of the paths of models."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from lsp_server.base.diagnostics import TextEdit
from lsp_server.base.text import Span
from lsp_server.base.wording import printable
from lsp_server.callers.python.notation import literal
from lsp_server.ide.python.cursor import Bracket, Cursor, read_cursor
from lsp_server.ide.python.targets import binary_models, path_from
from lsp_server.ide.records import Completion, Kind
from lsp_server.model.interface import Interface, Port, interface_of
from lsp_server.workspace.snapshot import Snapshot, SourceDocument

_RUNS = ("run", "run_with_ort_values", "run_async")
_LOADS = re.compile(r"(?:InferenceSession|onnx\.load(?:_model)?|readNetFromONNX)$")
_PATH_VARIABLE = re.compile(r"(?i)[\w.]*(?:onnx\w*|model_?(?:path|file)\w*)(?:\s*:\s*\w+)?\s*=\s*$")
_CHOICE = re.compile(r"#\s*onnx-lsp:\s*model\s*=\s*(.*)$")
_FILLED_VARIABLE = re.compile(r"([\w.]+?)(?:(?:\s*:[^=]+)?\s*=|\.update\()\s*(?:dict)?$")
_FEED_VARIABLE = re.compile(r"(?:\b|_)(?:feeds?(?:_dict)?|inputs)$")
_MOST_PATHS = 200


def complete(snapshot: Snapshot, document: SourceDocument, offset: int) -> list[Completion]:
    text = document.text
    line = text.line_span(text.line_of(offset))
    if choice := _CHOICE.search(text.content, line.start, offset):
        return _paths(snapshot, document, Span(choice.start(1), offset))
    starts = [statement.start for statement in document.analysis.statements if statement.start <= offset]
    cursor = read_cursor(text.content, starts[-1] if starts else line.start, offset)
    if cursor is None:
        return []
    if cursor.string and _wants_a_path(document, cursor, cursor.string):
        return _paths(snapshot, document, cursor.string)
    return _Names(snapshot, document, cursor, offset).complete() if cursor.brackets else []


def _wants_a_path(document: SourceDocument, cursor: Cursor, string: Span) -> bool:
    if cursor.brackets and _LOADS.search(cursor.brackets[-1].callee):
        return cursor.brackets[-1].index == 0
    before = document.text.content[max(cursor.start, string.start - 80) : string.start - 1]
    return _PATH_VARIABLE.search(before) is not None


def _paths(snapshot: Snapshot, document: SourceDocument, span: Span) -> list[Completion]:
    prefix = "./" if document.text[span].startswith("./") else ""
    paths = (path_from(document, path) for path in binary_models(snapshot, document)[:_MOST_PATHS])
    return [
        Completion(
            printable(path), "file", TextEdit(span, literal(path)[1:-1]), "ONNX model", filter_text=path
        )
        for path in (path if os.path.isabs(path) else prefix + path for path in paths)
    ]


class _Names:
    def __init__(self, snapshot: Snapshot, document: SourceDocument, cursor: Cursor, offset: int) -> None:
        self._snapshot, self._document, self._cursor, self._offset = snapshot, document, cursor, offset
        self._content = document.text.content

    def complete(self) -> list[Completion]:
        *outer, inner = self._cursor.brackets
        receiver, _, method = inner.callee.rpartition(".")
        if inner.character == "(" and method.startswith("bind_") and inner.index == 0 and self._cursor.string:
            interface, is_input = self._of_session(receiver), method.endswith("input")
            ports = (interface.inputs if is_input else interface.outputs).values() if interface else ()
            return self._items(ports, "input" if is_input else "output")
        if inner.character == "(" and method in _RUNS:
            return self._whole_feed(inner) if self._argument(inner) == "input_feed" else []
        if inner.character == "[" and inner.callee:
            interface = self._of_variable(inner.callee) if self._cursor.string else None
            return self._items(interface.inputs.values(), "input") if interface else []
        call = outer[-1] if outer and outer[-1].callee.rpartition(".")[2] in _RUNS else None
        if call and self._argument(call) == "output_names" and inner.character in "[(" and not inner.callee:
            interface = self._of_session(call.callee.rpartition(".")[0])
            return self._items(self._unused(interface.outputs, inner), "output") if interface else []
        return self._keys(inner, call)

    def _keys(self, inner: Bracket, call: Bracket | None) -> list[Completion]:
        is_keywords = inner.callee == "dict" and inner.character == "("
        typed = self._content[inner.item_start : self._offset]
        is_at_key = "=" not in typed if is_keywords else inner.character == "{" and not inner.is_in_value
        interface = self._of_feed(inner, call) if is_at_key else None
        if interface is None:
            return []
        ports = self._unused(interface.inputs, inner)
        if is_keywords:
            written = set(re.findall(r"(\w+)\s*=", self._content[inner.offset : self._offset]))
            names = [port for port in ports if port.name.isidentifier() and port.name not in written]
            return [Completion(p.name, "input", TextEdit(self._word(), f"{p.name}="), str(p)) for p in names]
        items = self._items(ports, "input")
        if len(ports) > 1 and not self._cursor.string and not typed.strip():
            items.append(self._snippet(ports, "{}"))
        return items

    def _argument(self, call: Bracket) -> str | None:
        keyword = re.compile(r"\s*(\w+)\s*=(?!=)").match(self._content, call.item_start, self._offset)
        return keyword[1] if keyword else {0: "output_names", 1: "input_feed"}.get(call.index)

    def _unused(self, ports: dict[str, Port], bracket: Bracket) -> list[Port]:
        return [port for name, port in ports.items() if name not in bracket.strings]

    def _word(self) -> Span:
        word = re.compile(r"\w*$").search(self._content, max(self._offset - 80, 0), self._offset)
        return Span(word.start() if word else self._offset, self._offset)

    def _items(self, ports: Iterable[Port], kind: Kind) -> list[Completion]:
        return [
            Completion(printable(port.name), kind, self._edit(port.name), str(port), filter_text=port.name)
            for port in ports
        ]

    def _edit(self, name: str) -> TextEdit:
        if string := self._cursor.string:
            return TextEdit(string, literal(name, self._content[string.start - 1])[1:-1])
        return TextEdit(self._word(), literal(name))

    def _whole_feed(self, call: Bracket) -> list[Completion]:
        interface = None if self._cursor.string else self._of_session(call.callee.rpartition(".")[0])
        is_at_start = re.fullmatch(r"\s*(?:\w+\s*=\s*)?\w*", self._content[call.item_start : self._offset])
        return [self._snippet(list(interface.inputs.values()), "{{{}}}")] if interface and is_at_start else []

    def _snippet(self, ports: list[Port], template: str) -> Completion:
        entries = [
            f"{_escaped(literal(port.name))}: ${{{stop}:{_identifier(port.name)}}}"
            for stop, port in enumerate(ports, 1)
        ]
        shown = [f"{literal(port.name)}: …" for port in ports[:3]] + ["…"] * (len(ports) > 3)
        label = f"{{{', '.join(shown)}}}"
        edit = TextEdit(self._word(), template.format(", ".join(entries)))
        return Completion(label, "snippet", edit, "The whole feed", is_snippet=True, filter_text="feed")

    def _of_session(self, name: str) -> Interface | None:
        """The model of the nearest session that goes by the name."""
        marks, last = self._document.analysis.marks, name.rpartition(".")[2]
        named = (m for m in marks if m.kind == "session" and self._document.text[m.span] in (name, last))
        return self._nearest((mark.span, mark.model) for mark in named)

    def _of_variable(self, name: str) -> Interface | None:
        """The model that a variable is fed to. A feed is written before its `run`, so its name counts too."""
        feeds, marks = self._document.analysis.feeds, self._document.analysis.marks
        fed = self._nearest(feed for feed in feeds if self._document.text[feed.span] == name)
        if fed or not _FEED_VARIABLE.search(name):
            return fed
        return self._nearest((mark.span, mark.model) for mark in marks if mark.kind == "session")

    def _of_feed(self, display: Bracket, call: Bracket | None) -> Interface | None:
        """The model that a dict goes to: at once, through a variable, or by ways that the analysis saw."""
        if call:
            return self._of_session(call.callee.rpartition(".")[0])
        feeds = [feed for feed in self._document.analysis.feeds if feed.span.start == display.offset]
        variable = _FILLED_VARIABLE.match(self._content, self._cursor.start, display.offset)
        return self._nearest(feeds) or (self._of_variable(variable[1]) if variable else None)

    def _nearest(self, places: Iterable[tuple[Span, Path]]) -> Interface | None:
        nearest = min(places, key=lambda place: abs(place[0].start - self._offset), default=None)
        document = self._snapshot.models.get(nearest[1]) if nearest else None
        return interface_of(document.model) if document and document.model else None


def _escaped(text: str) -> str:
    return re.sub(r"[\\$}]", r"\\\g<0>", text)


def _identifier(name: str) -> str:
    word = re.sub(r"\W+", "_", name).strip("_")
    return word if word.isidentifier() else "array"
