"""Runs a file as a script, and then the functions that nothing in it called."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from tree_sitter import Node

from lsp_server.callers.call_sites import Trace
from lsp_server.callers.host import Host
from lsp_server.callers.linking import Linker
from lsp_server.callers.python.budget import BudgetError
from lsp_server.callers.python.interpreter import names
from lsp_server.callers.python.interpreter.calls import call_value
from lsp_server.callers.python.interpreter.expressions import EVALUATORS
from lsp_server.callers.python.interpreter.statements import execute_statement
from lsp_server.callers.python.interpreter.uncalled import Uncalled
from lsp_server.callers.python.machine import Machine, Served
from lsp_server.callers.python.parsing.tree import Source, parts, span_of
from lsp_server.callers.python.reuse import Memory, Recollection
from lsp_server.callers.python.sections import Section, sections_of


def interpret(
    source: Source,
    host: Host,
    stand_ins: Mapping[Path, Path],
    given: Served,
    most_steps: int,
    memory: Memory | None = None,
) -> Machine:
    """`stand_ins` swaps some models for others. With a `memory`, the file's sections are followed apart."""
    machine = _new_machine(source, host, stand_ins, most_steps)
    machine.given, machine.frame.scope = given, names.new_module_scope(machine, source, "__main__")
    sites, settled, uncalled, is_split = machine.trace.sites, 0, Uncalled(machine), False
    try:
        for statement in _top_level(source):
            # A notebook goes on to its next cell after one that stops.
            if not machine.execute([statement]) and not source.text.cells:
                break
            settled = len(sites)
        settled = len(sites)
        is_split = memory is not None and not given and _take_sections(machine, stand_ins, memory)
        settled = len(sites)
        uncalled.run()
    except (BudgetError, RecursionError):
        machine.is_whole = False
        machine.unfollowed[span_of(source.root)] = "the file takes too many steps to follow"
    if is_split and _changes_the_world(machine):
        return interpret(source, host, stand_ins, given, most_steps)
    # What a loop saw before it was cut short may hold for its first turns only.
    sites[settled:] = uncalled.sites()
    return machine


def _new_machine(source: Source, host: Host, stand_ins: Mapping[Path, Path], most_steps: int) -> Machine:
    linker = Linker(source.text.path, host, stand_ins)
    machine = Machine(source, linker, EVALUATORS, execute_statement, call_value)
    machine.budget.most_steps = most_steps
    return machine


def _changes_the_world(machine: Machine) -> bool:
    """Whether the code left anything but variables for other code to find."""
    trace, linker = machine.trace, machine.linker
    is_moved = linker.folders != Linker(trace.text.path, trace.host, {}).folders
    has_settings = linker.changed_variables or machine.libraries.slots
    return bool(is_moved or has_settings or trace.written or trace.exports or linker.may_edit_models)


def _take_sections(machine: Machine, stand_ins: Mapping[Path, Path], memory: Memory) -> bool:
    """Takes all or none, since one that does not stand apart may matter to any other."""
    budget, taken = machine.budget, []
    recollection = Recollection(machine, memory, (*stand_ins.items(), budget.most_steps))
    steps = budget.steps
    for section in () if _changes_the_world(machine) else sections_of(machine):
        follow = partial(_follow_section, section, machine.source, stand_ins, budget.most_steps)
        followed = recollection.of(section, follow)
        if not followed.findings or (steps := steps + followed.findings.steps) > budget.most_steps:
            return False
        taken.append((section, followed))
    for section, followed in taken:
        recollection.adopt(section, followed)
    return bool(taken)


def _follow_section(
    section: Section, source: Source, stand_ins: Mapping[Path, Path], most_steps: int, host: Host
) -> Machine | None:
    machine = _new_machine(source, host, stand_ins, most_steps)
    machine.frame.scope.slots.update(section.constants)
    machine.trace.pragmas[source.text], uncalled = source.pragmas, Uncalled(machine)
    try:
        machine.execute(section.definitions)
        # The script has run the definitions too, and has recorded what they do.
        machine.trace = Trace(source.text, host, pragmas=machine.trace.pragmas)
        uncalled.run()
    except (BudgetError, RecursionError):
        return None
    machine.trace.sites = uncalled.sites()
    return None if _changes_the_world(machine) else machine


def _top_level(source: Source) -> list[Node]:
    if source.root.type == "module":
        return parts(source.root)
    # When the parser gives up on the file as a whole, the pieces of nested blocks lie at the top too.
    return [node for node in parts(source.root) if node.start_point.column == 0]
