"""Completion of the names of inputs and outputs, of the whole feed, and of the paths of models."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from lsp_server.base.diagnostics import TextEdit
from lsp_server.base.text import Span
from lsp_server.base.wording import printable
from lsp_server.callers.analysis import Mark
from lsp_server.callers.python.notation import literal
from lsp_server.ide.records import Completion, Kind
from lsp_server.ide.sources.cursor import Bracket, Cursor, read_cursor
from lsp_server.ide.sources.paths import models_after, path_completions
from lsp_server.model.interface import Interface, Port, interface_of
from lsp_server.workspace.snapshot import Snapshot, SourceDocument

_RUNS = ("run", "run_with_ort_values", "run_async")
_CHOICE = re.compile(r"#\s*onnx-lsp:\s*model\s*=\s*(.*)$")
_FILLED_VARIABLE = re.compile(r"([\w.]+?)(?:(?:\s*:[^=]+)?\s*=|\.update\()\s*(?:dict)?$")
_FEED_VARIABLE = re.compile(r"(?:\b|_)(?:feeds?(?:_dict)?|inputs)$")


def complete(snapshot: Snapshot, document: SourceDocument, offset: int) -> list[Completion]:
    text = document.text
    line = text.line_span(text.line_of(offset))
    if choice := _CHOICE.search(text.content, line.start, offset):
        return models_after(snapshot, document, "", Span(choice.start(1), offset))
    starts = [statement.start for statement in document.analysis.statements if statement.start <= offset]
    cursor = read_cursor(text.content, starts[-1] if starts else line.start, offset)
    if cursor is None:
        return []
    if cursor.string and (paths := path_completions(snapshot, document, cursor, cursor.string)):
        return paths
    return _Names(snapshot, document, cursor, offset).complete() if cursor.brackets else []


class _Names:
    def __init__(self, snapshot: Snapshot, document: SourceDocument, cursor: Cursor, offset: int) -> None:
        self._snapshot, self._document, self._cursor, self._offset = snapshot, document, cursor, offset
        self._content = document.text.content

    def complete(self) -> list[Completion]:
        *outer, inner = self._cursor.brackets
        method = inner.callee.rpartition(".")[2]
        if inner.character == "(" and method.startswith("bind_") and inner.index == 0 and self._cursor.string:
            interface, is_input = self._of_session(inner), method.endswith("input")
            ports = (interface.inputs if is_input else interface.outputs).values() if interface else ()
            return self._items(ports, "input" if is_input else "output")
        if inner.character == "(" and method in _RUNS:
            return self._whole_feed(inner) if self._argument(inner) == "input_feed" else []
        if inner.character == "[" and inner.callee:
            models = self._of_variable(inner.callee, []) if self._cursor.string else []
            return self._for_each(models, lambda interface: self._items(interface.inputs.values(), "input"))
        call = outer[-1] if outer and outer[-1].callee.rpartition(".")[2] in _RUNS else None
        if call and self._argument(call) == "output_names" and inner.character in "[(" and not inner.callee:
            interface = self._of_session(call)
            return self._items(self._unused(interface.outputs, inner), "output") if interface else []
        return self._keys(inner, call)

    def _keys(self, inner: Bracket, call: Bracket | None) -> list[Completion]:
        is_keywords = inner.callee == "dict" and inner.character == "("
        typed = self._content[inner.item_start : self._offset]
        is_at_key = "=" not in typed if is_keywords else inner.character == "{" and not inner.is_in_value
        models = self._of_feed(inner, call) if is_at_key else []
        return self._for_each(models, partial(self._keys_of, inner, typed, is_keywords))

    def _for_each(
        self, models: list[Path], offer: Callable[[Interface], list[Completion]]
    ) -> list[Completion]:
        """When it is not clear which model is meant, each item says whose it is."""
        return [
            item._replace(detail=f"{item.detail} ({printable(model.name)})") if len(models) > 1 else item
            for model in models
            if (interface := self._interface(model))
            for item in offer(interface)
        ]

    def _keys_of(
        self, inner: Bracket, typed: str, is_keywords: bool, interface: Interface
    ) -> list[Completion]:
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
        interface = None if self._cursor.string else self._of_session(call)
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

    def _of_session(self, call: Bracket) -> Interface | None:
        return next(map(self._interface, self._session_model(call)), None)

    def _session_model(self, call: Bracket) -> list[Path]:
        """The model of a call's receiver. If the analysis did not get there, that of its last namesake."""
        name = call.callee.rpartition(".")[0]
        names = (name, name.rpartition(".")[2])
        marks = [mark for mark in self._sessions() if self._document.text[mark.span] in names]
        marks.sort(key=lambda mark: (mark.span.start > call.offset, abs(mark.span.start - call.offset)))
        return [mark.model for mark in marks[:1]]

    def _of_variable(self, name: str, keys: list[str]) -> list[Path]:
        """The model that a variable is fed to next. Until its `run` is written, its keys and name decide."""
        feeds = sorted(
            feed for feed in self._document.analysis.feeds if self._document.text[feed.span] == name
        )
        if later := [feed for feed in feeds if feed.span.start >= self._offset]:
            return [later[0].model]
        if not feeds and not _FEED_VARIABLE.search(name):
            return []
        fits: dict[Path, tuple[int, int]] = {}
        for mark in sorted(self._sessions(), key=lambda mark: abs(mark.span.start - self._offset)):
            interface = self._interface(mark.model)
            shared = _words(name) & _words(f"{self._document.text[mark.span]} {mark.model.stem}")
            fit = len(interface.inputs.keys() & keys) if interface else 0, len(shared)
            fits[mark.model] = max(fit, fits.get(mark.model, fit))
        return [model for model, fit in fits.items() if fit == max(fits.values())]

    def _of_feed(self, display: Bracket, call: Bracket | None) -> list[Path]:
        """The model that a dict goes to: at once, through a variable, or by ways that the analysis saw."""
        if call:
            return self._session_model(call)
        fed = [feed.model for feed in self._document.analysis.feeds if feed.span.start == display.offset]
        variable = _FILLED_VARIABLE.match(self._content, self._cursor.start, display.offset)
        return fed or (self._of_variable(variable[1], display.strings) if variable else [])

    def _sessions(self) -> list[Mark]:
        return [mark for mark in self._document.analysis.marks if mark.kind == "session"]

    def _interface(self, model: Path) -> Interface | None:
        document = self._snapshot.models.get(model)
        return interface_of(document.model) if document and document.model else None


def _words(name: str) -> set[str]:
    """By their first letters, so that `dec_feed` goes with `decoder`."""
    return {word[:3] for word in re.findall(r"[a-z]+|\d+", name.lower())} - {"sel"}


def _escaped(text: str) -> str:
    return re.sub(r"[\\$}]", r"\\\g<0>", text)


def _identifier(name: str) -> str:
    word = re.sub(r"\W+", "_", name).strip("_")
    return word if word.isidentifier() else "array"
