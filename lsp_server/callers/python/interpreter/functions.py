"""Defines and runs the functions of the user's code."""

from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from lsp_server.callers.call_sites import Route
from lsp_server.callers.linking import Trust
from lsp_server.callers.python.interpreter import escapes, provenance, sharing, skipping
from lsp_server.callers.python.library import containers
from lsp_server.callers.python.library.call import Invocation
from lsp_server.callers.python.library.strings import trusted
from lsp_server.callers.python.machine import Exits, Frame, Machine
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.parsing.outlines import last_name, outline_at
from lsp_server.callers.python.parsing.tree import Place, field, parts, span_of
from lsp_server.callers.python.survey import outline_of
from lsp_server.callers.python.values import (
    NONE,
    UNKNOWN,
    Function,
    Instance,
    ItemRow,
    Scope,
    Table,
    Value,
)

_CONSUMERS = frozenset({"list", "tuple", "dict", "set", "sorted", "next", "sum", "extend", "join"})
_CACHES = frozenset({"lru_cache", "cache", "cache_resource", "cached_property"})
_STOP_EARLY = ("next", "any", "all", "islice")
_PATTERNS = ("pattern_list", "tuple_pattern")


def _parameters(machine: Machine, definition: Node) -> Iterator[tuple[str, Node | None]]:
    """Each name with its stars, and its default."""
    listed = definition.child_by_field_name("parameters")
    for node in parts(listed) if listed else ():
        if (kind := node.type) in ("identifier", "keyword_separator") or kind.endswith("splat_pattern"):
            yield machine.code(node), None
        elif kind != "positional_separator":
            yield machine.code(next(iter(parts(node)), node)), node.child_by_field_name("value")


def define(machine: Machine, node: Node) -> Function:
    scope, parameters, defaults = machine.frame.scope, [], {}
    for text, default in _parameters(machine, node):
        parameters.append((text.lstrip("* "), text.count("*")))
        if default:
            defaults[text] = machine.evaluate(default)
    name = "" if node.type == "lambda" else machine.code(field(node, "name"))
    closure = scope.parent if scope.is_class and scope.parent else scope
    function = Function(name, machine.place(node), tuple(parameters), closure, defaults)
    code = function.place.code
    function.is_generator = "yield" in code and outline_of(function).is_generator
    function.is_coroutine = code.startswith("async")
    if name:
        machine.survey.add(name, function)
    if name and machine.frame.source is machine.source:
        machine.functions[node] = function
    return function


def call_function(function: Function, call: Invocation) -> Value:
    machine = call.machine
    if not skipping.can_enter(machine, function) and not skipping.takes_flags(function, call):
        return skipping.pass_over(function, call)
    if function.is_opaque and _ends_the_script(function, call):
        return UNKNOWN
    if function.is_opaque or (function.is_generator and not is_consumed_at_once(call)):
        # The body most likely gets these arguments, but only its effects are safe to take from that.
        since = machine.store.now()
        run_perhaps(function, replace(call, is_open=True))
        if function.is_generator:
            # It may be waiting at any `yield`, as a context manager does.
            machine.store.forget_changes(since)
        for value in call.values()[1 if function.owner else 0 :]:
            escapes.escape(machine, value)
        return UNKNOWN
    # On an object whose attributes are unknown, a method learns less than in a turn of its own.
    if not (function.owner and isinstance(receiver := call[0], Instance) and receiver.is_lost):
        machine.entered.add(function.place.node)
    if not function.is_generator and not function.is_coroutine:
        is_cached = function.decorators and not _CACHES.isdisjoint(function.decorators)
        result = run_body(function, call)
        return sharing.cached(function, call, result) if is_cached else result
    with machine.inside(machine.frame, lazy_route(machine, call.place)):
        if not function.is_generator:
            return run_body(function, call)
        yielded = run_perhaps(function, call, is_muted=False)
    return machine.store.new_series(yielded) if isinstance(yielded, ItemRow) else yielded


def _ends_the_script(function: Function, call: Invocation) -> bool:
    """As a command's `main()` does. Nothing is left to see its effects, and it gets a turn of its own."""
    machine, (source, node) = call.machine, call.place
    if machine.active or call.values() or not source is function.place.source is machine.source:
        return False
    return not machine.frame.breaks and source.statements[-1] == span_of(node)


def is_consumed_at_once(call: Invocation) -> bool:
    """A generator that is stored runs later, when the state may be another."""
    source, node = call.place
    while (parent := node.parent) and parent.type == "argument_list" and (outer := parent.parent):
        callee = outer.child_by_field_name("function")
        if callee and source[callee].rpartition(".")[2] in _CONSUMERS:
            return True
        node = outer
    if parent and parent.type == "assignment":
        return field(parent, "left").type in _PATTERNS
    return parent is not None and parent.type in ("for_statement", "for_in_clause", "yield", "list_splat")


def runs_later(generator: Place) -> bool:
    """Whether the variables that it reads may hold something else by the time that it runs."""
    source, node = generator
    outer = node.parent
    if outer and outer.type == "for_statement" and node.type == "generator_expression":
        own, body = outline_at(generator), outline_at(Place(source, field(outer, "body")))
        return not (own.words - own.bound).isdisjoint(body.bound | body.assigned)
    if outer and outer.type == "assignment":
        return field(outer, "left").type not in _PATTERNS
    return outer is not None and outer.type == "return_statement"


def lazy_route(machine: Machine, generator: Place) -> Route:
    """The way into the code of a generator or a coroutine, which runs only on demand."""
    source, node = generator
    outer = node.parent and (node.parent.parent if node.parent.type == "argument_list" else node.parent)
    if runs_later(generator) or (outer and last_name(source, outer) in _STOP_EARLY):
        return provenance.supposing(
            machine.route, "if this code, which runs on demand, gets this far with these values"
        )
    return machine.route


def run_perhaps(function: Function, call: Invocation, is_muted: bool = True) -> Value:
    """Follows a call that may or may not happen."""

    def run() -> Value:
        with call.machine.muted(is_muted):
            return run_body(function, call)

    return call.machine.values_of([run, lambda: UNKNOWN])[0]


def run_body(function: Function, call: Invocation) -> Value:
    started = call.machine.budget.steps
    result = _result_of_body(function, call)
    skipping.note_cost(call.machine, function, started, result)
    return result


def _result_of_body(function: Function, call: Invocation) -> Value:
    machine, (source, node) = call.machine, function.place
    returns = Exits(machine.store.now())
    frame = Frame(source, Scope(machine.store.clock, function.closure), function, call[0], returns)
    frame.caller, frame.call = machine.frame, call
    machine.frames.append(frame)
    route, was_muted = machine.route, machine.is_muted
    machine.active.append(node)
    with machine.inside(frame, route.through(call.place.location)):
        _bind_arguments(function, call)
        body = field(node, "body")
        if node.type == "lambda":
            returns.values.append(machine.evaluate(body))
        else:
            statements = parts(body)
            frame.last = statements[-1] if statements else None
            if machine.execute(statements) and not takes_only_exit(machine, NONE):
                machine.leave(returns, NONE)
        is_about_model = machine.is_muted and not was_muted and not _has_tested_a_flag(machine, route)
    machine.active.pop()
    if returns.worlds or not returns.values:
        machine.store.merge(returns.since, returns.worlds)
    machine.store.close(frame.scope, returns.since)
    if function.is_generator:
        # The code that takes its items sees the state at each `yield`.
        machine.store.admit(returns.since, frame.pauses)
        item, first = machine.store.join_all(frame.yields), frame.way_to_item
        is_filled = first is not None and (first.guards, first.conditions) == (route.guards, route.conditions)
        return ItemRow(None, item, is_filled=is_filled) if frame.yields else UNKNOWN
    # A method that does nothing is there to be overridden.
    if function.owner and returns.values == [NONE]:
        return UNKNOWN
    if len(returns.values) == 1:
        return returns.values[0]
    sides = [world.side for world in returns.worlds]
    return machine.store.join_paths([*zip(returns.values, sides, strict=True)], is_about_model)


def takes_only_exit(machine: Machine, value: Value) -> bool:
    """At the end of a function. If no path has left it before, there are no states to keep and to merge."""
    returns = machine.frame.returns
    if returns is None or returns.worlds:
        return False
    returns.values.append(value)
    return True


def _has_tested_a_flag(machine: Machine, since: Route) -> bool:
    guards = machine.route.guards[len(since.guards) :]
    return any(guard.fork in machine.store.choices.on_flags for guard in guards)


def _bind_arguments(function: Function, call: Invocation) -> None:
    machine, slots = call.machine, call.machine.frame.scope.slots
    positional, keywords = call.rest(), dict(call.keywords)
    for name, stars in function.parameters:
        if stars == 1:
            slots[name], positional = ItemRow() if call.is_open else ItemRow(tuple(positional)), []
        elif stars == 2:
            rest = Invocation(machine, call.place, [], keywords, call.is_open)
            slots[name] = machine.store.new_dict(containers.updated_by_call(Table(), rest, 0))
        elif positional or name in keywords:
            slots[name] = _trusted(
                machine, positional.pop(0) if positional else keywords.pop(name).value, Trust.PASSED
            )
        else:
            default = function.defaults.get(name, UNKNOWN)
            slots[name] = (
                assumed(machine, default) if call.is_open else _trusted(machine, default, Trust.PASSED)
            )


def assumed(machine: Machine, default: Value) -> Value:
    """A default that an unseen caller may override. Only a string is kept, as a lead to the model."""
    return _trusted(machine, default, Trust.ASSUMED) if isinstance(default, String) else UNKNOWN


def _trusted(machine: Machine, value: Value, trust: Trust) -> Value:
    if not isinstance(value, String) or value.trust >= trust:
        return value
    return trusted(machine.store, value, trust)
