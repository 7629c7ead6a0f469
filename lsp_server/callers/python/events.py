"""What the interpreter saw the code do with models. The rules judge it afterwards."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

from lsp_server.base.text import Location
from lsp_server.callers.python.values import Argument, Array, Entry, Output, String, Symbol, Table, Value

if TYPE_CHECKING:
    from lsp_server.callers.host import Host
    from lsp_server.callers.python.linking import Resolution
    from lsp_server.callers.python.parsing.tree import Place, Source
    from lsp_server.callers.python.signature import Link, Port


class Guard(NamedTuple):
    """One way taken at a condition that we could not decide."""

    fork: int
    branch: int
    is_remainder: bool = False
    """Whether it is only what follows an early exit."""


class Context(NamedTuple):
    calls: tuple[Place, ...] = ()
    """The calls that led here, outermost first."""
    guards: tuple[Guard, ...] = ()
    is_supposed: bool = False
    """Whether we called the outermost function ourselves, because nothing in the file does."""

    def guarded(self, guard: Guard) -> Context:
        return Context(self.calls, (*self.guards, guard), self.is_supposed)


@dataclass(frozen=True, eq=False)
class Run:
    """A call that hands names or arrays to a session."""

    link: Link
    place: Place
    context: Context
    kind: Literal["run", "ort_values", "binding"]
    feed: Argument | None
    table: Table | None
    """What the feed held at the time, if it is a dict."""
    names: Argument | None
    wanted: tuple[Value, ...] = ()
    """The names of the outputs that are asked for."""
    arrays: dict[str, Array] = field(default_factory=dict)
    """What onnxruntime makes of each value that it takes for a tensor, by the input's name."""

    def fed(self) -> Iterator[tuple[Port, Entry]]:
        """The tensor inputs that get a value."""
        if self.table is None:
            return
        accepted = self.link.signature.accepted
        if self.table.stray and len(accepted) == 1:
            yield from ((port, self.table.stray) for port in accepted.values() if port.is_tensor)
        for key, entry in self.table.entries.items():
            port = accepted.get(key) if isinstance(key, str) else None
            if port and port.is_tensor and (entry.is_certain or port.is_required):
                yield port, entry


@dataclass(frozen=True, eq=False)
class ResultUse:
    """Something done to the list that `run` returned."""

    link: Link
    place: Place
    context: Context
    outputs: tuple[Output, ...]
    kind: Literal["unpack", "unpack_with_rest", "index", "as_array"]
    count: int = 0
    """The number of targets, or the index."""
    operation: str = ""


@dataclass(frozen=True, eq=False)
class SymbolUse:
    """A dynamic dim that stands where a number must."""

    link: Link
    place: Place
    context: Context
    symbol: Symbol


Event = Run | ResultUse | SymbolUse
_Event = TypeVar("_Event", Run, ResultUse, SymbolUse)


class Load(NamedTuple):
    """A place that names a model file."""

    location: Location
    text: str
    resolution: Resolution
    kind: Literal["session", "reading", "mention", "choice"]
    is_certain: bool = True
    """False when the path is only a default, or when the code is ready for the load to fail."""


@dataclass
class Trace:
    source: Source
    host: Host
    events: list[Event] = field(default_factory=list)
    loads: list[Load] = field(default_factory=list)
    written: set[str] = field(default_factory=set)
    """The names of the model files that the code writes."""
    handled: set[str] = field(default_factory=set)
    """The strings that the code hands to functions that could make a file of them."""
    built: dict[int, str] = field(default_factory=dict)
    """The whole path that the code makes of a string, by the offset at which the string ends."""
    is_whole: bool = True
    """False when the interpreter ran out of its budget."""

    def note_path(self, path: String) -> None:
        if path.place and path.place.source is self.source and path.text.lower().endswith(".onnx"):
            self.built[path.place.span.end] = path.text

    def of_kind(self, kind: type[_Event]) -> Iterator[_Event]:
        return (event for event in self.events if isinstance(event, kind))
