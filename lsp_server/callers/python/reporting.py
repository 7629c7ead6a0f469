"""Turns what the rules found into diagnostics, leaving out whatever the code may well be right about."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from lsp_server.base.diagnostics import Diagnostic, Related, Severity
from lsp_server.base.errors import INTERNAL_ERROR, report_bug
from lsp_server.base.text import Location
from lsp_server.base.work import checkpoint
from lsp_server.callers.python.events import Event, Run, Trace
from lsp_server.callers.python.linking import nearest_first
from lsp_server.callers.python.values import Trust
from lsp_server.callers.rules import all_rules
from lsp_server.callers.rules.rule import Offence, Rule

_MOST_STAND_INS = 6
_MOCKS_THE_RUNTIME = re.compile(
    r"(?:patch(?:\.object|\.dict)?|setattr|setitem)\([^()]{0,200}(?:InferenceSession|onnxruntime|\.ort\b)"
)


class _Found(NamedTuple):
    rule: Rule
    offence: Offence


def diagnose(trace: Trace, rerun: Callable[[dict[Path, Path]], Trace]) -> list[Diagnostic]:
    """`rerun` interprets the file again, with some models swapped for others."""
    if _MOCKS_THE_RUNTIME.search(trace.source.text.content):
        return []
    try:
        found = _offences(trace)
        doubted = {
            event.link.path for _, offence in found if (event := offence.event) and _is_doubtful(event)
        }
        excused = {path for path in doubted if _suits_another_model(trace, path, rerun)}
    except Exception as error:  # noqa: BLE001
        message = report_bug("checking this file", error)
        return [Diagnostic(INTERNAL_ERROR, Severity.WARNING, message, Location(trace.source.text))]
    diagnostics: dict[object, Diagnostic] = {}
    for rule, offence in found:
        event = offence.event
        if event and _is_doubtful(event) and event.link.path in excused:
            continue
        if (diagnostic := _diagnostic(trace, rule, offence)) and not _is_silenced(trace, diagnostic, event):
            diagnostics.setdefault(
                (diagnostic.rule, diagnostic.location.span, diagnostic.subject), diagnostic
            )
    return sorted(diagnostics.values(), key=lambda diagnostic: diagnostic.location.span or (0, 0))


def _offences(trace: Trace) -> list[_Found]:
    found = []
    for rule in all_rules():
        checkpoint()
        found += [_Found(rule, offence) for offence in rule.check(trace)] if rule.check else []
    faulty = {offence.event for _, offence in found}
    clean = [event for event in trace.events if event not in faulty]
    return [
        _Found(rule, offence)
        for rule, offence in found
        if not offence.event or _is_sure(trace, offence.event, clean)
    ]


def _is_sure(trace: Trace, event: Event, clean: list[Event]) -> bool:
    # A model that the code exports is stale by the time that it is loaded.
    if event.link.path.name in trace.written:
        return False
    checkpoint()
    # In code that is given its model, a flag often says whether that model is dynamic or has more outputs.
    is_in_branch = not all(guard.is_remainder for guard in event.context.guards)
    if is_in_branch and not isinstance(event, Run) and event.link.trust > Trust.FIXED:
        return False
    return not event.context.guards or not any(_is_alternative(event, other) for other in clean)


def _is_alternative(event: Event, clean: Event) -> bool:
    """Whether a condition that we could not decide may be what picks `clean` over `event`."""
    if type(clean) is not type(event) or clean.link.path != event.link.path:
        return False
    if clean.place == event.place and clean.context.calls == event.context.calls:
        return True
    # Code that is given its model may have one branch for each kind of model.
    taken = {guard.fork: guard.branch for guard in event.context.guards}
    is_other_branch = any(taken.get(fork, branch) != branch for fork, branch, _ in clean.context.guards)
    return is_other_branch and event.link.trust > Trust.FIXED


def _is_doubtful(event: Event) -> bool:
    """Whether it takes for granted which model an unseen caller will pass."""
    trust = event.link.trust
    return trust is Trust.ASSUMED or (trust > Trust.FIXED and event.context.is_supposed)


def _suits_another_model(trace: Trace, path: Path, rerun: Callable[[dict[Path, Path]], Trace]) -> bool:
    others = nearest_first([other for other in trace.host.model_paths() if other != path], path)
    for other in others[:_MOST_STAND_INS]:
        swapped = rerun({path: other})
        is_used = any(event.link.path == other and _is_doubtful(event) for event in swapped.events)
        faults = (
            event for _, offence in _offences(swapped) if (event := offence.event) and _is_doubtful(event)
        )
        if is_used and not any(event.link.path == other for event in faults):
            return True
    return False


def _diagnostic(trace: Trace, rule: Rule, offence: Offence) -> Diagnostic | None:
    location, related = offence.location, offence.related
    if location.text is not trace.source.text:
        own = next(_own_calls(trace, offence.event), None)
        if own is None:
            return None
        location, related = own, (Related(location, "It fails here"), *related)
    severity, fixes = offence.severity or rule.page.severity, tuple(filter(None, offence.fixes))
    return Diagnostic(rule.page.name, severity, offence.message, location, offence.subject, related, fixes)


def _own_calls(trace: Trace, event: Event | None) -> Iterator[Location]:
    """The calls in the analysed file that lead to an event, innermost first."""
    for place in (event.place, *reversed(event.context.calls)) if event else ():
        if place.source is trace.source and place.node.type != "function_definition":
            yield place.location


def _is_silenced(trace: Trace, diagnostic: Diagnostic, event: Event | None) -> bool:
    """A comment counts where the diagnostic stands, and on the calls that lead to it."""
    places = (event.place, *event.context.calls) if isinstance(event, Run) else ()
    spots = [(place.source.pragmas, place.span) for place in places]
    spots += [(trace.source.pragmas, span)] if (span := diagnostic.location.span) else []
    return any(pragmas.is_silenced(diagnostic.rule, span.start) for pragmas, span in spots)
