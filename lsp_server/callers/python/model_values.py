"""What the interpreter knows about strings, and about the models that they name."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from lsp_server.callers.linking import HOLE, ModelLink, Trust
from lsp_server.callers.python.parsing.tree import Place
from lsp_server.model.interface import Port


@dataclass(frozen=True, slots=True)
class String:
    text: str
    place: Place | None = field(default=None, compare=False)
    """The literal that it came from, or that gave it its end."""
    trust: Trust = Trust.FIXED
    is_path: bool = False
    """Whether it is a `pathlib.Path`."""

    @property
    def known(self) -> str | None:
        return None if HOLE in self.text or self.trust is Trust.ASSUMED else self.text


class DynamicDim(NamedTuple):
    """A dynamic dim in the shape that a session reports: a string at run time, or None without a name."""

    link: ModelLink
    port: Port
    axis: int
    name: str | None


class Session(NamedTuple):
    link: ModelLink | None
    is_opencv: bool = False


class PortInfo(NamedTuple):
    """An item of `get_inputs()` or `get_outputs()`."""

    link: ModelLink
    port: Port
    is_input: bool


class FileContent(NamedTuple):
    """An open file, or the bytes read from it."""

    path: String
