"""Conditions: one way is taken when we can decide them, and both when we cannot."""

import re
from collections.abc import Sequence
from functools import partial

from tree_sitter import Node

from lsp_server.base.text import Span
from lsp_server.callers.call_sites import Guard
from lsp_server.callers.python.interpreter import names, narrowing, provenance
from lsp_server.callers.python.library import operators
from lsp_server.callers.python.library.operators import truth, verdict
from lsp_server.callers.python.machine import Branch, Machine
from lsp_server.callers.python.model_values import Session
from lsp_server.callers.python.parsing.tree import field, parts, span_of
from lsp_server.callers.python.values import (
    ABOUT_MODEL,
    UNKNOWN,
    Cell,
    Maybe,
    Value,
    flag,
    present,
    unknown_from,
    usual_of,
)

_MOST_RULED_OUT = 4
EXITS = frozenset({"sys.exit", "exit", "quit", "os._exit", "parser.error", "pytest.skip"})
"""The calls that never return."""
_QUITS = re.compile(rf"(?:{'|'.join(map(re.escape, EXITS))}|raise SystemExit)(?:\(0?\)|(?<=skip)\()")
"""Ends a program that works, unlike an exception."""


def execute_if(machine: Machine, node: Node) -> bool:
    return _execute_clauses(machine, [node, *node.children_by_field_name("alternative")])


def _execute_clauses(machine: Machine, clauses: list[Node]) -> bool:
    """All the undecided clauses of a chain make one fork, so that a long chain does not nest."""
    branches: list[Branch] = []
    sides: list[str] = []
    failed: list[Node] = []
    usuals: list[bool | None] = []
    is_about_model = may_quit = False
    for at, clause in enumerate(clauses):
        condition = clause.child_by_field_name("condition")
        body = field(clause, "consequence" if condition else "body")
        with machine.muted(is_about_model):
            value = machine.evaluate(condition) if condition else verdict(True)
        is_about_model |= value is ABOUT_MODEL
        if (answer := truth(value)) is False:
            machine.skip(span_of(body))
            continue
        statements = parts(body)
        branches.append(partial(_take, machine, tuple(failed), None if answer else condition, statements))
        may_quit = may_quit or any(_quits(machine, last) for last in statements[-1:])
        sides.append(f"when the branch on {machine.line(clause)} is taken")
        usuals.append(usual_of(value))
        if answer or condition is None:
            if at + 1 < len(clauses):
                machine.skip(Span(body.end_byte, clauses[-1].end_byte))
            break
        failed.append(condition)
    else:
        branches.append(partial(_take, machine, failed, None, []))
        # A chain without `else` often lists every case that there is.
        sides.append(
            f"when the branch on {machine.line(clauses[0])} is not taken" if len(clauses) == 1 else ""
        )
        usuals.append(None)
    if len(branches) == 1:
        return branches[0]()
    sides = _possible(machine, failed[0], sides)
    if usuals.count(None) == len(usuals):
        fork = partial(machine.fork, branches, is_about_model, sides)
    else:
        are_off = [usual is False or True in usuals[:at] for at, usual in enumerate(usuals)]
        fork = partial(_fork_on_flags, machine, branches, are_off, is_about_model, sides)
    undecided = [condition for condition, usual in zip(failed, usuals, strict=False) if usual is None]
    return provenance.behind(machine, undecided, fork, may_quit)


def _quits(machine: Machine, statement: Node) -> bool:
    return _QUITS.match(machine.frame.source.text.content, statement.start_byte) is not None


def _possible(machine: Machine, condition: Node, sides: list[str]) -> list[str]:
    """The sides of the fork that comes next, less those that an earlier test of its condition rules out."""
    choices, guards, fork = machine.store.choices, machine.route.guards, machine.store.clock + 1
    choices.note_test(fork, machine.code(condition))
    if not guards:
        return sides
    return ["" if choices.contradict((*guards, Guard(fork, at))) else side for at, side in enumerate(sides)]


def _fork_on_flags(
    machine: Machine, branches: list[Branch], are_off: list[bool], is_about_model: bool, sides: list[str]
) -> bool:
    """A branch that the settings turn off may be meant for another model, so it is followed in silence."""
    passed: list[bool] = []

    def follow(branch: Branch, is_off: bool) -> bool:
        with machine.muted(is_off):
            is_passed = branch()
        passed.extend([is_off] * is_passed)
        return is_passed

    ways = [partial(follow, *pair) for pair in zip(branches, are_off, strict=True)]
    sides = ["" if is_off else side for side, is_off in zip(sides, are_off, strict=True)]
    machine.store.choices.on_flags.add(machine.store.clock + 1)
    is_passed = machine.fork(ways, is_about_model, sides)
    machine.is_muted |= is_passed and all(passed)
    return is_passed


def _take(machine: Machine, failed: Sequence[Node], held: Node | None, statements: list[Node]) -> bool:
    # A chain may be long, and what its first conditions rule out is the most telling.
    for condition in failed[:_MOST_RULED_OUT]:
        narrowing.assume(machine, condition, False)
    if held:
        narrowing.assume(machine, held, True)
    return machine.execute(statements)


def execute_match(machine: Machine, node: Node) -> bool:
    subjects = node.children_by_field_name("subject")
    values = [machine.evaluate(subject) for subject in subjects]
    cases = [case for case in parts(field(node, "body")) if case.type == "case_clause"]
    # A case that is picked by a known value is dead or alive, and we do not work out which.
    is_muted = any(value is not UNKNOWN for value in values)
    branches: list[Branch] = [*(partial(_execute_case, machine, case) for case in cases), lambda: True]
    return provenance.behind(machine, subjects, partial(machine.fork, branches, is_muted))


def _execute_case(machine: Machine, case: Node) -> bool:
    waiting = [child for child in parts(case) if child.type == "case_pattern"]
    for pattern in waiting:
        waiting += parts(pattern)
        parent = pattern.parent
        is_dotted = parent is not None and "." in machine.code(parent) and parent.type == "dotted_name"
        if pattern.type == "identifier" and not is_dotted and machine.code(pattern).islower():
            names.bind(machine, machine.code(pattern), UNKNOWN)
    return machine.execute(parts(field(case, "consequence")))


def evaluate_conditional(machine: Machine, node: Node) -> Value:
    when_true, test, when_false = parts(node)
    condition = machine.evaluate(test)
    if (answer := truth(condition)) is None:
        usual, is_about_model = usual_of(condition), condition is ABOUT_MODEL
        ways = [
            partial(_evaluate_way, machine, when_true, usual is False),
            partial(_evaluate_way, machine, when_false, usual is True),
        ]
        sides = [f"when the condition on {machine.line(test)} is {outcome}" for outcome in ("true", "false")]
        if usual is not None:
            sides[usual] = ""
        sides = _possible(machine, test, sides)
        undecided = [test] if usual is None else []
        values = provenance.behind(machine, undecided, partial(machine.values_of, ways, is_about_model))
        return machine.store.join_paths([*zip(values, sides, strict=True)], is_about_model)
    machine.skip(span_of(when_false if answer else when_true))
    return machine.evaluate(when_true if answer else when_false)


def _evaluate_way(machine: Machine, node: Node, is_off: bool) -> Value:
    with machine.muted(is_off):
        return machine.evaluate(node)


def evaluate_boolean(machine: Machine, node: Node) -> Value:
    left, decisive = machine.evaluate(field(node, "left")), field(node, "operator").type == "or"
    evaluate_right = partial(_evaluate_way, machine, field(node, "right"), usual_of(left) is decisive)
    if (answer := truth(left)) is not None:
        return left if answer == decisive else evaluate_right()
    fork = partial(machine.values_of, [evaluate_right, lambda: left], left is ABOUT_MODEL)
    right, _ = provenance.behind(machine, [field(node, "left")] if usual_of(left) is None else [], fork)
    if right == verdict(decisive):
        return right
    # Where the operands may be anything, as in `flag and path`, only a condition takes the result for a flag.
    usuals = usual_of(left), usual_of(right)
    if (decisive in usuals or None not in usuals) and _is_condition(node):
        return flag(decisive if decisive in usuals else not decisive)
    if (
        unknown_from(left, right) is ABOUT_MODEL
        and not isinstance(left, Maybe)
        and not isinstance(right, Session)
    ):
        return ABOUT_MODEL
    # A condition keeps nothing of its operands, so no other name comes to hold them.
    if (isinstance(present(left), Cell) or isinstance(present(right), Cell)) and _is_condition(node):
        return UNKNOWN
    return machine.store.join(left.value if decisive and isinstance(left, Maybe) else left, right)


def _is_condition(node: Node) -> bool:
    while node.parent and node.parent.type in ("boolean_operator", "parenthesized_expression"):
        node = node.parent
    if (outer := node.parent) and outer.type == "conditional_expression":
        return node == parts(outer)[1]
    return outer is not None and outer.type in ("if_statement", "elif_clause", "not_operator")


def evaluate_not(machine: Machine, node: Node) -> Value:
    return operators.as_bool(machine.evaluate(field(node, "argument")), is_negated=True)


def evaluate_comparison(machine: Machine, node: Node) -> Value:
    operands, place = [machine.evaluate(operand) for operand in parts(node)], machine.place(node)
    if len(operands) == 2:
        return operators.compare(machine, place, field(node, "operators").type, *operands)
    signs = [sign.type for sign in node.children_by_field_name("operators")]
    triples = zip(signs, operands, operands[1:], strict=False)
    results = [operators.compare(machine, place, *triple) for triple in triples]
    answers = set(map(truth, results))
    return verdict(False if False in answers else None if None in answers else True, *results)
