"""Tells from the braces that are open at the cursor which names a Triton config wants there."""

import re

from lsp_server.base.text import Text
from lsp_server.callers.python.parsing.lines import TOKEN
from lsp_server.callers.triton.textproto import parse, string_literal, tokens_in
from lsp_server.ide.records import Completion, Kind
from lsp_server.ide.sources.completion import Completer

_FIELD_BEFORE = re.compile(r"""(\w+)\s*:\s*(?:\[\s*)?["']?$""")
_SIDES: dict[str, Kind] = {
    **dict.fromkeys(("input.name", "control_input.name", "state.input_name"), "input"),
    **dict.fromkeys(("batch_input.target_name", "input_map.key"), "input"),
    **dict.fromkeys(("output.name", "state.output_name", "batch_output.target_name"), "output"),
    "output_map.key": "output",
}


class TritonCompleter(Completer):
    # Comments, strings and brackets are written alike.
    tokens = TOKEN

    def literal(self, text: str, mark: str = '"') -> str:
        return string_literal(text)

    def offer(self) -> list[Completion]:
        before = self.content[: (self.cursor.string or self.word()).start]
        code = [token for token in tokens_in(before) if token.kind != "comment"]
        holder, start = parse(Text(self.document.text.path, before), code)[0], 0
        # The span of what is not closed ends with its opening brace.
        while holder.parts and before[slice(*holder.parts[-1].span)] in ("{", "<"):
            holder = holder.parts[-1]
            start = holder.span.start if holder.name == "step" else start
        field = _FIELD_BEFORE.search(before[-80:])
        marks = [mark for mark in self.document.analysis.marks if mark.span.start >= start]
        models = [m.model for m in marks if m.kind == "path" and (not start or m.span.end <= self.offset)]
        side = _SIDES.get(f"{holder.name}.{field[1]}") if field else None
        if not (side and models and (interface := self.interface(models[0]))):
            return []
        # Each step names its model's tensors anew, so only the keys before the cursor are surely its own.
        others = (m for m in marks if m.span.end < self.offset or (not start and m.span.start > self.offset))
        used = {name for mark in others for name in mark.tensors}
        ports = interface.accepted if side == "input" else interface.outputs
        return self.items((port for port in ports.values() if port.name not in used), side)
