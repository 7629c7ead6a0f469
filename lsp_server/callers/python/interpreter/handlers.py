"""`try` and `with`."""

from functools import partial

from tree_sitter import Node

from lsp_server.callers.call_sites import SessionRun
from lsp_server.callers.python.array_values import Array
from lsp_server.callers.python.interpreter import objects, probes, provenance
from lsp_server.callers.python.interpreter.assignment import assign
from lsp_server.callers.python.interpreter.calls import EXPECTS_FAILURE, call_value
from lsp_server.callers.python.library.call import Invocation
from lsp_server.callers.python.library_objects import LibraryObject
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.model_values import FileContent, Session, String
from lsp_server.callers.python.parsing.outlines import last_name
from lsp_server.callers.python.parsing.tree import field, parts
from lsp_server.callers.python.values import UNKNOWN, Instance, Method, Value


def execute_try(machine: Machine, node: Node) -> bool:
    store, sites = machine.store, machine.trace.sites
    clauses = parts(node)
    handlers = [clause for clause in clauses if clause.type.startswith("except")]
    since, first_site = store.now(), len(sites)
    untouched = store.capture(since)
    is_passed = _execute_body(machine, node, [h for h in handlers if probes.swallows(machine, h)])
    interrupted = store.capture(since)
    is_passed = is_passed and all(_execute_last_block(machine, c) for c in clauses if c.type == "else_clause")
    worlds = [store.capture(since)] if is_passed else []
    route, was_muted, last_site = machine.route, machine.is_muted, len(sites)
    for handler in handlers:
        store.merge(since, [untouched, interrupted])
        if _execute_handler(machine, handler):
            worlds.append(store.capture(since))
        machine.route, machine.is_muted = route, was_muted
    # Code that tries one feed and falls back on another expects one of them to be wrong.
    if any(isinstance(site, SessionRun) for site in sites[last_site:]):
        machine.trace.excused += sites[first_site:]
        del sites[first_site:]
    store.merge(since, worlds)
    if worlds and not is_passed:
        machine.route = provenance.supposing(route, f"if the try on {machine.line(node)} fails")
    is_finished = all(_execute_last_block(machine, c) for c in clauses if c.type == "finally_clause")
    return is_finished and bool(worlds)


def _execute_body(machine: Machine, node: Node, swallowing: list[Node]) -> bool:
    sites, loads = machine.trace.sites, machine.trace.loads
    first_site, first_load = len(sites), len(loads)
    is_passed = machine.execute(parts(field(node, "body")))
    if swallowing:
        tried, sites[first_site:] = sites[first_site:], []
        for site in tried:
            is_expected = probes.is_expected(machine, node, swallowing, site)
            (machine.trace.excused if is_expected else sites).append(site)
        loads[first_load:] = [load._replace(is_certain=False) for load in loads[first_load:]]
    return is_passed


def _execute_last_block(machine: Machine, clause: Node) -> bool:
    return machine.execute(parts(parts(clause)[-1]))


def _execute_handler(machine: Machine, handler: Node) -> bool:
    caught = handler.child_by_field_name("value")
    if caught and (alias := caught.child_by_field_name("alias")):
        assign(machine, alias, UNKNOWN)
    return _execute_last_block(machine, handler)


def _enter(machine: Machine, node: Node, manager: Value) -> Value:
    if isinstance(manager, Instance):
        place = machine.place(node)
        return call_value(objects.attribute(machine, place, manager, "__enter__"), Invocation(machine, place))
    if isinstance(manager, LibraryObject) and "__enter__" in manager.of_class.methods:
        return call_value(Method(manager, "__enter__"), Invocation(machine, machine.place(node)))
    is_path = isinstance(manager, String) and manager.is_path
    return manager if is_path or isinstance(manager, FileContent | Array | Session) else UNKNOWN


def execute_with(machine: Machine, node: Node) -> bool:
    expects_failure = False
    for item in parts(parts(node)[0]):
        manager, alias = field(item, "value"), None
        if manager.type == "as_pattern":
            manager, alias = parts(manager)[0], manager.child_by_field_name("alias")
        value = machine.evaluate(manager)
        expects_failure |= EXPECTS_FAILURE.search(last_name(machine.frame.source, manager)) is not None
        entered = _enter(machine, manager, value)
        if alias:
            assign(machine, alias, entered)
    body = partial(machine.execute, parts(field(node, "body")))
    if not expects_failure:
        return body()
    with machine.muted():
        machine.fork([body, lambda: True])
    return True
