"""Tells a `try` that probes for a failure from one that only guards a program's real work.

A blanket handler does not make a failing call right, so we report through it. But tutorials and tests provoke
failures on purpose, and wrappers try one thing and fall back on another.
"""

import re

from tree_sitter import Node

from lsp_server.callers.call_sites import CallSite, SessionRun
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.parsing.tree import field, parts

_MOST_PROBE_STATEMENTS = 5
_UNRELATED = frozenset(
    {"KeyboardInterrupt", "ImportError", "ModuleNotFoundError", "FileNotFoundError", "OSError", "IOError"}
    | {"StopIteration", "SystemExit", "EOFError", "KeyError", "Empty", "TimeoutError", "JSONDecodeError"}
)
_GIVES_UP = re.compile(r"\braise\b|\bexit\s*\(")
_DEMANDS_FAILURE = re.compile(
    r"\bassert +(?:False|0)\b|\bfail\s*\(|\braise +AssertionError"
    r"|(?i:\b(?:as expected|expected (?:error|fail|exception|to)|should (?:have )?(?:fail|raise)"
    r"|on purpose|deliberate))"
)
_ASSIGNED = re.compile(r"([\w., ]+?) *=(?!=)")


def swallows(machine: Machine, handler: Node) -> bool:
    """Whether the program goes on after the handler has caught one of the faults that we report."""
    return _catches_our_faults(machine, handler) and not _GIVES_UP.search(machine.code(handler))


def is_expected(machine: Machine, node: Node, handlers: list[Node], site: CallSite) -> bool:
    """Whether the `try` at `node`, with these swallowing handlers, is there for this call to fail."""
    if _DEMANDS_FAILURE.search(machine.code(node)) or any(
        machine.code(parts(h)[-1]) == "pass" for h in handlers
    ):
        return True
    statements, depth = parts(field(node, "body")), len(machine.route.calls)
    if len(statements) > _MOST_PROBE_STATEMENTS:
        return False
    outermost = machine.frame.source.node_at((*site.route.calls, site.location)[depth])
    if not isinstance(site, SessionRun):
        return len(site.route.calls) <= depth + 1 and not _takes_nothing(outermost)
    statement = next((each for each in statements if each.end_byte >= outermost.end_byte), statements[-1])
    return not _takes_nothing(outermost) and not _is_real_work(machine, node, statement)


def _takes_nothing(call: Node) -> bool:
    """A call like `main()` has no argument to be wrong on purpose."""
    return call.type == "call" and not parts(field(call, "arguments"))


def _is_real_work(machine: Machine, node: Node, statement: Node) -> bool:
    """Whether the statement's result is returned, or used other than by printing it."""
    if statement.type != "expression_statement":
        return statement.type != "for_statement" or machine.frame.function is not None
    assigned = _ASSIGNED.match(machine.code(statement))
    if assigned is None:
        return False
    content, names = machine.frame.source.text.content, "|".join(re.findall(r"\w+", assigned[1]))
    rest = content[statement.end_byte : field(node, "body").end_byte]
    if re.search(rf"(?m)^(?!\s*print\().*\b(?:{names})\b", rest):
        return True
    later = re.compile(rf"\b(?:{names})\b( *=(?!=))?").search(
        content, node.end_byte, (node.parent or node).end_byte
    )
    return later is not None and later[1] is None


def _catches_our_faults(machine: Machine, handler: Node) -> bool:
    caught = handler.child_by_field_name("value")
    if caught is None:
        return True
    named = re.findall(
        r"(\w+)(?![\w.])", machine.code(parts(caught)[0] if caught.type == "as_pattern" else caught)
    )
    return not _UNRELATED.issuperset(named)
