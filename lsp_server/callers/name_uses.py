"""Where code names the inputs and outputs of models, so that a rename can follow. It knows no language."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from lsp_server.base.diagnostics import TextEdit
from lsp_server.base.text import Location, Span, Text
from lsp_server.callers.call_sites import OutputRead, SessionRun
from lsp_server.callers.evidence import Evidence
from lsp_server.callers.linking import ModelLink, Trust
from lsp_server.callers.trace import Trace

_Side = Literal["input", "output"]


class NameUse(NamedTuple):
    name: str | None
    """None where a call may use names that are not known."""
    models: tuple[Path, ...]
    location: Location
    """The code that hands the name over."""
    spelling: Location | None
    doubt: str | None = None
    """What is assumed in taking the model for one of `models`."""
    side: _Side | None = None
    call: Location | None = None
    feed: Location | None = None
    is_guess: bool = False
    """Whether it is in a function that was tried without its callers, who would know its model."""
    route: tuple[Location, ...] = ()
    """The calls that lead to `call`."""


class Respelling(NamedTuple):
    """How a front end would change one spelling of a name, and what else that could affect."""

    edits: tuple[TextEdit, ...]
    holder: str | None = None
    """The variable for the dict of which the name is a key."""
    readers: Callable[[Text], Iterable[Span]] | None = None
    """For a name in a constant, finds the code that reads the constant."""
    takers: tuple[Span, ...] = ()
    """Where that dict is the argument of a call."""


def name_uses(trace: Trace, all_outputs: str = "") -> tuple[NameUse, ...]:
    """`all_outputs` is the code that asks a run for every output."""
    runs = (site for site in (*trace.sites, *trace.excused) if isinstance(site, SessionRun))
    uses = [use for run in runs for use in _uses_in(trace, run, all_outputs)]
    uses += [
        _uses_at(trace, read)(read.name, read.location, read.spelling, "output")
        for read in trace.output_reads
    ]
    return tuple(dict.fromkeys(uses))


def _uses_at(
    trace: Trace, site: SessionRun | OutputRead
) -> Callable[[str | None, Location, Location | None, _Side], NameUse]:
    link, route, doubt = site.link, site.route, _doubt(trace, site.link)
    call, feed = (site.location, site.feed) if isinstance(site, SessionRun) else (None, None)
    is_guess = route.is_supposed and link.evidence is not None and link.evidence.is_from_the_call

    def use(name: str | None, location: Location, spelling: Location | None, side: _Side) -> NameUse:
        fed = feed.location if feed and side == "input" else None
        return NameUse(
            name, link.candidates, location, spelling, doubt, side, call, fed, is_guess, route.calls
        )

    return use


def _doubt(trace: Trace, link: ModelLink) -> str | None:
    is_default = link.trust >= Trust.DEFAULT
    evidence = trace.evidence_for(link) or (Evidence.ONE_PATH if is_default else None)
    return link.assuming(evidence) if evidence else None


def _uses_in(trace: Trace, run: SessionRun, all_outputs: str) -> Iterator[NameUse]:
    use = _uses_at(trace, run)
    for name, entry in run.entries.by_name.items():
        yield use(name, entry.key.location or run.location, entry.key.literal, "input")
    # Where inputs are bound one by one, each comes as a run with an open feed.
    if run.feed and run.entries.is_open and run.runtime.needs_unread_inputs:
        yield use(None, run.location, None, "input")
    for given in run.wanted:
        yield use(given.name, given.location or run.location, given.literal, "output")
    place = run.names.location if run.names and not run.wanted else None
    if place and place.span and place.text[place.span] not in (all_outputs, "[]"):
        yield use(None, run.location, None, "output")
