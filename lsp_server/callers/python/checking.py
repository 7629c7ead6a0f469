"""Parses a file, interprets it, and gathers the diagnostics and what the editor needs."""

from functools import partial
from pathlib import Path

from lsp_server.base.text import Text
from lsp_server.callers.analysis import (
    SourceAnalysis,
    limit_exceeded,
    past_limit,
    path_marks,
    unlinked_mentions,
)
from lsp_server.callers.host import Host
from lsp_server.callers.name_uses import name_uses
from lsp_server.callers.python import census
from lsp_server.callers.python.budget import MOST_STEPS
from lsp_server.callers.python.edits import spell
from lsp_server.callers.python.interpreter.program import interpret
from lsp_server.callers.python.machine import Served
from lsp_server.callers.python.mentions import add_mentions
from lsp_server.callers.python.mocks import mocks_the_runtime
from lsp_server.callers.python.ownership import Outcome, own_diagnostics
from lsp_server.callers.python.parsing.tree import MOST_CHARACTERS, Source, parse
from lsp_server.callers.reporting import diagnose
from lsp_server.callers.trace import Trace


def check_text(text: Text, host: Host) -> SourceAnalysis:
    if len(text.content) > MOST_CHARACTERS:
        return past_limit(text, f"has more than {MOST_CHARACTERS:,} characters of code")
    source = parse(text)
    outcome = _follow(host, source, {})
    machine, found = outcome.machine, own_diagnostics(outcome, partial(_follow, host))
    trace, marks = machine.trace, machine.marks
    if not machine.is_whole and machine.linker.link_count:
        message = "This file takes too many steps to follow, so only its first part is checked"
        found = [*found, limit_exceeded(text, message)]
    analysis = SourceAnalysis(
        diagnostics=(*found, *unlinked_mentions(trace)),
        marks=(*dict.fromkeys(path_marks(trace)), *marks.marks.values()),
        calls=census.calls_in(source, trace, machine.unfollowed, mocks_the_runtime(source)),
        feeds=tuple(marks.feeds),
        unlinked=tuple(marks.unlinked),
        names=name_uses(trace, all_outputs="None"),
        statements=source.statements,
        strings=tuple(source.layout.strings),
    )
    machine.release()
    return analysis


def _follow(host: Host, source: Source, given: Served, most_steps: int = MOST_STEPS) -> Outcome:
    def rerun(stand_ins: dict[Path, Path]) -> Trace:
        return interpret(source, host, stand_ins, given, most_steps).trace

    machine = interpret(source, host, {}, given, most_steps)
    add_mentions(machine)
    if mocks_the_runtime(source):
        machine.is_given_models = False
        return Outcome(machine, [])
    return Outcome(machine, diagnose(machine.trace, rerun, partial(spell, source)))
