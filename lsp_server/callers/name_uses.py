"""Where code names the inputs and outputs of models, so that a rename can follow. It knows no language."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from lsp_server.base.diagnostics import TextEdit
from lsp_server.base.text import Location, Span, Text
from lsp_server.callers.call_sites import OutputRead, SessionRun, Trace
from lsp_server.callers.evidence import Evidence
from lsp_server.callers.linking import ModelLink, Trust


class NameUse(NamedTuple):
    name: str | None
    """None where a call may use names that are not known."""
    models: tuple[Path, ...]
    location: Location
    """The code that hands the name over."""
    spelling: Location | None
    doubt: str | None = None
    """What is assumed in taking the model for one of `models`."""
    side: Literal["input", "output"] | None = None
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
    uses = [use for run in runs for use in _uses_in(run, _use_at(trace, run), all_outputs)]
    uses += [
        _use_at(trace, read)._replace(name=read.name, spelling=read.spelling, side="output")
        for read in trace.output_reads
    ]
    return tuple(dict.fromkeys(uses))


def _use_at(trace: Trace, site: SessionRun | OutputRead) -> NameUse:
    link, call = site.link, site.location if isinstance(site, SessionRun) else None
    is_guess = site.route.is_supposed and link.evidence in (Evidence.KEYS, Evidence.COMMON_KEYS)
    use = NameUse(None, link.candidates, site.location, None, _doubt(trace, link))
    return use._replace(call=call, is_guess=is_guess, route=site.route.calls)


def _doubt(trace: Trace, link: ModelLink) -> str | None:
    is_default = link.trust >= Trust.DEFAULT
    evidence = trace.evidence_for(link) or (Evidence.ONE_PATH if is_default else None)
    return link.assuming(evidence) if evidence else None


def _uses_in(run: SessionRun, shared: NameUse, all_outputs: str) -> Iterator[NameUse]:
    fed = shared._replace(side="input", feed=run.feed and run.feed.location)
    asked = shared._replace(side="output")
    for name, entry in run.entries.by_name.items():
        yield fed._replace(name=name, location=entry.key.location or run.location, spelling=entry.key.literal)
    # Where inputs are bound one by one, each comes as a run with an open feed.
    if run.feed and run.entries.is_open and run.runtime.needs_unread_inputs:
        yield fed
    for given in run.wanted:
        yield asked._replace(name=given.name, location=given.location or run.location, spelling=given.literal)
    if run.names and not run.wanted and (place := run.names.location) and place.span:
        yield from [asked] * (place.text[place.span] not in (all_outputs, "[]"))
