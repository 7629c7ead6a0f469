"""Decides which offences stand, and how sure each is, from what is known of the call's model.

A call is followed with one model at a time. Its other candidates are tried by following the file again.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lsp_server.base.caching import lazy
from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.errors import INTERNAL_ERROR, report_bug
from lsp_server.base.text import Location
from lsp_server.base.wording import listed, quote
from lsp_server.base.work import checkpoint
from lsp_server.callers.call_sites import (
    PICK,
    AxisUse,
    CallSite,
    ContainerUse,
    Gap,
    OutputUse,
    ResultUse,
    SessionRun,
)
from lsp_server.callers.evidence import Evidence, Fit
from lsp_server.callers.linking import MOST_CANDIDATES, ModelLink, Trust, nearest_first
from lsp_server.callers.remedies import Remedy
from lsp_server.callers.rules import all_rules
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace
from lsp_server.model.interface import interface_of

Rerun = Callable[[dict[Path, Path]], Trace | None]
"""Follows the file again, with some models swapped for others. None when that would take too long."""
_BUG = Rule(RulePage(INTERNAL_ERROR, Severity.WARNING, ""))
_MOST_STAND_INS = 6
_MOST_RERUNS = 3 * MOST_CANDIDATES
_TOO_MANY_MODELS = Gap(
    f"it was not tried with each of its models, since the file needs more than {_MOST_RERUNS} such tries, "
    "or too many steps for them",
    PICK,
    is_limit=True,
)


class Charge(NamedTuple):
    rule: Rule
    offence: Offence
    doubts: tuple[str, ...] = ()
    """Sentences that say when it holds. With any, it is a warning at most."""
    is_fix_safe: bool = True

    @property
    def is_error(self) -> bool:
        return not self.doubts and (self.offence.severity or self.rule.page.severity) is Severity.ERROR


class _Trial:
    """One run through the file, and what the rules found in it."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.suspected = _offences(trace)
        clean = [site for site in trace.sites if site not in self.suspected]
        found = {site: each for site, each in self.suspected.items() if site is None or _is_sure(site, clean)}
        self.faulty = found
        self.charges = [
            charge
            for site, charges in found.items()
            for charge in charges
            if site is None
            or (_is_provable(site, charge) and not _is_for_another_model(trace, site, charges))
        ]
        self.by_call: defaultdict[tuple[object, Path], list[Charge]] = defaultdict(list)
        for charge in self.charges:
            if site := charge.offence.site:
                self.by_call[_identity(site), site.link.path].append(charge)

    def condition_of(self, site: CallSite) -> str | None:
        """Says so when a condition that we could not decide may be there to keep this fault away."""
        if not (guards := set(site.route.guards)):
            return None
        if isinstance(site, AxisUse | ContainerUse | OutputUse):
            runs = (run for run in self.trace.of_kind(SessionRun) if run.link is site.link)
            if not any(guards <= set(run.route.guards) for run in runs):
                return "if the conditions after the run let the code get here"
        # A helper may have a branch for each kind of model.
        if isinstance(site, ResultUse) and site.getter:
            return "if the conditions before it let the code get here"
        # A loop over models may pick those that suit the call.
        for other in self._users[site.location]:
            is_same_call = other.location == site.location and other.route.calls == site.route.calls
            if is_same_call and other not in self.faulty and not guards <= set(other.route.guards):
                return f"if the conditions before it let {quote(site.link.path.name)} get here"
        return None

    def suits_every_use(self, remedy: Remedy | None, site: CallSite) -> bool:
        """Whether every call through the code needs the remedy. A helper or a feed may serve several."""
        if remedy is None or remedy.location is None:
            return True
        if self._unchecked[site.location] - {site.route.calls}:
            return False
        return all(
            (other.link is site.link or other.link.is_firm)
            and any(charge.offence.remedy == remedy for charge in self.faulty.get(other, ()))
            for other in (*self._users[site.location], *self._users[remedy.location])
            if type(other) is type(site)
        )

    @lazy
    def _users(self) -> defaultdict[Location | None, list[CallSite]]:
        """The sites at each place, and those that are fed by the code there."""
        users: defaultdict[Location | None, list[CallSite]] = defaultdict(list)
        for site in self.trace.sites:
            entries = site.entries.by_name.values() if isinstance(site, SessionRun) else ()
            for location in {site.location, *(entry.expression for entry in entries)}:
                users[location].append(site)
        return users

    @lazy
    def _unchecked(self) -> defaultdict[Location, set[tuple[Location, ...]]]:
        """The ways to each call on which it was not checked."""
        ways: defaultdict[Location, set[tuple[Location, ...]]] = defaultdict(set)
        checked = {(site.location, site.route.calls) for site in self.trace.sites}
        for visit in self.trace.visits:
            if (visit.location, visit.calls) not in checked:
                ways[visit.location].add(visit.calls)
        return ways


class Judge:
    def __init__(self, trace: Trace, rerun: Rerun) -> None:
        self._trace = trace
        self._rerun = rerun
        self._first = _Trial(trace)
        self._trials: dict[tuple[Path, Path], _Trial | None] = {}
        self._doubt_of = cache(operator.call)

    def charges(self) -> list[Charge]:
        """A call whose fault is too doubtful to be among them does not count as checked."""
        found, trace = [*self._standing()], self._trace
        told = {charge.offence.site.location for charge in found if charge.offence.site}
        latest: dict[int, SessionRun] = {}
        for site in trace.sites if self._first.suspected else ():
            if isinstance(site, SessionRun):
                latest[id(site.link)] = site
            is_dropped = site in self._first.suspected and site.location not in told
            if is_dropped and (run := latest.get(id(site.link))) and not trace.evidence_for(run.link):
                part = "its feed" if site is run else "the use of its result"
                reason = f"{part} does not suit {run.label}, though it may never meet that model"
                trace.skipped.setdefault(run.location, Gap(reason, trace.pick))
        return found

    def _standing(self) -> Iterator[Charge]:
        found = [c for c in self._first.charges if not c.offence.site or not _has_rivals(c.offence.site)]
        for call in {_identity(each): each for each in self._trace.sites if _has_rivals(each)}.values():
            found += self._against_candidates(call)
        for charge in found:
            checkpoint()
            if (site := charge.offence.site) is None:
                yield charge
            elif not _is_doubtful(site) or not self._suits_another_model(site):
                evidence = self._trace.evidence_for(site.link)
                if not evidence and site.link.trust is Trust.ASSUMED:
                    evidence = Evidence.ONE_PATH
                assumed = (f"This assumes that {site.link.assuming(evidence)}",) if evidence else ()
                condition = site.route.assumption or self._first.condition_of(site)
                if not (condition or assumed or charge.doubts):
                    condition = next(filter(None, map(self._doubt_of, site.route.conditions)), None)
                on_path = (f"This happens {condition}",) if condition else ()
                doubts = (*charge.doubts, *on_path, *assumed)
                # Code may work today only because its users override the default model.
                is_safe = not doubts and not _is_doubtful(site) and site.link.trust < Trust.DEFAULT
                is_safe = is_safe and self._first.suits_every_use(charge.offence.remedy, site)
                yield charge._replace(doubts=doubts, is_fix_safe=is_safe)

    def _trial(self, first: Path, other: Path) -> _Trial | None:
        if first != other and (first, other) not in self._trials and len(self._trials) < _MOST_RERUNS:
            trace = self._rerun({first: other})
            self._trials[first, other] = _Trial(trace) if trace else None
        return self._first if first == other else self._trials.get((first, other))

    def _against_candidates(self, site: CallSite) -> list[Charge]:
        link, call = site.link, _identity(site)
        # A condition on the way to the call may be the very one that picked the model.
        meets_each = not (link.evidence or site.route.guards or site.route.is_supposed)
        meets_each &= link.trust <= Trust.PASSED and len({path.name for path in link.candidates}) > 1
        if not self._first.by_call[call, link.path] and not (meets_each and self._differ(link)):
            return []
        faults: dict[Path, list[Charge]] = {}
        for path in link.kinds:
            if (trial := self._trial(link.path, path)) is None:
                self._trace.skipped.setdefault(site.location, _TOO_MANY_MODELS)
                return []
            if charges := trial.by_call[call, path]:
                faults[path] = charges
            elif not meets_each:
                return []
        if not faults:
            return []
        # The mildest verdict holds for all.
        charges, *others = sorted(faults.values(), key=lambda found: any(c.is_error for c in found))
        if spared := [quote(path.name) for path in link.kinds if path not in faults]:
            failing = listed([quote(path.name) for path in faults], 3, "or")
            doubt = f"This holds when the model is {failing}, and not for {listed(spared, 3, 'or')}"
            return [Charge(rule, offence._replace(remedy=None), (doubt,)) for rule, offence, *_ in charges]
        return [_with_shared_remedy(charge, others) for charge in charges]

    def _differ(self, link: ModelLink) -> bool:
        models = (known.model for path in link.candidates if (known := self._trace.host.model(path)))
        return any(model and interface_of(model) != link.interface for model in models)

    def _suits_another_model(self, doubted: CallSite) -> bool:
        link = doubted.link
        others = [path for path in self._trace.host.model_paths() if path not in link.candidates]
        for other in nearest_first(others, link.path)[:_MOST_STAND_INS]:
            if (trial := self._trial(link.candidates[0], other)) is None:
                self._trace.skipped.setdefault(doubted.location, _TOO_MANY_MODELS)
                return True
            sites = [site for site in trial.trace.sites if site.link.path == other and _is_doubtful(site)]
            if sites and trial.faulty.keys().isdisjoint(sites):
                return True
        return False


def _identity(site: CallSite) -> object:
    """What tells a call from others in every run through the file."""
    return type(site), site.location, site.route.calls, site.route.assumption, site.link.candidates


def _has_rivals(site: CallSite) -> bool:
    return len(site.link.candidates) > 1


def _with_shared_remedy(charge: Charge, others: list[list[Charge]]) -> Charge:
    """A remedy must suit every candidate."""
    remedy = charge.offence.remedy
    is_shared = all(any(other.offence.remedy == remedy for other in charges) for charges in others)
    return charge if is_shared else charge._replace(offence=charge.offence._replace(remedy=None))


def _offences(trace: Trace) -> dict[CallSite | None, list[Charge]]:
    by_site: defaultdict[CallSite | None, list[Charge]] = defaultdict(list)
    for rule in all_rules():
        checkpoint()
        try:
            for offence in rule.check(trace) if rule.check else ():
                by_site[offence.site].append(Charge(rule, offence))
        except Exception as error:  # noqa: BLE001
            message = report_bug(f"running the rule {rule.page.name}", error)
            by_site[None].append(Charge(_BUG, Offence(message, Location(trace.text), rule.page.name)))
    return by_site


def _is_provable(site: CallSite, charge: Charge) -> bool:
    is_unnamed = site.link.is_sketch and not site.link.interface.outputs
    return not (is_unnamed and charge.rule.page.name == "unknown-output")


def _is_for_another_model(trace: Trace, site: CallSite, charges: list[Charge]) -> bool:
    """Whether the call is further from a model than weak evidence for that model can bear."""
    evidence = trace.evidence_for(site.link)
    if not evidence or not (evidence.is_weak or (evidence is Evidence.ONE_PATH and site.route.guards)):
        return False
    if isinstance(site, SessionRun) and site.fit is Fit.NONE:
        return True
    if evidence is Evidence.STALE and _converts_a_model(trace):
        return not isinstance(site, SessionRun) or site.fit is Fit.EXACT
    slips = {charge.rule.page.name for charge in charges}
    if evidence is Evidence.STALE and isinstance(site, SessionRun) and not site.may_rename_an_input:
        # A wrong key leaves its input without a value.
        slips -= {"missing-input"} if "unknown-input" in slips else set()
    return len(slips) > 1 or not all(charge.offence.remedy for charge in charges)


def _converts_a_model(trace: Trace) -> bool:
    """Whether what the code writes may be made from another model, which keeps names but changes types."""
    return any(not trace.makes(path.name) for load in trace.loads for path in load.resolution.paths)


def _is_sure(site: CallSite, clean: list[CallSite]) -> bool:
    checkpoint()
    # In code that is given its model, a flag often says whether that model is dynamic or has more outputs.
    is_in_branch = not all(guard.is_remainder for guard in site.route.guards)
    if isinstance(site, OutputUse):
        runs = (run for run in clean if isinstance(run, SessionRun) and run.link is site.link)
        is_in_branch &= not any(set(site.route.guards) <= set(run.route.guards) for run in runs)
    if is_in_branch and not isinstance(site, SessionRun) and _is_given(site.link):
        return False
    return not site.route.guards or not any(_is_alternative(site, other) for other in clean)


def _is_alternative(site: CallSite, clean: CallSite) -> bool:
    """Whether a condition that we could not decide may be what picks `clean` over `site`."""
    if type(clean) is not type(site) or clean.link.path != site.link.path:
        return False
    if clean.location == site.location and clean.route.calls == site.route.calls:
        return not set(site.route.guards) <= set(clean.route.guards)
    # Code that is given its model may have one branch for each kind of model.
    taken = {guard.fork: guard.branch for guard in site.route.guards}
    is_other_branch = any(taken.get(guard.fork, guard.branch) != guard.branch for guard in clean.route.guards)
    return is_other_branch and _is_given(site.link)


def _is_given(link: ModelLink) -> bool:
    return link.trust > Trust.FIXED or link.evidence is not None


def _is_doubtful(site: CallSite) -> bool:
    """Whether it takes for granted which model an unseen caller will pass."""
    trust = site.link.trust
    return trust is Trust.ASSUMED or (trust > Trust.FIXED and site.route.is_supposed)
