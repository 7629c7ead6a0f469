"""Loops. A short one over known items is unrolled; any other is run until what we know stops changing."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from tree_sitter import Node

from lsp_server.callers.call_sites import CallSite, Guard, Route
from lsp_server.callers.python.array_values import Array
from lsp_server.callers.python.interpreter.assignment import assign
from lsp_server.callers.python.interpreter.skipping import passes_over_loop
from lsp_server.callers.python.library import containers
from lsp_server.callers.python.library.operators import truth
from lsp_server.callers.python.machine import Branch, Exits, Machine
from lsp_server.callers.python.parsing.outlines import outline_at
from lsp_server.callers.python.parsing.tree import field, parts, span_of
from lsp_server.callers.python.values import ABOUT_MODEL, ItemRow, Number

_MOST_PASSES = 4
_GOES_ON = "if the loop goes on after its first step"
_STEPS_FOR_COUNTING = 200
"""For unrolling a loop that only counts, whose turns soon repeat each other."""
_STEPS_FOR_FILLING = 6000
"""For any other, such as one that puts each layer's cache in the feed of a decoder."""


def execute_for(machine: Machine, node: Node) -> bool:
    if passes_over_loop(machine, node):
        return True
    body = partial(machine.execute, parts(field(node, "body")))
    row = containers.iterated(machine.evaluate(field(node, "right")))
    if row.items == ():
        machine.skip(span_of(field(node, "body")))
    is_counting = row.items and isinstance(row.items[0], Number) and not _fills(machine, node)
    most_steps = _STEPS_FOR_COUNTING if is_counting else _STEPS_FOR_FILLING
    return _as_loop(machine, node, partial(iterate, machine, field(node, "left"), row, body, most_steps))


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
        if truth(value) is False:
            return True
        with machine.muted(value is ABOUT_MODEL):
            return machine.execute(statements)

    def run() -> bool:
        repeat(machine, turn)
        return condition.type != "true"

    return _as_loop(machine, node, run)


def _as_loop(machine: Machine, node: Node, run: Branch) -> bool:
    frame, route, was_muted = machine.frame, machine.route, machine.is_muted
    outer, frame.breaks = frame.breaks, Exits(machine.store.now())
    breaks, is_exhausted = frame.breaks, run()
    frame.breaks = outer
    otherwise = node.child_by_field_name("alternative")
    if is_exhausted and (otherwise is None or machine.execute(parts(field(otherwise, "body")))):
        machine.leave(breaks)
    machine.store.merge(breaks.since, breaks.worlds)
    machine.route, machine.is_muted = route, was_muted
    return bool(breaks.worlds)


def iterate(
    machine: Machine, target: Node, row: ItemRow, body: Branch, most_steps: int = _STEPS_FOR_FILLING
) -> bool:
    """Runs `body` for each item, and tells whether the items can run out."""
    items, started = row.items or (), machine.budget.steps
    route = machine.route
    for at, item in enumerate(items):
        if at > 1 and machine.budget.steps - started > most_steps:
            row = ItemRow(None, machine.store.join_all(items[at:]))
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

        with machine.muted(row.element is ABOUT_MODEL):
            repeat(machine, turn)
    return True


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
    start = store.now()
    for number in range(_MOST_PASSES):
        since, count = store.now(), len(sites)
        skipped = store.capture(since)
        goes_on = _turn(machine, body)
        worlds = [skipped, store.capture(since)] if goes_on else [skipped]
        first = _of_every_turn(machine, sites[count:], route) if number == 0 else []
        second = _second_turn(machine, body, route) if first and goes_on else []
        machine.route = route
        if not store.merge(since, worlds, must_settle=True).has_widened:
            return
        sites[count:] = first + second
    store.forget_changes(start)
    # With all that it changes forgotten, one more pass speaks for every turn.
    _turn(machine, body)
    machine.route = route
    store.forget_changes(start)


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
