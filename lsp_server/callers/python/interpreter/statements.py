"""The table of statements, and those that have no module of their own."""

from dataclasses import replace

from tree_sitter import Node

from lsp_server.callers.python.interpreter import (
    assignment,
    conditions,
    decorators,
    escapes,
    frameworks,
    functions,
    handlers,
    loops,
    names,
    narrowing,
    objects,
)
from lsp_server.callers.python.library.operators import truth
from lsp_server.callers.python.machine import Executor, Machine
from lsp_server.callers.python.parsing.tree import by_kind, field, parts, span_of
from lsp_server.callers.python.values import NONE, Scope

_WITH_BLOCKS = frozenset(
    {"decorated_definition", "function_definition", "class_definition", "elif_clause", "else_clause"}
    | {"except_clause", "finally_clause"}
    | {f"{keyword}_statement" for keyword in ("if", "for", "while", "try", "with")}
)


def execute_statement(machine: Machine, node: Node) -> bool:
    source = machine.frame.source
    unreadable = source.broken.get(node.start_byte)
    if unreadable or (node.has_error and not _errs_only_in_blocks(node)):
        escapes.forget_unreadable(machine, unreadable or span_of(node))
        return True
    executor = _EXECUTORS.get(node.kind_id)
    if executor and source.timed and (scope := _scope_of_timing(machine, node)):
        with machine.inside(replace(machine.frame, scope=scope)):
            return executor(machine, node)
    return executor(machine, node) if executor else True


def _scope_of_timing(machine: Machine, node: Node) -> Scope | None:
    """`%timeit` runs its code in a function, so what that assigns is gone afterwards."""
    frame = machine.frame
    span = next((span for span in frame.source.timed if span.start <= node.start_byte < span.end), None)
    if span is None or frame.function or frame.scope.parent:
        return None
    return machine.timings.setdefault(span, Scope(machine.store.clock, frame.scope))


def _errs_only_in_blocks(node: Node) -> bool:
    return node.type in _WITH_BLOCKS and all(
        not child.has_error or child.type == "block" or _errs_only_in_blocks(child) for child in node.children
    )


def _expressions(machine: Machine, node: Node) -> bool:
    function = machine.frame.function
    # A server handles its requests while its lifespan waits, so what follows the wait is of no account.
    if function and "asynccontextmanager" in function.decorators and parts(node)[0].type == "yield":
        for state in parts(parts(node)[0]):
            frameworks.keep_state(machine, machine.evaluate(state))
        return machine.leave(machine.frame.returns)
    started, moment, listed = machine.budget.steps, machine.store.clock, parts(node)
    for child in listed:
        if child.type != "string":
            machine.evaluate(child)
    # The clock stands still unless there was a call of the user's code, a loop or a fork.
    if (
        machine.store.clock == moment
        and not machine.frame.breaks
        and (not function or len(machine.active) < 2)
    ):
        machine.budget.excuse(machine.budget.steps - started + 1)
    return (
        not listed
        or listed[0].type != "call"
        or machine.code(field(listed[0], "function")) not in conditions.EXITS
    )


def _return(machine: Machine, node: Node) -> bool:
    given = parts(node)
    value = machine.evaluate(given[0]) if given else NONE
    if node is machine.frame.last and functions.takes_only_exit(machine, value):
        return False
    is_side = not (machine.is_muted or machine.store.choices.contradict(machine.route.guards))
    side = f"when the function returns on {machine.line(node)}" if is_side else ""
    return machine.leave(machine.frame.returns, value, side)


def _assert(machine: Machine, node: Node) -> bool:
    condition = parts(node)[0]
    if (answer := truth(machine.evaluate(condition))) is None:
        machine.last_filter = machine.store.now().clock
        narrowing.assume(machine, condition, True)
    return answer is not False


def _define(machine: Machine, node: Node) -> bool:
    listed: list[Node] = []
    if node.type == "decorated_definition":
        *listed, node = parts(node)
    name = machine.code(field(node, "name"))
    if node.type == "class_definition":
        names.bind(machine, name, objects.define_class(machine, node, listed))
        return True
    function = functions.define(machine, node)
    if listed:
        decorators.decorate(machine, function, listed)
    if not function.decorators & {"setter", "deleter"}:
        names.bind(machine, name, function)
    return True


_BY_TYPE: dict[str, Executor] = {
    "expression_statement": _expressions,
    "return_statement": _return,
    "assert_statement": _assert,
    "raise_statement": lambda *_: False,
    "break_statement": lambda machine, _: machine.leave(machine.frame.breaks),
    "continue_statement": lambda machine, _: machine.leave(machine.frame.continues),
    "delete_statement": assignment.delete,
    "import_statement": names.import_modules,
    "import_from_statement": names.import_names,
    "if_statement": conditions.execute_if,
    "match_statement": conditions.execute_match,
    "for_statement": loops.execute_for,
    "while_statement": loops.execute_while,
    "try_statement": handlers.execute_try,
    "with_statement": handlers.execute_with,
    **dict.fromkeys(("global_statement", "nonlocal_statement"), names.declare_outer),
    **dict.fromkeys(("function_definition", "class_definition", "decorated_definition"), _define),
}
_EXECUTORS = by_kind(_BY_TYPE)
