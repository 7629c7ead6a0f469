"""Loops. A short one over known items is unrolled; any other is run until what we know stops changing."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from tree_sitter import Node

from lsp_server.callers.call_sites import CallSite, Guard, Route, SessionRun
from lsp_server.callers.python.array_values import Array
from lsp_server.callers.python.interpreter import provenance
from lsp_server.callers.python.interpreter.assignment import assign
from lsp_server.callers.python.interpreter.skipping import passes_over_loop
from lsp_server.callers.python.library import containers
from lsp_server.callers.python.library.operators import truth
from lsp_server.callers.python.machine import Branch, Exits, Machine
from lsp_server.callers.python.parsing.outlines import outline_at
from lsp_server.callers.python.parsing.tree import field, parts, span_of
from lsp_server.callers.python.store import Moment
from lsp_server.callers.python.values import (
    ABOUT_MODEL,
    UNKNOWN,
    Cell,
    Container,
    Dict,
    HeldContents,
    ItemRow,
    Number,
    Scope,
    Value,
    is_unknown,
    usual_of,
)

_MOST_PASSES = 4
_SAMPLE_TURNS = 3
_GOES_ON = "if the loop goes on after its first step"
_STEPS_FOR_COUNTING = 200
"""For unrolling a loop that only counts, whose turns soon repeat each other."""
_STEPS_FOR_FILLING = 1200
"""For any other."""
_STEPS_FOR_FEEDING = 6000
"""For one that runs a model or puts arrays in a dict, such as each layer's cache in the feed of a decoder."""


def execute_for(machine: Machine, node: Node) -> bool:
    if passes_over_loop(machine, node):
        return True
    body = partial(machine.execute, parts(field(node, "body")))
    iterable = machine.evaluate(field(node, "right"))
    row, sources = containers.iterated(iterable), containers.sources_of(iterable)
    if row.items == ():
        machine.skip(span_of(field(node, "body")))
    is_counting = row.items and isinstance(row.items[0], Number) and not _fills(machine, node)
    most_steps = _STEPS_FOR_COUNTING if is_counting else _STEPS_FOR_FILLING
    run = partial(iterate, machine, field(node, "left"), row, body, most_steps, sources)
    return _as_loop(machine, node, run)


def _fills(machine: Machine, loop: Node) -> bool:
    """Whether it puts things into anything but an array, whose items we do not follow."""
    filled = outline_at(machine.place(loop)).filled
    return not all(isinstance(machine.frame.scope.slots.get(name), Array) for name in filled)


def execute_while(machine: Machine, node: Node) -> bool:
    if passes_over_loop(machine, node):
        return True
    condition, statements = field(node, "condition"), parts(field(node, "body"))

    def turn() -> bool:
        value = machine.evaluate(condition)
        if (answer := truth(value)) is False:
            return True
        undecided = [condition] if answer is None and usual_of(value) is None else []
        with machine.muted(value is ABOUT_MODEL or usual_of(value) is False):
            return provenance.behind(machine, undecided, partial(machine.execute, statements))

    def run() -> bool:
        repeat(machine, turn)
        return condition.type != "true"

    return _as_loop(machine, node, run)


def _as_loop(machine: Machine, node: Node, run: Branch) -> bool:
    frame, route, was_muted = machine.frame, machine.route, machine.is_muted
    exits, outer, frame.breaks = frame.exit_count, frame.breaks, Exits(machine.store.now())
    breaks, is_exhausted = frame.breaks, run()
    frame.breaks = outer
    otherwise = node.child_by_field_name("alternative")
    has_returned = frame.exit_count > exits
    if has_returned or (otherwise and breaks.worlds):
        machine.route = provenance.supposing(route, f"if the loop on {machine.line(node)} is not left early")
        route = machine.route if has_returned else route
    if is_exhausted and (otherwise is None or machine.execute(parts(field(otherwise, "body")))):
        machine.leave(breaks)
    machine.store.merge(breaks.since, breaks.worlds)
    machine.route, machine.is_muted = route, was_muted
    return bool(breaks.worlds)


def iterate(
    machine: Machine,
    target: Node,
    row: ItemRow,
    body: Branch,
    most_steps: int = _STEPS_FOR_FILLING,
    sources: Sequence[HeldContents] = (),
) -> bool:
    """Runs `body` for each item, and tells whether the items can run out."""
    items, started = row.items or (), machine.budget.steps
    route, since, count = machine.route, machine.store.now(), len(machine.trace.sites)
    for at, item in enumerate(items):
        if at and sources and any(source.has_changed(at) for source in sources):
            row = ItemRow()
            break
        spent = machine.budget.steps - started
        # Little is gained from the first turns of a loop whose last will not be reached.
        if at > _SAMPLE_TURNS and spent > _STEPS_FOR_COUNTING:
            spent = spent * (len(items) - 1) // at
        if spent > most_steps == _STEPS_FOR_FILLING and _feeds(machine, since, machine.trace.sites[count:]):
            most_steps = _STEPS_FOR_FEEDING
        if at > 1 and spent > most_steps:
            row = ItemRow(None, _common(machine, items[at:]))
            break
        machine.budget.spend()
        assign(machine, target, item)
        if not _turn(machine, body):
            return False
        if machine.route.guards != route.guards:
            machine.route = route._replace(assumption=route.assumption or _GOES_ON)
    if row.items is None:

        def turn() -> bool:
            assign(machine, target, row.element)
            return body()

        route = machine.route
        if not items and not row.is_filled:
            machine.route = provenance.within_loop(machine, field(target.parent or target, "right"))
        with machine.muted(row.element is ABOUT_MODEL):
            repeat(machine, turn)
        machine.route = route
    return True


def _feeds(machine: Machine, since: Moment, sites: list[CallSite]) -> bool:
    if any(isinstance(site, SessionRun) for site in sites):
        return True
    tables = (cell.table_to_extend for cell in machine.store.changed(since) if isinstance(cell, Dict))
    values = (entry.value for table in tables for entry in table.entries.values())
    return any(isinstance(value, Array) or is_unknown(value) for value in values)


def _common(machine: Machine, items: Sequence[Value]) -> Value:
    """What the items share, unless they are the records of a long table."""
    joined, limit = items[0], machine.budget.steps + _STEPS_FOR_FILLING
    for item in items[1:]:
        is_costly = machine.budget.steps > limit and isinstance(item, ItemRow | Cell)
        joined = machine.store.join(machine.store.join(joined, UNKNOWN) if is_costly else joined, item)
    return joined


def _turn(machine: Machine, body: Branch) -> bool:
    frame, route, was_muted = machine.frame, machine.route, machine.is_muted
    outer, frame.continues = frame.continues, Exits(machine.store.now())
    continues, reaches_end = frame.continues, body()
    frame.continues = outer
    if continues.worlds:
        if reaches_end:
            machine.leave(continues)
        machine.store.merge(continues.since, continues.worlds)
        machine.route, machine.is_muted = route, was_muted
    return reaches_end or bool(continues.worlds)


def repeat(machine: Machine, body: Branch) -> None:
    """Runs a body any number of times.

    Only the last pass speaks for every turn. The first two turns are also seen as they are.
    """
    store, sites, route = machine.store, machine.trace.sites, machine.route
    start, machine.frame.scope.has_looped = store.now(), True
    for number in range(_MOST_PASSES):
        since, count = store.now(), len(sites)
        skipped, first_read = store.capture(since), len(machine.frame.scope.reads)
        first_lost, reshaped = len(store.lost), len(machine.reshaped)
        goes_on = _turn(machine, body)
        worlds = [skipped, store.capture(since)] if goes_on else [skipped]
        first = _of_every_turn(machine, sites[count:], route) if number == 0 else []
        second = _second_turn(machine, body, route) if first and goes_on else []
        machine.route = route
        widened = store.merge(since, worlds, must_settle=True).widened
        # What was lost or reshaped is in no slot.
        is_shaken = len(machine.reshaped) > reshaped or any(
            cell.born < since.clock for cell in store.lost[first_lost:]
        )
        if not widened or not (
            is_shaken or _was_any_read(machine.frame.scope, widened, first_read, since.clock)
        ):
            return
        sites[count:] = first + second
    store.forget_changes(start)
    # With all that it changes forgotten, one more pass speaks for every turn.
    _turn(machine, body)
    machine.route = route
    store.forget_changes(start)


def _was_any_read(scope: Scope, slots: Sequence[tuple[Cell, str]], first_read: int, start: int) -> bool:
    """Whether a pass may have used what the slots held at its start. If not, the next would go the same way.

    A list that is only added to is not used, nor is a variable that is assigned first.
    """
    inherited = {name for name, bound_at in scope.reads[first_read:] if bound_at < start}
    return any(
        cell.is_read or cell.aliases
        if isinstance(cell, Container)
        else cell is not scope or name in inherited
        for cell, name in slots
    )


def _second_turn(machine: Machine, body: Branch, route: Route) -> list[CallSite]:
    """What a model gave in the first turn is often fed back in the second, with sizes that we know."""
    if route.assumption:
        return []
    sites, since = machine.trace.sites, machine.store.now()
    count, machine.route = len(sites), route._replace(assumption=_GOES_ON)
    _turn(machine, body)
    machine.store.rewind(since)
    found = _of_every_turn(machine, sites[count:], route)
    del sites[count:]
    return found


def _of_every_turn(machine: Machine, sites: list[CallSite], route: Route) -> list[CallSite]:
    """The sites that each turn gets to, unless it leaves the loop.

    Any other condition that we cannot decide, such as "every sixteenth frame", may keep the first turns out.
    """
    return [
        replace(site, route=site.route._replace(guards=route.guards))
        for site in sites
        if _only_leaves(machine, site.route.guards[len(route.guards) :])
    ]


def _only_leaves(machine: Machine, guards: Sequence[Guard]) -> bool:
    exits = [exits for exits in (machine.frame.breaks, machine.frame.returns) if exits]
    return all(guard.is_remainder and any(guard.fork in each.forks for each in exits) for guard in guards)
