"""Tells a `try` that probes for a failure from one that only guards a program's real work.

A blanket handler does not make a failing call right, so we report through it. But tutorials and tests provoke
failures on purpose, and wrappers try one thing and fall back on another.
"""

import re

from tree_sitter import Node

from lsp_server.callers.call_sites import CallSite, SessionRun
from lsp_server.callers.python.machine import Frame, Machine
from lsp_server.callers.python.parsing.outlines import identifiers, last_name, outline_at
from lsp_server.callers.python.parsing.tree import field, parts

_MOST_PROBE_STATEMENTS = 5
_UNRELATED = frozenset(
    {"KeyboardInterrupt", "ImportError", "ModuleNotFoundError", "FileNotFoundError", "OSError", "IOError"}
    | {"StopIteration", "SystemExit", "EOFError", "KeyError", "Empty", "TimeoutError", "JSONDecodeError"}
)
_SAYS_EXPECTED = re.compile(
    r"(?i)\b(?:as expected|expected (?:error|fail|exception|to)|should (?:have )?(?:fail|raise)"
    r"|on purpose|deliberate)"
)
"""What the author says of a failure, in a message or a comment."""
_BAD_INPUT = re.compile(
    r"(?i)invalid|wrong|bad|error|fail|malformed|missing|mismatch|graceful|exception|empty"
)
_NEGATIVE = re.compile(r"(?i:error|fail)|\bnot\b|Not|!=|None|False")


def swallows(machine: Machine, handler: Node) -> bool:
    """Whether the program goes on after the handler has caught one of the faults that we report."""
    outline = outline_at(machine.place(handler))
    return (
        _catches_our_faults(machine, handler)
        and "raise" not in outline.words
        and "exit" not in outline.called
    )


def _demands_failure(machine: Machine, node: Node) -> bool:
    source, outline = machine.frame.source, outline_at(machine.place(node))
    if "fail" in outline.called or {"raise", "AssertionError"} <= outline.words:
        return True
    statements = [
        each for block in (field(node, "body"), parts(parts(node)[-1])[-1]) for each in parts(block)
    ]
    asserted = (
        source[parts(each)[0]] for each in statements if each.type == "assert_statement" and parts(each)
    )
    return not {"False", "0"}.isdisjoint(asserted) or _SAYS_EXPECTED.search(source[node]) is not None


def is_expected(machine: Machine, node: Node, handlers: list[Node], site: CallSite) -> bool:
    """Whether the `try` at `node`, with these swallowing handlers, is there for this call to fail."""
    if _demands_failure(machine, node) or any(machine.code(parts(h)[-1]) == "pass" for h in handlers):
        return True
    if _is_tried_by_a_test(machine.frame.caller):
        return True
    statements, depth = parts(field(node, "body")), len(machine.route.calls)
    if len(statements) > _MOST_PROBE_STATEMENTS:
        return False
    outermost = machine.frame.source.node_at((*site.route.calls, site.location)[depth])
    statement = next((each for each in statements if each.end_byte >= outermost.end_byte), statements[-1])
    if not isinstance(site, SessionRun) and statement.type not in ("for_statement", "while_statement"):
        return len(site.route.calls) <= depth + 1 and not _takes_nothing(outermost)
    return not _takes_nothing(outermost) and not _is_real_work(machine, node, statement)


def _is_tried_by_a_test(frame: Frame | None) -> bool:
    """Whether one of the callers is a test of how bad input is handled."""
    while frame and not (frame.function and frame.function.name.startswith("test")):
        frame = frame.caller
    if not frame or not frame.function:
        return False
    claims = re.findall(r"""assert.*?(?=, f?["']|$)""", frame.function.place.code, re.MULTILINE)
    # Two negatives, as in `result["error"] is None`, make a success.
    is_expected = any(len(_NEGATIVE.findall(claim)) % 2 for claim in claims)
    return is_expected or _BAD_INPUT.search(frame.function.name) is not None


def _takes_nothing(call: Node) -> bool:
    """A call like `main()` has no argument to be wrong on purpose."""
    return call.type == "call" and not parts(field(call, "arguments"))


def _is_real_work(machine: Machine, node: Node, statement: Node) -> bool:
    """Whether the statement's result is returned, or used other than by printing it."""
    if statement.type != "expression_statement":
        return statement.type != "for_statement" or machine.frame.function is not None
    source, outline = machine.frame.source, outline_at(machine.place(statement))
    if not (assigned := outline.bound | outline.assigned):
        return False
    names, body = re.compile("|".join(sorted(assigned, key=len, reverse=True))), field(node, "body")
    rest = (each for each in parts(body) if each.start_byte >= statement.end_byte)
    others = (each for each in rest if not (parts(each) and last_name(source, parts(each)[0]) == "print"))
    if any(not assigned.isdisjoint(outline_at(machine.place(each)).words) for each in others):
        return True
    later = next(identifiers(source, names, node.end_byte, (node.parent or node).end_byte), None)
    return later is not None and not (later.next_sibling and later.next_sibling.type == "=")


def _catches_our_faults(machine: Machine, handler: Node) -> bool:
    caught = handler.child_by_field_name("value")
    if caught is None:
        return True
    caught = parts(caught)[0] if caught.type == "as_pattern" else caught
    listed = parts(caught) if caught.type in ("tuple", "parenthesized_expression") else [caught]
    return not _UNRELATED.issuperset(last_name(machine.frame.source, each) for each in listed)
