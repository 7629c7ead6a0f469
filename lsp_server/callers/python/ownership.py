"""Has a fault that several files run into reported once, by the file that is wrong.

A file is wrong by itself when it fails without its caller's arguments, given at most the caller's model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Protocol

from lsp_server.base.diagnostics import Diagnostic, Related, Severity
from lsp_server.base.text import Location, Span, Text
from lsp_server.callers.call_sites import Gap, SessionRun
from lsp_server.callers.evidence import Fit
from lsp_server.callers.host import Host
from lsp_server.callers.linking import Trust
from lsp_server.callers.python.imports import speaks_of_models
from lsp_server.callers.python.machine import Machine, Served
from lsp_server.callers.python.module_index import ModuleIndex
from lsp_server.callers.python.modules import leads_to_models
from lsp_server.callers.python.parsing.tree import Source, parse_imported
from lsp_server.callers.reporting import FAILS_HERE
from lsp_server.callers.trace import Trace

_MOST_CALLERS = 2
"""Each is followed again at every edit of the file that it calls."""
_MOST_STEPS_OF_CALLER = 6000
_MOST_STEPS_OF_PROMISING_CALLER = 20_000
_MOST_SHORT_CHARACTERS = 3000
_MOST_OWNERS = 4
_NOT_ALL_CALLERS = Gap(
    "not every file that imports this one was followed into it",
    "`onnx-lsp check` on the whole project follows them all",
    is_limit=True,
)


class Outcome(NamedTuple):
    machine: Machine
    diagnostics: list[Diagnostic]


class Follow(Protocol):
    def __call__(self, source: Source, given: Served, most_steps: int = ...) -> Outcome: ...


def own_diagnostics(outcome: Outcome, follow: Follow) -> list[Diagnostic]:
    """Adds those that only a caller's model brings out, and leaves out those that another file reports."""
    found = _with_callers_models(outcome, follow)
    if all(_failure(diagnostic) is diagnostic.location for diagnostic in found):
        return found
    text, elsewhere = outcome.machine.source.text, dict[object, Severity]()
    for other in islice(_possible_owners(outcome.machine), _MOST_OWNERS):
        theirs = follow(parse_imported(other), {})
        # Two files that call each other must not both leave it to the other.
        if all(each.path != text.path for each in _texts_on_routes(theirs.machine)):
            for diagnostic in _with_callers_models(theirs, follow):
                if elsewhere.get(_fault(diagnostic)) is not Severity.ERROR:
                    elsewhere[_fault(diagnostic)] = diagnostic.severity
    return [
        diagnostic
        for diagnostic in found
        if _failure(diagnostic) is diagnostic.location
        or elsewhere.get(_fault(diagnostic)) not in (Severity.ERROR, diagnostic.severity)
    ]


def _with_callers_models(outcome: Outcome, follow: Follow) -> list[Diagnostic]:
    machine, found = outcome
    # A caller may show that what is only assumed here does happen.
    has_warning = any(each.severity is Severity.WARNING for each in found)
    if not machine.is_given_models and not has_warning:
        return found
    # Only then is a long caller worth its time at every edit.
    is_promising = machine.is_given_models and (
        has_warning or _has_a_misfit(machine.trace) or _gets_its_model_back(machine)
    )
    most_steps = _MOST_STEPS_OF_PROMISING_CALLER if is_promising else _MOST_STEPS_OF_CALLER
    path, host = machine.source.text.path, machine.trace.host
    added: dict[object, Diagnostic] = {}
    sure = {_fault(diagnostic) for diagnostic in found if diagnostic.severity is Severity.ERROR}
    users = host.ask(ModuleIndex, ModuleIndex.users_of, path, _MOST_CALLERS + 1) if host.model_paths() else ()
    followed = 0
    for caller in _worth_following(users[:_MOST_CALLERS], host, is_promising):
        theirs = follow(parse_imported(caller), {}, most_steps)
        followed += theirs.machine.is_whole
        seen = {
            _fault(d): d for d in theirs.diagnostics if _failure(d).path == path and _fault(d) not in sure
        }
        for own in follow(machine.source, theirs.machine.served).diagnostics if seen else ():
            if (witness := seen.get(_fault(own))) and _fault(own) not in added:
                related = (*own.related, Related(witness.location, "This call gives it the model"))
                added[_fault(own)] = replace(
                    own, severity=witness.severity, message=witness.message, related=related
                )
    if followed < len(users):
        machine.trace.skipped = (
            dict.fromkeys(_given_calls(machine.trace), _NOT_ALL_CALLERS) | machine.trace.skipped
        )
    kept = [diagnostic for diagnostic in found if _fault(diagnostic) not in added]
    return sorted([*kept, *added.values()], key=lambda diagnostic: diagnostic.location.span or Span(0, 0))


def _has_a_misfit(trace: Trace) -> bool:
    """Whether a feed is so far from the model that was guessed for it that nothing was reported."""
    return any(run.link.evidence and run.fit is Fit.NONE for run in trace.of_kind(SessionRun))


def _gets_its_model_back(machine: Machine) -> bool:
    """Whether it loads a model in one place, and runs a session that it is handed in another."""
    trace = machine.trace
    return bool(machine.linker.link_count and _given_calls(trace) - {site.location for site in trace.sites})


def _given_calls(trace: Trace) -> set[Location]:
    """Those that only code in other files can bring a model to."""
    own = {visit.location for visit in trace.visits if not visit.is_tentative}
    own |= {
        site.location for site in trace.sites if site.link.trust is Trust.FIXED and not site.link.evidence
    }
    return {visit.location for visit in trace.visits} - own


def _worth_following(users: Sequence[Path], host: Host, is_promising: bool) -> Iterator[Text]:
    """Those that name a model or load one, and those that cost little to follow."""
    for text in filter(None, map(host.source, users)):
        if is_promising or len(text.content) < _MOST_SHORT_CHARACTERS or speaks_of_models(text.content):
            yield text


def _possible_owners(machine: Machine) -> Iterator[Text]:
    host = machine.trace.host
    for text in _texts_on_routes(machine):
        if text is not machine.source.text and host.is_checked(text.path) and leads_to_models(text, host):
            yield text


def _texts_on_routes(machine: Machine) -> dict[Text, None]:
    locations = (
        each for site in machine.trace.sites for each in (site.location, *reversed(site.route.calls))
    )
    return dict.fromkeys(location.text for location in locations)


def _failure(diagnostic: Diagnostic) -> Location:
    """Where the code fails, which for a fault in another file is not where it is reported."""
    first = diagnostic.related[0] if diagnostic.related else None
    return first.location if first and first.message == FAILS_HERE else diagnostic.location


def _fault(diagnostic: Diagnostic) -> object:
    failure = _failure(diagnostic)
    return diagnostic.rule, diagnostic.subject, failure.path, failure.span
