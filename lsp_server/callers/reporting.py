"""Turns the offences that stand into diagnostics: it chooses the line, the severity and the fix."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from lsp_server.base.diagnostics import Diagnostic, Fix, Related, Severity
from lsp_server.base.errors import INTERNAL_ERROR, report_bug
from lsp_server.base.text import Location
from lsp_server.base.wording import followed_by
from lsp_server.callers.call_sites import CallSite, SessionRun
from lsp_server.callers.certainty import Charge, Judge, Rerun
from lsp_server.callers.remedies import Remedy
from lsp_server.callers.trace import Trace

FAILS_HERE = "It fails here"
"""Marks the place in another file, when a fault is reported at the call that leads there."""


def diagnose(trace: Trace, rerun: Rerun, spell: Callable[[Remedy], Fix | None]) -> list[Diagnostic]:
    diagnostics: dict[object, Diagnostic] = {}
    try:
        # Of several reports of one fault, the surest is kept.
        for charge in sorted(Judge(trace, rerun).charges(), key=lambda charge: len(charge.doubts)):
            made = _diagnostic(trace, charge, spell)
            if made and not _is_silenced(trace, made, charge.offence.site):
                diagnostics.setdefault((made.rule, made.location.span, made.subject), made)
    except Exception as error:  # noqa: BLE001
        message = report_bug("checking this file", error)
        return [Diagnostic(INTERNAL_ERROR, Severity.WARNING, message, Location(trace.text))]
    return sorted(diagnostics.values(), key=lambda diagnostic: diagnostic.location.span or (0, 0))


def _diagnostic(trace: Trace, charge: Charge, spell: Callable[[Remedy], Fix | None]) -> Diagnostic | None:
    rule, offence, doubts, is_fix_safe = charge
    location, related = offence.location, offence.related
    if location.text is not trace.text:
        own = _own_call(trace, offence.site) if offence.site else None
        if own is None:
            return None
        location, related = own, (Related(location, FAILS_HERE), *related)
    severity = offence.severity or rule.page.severity
    if doubts and severity is Severity.ERROR:
        severity = Severity.WARNING
    first = spell(offence.remedy) if offence.remedy else None
    spelt = filter(None, (first, *map(spell, offence.alternatives))) if first else ()
    fixes = tuple(fix if is_fix_safe else replace(fix, safe=False) for fix in spelt)
    message = reduce(followed_by, doubts, offence.message)
    return Diagnostic(rule.page.name, severity, message, location, offence.subject, related, fixes)


def _own_call(trace: Trace, site: CallSite) -> Location | None:
    """The innermost call in the analysed file that leads to a call site."""
    calls = site.route.calls[1:] if site.route.is_supposed else site.route.calls
    return next((call for call in (site.location, *reversed(calls)) if call.text is trace.text), None)


def _is_silenced(trace: Trace, diagnostic: Diagnostic, site: CallSite | None) -> bool:
    """A comment counts where the diagnostic stands, and on any calls in code that lead to it."""
    calls: tuple[Location, ...] = ()
    if isinstance(site, SessionRun) and not site.runtime.is_declarative:
        calls = (site.location, *site.route.calls)
    spots = (diagnostic.location, *calls)
    return any(span and trace.pragmas[text].is_silenced(diagnostic.rule, span.start) for text, span in spots)
