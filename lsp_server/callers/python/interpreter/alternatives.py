"""Carries the alternatives of joined values through operations, and tries them on a session."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from lsp_server.callers.python.array_values import Array
from lsp_server.callers.python.library.call import Invocation
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.values import Dict, Value, is_unknown


def across(machine: Machine, operation: Callable[..., Value], *values: Value) -> Value:
    """Applies an operation, and repeats it for each alternative if it gives a string or an array."""
    result, choices = operation(*values), machine.store.choices
    if not choices.has_any(values) or any(result is value for value in values):
        return result
    with machine.muted():
        if isinstance(result, Array):
            made, sides = choices.on_each_side(values)
            machine.budget.spend(len(sides))
            found = {side: operation(*each) for side, each in sides.items()}
            return choices.with_sides(result, made, {s: v for s, v in found.items() if isinstance(v, Array)})
        if isinstance(result, String) or (is_unknown(result) and isinstance(values[0], String)):
            results = [operation(*each) for each in choices.with_each_string(values)]
            machine.budget.spend(len(results))
            strings = [each for each in results if isinstance(each, String)]
            if strings and len(strings) == len(results):
                return choices.one_of(strings)
    return result


def call_across(handler: Callable[[Invocation], Value], call: Invocation) -> Value:
    choices = call.machine.store.choices
    if choices.is_empty or not choices.has_any(values := call.values()):
        return handler(call)
    return across(call.machine, lambda *each: handler(_with_values(call, each)), *values)


def _with_values(call: Invocation, values: Sequence[Value]) -> Invocation:
    given = iter(values)
    positional = [argument._replace(value=next(given)) for argument in call.positional]
    keywords = {name: argument._replace(value=next(given)) for name, argument in call.keywords.items()}
    return replace(call, positional=positional, keywords=keywords)


def feed_each_side(run: Callable[[Invocation], object], call: Invocation, first_site: int) -> None:
    """Repeats a call of a session, whose records start at `first_site`, with what each branch feeds it."""
    machine = call.machine
    sites, route = machine.trace.sites[first_site:], machine.route
    # Code that is given its model may have one branch for each kind of model.
    if not sites or route.assumption or any(site.link.may_go_with_a_branch for site in sites):
        return
    values = call.values()
    feed = next((value for value in values if isinstance(value, Dict)), None)
    made, sides = machine.store.choices.on_each_side([feed, *_values_in(feed)] if feed else values)
    # A later condition may be the earlier one again, and keep one side's value from this call.
    if made < machine.last_filter or any(guard.fork > made for guard in route.guards):
        return
    for side, found in sides.items():
        machine.route = route._replace(assumption=side)
        if feed:
            own = _refilled(machine, feed, found[1:]) if found[0] is feed else found[0]
            found = [own if value is feed else value for value in values]
        run(_with_values(call, found))
    machine.route = route


def _values_in(feed: Dict) -> list[Value]:
    table = feed.table
    return [entry.value for entry in ([table.stray] if table.stray else table.entries.values())]


def _refilled(machine: Machine, feed: Dict, values: list[Value]) -> Dict:
    table = feed.table
    if table.stray:
        return machine.store.new_dict(replace(table, stray=replace(table.stray, value=values[0])))
    pairs = zip(table.entries.items(), values, strict=True)
    entries = {key: replace(entry, value=value) for (key, entry), value in pairs}
    return machine.store.new_dict(replace(table, entries=entries))
