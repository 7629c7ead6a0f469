"""Keeps what following a section found, and brings it into the analysis of a later version of the file.

It holds as long as the section's key is the same, and so are the answers that the host and the text gave.
"""

from bisect import bisect_right
from collections.abc import Callable, Hashable, MutableMapping
from dataclasses import fields, is_dataclass
from functools import cache, partial
from typing import Any, NamedTuple, cast

from lsp_server.base.records import new_tuple
from lsp_server.base.text import Location, Span, Text
from lsp_server.callers.analysis import Feed, Mark
from lsp_server.callers.array_types import ArrayType
from lsp_server.callers.call_sites import DtypeOrigin, Guard, Route, Runtime, Trace
from lsp_server.callers.host import Host
from lsp_server.callers.linking import ModelLink, Resolution
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.parsing.tree import Answers
from lsp_server.callers.python.sections import Section
from lsp_server.model.interface import Port

_GATHERED = [field.name for field in fields(Trace) if callable(field.default_factory)]
_GATHERED.remove("pragmas")
_WITHOUT_PLACES = (ArrayType, Port, Resolution, Runtime, Text)


class Findings(NamedTuple):
    """All that a machine leaves behind. It holds no syntax tree, and no value of the interpreter."""

    trace: dict[str, Any]
    marks: list[Mark]
    feeds: dict[Feed, None]
    unlinked: dict[Span, None]
    unfollowed: dict[Span, str]
    built: dict[Span, str]
    is_given_models: bool
    steps: int
    duration: int
    """By the store's clock."""


class Followed(NamedTuple):
    findings: Findings | None
    """None when the section turned out not to stand apart."""
    text: Text
    pieces: list[Span]
    clock: int
    """The time from which its forks are counted."""
    of_host: Answers
    of_source: Answers


Memory = MutableMapping[Hashable, Followed]


class Recollection:
    """Serves one run through a file."""

    def __init__(self, machine: Machine, memory: Memory, circumstances: Hashable) -> None:
        host = machine.trace.host
        self._machine, self._memory = machine, memory
        self._circumstances = circumstances, machine.trace.text.path, host.root, host.environment
        # Asking again is also what tells the host that the analysis still rests on the answer.
        self._ask_host = cache(lambda method, *arguments: getattr(host, method)(*arguments))

    def of(self, section: Section, follow: Callable[[Host], Machine | None]) -> Followed:
        source, key = self._machine.source, (section.key, self._circumstances)
        if not (followed := self._memory.get(key)) or not self._holds(followed, section):
            host = _WatchedHost(self._machine.trace.host, self._ask_host)
            source.answers.clear()
            machine = follow(cast("Host", host))
            findings = _findings_of(machine) if machine else None
            followed = Followed(findings, source.text, section.pieces, 0, host.answers, source.answers.copy())
        self._memory[key] = followed
        return followed

    def _holds(self, followed: Followed, section: Section) -> bool:
        source = self._machine.source
        return (
            all(self._ask_host(*question) == answer for question, answer in followed.of_host.items())
            and all(source.ask(*question) == answer for question, answer in followed.of_source.items())
            and (
                not _names_lines(followed.findings)
                or _lines(followed.text, followed.pieces) == _lines(source.text, section.pieces)
            )
        )

    def adopt(self, section: Section, followed: Followed) -> None:
        """Leaves the machine as if it had followed the section."""
        machine, clock = self._machine, self._machine.store.clock
        found: Findings = _Move(followed, section, machine)(followed.findings)
        # What is kept is now about this version, so that no older one stays in memory.
        self._memory[section.key, self._circumstances] = followed._replace(
            findings=found, text=machine.trace.text, pieces=section.pieces, clock=clock
        )
        for name, records in found.trace.items():
            gathered = getattr(machine.trace, name)
            (gathered.extend if isinstance(gathered, list) else gathered.update)(records)
        for mark in found.marks:
            machine.marks.add(mark)
        machine.marks.feeds |= found.feeds
        machine.marks.unlinked |= found.unlinked
        machine.unfollowed |= found.unfollowed
        machine.built |= {span.end: path for span, path in found.built.items()}
        machine.is_given_models |= found.is_given_models
        machine.entered.update(section.functions)
        machine.store.clock += found.duration
        machine.budget.steps += found.steps
        machine.budget.excuse(found.steps)


def _findings_of(machine: Machine) -> Findings:
    return Findings(
        {name: records for name in _GATHERED if (records := getattr(machine.trace, name))},
        [*machine.marks.marks.values()],
        machine.marks.feeds,
        machine.marks.unlinked,
        machine.unfollowed,
        {Span(end - 1, end): path for end, path in machine.built.items()},
        machine.is_given_models,
        machine.budget.steps,
        machine.store.clock,
    )


def _names_lines(findings: Findings | None) -> bool:
    """An assumption is a sentence, such as "when the branch on line 9 is taken"."""
    records = (record for gathered in findings.trace.values() for record in gathered) if findings else ()
    return any(getattr(record, "route", Route()).assumption for record in records)


def _lines(text: Text, pieces: list[Span]) -> list[int]:
    return [text.line_of(piece.start) for piece in pieces]


class _WatchedHost:
    def __init__(self, host: Host, ask: Callable[..., object]) -> None:
        self.root, self.environment, self._ask = host.root, host.environment, ask
        self.answers: Answers = {}

    def __getattr__(self, method: str) -> Callable[..., object]:
        return partial(self._answer, method)

    def _answer(self, *question: Hashable) -> object:
        return self.answers.setdefault(question, self._ask(*question))


class _Move:
    """Copies records, with their places in the machine's text, its links, and forks by its clock."""

    def __init__(self, followed: Followed, section: Section, machine: Machine) -> None:
        self._old, self._new, self._linker = followed.text, machine.trace.text, machine.linker
        self._starts = [piece.start for piece in followed.pieces]
        self._shifts = [new.start - old for old, new in zip(self._starts, section.pieces, strict=True)]
        self._delay = machine.store.clock - followed.clock

    def __call__(self, value: Any) -> Any:
        kind: type = type(value)
        return copy(self, value) if (copy := _copier(kind)) else value

    def span(self, span: Span) -> Span:
        shift = self._shifts[bisect_right(self._starts, span.start) - 1]
        return new_tuple(Span, (span.start + shift, span.end + shift)) if shift else span

    def location(self, location: Location) -> Location:
        text, span = location
        return new_tuple(Location, (self._new, span and self.span(span))) if text is self._old else location

    def origin(self, origin: DtypeOrigin) -> DtypeOrigin:
        offset = self.span(Span(origin.offset, origin.offset)).start
        return origin._replace(location=self.location(origin.location), offset=offset)

    def guard(self, guard: Guard) -> Guard:
        return new_tuple(Guard, (guard.fork + self._delay, *map(self, guard[1:])))

    def link(self, link: ModelLink) -> ModelLink | None:
        return self._linker.link(Resolution(link.candidates, link.evidence), link.trust)


_Copier = Callable[[_Move, Any], Any]
_OWN_COPIERS: dict[type, _Copier] = {
    Span: _Move.span,
    Location: _Move.location,
    DtypeOrigin: _Move.origin,
    Guard: _Move.guard,
    ModelLink: _Move.link,
    Mark: lambda move, mark: new_tuple(Mark, (move.span(mark.span), *mark[1:])),
    dict: lambda move, value: dict(zip(map(move, value), map(move, value.values()), strict=True)),
}


@cache
def _copier(kind: type) -> _Copier | None:
    if kind in _OWN_COPIERS or kind in _WITHOUT_PLACES:
        return _OWN_COPIERS.get(kind)
    if issubclass(kind, tuple):
        return lambda move, value: new_tuple(kind, map(move, value))
    if kind in (list, set, frozenset):
        return lambda move, value: kind(map(move, value))
    if is_dataclass(kind):
        names = [field.name for field in fields(kind)]
        return lambda move, value: kind(**{name: move(getattr(value, name)) for name in names})
    return None
