"""Defines and runs the functions of the user's code."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from lsp_server.source.events import Context
from lsp_server.source.interpreter import escapes
from lsp_server.source.library import containers
from lsp_server.source.library.call import Call
from lsp_server.source.machine import Exits, Frame, Machine
from lsp_server.source.parsing.tree import field, parts
from lsp_server.source.values import NONE, UNKNOWN, Function, Row, Scope, String, Table, Trust, Value

TRANSPARENT_DECORATORS = frozenset(
    {"staticmethod", "classmethod", "property", "cached_property", "lru_cache", "cache", "override", "final"}
    | {"no_grad", "inference_mode", "cache_resource", "cache_data", "wraps", "dataclass"}
)
_MOST_CALLS = 150
"""Of one function. Calls that double at every level would otherwise never end."""
_YIELD = re.compile(r"yield\b")


def _parameters(machine: Machine, definition: Node) -> Iterator[tuple[str, Node | None]]:
    """Each name with its stars, and its default."""
    listed = definition.child_by_field_name("parameters")
    for node in parts(listed) if listed else ():
        if node.type != "positional_separator":
            is_plain = node.type in ("identifier", "keyword_separator") or node.type.endswith("splat_pattern")
            yield (
                machine.code(node if is_plain or not parts(node) else parts(node)[0]),
                node.child_by_field_name("value"),
            )


def define(machine: Machine, node: Node, decorators: frozenset[str] = frozenset()) -> Function:
    scope = machine.frame.scope
    written = list(_parameters(machine, node))
    parameters = tuple((text.lstrip("* "), text.count("*")) for text, _ in written)
    defaults = {text: machine.evaluate(default) for text, default in written if default}
    name = "" if node.type == "lambda" else machine.code(field(node, "name"))
    is_generator = _YIELD.search(machine.frame.source.text.content, node.start_byte, node.end_byte)
    is_opaque = bool(is_generator or decorators - TRANSPARENT_DECORATORS)
    closure = scope.parent if scope.is_class and scope.parent else scope
    function = Function(name, machine.place(node), parameters, closure, defaults, decorators, is_opaque)
    if machine.frame.source is machine.trace.source and name:
        machine.functions[node] = function
    return function


def can_enter(machine: Machine, function: Function) -> bool:
    node = function.place.node
    if machine.budget.is_idle and (
        len(machine.active) > 2 or machine.frame.source is not machine.trace.source
    ):
        return False
    return (
        node not in machine.active
        and machine.budget.has_room_for_call
        and machine.call_counts[node] < _MOST_CALLS
    )


def call_function(function: Function, call: Call) -> Value:
    machine = call.machine
    if len(machine.active) < 2 and machine.frame.source is machine.trace.source:
        machine.budget.renew()
    if can_enter(machine, function) and not function.is_opaque:
        machine.entered.add(function.place.node)
        return run_body(function, call)
    # A wrapper most likely passes its arguments on, but only its effects are safe to take from that.
    if can_enter(machine, function):
        run_perhaps(function, replace(call, is_open=True))
    for value in call.rest(1 if function.owner and can_enter(machine, function) else 0):
        escapes.escape(machine, value)
    for argument in call.keywords.values():
        escapes.escape(machine, argument.value)
    return UNKNOWN


def run_perhaps(function: Function, call: Call, is_muted: bool = True) -> None:
    """Follows a call that may or may not happen."""

    def run() -> bool:
        with call.machine.muted(is_muted):
            run_body(function, call)
        return True

    call.machine.fork([run, lambda: True])


def run_body(function: Function, call: Call) -> Value:
    machine, (source, node) = call.machine, function.place
    machine.call_counts[node] += 1
    returns = Exits(machine.store.now())
    frame = Frame(source, Scope(machine.store.clock, function.closure), function, call[0], returns)
    calls, guards, is_supposed = machine.context
    was_muted = machine.is_muted
    machine.active.append(node)
    with machine.inside(frame, Context((*calls, call.place), guards, is_supposed)):
        _bind_arguments(function, call)
        body = field(node, "body")
        if node.type == "lambda":
            machine.leave(returns, machine.evaluate(body))
        elif machine.execute(parts(body)):
            machine.leave(returns, NONE)
        is_about_model = machine.is_muted and not was_muted
    machine.active.pop()
    machine.store.merge(returns.since, returns.worlds)
    # A method that does nothing is there to be overridden.
    if function.owner and returns.values == [NONE]:
        return UNKNOWN
    return machine.store.join_all(returns.values, is_about_model)


def _bind_arguments(function: Function, call: Call) -> None:
    machine, slots = call.machine, call.machine.frame.scope.slots
    positional, keywords = call.rest(), dict(call.keywords)
    for name, stars in function.parameters:
        if stars == 1:
            slots[name], positional = Row() if call.is_open else Row(tuple(positional)), []
        elif stars == 2:
            rest = Call(machine, call.place, [], keywords, call.is_open)
            slots[name] = machine.store.new_dict(containers.updated_by_call(Table(), rest, 0))
        elif positional or name in keywords:
            slots[name] = _trusted(
                positional.pop(0) if positional else keywords.pop(name).value, Trust.PASSED
            )
        else:
            default = function.defaults.get(name, UNKNOWN)
            slots[name] = assumed(default) if call.is_open else _trusted(default, Trust.PASSED)


def assumed(default: Value) -> Value:
    """A default that an unseen caller may override. Only a string is kept, as a lead to the model."""
    return _trusted(default, Trust.ASSUMED) if isinstance(default, String) else UNKNOWN


def _trusted(value: Value, trust: Trust) -> Value:
    return replace(value, trust=trust) if isinstance(value, String) and value.trust < trust else value
