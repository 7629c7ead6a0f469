"""`try` and `with`, and how to tell code that fails on purpose."""

import re
from functools import partial

from tree_sitter import Node

from lsp_server.source.events import Run
from lsp_server.source.interpreter.assignment import assign
from lsp_server.source.interpreter.calls import EXPECTS_FAILURE
from lsp_server.source.machine import Machine
from lsp_server.source.parsing.tree import field, parts
from lsp_server.source.values import UNKNOWN, Array, FileContent, Instance, Session

_MOST_PROBE_STATEMENTS = 5
_UNRELATED = frozenset(
    {"KeyboardInterrupt", "ImportError", "ModuleNotFoundError", "FileNotFoundError", "OSError", "IOError"}
    | {"StopIteration", "SystemExit", "EOFError", "KeyError", "Empty", "TimeoutError", "JSONDecodeError"}
)
_GIVES_UP = re.compile(r"\braise\b|\bexit\s*\(")
_RETURNS_WORK = re.compile(r"\breturn +(?!True\b|False\b|None\b|[\d\"'])\S")
_DEMANDS_FAILURE = re.compile(r"\bassert +(?:False|0)\b|\bfail\s*\(|\braise +AssertionError")


def execute_try(machine: Machine, node: Node) -> bool:
    store, events = machine.store, machine.trace.events
    clauses = parts(node)
    handlers = [clause for clause in clauses if clause.type.startswith("except")]
    since, first_event = store.now(), len(events)
    untouched = store.capture(since)
    with machine.muted(_expects_failure(machine, node, handlers)):
        is_passed = machine.execute(parts(field(node, "body")))
    interrupted = store.capture(since)
    is_passed = is_passed and all(_execute_last_block(machine, c) for c in clauses if c.type == "else_clause")
    worlds = [store.capture(since)] if is_passed else []
    context, was_muted, last_event = machine.context, machine.is_muted, len(events)
    for handler in handlers:
        store.merge(since, [untouched, interrupted])
        if _execute_handler(machine, handler):
            worlds.append(store.capture(since))
        machine.context, machine.is_muted = context, was_muted
    # Code that tries one feed and falls back on another expects one of them to be wrong.
    if any(isinstance(event, Run) for event in events[last_event:]):
        del events[first_event:]
    store.merge(since, worlds)
    return all(_execute_last_block(machine, c) for c in clauses if c.type == "finally_clause") and bool(
        worlds
    )


def _execute_last_block(machine: Machine, clause: Node) -> bool:
    return machine.execute(parts(parts(clause)[-1]))


def _execute_handler(machine: Machine, handler: Node) -> bool:
    caught = handler.child_by_field_name("value")
    if caught and (alias := caught.child_by_field_name("alias")):
        assign(machine, alias, UNKNOWN)
    return _execute_last_block(machine, handler)


def _expects_failure(machine: Machine, node: Node, handlers: list[Node]) -> bool:
    """Whether the `try` is a probe: short or silent, and ready to go on.

    A blanket handler around a program's real work is not one, and does not make a failing call right.
    """
    body = field(node, "body")
    swallowing = [
        parts(h)[-1]
        for h in handlers
        if _catches_our_faults(machine, h) and not _GIVES_UP.search(machine.code(h))
    ]
    if not swallowing:
        return False
    if _DEMANDS_FAILURE.search(machine.code(node)) or any(
        machine.code(block) == "pass" for block in swallowing
    ):
        return True
    return (
        len(parts(body)) <= _MOST_PROBE_STATEMENTS
        and _is_straight(body)
        and not _RETURNS_WORK.search(machine.code(body))
    )


def _is_straight(block: Node) -> bool:
    return all(statement.type not in ("while_statement", "with_statement") for statement in parts(block))


def _catches_our_faults(machine: Machine, handler: Node) -> bool:
    caught = handler.child_by_field_name("value")
    if caught is None:
        return True
    named = re.findall(
        r"(\w+)(?![\w.])", machine.code(parts(caught)[0] if caught.type == "as_pattern" else caught)
    )
    return not _UNRELATED.issuperset(named)


def execute_with(machine: Machine, node: Node) -> bool:
    expects_failure = False
    for item in parts(parts(node)[0]):
        manager, alias = field(item, "value"), None
        if manager.type == "as_pattern":
            manager, alias = parts(manager)[0], manager.child_by_field_name("alias")
        value = machine.evaluate(manager)
        expects_failure |= EXPECTS_FAILURE.search(machine.code(manager).partition("(")[0]) is not None
        if alias:
            is_itself = isinstance(value, FileContent | Array | Session | Instance)
            assign(machine, alias, value if is_itself else UNKNOWN)
    body = partial(machine.execute, parts(field(node, "body")))
    if not expects_failure:
        return body()
    context, was_muted = machine.context, machine.is_muted
    machine.fork([body, lambda: True], is_muted=True)
    machine.context, machine.is_muted = context, was_muted
    return True
