"""What completion offers in every language: the names of inputs and outputs, feeds, and models' paths."""

import os
import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import ClassVar

from lsp_server.base.diagnostics import TextEdit
from lsp_server.base.files import absolute
from lsp_server.base.text import Span
from lsp_server.base.wording import printable
from lsp_server.callers.analysis import Mark
from lsp_server.callers.linking import HOLE
from lsp_server.ide.records import Completion, Kind
from lsp_server.ide.sources.cursor import Bracket, Cursor, read_cursor
from lsp_server.ide.sources.targets import binary_models, path_from
from lsp_server.model.interface import Interface, Port, interface_of
from lsp_server.workspace.snapshot import Snapshot, SourceDocument

_MOST_PATHS = 200
_CHOICE = re.compile(r"(?:#|/[/*])\s*onnx-lsp:\s*model\s*=\s*(.*)$")
_FEED_VARIABLE = re.compile(r"(?:\b|_|(?<=[a-z])(?=[A-Z]))(?i:feeds?(?:_dict)?|inputs)$")


class Completer(ABC):
    """One request. A language says what the place of the cursor calls for."""

    tokens: ClassVar[re.Pattern[str]]
    filled_variable: ClassVar[re.Pattern[str]]
    """Matches the start of a statement that puts the entries that follow into a variable."""

    def __init__(self, snapshot: Snapshot, document: SourceDocument, cursor: Cursor, offset: int) -> None:
        self.snapshot, self.document, self.cursor, self.offset = snapshot, document, cursor, offset
        self.content = document.text.content

    @classmethod
    def complete(cls, snapshot: Snapshot, document: SourceDocument, offset: int) -> list[Completion]:
        text = document.text
        line = text.line_span(text.line_of(offset))
        if choice := _CHOICE.search(text.content, line.start, offset):
            completer = cls(snapshot, document, Cursor([], None, line.start), offset)
            return completer.models_after("", Span(choice.start(1), offset))
        starts = [statement.start for statement in document.analysis.statements if statement.start <= offset]
        cursor = read_cursor(cls.tokens, text.content, starts[-1] if starts else line.start, offset)
        return cls(snapshot, document, cursor, offset).offer() if cursor else []

    @abstractmethod
    def offer(self) -> list[Completion]: ...

    @abstractmethod
    def literal(self, text: str, mark: str = '"') -> str: ...

    def key(self, name: str) -> str:
        return self.literal(name)

    def for_each(
        self, models: list[Path], offer: Callable[[Interface], list[Completion]]
    ) -> list[Completion]:
        """When it is not clear which model is meant, each item says whose it is."""
        return [
            item._replace(detail=f"{item.detail} ({printable(model.name)})") if len(models) > 1 else item
            for model in models
            if (interface := self.interface(model))
            for item in offer(interface)
        ]

    def unused(self, ports: dict[str, Port], bracket: Bracket) -> list[Port]:
        return [port for name, port in ports.items() if name not in bracket.strings]

    def word(self) -> Span:
        word = re.compile(r"\w*$").search(self.content, max(self.offset - 80, 0), self.offset)
        return Span(word.start() if word else self.offset, self.offset)

    def items(self, ports: Iterable[Port], kind: Kind) -> list[Completion]:
        return [port_item(port, kind, self._edit(port.name, kind)) for port in ports]

    def _edit(self, name: str, kind: Kind) -> TextEdit:
        if string := self.cursor.string:
            return TextEdit(string, self.literal(name, self.content[string.start - 1])[1:-1])
        return TextEdit(self.word(), self.literal(name) if kind == "output" else self.key(name))

    def keys(self, display: Bracket, interface: Interface) -> list[Completion]:
        ports, typed = self.unused(interface.inputs, display), self.content[display.item_start : self.offset]
        is_empty = len(ports) > 1 and not self.cursor.string and not typed.strip()
        return self.items(ports, "input") + ([self.snippet(ports, "{}")] if is_empty else [])

    def whole_feed(self, call: Bracket) -> list[Completion]:
        interface = None if self.cursor.string else self.of_session(call)
        is_at_start = re.fullmatch(r"\s*(?:\w+\s*=\s*)?\w*", self.content[call.item_start : self.offset])
        return [self.snippet(list(interface.inputs.values()), "{{{}}}")] if interface and is_at_start else []

    def snippet(self, ports: list[Port], template: str) -> Completion:
        entries = [
            f"{_escaped(self.key(port.name))}: ${{{stop}:{_identifier(port.name)}}}"
            for stop, port in enumerate(ports, 1)
        ]
        shown = [f"{self.key(port.name)}: …" for port in ports[:3]] + ["…"] * (len(ports) > 3)
        label = printable(f"{{{', '.join(shown)}}}")
        edit = TextEdit(self.word(), template.format(", ".join(entries)))
        return Completion(label, "snippet", edit, "The whole feed", is_snippet=True, filter_text="feed")

    def of_session(self, call: Bracket) -> Interface | None:
        return next(map(self.interface, self._receiver_model(call)), None)

    def _receiver_model(self, call: Bracket) -> list[Path]:
        return self.session_model(call.callee.rpartition(".")[0], call.offset)

    def session_model(self, name: str, offset: int) -> list[Path]:
        """The model of a session. If the analysis did not get there, that of its last namesake."""
        names = (name, name.rpartition(".")[2])
        marks = [mark for mark in self._sessions() if self.document.text[mark.span] in names]
        marks.sort(key=lambda mark: (mark.span.start > offset, abs(mark.span.start - offset)))
        return [mark.model for mark in marks[:1]]

    def of_variable(self, name: str, keys: list[str]) -> list[Path]:
        """The model that a variable is fed to next. Until its `run` is written, its keys and name decide."""
        feeds = sorted(feed for feed in self.document.analysis.feeds if self.document.text[feed.span] == name)
        if later := [feed for feed in feeds if feed.span.start >= self.offset]:
            return [later[0].model]
        if not feeds and not _FEED_VARIABLE.search(name):
            return []
        fits: dict[Path, tuple[int, int]] = {}
        for mark in sorted(self._sessions(), key=lambda mark: abs(mark.span.start - self.offset)):
            interface = self.interface(mark.model)
            shared = _words(name) & _words(f"{self.document.text[mark.span]} {mark.model.stem}")
            fit = len(interface.inputs.keys() & keys) if interface else 0, len(shared)
            fits[mark.model] = max(fit, fits.get(mark.model, fit))
        return [model for model, fit in fits.items() if fit == max(fits.values())]

    def of_feed(self, display: Bracket, call: Bracket | None) -> list[Path]:
        """The model that a dict goes to: at once, through a variable, or by ways that the analysis saw."""
        if call:
            return self._receiver_model(call)
        fed = [feed.model for feed in self.document.analysis.feeds if feed.span.start == display.offset]
        variable = self.filled_variable.match(self.content, self.cursor.start, display.offset)
        return fed or (self.of_variable(variable[1], display.strings) if variable else [])

    def models_after(self, before: str, span: Span) -> list[Completion]:
        """For each model, what makes a path to it when it follows `before`."""
        dot = "./" if self.document.text[span].startswith("./") else ""
        ends = (_end(self.document, before, model) for model in binary_models(self.snapshot, self.document))
        paths = sorted(dict.fromkeys(filter(None, ends)), key=lambda path: path.startswith(".."))
        return self.files([path if os.path.isabs(path) else dot + path for path in paths], span)

    def files(self, paths: list[str], span: Span) -> list[Completion]:
        mark = self.content[self.cursor.string.start - 1] if self.cursor.string else '"'
        edits = ((path, TextEdit(span, self.literal(path, mark)[1:-1])) for path in paths[:_MOST_PATHS])
        return [
            Completion(printable(path), "file", edit, "ONNX model", filter_text=path) for path, edit in edits
        ]

    def _sessions(self) -> list[Mark]:
        return [mark for mark in self.document.analysis.marks if mark.kind == "session"]

    def interface(self, model: Path) -> Interface | None:
        document = self.snapshot.models.get(model)
        return interface_of(document.model) if document and document.model else None


def port_item(port: Port, kind: Kind, edit: TextEdit, typed_before: str = "") -> Completion:
    detail = printable(str(port))
    return Completion(printable(port.name), kind, edit, detail, filter_text=typed_before + port.name)


def _end(document: SourceDocument, before: str, model: Path) -> str | None:
    if not before:
        return path_from(document, model)
    if HOLE in before:
        # The folder is not known, so only the name is sure to be right.
        return model.name if before.endswith("/") else f"/{model.name}"
    head, tail = posixpath.split(before)
    for folder in (absolute(start / head) for start in (document.text.path.parent, document.root)):
        # A way up leads somewhere only from a folder that exists.
        if model.is_relative_to(folder) or (
            document.text.path.is_relative_to(folder) and model.anchor == folder.anchor
        ):
            path = Path(os.path.relpath(model, folder)).as_posix()
            if path.startswith(tail):
                return path.removeprefix(tail)
    return None


def _words(name: str) -> set[str]:
    """By their first letters, so that `dec_feed` goes with `decoder`."""
    return {word[:3] for word in re.findall(r"[a-z]+|\d+", name.lower())} - {"sel"}


def _escaped(text: str) -> str:
    return re.sub(r"[\\$}]", r"\\\g<0>", text)


def _identifier(name: str) -> str:
    word = re.sub(r"\W+", "_", name).strip("_")
    return word if word.isidentifier() else "array"
