"""Conditions: one way is taken when we can decide them, and both when we cannot."""

from collections.abc import Sequence
from functools import partial

from tree_sitter import Node

from lsp_server.base.text import Span
from lsp_server.callers.python.interpreter import names, narrowing
from lsp_server.callers.python.library import operators
from lsp_server.callers.python.library.operators import truth, verdict
from lsp_server.callers.python.machine import Branch, Machine
from lsp_server.callers.python.model_values import Session
from lsp_server.callers.python.parsing.tree import field, parts, span_of
from lsp_server.callers.python.values import ABOUT_MODEL, UNKNOWN, Maybe, Value, unknown_from

_MOST_RULED_OUT = 4


def execute_if(machine: Machine, node: Node) -> bool:
    return _execute_clauses(machine, [node, *node.children_by_field_name("alternative")])


def _execute_clauses(machine: Machine, clauses: list[Node]) -> bool:
    """All the undecided clauses of a chain make one fork, so that a long chain does not nest."""
    branches: list[Branch] = []
    sides: list[str] = []
    failed: list[Node] = []
    is_about_model = False
    for at, clause in enumerate(clauses):
        condition = clause.child_by_field_name("condition")
        body = field(clause, "consequence" if condition else "body")
        with machine.muted(is_about_model):
            value = machine.evaluate(condition) if condition else verdict(True)
        is_about_model |= value is ABOUT_MODEL
        if (answer := truth(value)) is False:
            machine.skip(span_of(body))
            continue
        branches.append(partial(_take, machine, tuple(failed), None if answer else condition, parts(body)))
        sides.append(f"when the branch on {machine.line(clause)} is taken")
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
    return branches[0]() if len(branches) == 1 else machine.fork(branches, is_about_model, sides)


def _take(machine: Machine, failed: Sequence[Node], held: Node | None, statements: list[Node]) -> bool:
    # A chain may be long, and what its first conditions rule out is the most telling.
    for condition in failed[:_MOST_RULED_OUT]:
        narrowing.assume(machine, condition, False)
    if held:
        narrowing.assume(machine, held, True)
    return machine.execute(statements)


def execute_match(machine: Machine, node: Node) -> bool:
    subjects = [machine.evaluate(subject) for subject in node.children_by_field_name("subject")]
    cases = [case for case in parts(field(node, "body")) if case.type == "case_clause"]
    # A case that is picked by a known value is dead or alive, and we do not work out which.
    is_muted = any(subject is not UNKNOWN for subject in subjects)
    return machine.fork([*(partial(_execute_case, machine, case) for case in cases), lambda: True], is_muted)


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
        ways = [partial(machine.evaluate, way) for way in (when_true, when_false)]
        is_about_model = condition is ABOUT_MODEL
        sides = [f"when the condition on {machine.line(test)} is {outcome}" for outcome in ("true", "false")]
        values = machine.values_of(ways, is_about_model)
        return machine.store.join_paths([*zip(values, sides, strict=True)], is_about_model)
    machine.skip(span_of(when_false if answer else when_true))
    return machine.evaluate(when_true if answer else when_false)


def evaluate_boolean(machine: Machine, node: Node) -> Value:
    left, decisive = machine.evaluate(field(node, "left")), field(node, "operator").type == "or"
    evaluate_right = partial(machine.evaluate, field(node, "right"))
    if (answer := truth(left)) is not None:
        return left if answer == decisive else evaluate_right()
    right, _ = machine.values_of([evaluate_right, lambda: left], left is ABOUT_MODEL)
    if right == verdict(decisive):
        return right
    if (
        unknown_from(left, right) is ABOUT_MODEL
        and not isinstance(left, Maybe)
        and not isinstance(right, Session)
    ):
        return ABOUT_MODEL
    return machine.store.join(left.value if decisive and isinstance(left, Maybe) else left, right)


def evaluate_not(machine: Machine, node: Node) -> Value:
    value = machine.evaluate(field(node, "argument"))
    answer = truth(value)
    return verdict(None if answer is None else not answer, value)


def evaluate_comparison(machine: Machine, node: Node) -> Value:
    operands = [machine.evaluate(operand) for operand in parts(node)]
    signs = [sign.type for sign in node.children_by_field_name("operators")]
    triples = zip(signs, operands, operands[1:], strict=False)
    results = [operators.compare(machine, machine.place(node), *triple) for triple in triples]
    if len(results) == 1:
        return results[0]
    answers = set(map(truth, results))
    return verdict(False if False in answers else None if None in answers else True, *results)
