"""What the interpreter knows about strings, and about the models that they name."""

from __future__ import annotations

from dataclasses import field
from typing import NamedTuple

from lsp_server.base.records import record
from lsp_server.callers.call_sites import Gap
from lsp_server.callers.linking import HOLE, ModelLink, Trust
from lsp_server.callers.python.parsing.tree import Place
from lsp_server.model.interface import Port


@record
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
    gap: Gap | None = None
    """Why it has no link."""
    is_named: bool = False
    """Whether the code names a model that we do not have, so that no other may be taken for it."""


def join_sessions(first: object, second: object, unknown: object) -> Session | None:
    """What is true of two sessions, or of a session and the `unknown` value."""
    if not isinstance(first, Session) and not isinstance(second, Session):
        return None
    one, other = (Session(None) if value is unknown else value for value in (first, second))
    if not isinstance(one, Session) or not isinstance(other, Session):
        return None
    if one.link is None:
        one, other = other, one
    if one.link is None:
        are_sessions = isinstance(first, Session) and isinstance(second, Session)
        return (other if one.is_named and not other.is_named else one) if are_sessions else None
    link = one.link.either(other.link)
    return (
        one._replace(link=link) if link and (other.link is None or one.is_opencv == other.is_opencv) else None
    )


class PortInfo(NamedTuple):
    """An item of `get_inputs()` or `get_outputs()`."""

    link: ModelLink
    port: Port
    is_input: bool


class FileContent(NamedTuple):
    """An open file, or the bytes read from it."""

    path: String
