"""Tells from the brackets around the cursor which names Python code wants there."""

import re
from functools import partial
from keyword import iskeyword

from lsp_server.base.diagnostics import TextEdit
from lsp_server.callers.python.notation import literal
from lsp_server.callers.python.parsing.lines import TOKEN
from lsp_server.ide.records import Completion
from lsp_server.ide.sources.completion import Completer, port_item
from lsp_server.ide.sources.cursor import Bracket
from lsp_server.ide.sources.python.paths import path_start
from lsp_server.model.interface import Interface

_RUNS = ("run", "run_with_ort_values", "run_async")


class PythonCompleter(Completer):
    tokens = TOKEN
    filled_variable = re.compile(r"([\w.]+?)(?:(?:\s*:[^=]+)?\s*=|\.update\()\s*(?:dict)?$")

    def literal(self, text: str, mark: str = '"') -> str:
        return literal(text, mark)

    def offer(self) -> list[Completion]:
        start = self.cursor.string and path_start(self.document, self.cursor, self.cursor.string)
        if start and (paths := self.models_after(*start)):
            return paths
        return self._names() if self.cursor.brackets else []

    def _names(self) -> list[Completion]:
        *outer, inner = self.cursor.brackets
        method = inner.callee.rpartition(".")[2]
        if inner.character == "(" and method.startswith("bind_") and inner.index == 0 and self.cursor.string:
            interface, is_input = self.of_session(inner), method.endswith("input")
            ports = (interface.inputs if is_input else interface.outputs).values() if interface else ()
            return self.items(ports, "input" if is_input else "output")
        if inner.character == "(" and method in _RUNS:
            return self.whole_feed(inner) if self._argument(inner) == "input_feed" else []
        if inner.character == "[" and inner.callee:
            models = self.of_variable(inner.callee, []) if self.cursor.string else []
            return self.for_each(models, lambda interface: self.items(interface.inputs.values(), "input"))
        call = outer[-1] if outer and outer[-1].callee.rpartition(".")[2] in _RUNS else None
        if call and self._argument(call) == "output_names" and inner.character in "[(" and not inner.callee:
            interface = self.of_session(call)
            return self.items(self.unused(interface.outputs, inner), "output") if interface else []
        return self._keys(inner, call)

    def _keys(self, inner: Bracket, call: Bracket | None) -> list[Completion]:
        is_keywords = inner.callee == "dict" and inner.character == "("
        typed = self.content[inner.item_start : self.offset]
        is_at_key = "=" not in typed if is_keywords else inner.character == "{" and not inner.is_in_value
        models = self.of_feed(inner, call) if is_at_key else []
        return self.for_each(models, partial(self._keywords if is_keywords else self.keys, inner))

    def _keywords(self, inner: Bracket, interface: Interface) -> list[Completion]:
        written = set(re.findall(r"(\w+)\s*=", self.content[inner.offset : self.offset]))
        return [
            port_item(port, "input", TextEdit(self.word(), f"{port.name}="))
            for port in self.unused(interface.inputs, inner)
            if port.name.isidentifier() and not iskeyword(port.name) and port.name not in written
        ]

    def _argument(self, call: Bracket) -> str | None:
        keyword = re.compile(r"\s*(\w+)\s*=(?!=)").match(self.content, call.item_start, self.offset)
        return keyword[1] if keyword else {0: "output_names", 1: "input_feed"}.get(call.index)
