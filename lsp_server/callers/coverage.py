"""Which calls of models were checked, and how far. It knows no language."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum, auto
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from lsp_server.base.text import Location, Span
from lsp_server.base.wording import byte_size, listed, quote
from lsp_server.callers.array_types import ArrayType
from lsp_server.callers.call_sites import FeedEntry, Gap, SessionRun, Visit
from lsp_server.callers.evidence import Fit
from lsp_server.callers.trace import Trace
from lsp_server.model.interface import Port

UNCHECKED_CALL = "unchecked-call"
UNREACHED = Gap("no way through the code was found to lead to it")
_SPELL_OUT = "A feed whose keys are written out can be checked in full"
_UNKNOWN_FEED = Gap("its feed is not known", _SPELL_OUT)


class Depth(IntEnum):
    UNCHECKED = auto()
    PARTIAL = auto()
    CHECKED = auto()


class InputKnowledge(NamedTuple):
    name: str
    declared: str
    fed: str | None
    """What is known of its value. None when nothing is."""
    unknown: str | None
    """What could not be compared, such as "dtype"."""


class CallReading(NamedTuple):
    """What one way of getting to a call showed."""

    models: tuple[Path, ...] = ()
    """Those that the session may have loaded."""
    inputs: tuple[InputKnowledge, ...] = ()
    gap: Gap | None = None
    is_tentative: bool = False
    """See `Visit`."""
    is_feed_unknown: bool = False

    @property
    def depth(self) -> Depth:
        if not self.models or self.is_feed_unknown:
            return Depth.UNCHECKED
        return Depth.PARTIAL if self.gap else Depth.CHECKED


class ModelCall(NamedTuple):
    """One place in the code that runs a model, however often and from wherever it is reached."""

    location: Location
    """The name of the method."""
    readings: tuple[CallReading, ...]
    is_silenced: bool = False
    """Whether a comment accepts that it is not checked."""

    @property
    def depth(self) -> Depth:
        depths = {reading.depth for reading in self.readings}
        return depths.pop() if len(depths) == 1 else Depth.PARTIAL

    @property
    def gap(self) -> Gap | None:
        return next((reading.gap for reading in self.readings if reading.gap), None)

    @property
    def models(self) -> list[Path]:
        return sorted({model for reading in self.readings for model in reading.models})

    def without_checks(self, gap: Gap) -> "ModelCall":
        return self._replace(readings=(CallReading(gap=gap),))


def model_calls(trace: Trace, unvisited: Mapping[Span, Gap]) -> tuple[ModelCall, ...]:
    """`unvisited` holds the file's calls that the front end never got to, and why."""
    runs: defaultdict[object, list[SessionRun]] = defaultdict(list)
    for run in trace.of_kind(SessionRun):
        runs[run.location, run.route.calls].append(run)
    found = [
        (Location(trace.text, span), CallReading(gap=gap, is_tentative=True))
        for span, gap in unvisited.items()
    ]
    for visit in trace.visits:
        readings = _readings(trace, visit, runs[visit.location, visit.calls])
        if trace.unread:
            readings = (_with_unread(each, trace.unread) for each in readings)
        found += [(visit.name, _limited(each, trace.skipped.get(visit.location))) for each in readings]
    return merged(ModelCall(at, (reading,), _is_silenced(trace, at)) for at, reading in found)


def merged(calls: Iterable[ModelCall]) -> tuple[ModelCall, ...]:
    """One record for each place, though the analyses of several files may have got there."""
    by_place: defaultdict[tuple[Path, Span], list[ModelCall]] = defaultdict(list)
    for call in calls:
        by_place[call.location.path, call.location.span or Span(0, 0)].append(call)
    return tuple(_as_one(alike) for _, alike in sorted(by_place.items()))


def _as_one(alike: list[ModelCall]) -> ModelCall:
    if len(alike) == len(alike[0].readings) == 1:
        return alike[0]
    readings = dict.fromkeys(reading for call in alike for reading in call.readings)
    best = max(reading.depth for reading in readings)
    # A function that was tried with unknown arguments says nothing against a caller who gives it known ones.
    kept = [reading for reading in readings if reading.depth is best or not reading.is_tentative]
    return alike[0]._replace(readings=tuple(sorted(kept, key=lambda r: (r.depth, r.is_tentative))))


def _limited(reading: CallReading, limit: Gap | None) -> CallReading:
    if limit is None:
        return reading
    if own := reading.gap:
        limit = Gap(f"{own.reason}, and {limit.reason}", own.cure, own.is_limit or limit.is_limit)
    return reading._replace(gap=limit)


def _with_unread(reading: CallReading, unread: Mapping[Path, int]) -> CallReading:
    """A large file mostly holds labels or a data set, so it only adds to a gap that the call has anyway."""
    if (gap := reading.gap) is None:
        return reading
    files = listed([f"{quote(path.name)} (over {byte_size(most)})" for path, most in unread.items()], 3)
    reason = f"{gap.reason}, and {files} {'is' if len(unread) == 1 else 'are'} too large to be read"
    cure = f"If the call needs values from there, move them to a smaller file. {gap.cure}"
    return reading._replace(gap=gap._replace(reason=reason, cure=cure))


def _is_silenced(trace: Trace, location: Location) -> bool:
    text, span = location
    return span is not None and trace.pragmas[text].is_silenced(UNCHECKED_CALL, span.start)


def _readings(trace: Trace, visit: Visit, runs: list[SessionRun]) -> Iterator[CallReading]:
    # A run with an assumption is a second look at a call, for one of the ways that lead to it.
    for run in [run for run in runs if run.route.assumption is None] or runs:
        yield _reading(trace, run)._replace(is_tentative=visit.is_tentative)
    if not runs:
        # Without a gap of its own, the visit was on a way that the front end has since taken back.
        gap = visit.gap or Gap("the function around it could not be followed from its callers")
        yield CallReading(gap=gap, is_tentative=visit.is_tentative or visit.gap is None)


def _reading(trace: Trace, run: SessionRun) -> CallReading:
    fed = {port.name: entry for port, entry in run.fed()} | run.entries.by_name
    ports = [port for port in run.link.interface.accepted.values() if port.is_required or port.name in fed]
    inputs = tuple(_knowledge(run, port, fed.get(port.name)) for port in ports)
    gap = _gap(run, inputs) or run.gap
    if (evidence := trace.evidence_for(run.link)) is None or gap is _UNKNOWN_FEED:
        return CallReading(run.link.candidates, inputs, gap, is_feed_unknown=gap is _UNKNOWN_FEED)
    if evidence.is_weak and run.fit is Fit.NONE:
        return CallReading(
            gap=Gap(f"its feed does not suit {quote(run.link.path.name)}, which was only a guess", trace.pick)
        )
    return CallReading(
        run.link.candidates, inputs, Gap(f"it is assumed that {run.link.assuming(evidence)}", trace.pick)
    )


def _knowledge(run: SessionRun, port: Port, entry: FeedEntry | None) -> InputKnowledge:
    name, declared, runtime = port.name, _spelt(port), run.runtime
    if entry is None:
        is_open = run.entries.is_open
        return InputKnowledge(
            name, declared, None if is_open else runtime.unfed_noun, "value" if is_open else None
        )
    given = entry.value
    if given.form is None or not (port.is_tensor or runtime.is_declarative):
        return InputKnowledge(name, declared, given.noun or None, "value")
    if given.form not in runtime.accepted or runtime.is_declarative:
        return InputKnowledge(name, declared, given.noun, None)
    has_dtype = isinstance(given.type.dtype, str) or given.form in runtime.converted
    dims, sizes = port.dims, given.type.shape
    pairs = zip(dims or (), sizes or (), strict=False)
    has_shape = not dims or (
        sizes is not None and all(isinstance(size, int) for dim, size in pairs if isinstance(dim, int))
    )
    unknown = ["dtype"] * (not has_dtype) + ["shape"] * (not has_shape)
    return InputKnowledge(name, declared, _spelt(given.type), listed(unknown) if unknown else None)


@lru_cache(maxsize=1024)
def _spelt(kind: Port | ArrayType) -> str:
    """Each edit asks for the same few again."""
    return str(kind)


def _gap(run: SessionRun, inputs: tuple[InputKnowledge, ...]) -> Gap | None:
    if run.entries.is_open and all(each.fed is None for each in inputs) and not run.entries.by_name:
        return _UNKNOWN_FEED
    if unknown := [f"the {each.unknown} of {quote(each.name)}" for each in inputs if each.unknown]:
        return Gap(
            f"{listed(unknown, 3)} could not be worked out", "A cast or a reshape in the code would state it"
        )
    if run.entries.is_open:
        return Gap("its feed may have keys that are not known", _SPELL_OUT)
    return None
