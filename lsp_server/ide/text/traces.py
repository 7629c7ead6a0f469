"""The Python stack traces that PyTorch's exporters leave in nodes."""

import re
from pathlib import Path
from typing import NamedTuple

from lsp_server.base.text import Text
from lsp_server.model.graph import Node
from lsp_server.model.protos import text_of

_TRACE_KEY = "pkg.torch.onnx.stack_trace"
_MOST_CHARACTERS = 1 << 16
_DYNAMO_FRAME = re.compile(
    r'^ *File "([^"\n]+)", line ([0-9]{1,9}), in .*(?:\n +(?!File ")(\S.*))?', re.MULTILINE
)
_TORCHSCRIPT_FRAME = re.compile(r"^(.+?\.py)\(([0-9]{1,9})\): ", re.MULTILINE)
_PACKAGE_FOLDERS = ("site-packages", "dist-packages")


class StackFrame(NamedTuple):
    path: str
    """As it was on the machine that made the export, with forward slashes."""
    line: int
    """1-based."""
    code: str = ""
    """The text of the line, which only the dynamo exporter records."""

    @property
    def parts(self) -> list[str]:
        """The folders and the name. For an installed package they start with the package."""
        parts = [part for part in self.path.split("/") if part not in ("", ".", "..")]
        starts = [index + 1 for index, part in enumerate(parts) if part in _PACKAGE_FOLDERS]
        return parts[max(starts, default=0) :]

    @property
    def is_torch(self) -> bool:
        return self.parts[:1] == ["torch"]

    @property
    def is_installed(self) -> bool:
        return self.is_torch or any(f"{folder}/" in self.path for folder in _PACKAGE_FOLDERS)

    def likeness(self, path: Path) -> int:
        """How many last parts of the two paths agree. 0 when `path` cannot be this frame's file."""
        parts, shared = self.parts, 0
        while shared < min(len(parts), len(path.parts)) and parts[-1 - shared] == path.parts[-1 - shared]:
            shared += 1
        # The user's `linear.py` is not PyTorch's.
        return 0 if self.is_installed and shared < len(parts) else shared

    def line_in(self, text: Text) -> int | None:
        """The 0-based line today: the nearest with the recorded code, since the file may have been edited."""
        recorded, count = self.line - 1, len(text.line_starts)
        if not self.code:
            return recorded if 0 <= recorded < count else None
        lines, offset = [], text.content.find(self.code)
        while offset >= 0:
            line = text.line_of(offset)
            span = text.line_span(line)
            if text[span].strip() == self.code:
                lines.append(line)
            offset = text.content.find(self.code, span.end + 1)
        return min(lines, key=lambda line: abs(line - recorded), default=None)


def trace_of(node: Node) -> str:
    for entry in node.proto.metadata_props:
        if entry.key == _TRACE_KEY:
            return text_of(entry.value)[:_MOST_CHARACTERS]
    return text_of(node.proto.doc_string)[:_MOST_CHARACTERS]


def frames_of(node: Node) -> list[StackFrame]:
    return parse_trace(trace_of(node))


def parse_trace(trace: str) -> list[StackFrame]:
    """The frames, innermost first."""
    found = _DYNAMO_FRAME.findall(trace)[::-1] or [
        (*frame, "") for frame in _TORCHSCRIPT_FRAME.findall(trace)
    ]
    frames = [
        StackFrame(path.strip().replace("\\", "/"), int(line), code.strip()) for path, line, code in found
    ]
    return [frame for frame in frames if frame.parts]
