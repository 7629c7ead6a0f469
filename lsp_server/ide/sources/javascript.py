"""Tells from what stands before the cursor which names or paths JavaScript wants there."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from lsp_server.base.diagnostics import TextEdit
from lsp_server.base.text import Span
from lsp_server.callers.javascript import notation
from lsp_server.ide.records import Completion, Kind
from lsp_server.ide.sources.completion import Completer, port_item
from lsp_server.ide.sources.cursor import Bracket
from lsp_server.ide.sources.targets import binary_models, path_from
from lsp_server.model.interface import Interface, Port

_LOADS = re.compile(r"InferenceSession\.create$")
_PATH_VARIABLE = re.compile(r"(?i)(?:onnx\w*|model_?(?:path|file|url)\w*)(?:\s*:\s*\w+)?\s*[=:]\s*.$")
_AFTER_DOT = re.compile(r"(?<![\w.$#])([\w.$#]+?)!?(\??\.)(\w*)$")


class JavaScriptCompleter(Completer):
    tokens = notation.TOKEN
    filled_variable = re.compile(r"(?:(?:const|let|var)\s+)?([\w.$#]+)(?:\s*:[^=]+)?\s*=\s*$")

    def literal(self, text: str, mark: str = '"') -> str:
        return notation.literal(text, mark)

    def key(self, name: str) -> str:
        return notation.key(name)

    def unused(self, ports: dict[str, Port], bracket: Bracket) -> list[Port]:
        written = re.findall(r"[{,]\s*([\w$]+)\s*(?=[:,])", self.content[bracket.offset : bracket.item_start])
        return [port for port in super().unused(ports, bracket) if port.name not in written]

    def offer(self) -> list[Completion]:
        if not self.document.analysis.statements:
            return []
        string, brackets = self.cursor.string, self.cursor.brackets
        is_loaded = brackets and _LOADS.search(brackets[-1].callee) and brackets[-1].index == 0
        if string and (
            is_loaded or _PATH_VARIABLE.search(self.content, max(string.start - 120, 0), string.start)
        ):
            return self.files([*map(self._url_of, binary_models(self.snapshot, self.document))], string)
        dotted = _AFTER_DOT.search(self.content, max(self.offset - 120, self.cursor.start), self.offset)
        if dotted and not string:
            return self._properties(dotted[1], partial(self._after_dot, dotted))
        return self._in_brackets(*brackets[:-3:-1]) if brackets else []

    def _url_of(self, model: Path) -> str:
        """What lies in `public` is served from the top of the site."""
        path = Path(os.path.relpath(model, self.document.root)).as_posix()
        served = re.search(r"(?:^|/)(?:public|static)(/.*)", path)
        return served[1] if served else path_from(self.document, model)

    def _in_brackets(self, inner: Bracket, outer: Bracket | None = None) -> list[Completion]:
        call = outer if outer and outer.callee.endswith(".run") else None
        if inner.character == "(":
            return self.whole_feed(inner) if inner.callee.endswith(".run") and inner.index == 0 else []
        if inner.character == "[" and inner.callee:
            return self._properties(inner.callee, self.items) if self.cursor.string else []
        if call and call.index == 1 and inner.character == "[":
            interface = self.of_session(call)
            return self.items(self.unused(interface.outputs, inner), "output") if interface else []
        if inner.character != "{" or inner.is_in_value or (call and call.index):
            return []
        taken = re.compile(r"[^{}]*\}\s*=\s*(?:await\s+([\w.$#]+)[!?]?\.run\(|([\w.$#]+))").match(
            self.content, self.offset
        )
        if taken and inner.callee in ("const", "let", "var"):
            models = self.session_model(taken[1], self.offset) if taken[1] else self._results(taken[2])
            return self.for_each(models, partial(self._outputs_as_keys, inner))
        return self.for_each(self.of_feed(inner, call), partial(self.keys, inner))

    def _outputs_as_keys(self, pattern: Bracket, interface: Interface) -> list[Completion]:
        return [
            item._replace(kind="output")
            for item in self.items(self.unused(interface.outputs, pattern), "input")
        ]

    def _results(self, name: str) -> list[Path]:
        """The model of the last results that went by this name."""
        marks = (mark for mark in self.document.analysis.marks if mark.kind == "named_results")
        earlier = [
            mark for mark in marks if mark.span.end <= self.offset and self.document.text[mark.span] == name
        ]
        return [max(earlier).model] if earlier else []

    def _properties(
        self, owner: str, offer: Callable[[list[Port], Kind], list[Completion]]
    ) -> list[Completion]:
        if models := self._results(owner):
            return self.for_each(models, lambda interface: offer([*interface.outputs.values()], "output"))
        return self.for_each(
            self.of_variable(owner, []), lambda interface: offer([*interface.inputs.values()], "input")
        )

    def _after_dot(self, dotted: re.Match[str], ports: list[Port], kind: Kind) -> list[Completion]:
        """A name that cannot follow a dot takes the dot's place, in brackets."""
        items = []
        for port in ports:
            edit, typed = TextEdit(Span(*dotted.span(3)), port.name), ""
            if not notation.is_name(port.name):
                code = "?." * (dotted[2] == "?.") + notation.access(port.name)
                edit, typed = TextEdit(Span(dotted.start(2), self.offset), code), dotted[2]
            items.append(port_item(port, kind, edit, typed))
        return items
