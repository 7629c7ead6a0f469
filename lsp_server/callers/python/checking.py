"""Parses a file, interprets it, and gathers the diagnostics and what the editor needs."""

from collections.abc import Iterator
from pathlib import Path

from lsp_server.base.diagnostics import Diagnostic, Severity
from lsp_server.base.text import Location, Span, Text
from lsp_server.callers.analysis import Mark, SourceAnalysis
from lsp_server.callers.host import Host
from lsp_server.callers.python.events import Trace
from lsp_server.callers.python.interpreter.program import interpret
from lsp_server.callers.python.linking import is_foreign
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.mentions import add_mentions
from lsp_server.callers.python.parsing.tree import MOST_CHARACTERS, parse
from lsp_server.callers.python.reporting import diagnose


def check_text(text: Text, host: Host) -> SourceAnalysis:
    if len(text.content) > MOST_CHARACTERS:
        message = f"This file has more than {MOST_CHARACTERS:,} characters of code, so it is not checked"
        return SourceAnalysis(diagnostics=(_limit_exceeded(text, message),))
    source = parse(text)

    def rerun(stand_ins: dict[Path, Path]) -> Trace:
        return interpret(source, host, stand_ins).trace

    machine = interpret(source, host, {})
    trace, marks = machine.trace, machine.marks
    add_mentions(trace, machine.linker)
    return SourceAnalysis(
        diagnostics=(*diagnose(trace, rerun), *_limits(machine)),
        marks=(*dict.fromkeys(_path_marks(trace)), *marks.marks.values()),
        feeds=tuple(marks.feeds),
        unlinked=tuple(marks.unlinked),
        statements=tuple(line.span for line in source.layout.lines),
        strings=tuple(source.layout.strings),
    )


def _path_marks(trace: Trace) -> Iterator[Mark]:
    paths = {path for load in trace.loads if (path := load.resolution.path) and not is_foreign(path)}
    # Asking for a model is what gets it loaded, even when the workspace's search skips it.
    for path in sorted(paths):
        trace.host.model(path)
    for load in trace.loads:
        if (path := load.resolution.path) and path in paths and (span := load.location.span):
            yield Mark(span, "path", path, is_firm=load.resolution.is_firm)


def _limits(machine: Machine) -> list[Diagnostic]:
    if machine.trace.is_whole or not machine.linker.link_count:
        return []
    message = "This file takes too many steps to follow, so only its first part is checked"
    return [_limit_exceeded(machine.trace.source.text, message)]


def _limit_exceeded(text: Text, message: str) -> Diagnostic:
    return Diagnostic("limit-exceeded", Severity.HINT, message, Location(text, Span(0, 0)), text.path.name)
