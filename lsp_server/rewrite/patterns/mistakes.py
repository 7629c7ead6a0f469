"""Mistakes in a pass, and the lines of Python that they stand on."""

import sys
import traceback
from pathlib import Path
from types import FrameType
from typing import NamedTuple, TypeVar

from lsp_server.base.errors import OnnxLspError

_Part = TypeVar("_Part")
_MACHINERY = str(Path(__file__).parent)


class Mistake(Exception):
    """`culprit` is the term or step at fault. Without one, the traceback tells the place."""

    def __init__(self, message: str, culprit: object = None) -> None:
        super().__init__(message)
        self.culprit = culprit


class LineOfCode(NamedTuple):
    file: str
    number: int


class PassError(OnnxLspError):
    def __init__(self, line: LineOfCode, message: str) -> None:
        super().__init__(f"{line.file}:{line.number}: {message}")


class Origins:
    """The line that made each part of a rule."""

    def __init__(self) -> None:
        # Equal terms may come from different lines, so the key is the identity, which the entry keeps alive.
        self._lines: dict[int, tuple[object, LineOfCode]] = {}

    def note(self, part: _Part) -> _Part:
        frame: FrameType | None = sys._getframe(1)
        while frame and frame.f_code.co_filename.startswith(_MACHINERY):
            if frame.f_code.co_name == "_trace_body":
                return part
            frame = frame.f_back
        if frame:
            self._lines.setdefault(id(part), (part, LineOfCode(frame.f_code.co_filename, frame.f_lineno)))
        return part

    def line_of(self, part: object) -> LineOfCode | None:
        return self._lines[id(part)][1] if id(part) in self._lines else None


def located(error: BaseException, fallback: LineOfCode) -> PassError:
    """An exception from a pass's own code, at the innermost line of its file."""
    if isinstance(error, SyntaxError) and error.filename == fallback.file:
        return PassError(LineOfCode(fallback.file, error.lineno or 1), f"SyntaxError: {error.msg}")
    frames = traceback.walk_tb(error.__traceback__)
    numbers = [number for frame, number in frames if frame.f_code.co_filename == fallback.file]
    message = str(error) if isinstance(error, Mistake) else f"{type(error).__name__}: {error}"
    return PassError(LineOfCode(fallback.file, numbers[-1]) if numbers else fallback, message)
