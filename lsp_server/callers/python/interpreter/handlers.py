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
from lsp_server.callers.python.machine import Exits, Machine
from lsp_server.callers.python.model_values import FileContent, Session, String
from lsp_server.callers.python.parsing.outlines import last_name
from lsp_server.callers.python.parsing.tree import field, parts
from lsp_server.callers.python.values import UNKNOWN, Instance, Method, Value


def execute_try(machine: Machine, node: Node) -> bool:
    clauses, frame = parts(node), machine.frame
    if (last := clauses[-1]).type != "finally_clause":
        return _execute_up_to_finally(machine, node, clauses)
    counts = [(exits, len(exits.worlds)) for exits in (frame.returns, frame.breaks, frame.continues) if exits]
    is_passed = _execute_up_to_finally(machine, node, clauses)
    early = [(exits, at) for exits, count in counts for at in range(count, len(exits.worlds))]
    for exits, at in reversed(early):
        _finish_exit(machine, last, exits, at)
    return _execute_last_block(machine, last) and is_passed


def _finish_exit(machine: Machine, clause: Node, exits: Exits, at: int) -> None:
    """Runs `finally` on a path that left early. It is silent, since that path's conditions are gone."""
    store, world = machine.store, exits.worlds[at]
    since = store.now()
    store.merge(exits.since, [world])
    restored = store.now()
    with machine.inside(machine.frame), machine.muted():
        if _execute_last_block(machine, clause):
            exits.worlds[at] = world._replace(changes=world.changes | store.capture(restored).changes)
        else:
            del exits.worlds[at], exits.values[at]
    store.rewind(since)


def _execute_up_to_finally(machine: Machine, node: Node, clauses: list[Node]) -> bool:
    store, sites = machine.store, machine.trace.sites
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
    return bool(worlds)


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
