"""Runs a file as a script, and then the functions that nothing in it called."""

from collections.abc import Mapping
from pathlib import Path

from tree_sitter import Node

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


def interpret(
    source: Source, host: Host, stand_ins: Mapping[Path, Path], given: Served, most_steps: int
) -> Machine:
    """`stand_ins` swaps some models for others."""
    machine = Machine(
        source, Linker(source.text.path, host, stand_ins), EVALUATORS, execute_statement, call_value
    )
    machine.given, machine.budget.most_steps = given, most_steps
    machine.frame.scope = names.new_module_scope(machine, source, "__main__")
    sites, settled, uncalled = machine.trace.sites, 0, Uncalled(machine)
    try:
        for statement in _top_level(source):
            # A notebook goes on to its next cell after one that stops.
            if not machine.execute([statement]) and not source.text.cells:
                break
            settled = len(sites)
        settled = len(sites)
        uncalled.run()
    except (BudgetError, RecursionError):
        machine.is_whole = False
        machine.unfollowed[span_of(source.root)] = "the file takes too many steps to follow"
    # What a loop saw before it was cut short may hold for its first turns only.
    sites[settled:] = uncalled.sites()
    return machine


def _top_level(source: Source) -> list[Node]:
    if source.root.type == "module":
        return parts(source.root)
    # When the parser gives up on the file as a whole, the pieces of nested blocks lie at the top too.
    return [node for node in parts(source.root) if node.start_point.column == 0]
