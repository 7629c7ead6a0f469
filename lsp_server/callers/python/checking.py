"""Parses a file, interprets it, and gathers the diagnostics and what the editor needs."""

from functools import partial
from pathlib import Path

from lsp_server.base.diagnostics import Diagnostic, Severity
from lsp_server.base.text import Location, Span, Text
from lsp_server.callers.analysis import SourceAnalysis, path_marks
from lsp_server.callers.call_sites import Trace
from lsp_server.callers.host import Host
from lsp_server.callers.name_uses import name_uses
from lsp_server.callers.python import census
from lsp_server.callers.python.budget import MOST_STEPS
from lsp_server.callers.python.edits import spell
from lsp_server.callers.python.interpreter.program import interpret
from lsp_server.callers.python.machine import Machine, Served
from lsp_server.callers.python.mentions import add_mentions
from lsp_server.callers.python.mocks import mocks_the_runtime
from lsp_server.callers.python.ownership import Outcome, own_diagnostics
from lsp_server.callers.python.parsing.tree import MOST_CHARACTERS, Source, parse
from lsp_server.callers.reporting import diagnose


def check_text(text: Text, host: Host) -> SourceAnalysis:
    if len(text.content) > MOST_CHARACTERS:
        message = f"This file has more than {MOST_CHARACTERS:,} characters of code, so it is not checked"
        return SourceAnalysis(diagnostics=(_limit_exceeded(text, message),))
    source = parse(text)
    outcome = _follow(host, source, {})
    machine, found = outcome.machine, own_diagnostics(outcome, partial(_follow, host))
    trace, marks = machine.trace, machine.marks
    return SourceAnalysis(
        diagnostics=(*found, *_limits(machine)),
        marks=(*dict.fromkeys(path_marks(trace)), *marks.marks.values()),
        calls=census.calls_in(source, trace, machine.unfollowed, mocks_the_runtime(source)),
        feeds=tuple(marks.feeds),
        unlinked=tuple(marks.unlinked),
        names=name_uses(trace, all_outputs="None"),
        statements=source.statements,
        strings=tuple(source.layout.strings),
    )


def _follow(host: Host, source: Source, given: Served, most_steps: int = MOST_STEPS) -> Outcome:
    def rerun(stand_ins: dict[Path, Path]) -> Trace:
        return interpret(source, host, stand_ins, given, most_steps).trace

    machine = interpret(source, host, {}, given, most_steps)
    add_mentions(machine)
    if mocks_the_runtime(source):
        machine.is_given_models = False
        return Outcome(machine, [])
    return Outcome(machine, diagnose(machine.trace, rerun, partial(spell, source)))


def _limits(machine: Machine) -> list[Diagnostic]:
    if machine.is_whole or not machine.linker.link_count:
        return []
    message = "This file takes too many steps to follow, so only its first part is checked"
    return [_limit_exceeded(machine.trace.text, message)]


def _limit_exceeded(text: Text, message: str) -> Diagnostic:
    return Diagnostic("limit-exceeded", Severity.HINT, message, Location(text, Span(0, 0)), text.path.name)
