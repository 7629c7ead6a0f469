"""Follows a file, and gathers the diagnostics and what the editor needs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import count, islice
from pathlib import Path

from lsp_server.base.diagnostics import Diagnostic
from lsp_server.base.text import Location, Span, Text
from lsp_server.callers.analysis import (
    Feed,
    Mark,
    SourceAnalysis,
    add_mark,
    limit_exceeded,
    past_limit,
    path_marks,
    unlinked_mentions,
)
from lsp_server.callers.call_sites import (
    CallSite,
    EarlyUse,
    Gap,
    Load,
    OutputRead,
    SessionRun,
    TensorMaking,
    Visit,
)
from lsp_server.callers.coverage import UNREACHED, ModelCall, model_calls
from lsp_server.callers.evidence import Evidence
from lsp_server.callers.host import Host
from lsp_server.callers.javascript import loading
from lsp_server.callers.javascript.edits import spell
from lsp_server.callers.javascript.expectations import Record
from lsp_server.callers.javascript.files import PAGE_SUFFIXES, has_sessions
from lsp_server.callers.javascript.machine import BudgetError
from lsp_server.callers.javascript.module_index import ModuleIndex
from lsp_server.callers.javascript.notation import PICK
from lsp_server.callers.javascript.parsing import Source, method_name, parse
from lsp_server.callers.javascript.program import Interpreter
from lsp_server.callers.javascript.runtime import looks_like_a_run
from lsp_server.callers.linking import HOLE, MOST_MENTIONS, Linker, nearest_first
from lsp_server.callers.name_uses import name_uses
from lsp_server.callers.reporting import FAILS_HERE, diagnose
from lsp_server.callers.trace import Trace
from lsp_server.callers.trees import span_of

_MOST_CALLERS = 8
_MOST_STEPS_OF_RERUNS = 300_000
_MOCKS_THE_RUNTIME = re.compile(
    r"""\.(?:mock|doMock|unstable_mockModule|module)\(\s*["']onnxruntime"""
    r"|\.(?:spyOn|stub|method)\((?:\w+\.)?InferenceSession\b|(?:Session\.create|[sS]ession\.run) = "
)
_CREATES_FILES = re.compile(r"(?i:download)\w*\(|writeFile|createWriteStream|child_process")
_PATH_BEFORE = re.compile(r"(?:\+|(?:join|resolve)\(.*,)\s*$")
_TOO_LONG = Gap("the file takes too many steps to follow")
_TOO_MANY_CALLERS = Gap(
    f"only the nearest {_MOST_CALLERS} of the files that lead to it were followed", is_limit=True
)
_TOO_LONG_CALLERS = Gap("the files that lead to it take too many steps to follow", is_limit=True)
_MOCKED = Gap("the file puts its own code in the place of onnxruntime's")


def check_text(text: Text, host: Host) -> SourceAnalysis:
    source = parse(text)
    if source.excess:
        return past_limit(text, source.excess)
    if _MOCKS_THE_RUNTIME.search(text.content):
        return SourceAnalysis(calls=_calls(source, _trace(source, host), _MOCKED))
    callers = _callers(source, host)
    attempts = [(callers, _TOO_MANY_CALLERS)] + [([], _TOO_LONG_CALLERS)] * bool(callers)
    for followed, limit in attempts:
        with suppress(BudgetError, RecursionError):
            return _analysis(source, host, followed, limit)
    limited = past_limit(text, "takes too many steps to follow")
    return SourceAnalysis(limited.diagnostics, calls=_calls(source, _trace(source, host), _TOO_LONG))


def _callers(source: Source, host: Host) -> list[Source]:
    """The files of the same package that lead to this one, the direct ones first. They know its arguments."""
    path = source.text.path
    if not source.has_sessions and "Tensor(" not in source.text.content:
        return []
    *_, package = loading.folders_in_package(host, path)
    if not source.has_sessions:
        importers = host.ask(ModuleIndex, ModuleIndex.importers, path, package)
        nearest = filter(None, map(host.source, nearest_first(importers, path)[:_MOST_CALLERS]))
        return [parse(text) for text in nearest if has_sessions(text.content)][:1]
    found = [path]
    for known in found:
        if len(found) <= _MOST_CALLERS:
            importers = _importers(host, known, package)
            found += [each for each in nearest_first(importers, path) if each not in found]
    texts = map(host.source, found[1 : _MOST_CALLERS + 1])
    return [parse(text) for text in texts if text]


def _importers(host: Host, path: Path, package: Path) -> tuple[Path, ...]:
    """A page has none, and those of a component reach it only through markup."""
    is_page = path.suffix.lower() in PAGE_SUFFIXES
    return () if is_page else host.ask(ModuleIndex, ModuleIndex.importers, path, package)


def _left_to_other_callers(machine: Interpreter, trace: Trace) -> set[Location]:
    """The calls that depend on their callers, and that a file which was not followed may lead to."""
    source, host = machine.main, machine.host
    if not source.has_sessions:
        return set()
    *_, package = loading.folders_in_package(host, source.text.path)
    followed = {each.text.path for each in (source, *machine.callers)}
    entrances = {path for path in followed if not followed.issuperset(_importers(host, path, package))}
    exposed = [
        visit
        for visit in trace.visits
        if any(place.path in entrances for place in (visit.location, *visit.calls))
    ]
    settled: set[Location] = set()
    if exposed:
        with suppress(BudgetError, RecursionError):
            alone, _ = _follow(Interpreter(source, [], Linker(source.text.path, host, {})))
            settled = {call.location for call in model_calls(alone, {}) if not call.gap}
    return {visit.location for visit in exposed if visit.name not in settled}


def _follow(machine: Interpreter) -> tuple[Trace, list[Record]]:
    source, host = machine.main, machine.host
    machine.follow()
    records = machine.round.records
    named = _unloaded_paths(source, records)
    records += _mentions(machine, named[:MOST_MENTIONS])
    trace = _trace(source, host, records, filter(None, machine.sources.values()))
    trace.has_more_mentions, trace.unread = len(named) > MOST_MENTIONS, machine.unread
    return trace, records


def _trace(
    source: Source, host: Host, records: Iterable[Record] = (), others: Iterable[Source] = ()
) -> Trace:
    trace = Trace(
        source.text, host, pick=PICK, pragmas={each.text: each.pragmas for each in (source, *others)}
    )
    trace.makes_unnamed_files = _CREATES_FILES.search(source.text.content) is not None
    for record in records:
        match record:
            case CallSite():
                trace.sites.append(record)
            case Visit():
                trace.visits[record] = None
            case TensorMaking():
                trace.tensors.append(record)
            case OutputRead():
                trace.output_reads.append(record)
            case EarlyUse():
                trace.early_uses.append(record)
            case Load() if record not in trace.loads:
                trace.loads.append(record)
    return trace


def _analysis(source: Source, host: Host, callers: Sequence[Source], limit: Gap) -> SourceAnalysis:
    """`limit` is the reason why any other file that leads to this one is not among the callers."""
    machine = Interpreter(source, callers, Linker(source.text.path, host, {}))
    reruns = count(1)
    trace, records = _follow(machine)

    def rerun(stand_ins: dict[Path, Path]) -> Trace | None:
        # Each takes about as many steps as the first run did.
        if next(reruns) * machine.steps <= _MOST_STEPS_OF_RERUNS:
            with suppress(BudgetError, RecursionError):
                return _follow(Interpreter(source, callers, Linker(source.text.path, host, stand_ins)))[0]
        return None

    # In `const { scores } = results`, one word is both a name and a result.
    names: dict[tuple[Span, Path], Mark] = {}
    marks = dict(names)
    for mark in (record for record in records if isinstance(record, Mark)):
        add_mark(names if mark.kind == "name" else marks, mark)
    firm = {run.location for run in trace.of_kind(SessionRun) if not run.link.assumption}
    unlinked = (visit.location for visit in trace.visits if visit.location not in firm)
    diagnostics = [*filter(_is_own, diagnose(trace, rerun, partial(spell, source)))]
    trace.skipped |= dict.fromkeys(_left_to_other_callers(machine, trace), limit)
    calls = _calls(source, trace, UNREACHED)
    if machine.excess and any(call.gap for call in calls):
        diagnostics.append(
            limit_exceeded(source.text, f"This file {machine.excess}, so it is checked in part")
        )
    return SourceAnalysis(
        diagnostics=(*diagnostics, *unlinked_mentions(trace)),
        marks=(*dict.fromkeys(path_marks(trace)), *names.values(), *marks.values()),
        feeds=tuple(dict.fromkeys(record for record in records if isinstance(record, Feed))),
        calls=calls,
        unlinked=tuple(dict.fromkeys(span for text, span in unlinked if text is source.text and span)),
        names=name_uses(trace),
        statements=tuple(source.layout.statements),
        strings=tuple(source.layout.strings),
    )


def _is_own(diagnostic: Diagnostic) -> bool:
    """A fault in another file is reported there, if that file is followed from its callers too."""
    moved = [each.location.text for each in diagnostic.related[:1] if each.message == FAILS_HERE]
    return not any(has_sessions(text.content) for text in moved)


def _calls(source: Source, trace: Trace, gap: Gap) -> tuple[ModelCall, ...]:
    seen = {visit.location for visit in trace.visits} | {
        call for visit in trace.visits for call in visit.calls
    }
    unvisited = {
        span_of(method_name(call) or call): gap
        for call in source.layout.runs
        if looks_like_a_run(source, call) and Location(source.text, span_of(call)) not in seen
    }
    calls = model_calls(trace, unvisited)
    return tuple(
        call
        for call in calls
        if call.location.text is source.text or not has_sessions(call.location.text.content)
    )


def _unloaded_paths(source: Source, records: list[Record]) -> list[Span]:
    """The strings that name a model which no session is made from, up to the first that is past the limit."""
    text = source.text
    loaded = [each.location.span for each in records if isinstance(each, Load) and each.resolution.paths]
    named = (span for span in source.layout.strings if re.search(r"(?i)\.onnx(\?\S*)?.$", text[span][-200:]))
    unloaded = (span for span in named if not any(each and each.overlaps(span) for each in loaded))
    return list(islice(unloaded, MOST_MENTIONS + 1))


def _mentions(machine: Interpreter, named: list[Span]) -> Iterator[Load]:
    """The comments and strings that name a model, whether or not the code loads it."""
    source, text, linker = machine.main, machine.main.text, machine.linker
    for choice in source.pragmas.choices:
        yield Load(Location(text, choice.span), linker.resolve_choice(choice.path, text.path), "choice")
    for span in named:
        resolution = loading.resolve(machine, source, re.sub(r"\$\{[^}]*\}", HOLE, text[span][1:-1][-1000:]))
        if _PATH_BEFORE.search(text.content, max(span.start - 120, 0), span.start):
            resolution = resolution._replace(evidence=Evidence.NAME)
        yield Load(Location(text, span), resolution, "mention")
