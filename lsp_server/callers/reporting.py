"""Turns what the rules found into diagnostics, leaving out whatever the code may well be right about."""

from collections.abc import Callable
from pathlib import Path

from lsp_server.base.diagnostics import Diagnostic, Fix, Related, Severity
from lsp_server.base.errors import INTERNAL_ERROR, report_bug
from lsp_server.base.text import Location
from lsp_server.base.work import checkpoint
from lsp_server.callers.call_sites import CallSite, SessionRun, Trace
from lsp_server.callers.linking import Trust, nearest_first
from lsp_server.callers.remedies import Remedy
from lsp_server.callers.rules import all_rules
from lsp_server.callers.rules.rule import Offence, Rule

_MOST_STAND_INS = 6


def diagnose(
    trace: Trace, rerun: Callable[[dict[Path, Path]], Trace], spell: Callable[[Remedy], Fix | None]
) -> list[Diagnostic]:
    """`rerun` follows the file again, with some models swapped for others."""
    diagnostics: dict[object, Diagnostic] = {}
    try:
        found = _offences(trace)
        doubted = {site.link.path for _, offence in found if (site := offence.site) and _is_doubtful(site)}
        excused = {path for path in doubted if _suits_another_model(trace, path, rerun)}
        for rule, offence in found:
            checkpoint()
            if (site := offence.site) and _is_doubtful(site) and site.link.path in excused:
                continue
            made = _diagnostic(trace, rule, offence, offence.remedy and spell(offence.remedy))
            if made and not _is_silenced(trace, made, site):
                diagnostics.setdefault((made.rule, made.location.span, made.subject), made)
    except Exception as error:  # noqa: BLE001
        message = report_bug("checking this file", error)
        return [Diagnostic(INTERNAL_ERROR, Severity.WARNING, message, Location(trace.text))]
    return sorted(diagnostics.values(), key=lambda diagnostic: diagnostic.location.span or (0, 0))


def _offences(trace: Trace) -> list[tuple[Rule, Offence]]:
    found = []
    for rule in all_rules():
        checkpoint()
        found += [(rule, offence) for offence in rule.check(trace)] if rule.check else []
    faulty = {offence.site for _, offence in found}
    clean = [site for site in trace.sites if site not in faulty]
    return [(rule, each) for rule, each in found if not each.site or _is_sure(trace, each.site, clean)]


def _is_sure(trace: Trace, site: CallSite, clean: list[CallSite]) -> bool:
    # A model that the code exports is stale by the time that it is loaded.
    if site.link.path.name in trace.written:
        return False
    checkpoint()
    # In code that is given its model, a flag often says whether that model is dynamic or has more outputs.
    is_in_branch = not all(guard.is_remainder for guard in site.route.guards)
    if is_in_branch and not isinstance(site, SessionRun) and site.link.trust > Trust.FIXED:
        return False
    return not site.route.guards or not any(_is_alternative(site, other) for other in clean)


def _is_alternative(site: CallSite, clean: CallSite) -> bool:
    """Whether a condition that we could not decide may be what picks `clean` over `site`."""
    if type(clean) is not type(site) or clean.link.path != site.link.path:
        return False
    if clean.location == site.location and clean.route.calls == site.route.calls:
        return True
    # Code that is given its model may have one branch for each kind of model.
    taken = {guard.fork: guard.branch for guard in site.route.guards}
    is_other_branch = any(taken.get(fork, branch) != branch for fork, branch, _ in clean.route.guards)
    return is_other_branch and site.link.trust > Trust.FIXED


def _is_doubtful(site: CallSite) -> bool:
    """Whether it takes for granted which model an unseen caller will pass."""
    trust = site.link.trust
    return trust is Trust.ASSUMED or (trust > Trust.FIXED and site.route.is_supposed)


def _suits_another_model(trace: Trace, path: Path, rerun: Callable[[dict[Path, Path]], Trace]) -> bool:
    others = nearest_first([other for other in trace.host.model_paths() if other != path], path)
    for other in others[:_MOST_STAND_INS]:
        swapped = rerun({path: other})
        is_used = any(site.link.path == other and _is_doubtful(site) for site in swapped.sites)
        faults = (site for _, offence in _offences(swapped) if (site := offence.site) and _is_doubtful(site))
        if is_used and not any(site.link.path == other for site in faults):
            return True
    return False


def _diagnostic(trace: Trace, rule: Rule, offence: Offence, fix: Fix | None) -> Diagnostic | None:
    location, related = offence.location, offence.related
    if location.text is not trace.text:
        own = _own_call(trace, offence.site) if offence.site else None
        if own is None:
            return None
        location, related = own, (Related(location, "It fails here"), *related)
    severity, fixes = offence.severity or rule.page.severity, (fix,) if fix else ()
    return Diagnostic(rule.page.name, severity, offence.message, location, offence.subject, related, fixes)


def _own_call(trace: Trace, site: CallSite) -> Location | None:
    """The innermost call in the analysed file that leads to a call site."""
    calls = site.route.calls[1:] if site.route.is_supposed else site.route.calls
    return next((call for call in (site.location, *reversed(calls)) if call.text is trace.text), None)


def _is_silenced(trace: Trace, diagnostic: Diagnostic, site: CallSite | None) -> bool:
    """A comment counts where the diagnostic stands, and on the calls that lead to it."""
    calls = (site.location, *site.route.calls) if isinstance(site, SessionRun) else ()
    spots = (diagnostic.location, *calls)
    return any(span and trace.pragmas[text].is_silenced(diagnostic.rule, span.start) for text, span in spots)
