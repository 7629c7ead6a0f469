"""Picks the calls that are worth following, and forgets what the others may have changed.

A short file is followed in full. In a long one, most of the code has nothing to do with models.
"""

import posixpath
from collections.abc import Iterator

from tree_sitter import Node

from lsp_server.callers.python.array_values import Array
from lsp_server.callers.python.interpreter import escapes, names, provenance
from lsp_server.callers.python.library.call import Invocation
from lsp_server.callers.python.machine import Frame, Machine
from lsp_server.callers.python.model_values import Session, String
from lsp_server.callers.python.parsing.outlines import Outline
from lsp_server.callers.python.parsing.tree import Place, field
from lsp_server.callers.python.survey import WRITES_A_MODEL, may_write_model, names_a_model, outline_of
from lsp_server.callers.python.values import (
    ABOUT_MODEL,
    UNKNOWN,
    Class,
    Dict,
    Function,
    Instance,
    List,
    Method,
    Scope,
    Value,
    function_in,
    items_of,
    present,
    unknown_from,
)

_MOST_STEPS_OF_FUNCTION = 2500
"""Over all its calls. Calls that double at every level would otherwise never end."""
_MOST_STEPS_OF_FEEDER = 4 * _MOST_STEPS_OF_FUNCTION
_MOST_FUTILE_STEPS = 60
_MOST_SHORT_CHARACTERS = 300
_MOST_DEPTH = 2
_READS_A_MODEL = ("get_inputs", "get_outputs", "get_modelmeta")
_NEEDS_FOLLOWING = ("return", "yield", "import", "def", "global", "nonlocal")
_ARRAY_WORDS = frozenset({"np", "numpy", "cv2", "torch", "Image", "astype", "reshape", "transpose"})
_PATH_WORDS = frozenset({"json", "yaml", "tomllib", "toml", "tomli", "resources", "files", "__file__"})


def can_enter(machine: Machine, function: Function) -> bool:
    node, budget = function.place.node, machine.budget
    if node in machine.active or not budget.has_room_for_call:
        return False
    if not budget.is_tight:
        return True
    if machine.futile.get(node) == machine.linker.link_count:
        return False
    spent = machine.steps_spent[node]
    is_short = node.end_byte - node.start_byte < _MOST_SHORT_CHARACTERS
    if spent <= _MOST_STEPS_OF_FUNCTION and (is_short or names_a_model(function)):
        return True
    # The last pass of a loop speaks for all, so it must get as far as the first did.
    if node in machine.fruitful and spent <= _MOST_STEPS_OF_FEEDER:
        return True
    outline, caller = outline_of(function), machine.frame.function
    is_of_use = bool(outline.model_files) or not outline.words.isdisjoint(_ARRAY_WORDS | _PATH_WORDS)
    # What a script calls, or a function that uses a model, may give the model's path or its feed.
    if is_of_use and (names_a_model(caller) if caller else machine.frame.source is machine.source):
        return spent <= _MOST_STEPS_OF_FEEDER
    if spent > _MOST_STEPS_OF_FUNCTION:
        return False
    if budget.is_idle and machine.active:
        return False
    return bool(is_of_use and machine.linker.link_count) or machine.survey.leads_to_model(function)


def takes_flags(function: Function, call: Invocation) -> bool:
    """Such a call is followed however long the file is, since it may keep a flag or give one back."""
    machine, node = call.machine, function.place.node
    is_affordable = machine.budget.has_room_for_call and machine.steps_spent[node] <= _MOST_STEPS_OF_FUNCTION
    has_flags = (escapes.flags_in(machine, value) is not UNKNOWN for value in call.values())
    return is_affordable and node not in machine.active and any(has_flags)


def note_cost(machine: Machine, function: Function, started: int, result: Value) -> None:
    """A call is futile when it took long, came near no model, and gave nothing that one could be fed.

    What it gives does not count when a long search has found no model to feed.
    """
    node, budget = function.place.node, machine.budget
    machine.steps_spent[node] += budget.steps - started
    if budget.last_contact >= started:
        machine.fruitful.add(node)
        machine.futile.pop(node, None)
    if budget.steps - started <= _MOST_FUTILE_STEPS or budget.last_contact >= started:
        return
    results = () if budget.is_idle and not machine.linker.link_count else items_of(result) or (result,)
    if not any(isinstance(present(item), Array | Session | Dict) for item in results):
        machine.futile[node] = machine.linker.link_count


def pass_over(function: Function, call: Invocation) -> Value:
    machine, values = call.machine, [*call.values(), *function.defaults.values()]
    machine.pass_over(function.place, "the function is recursive, or takes too many steps to follow")
    outline = _forget_effects(machine, function, values)
    for value in values:
        if callback := function_in(value):
            _forget_effects(machine, callback, [value.receiver] if isinstance(value, Method) else [])
    return unknown_from(*values) if outline.words.isdisjoint(_READS_A_MODEL) else ABOUT_MODEL


def passes_over_loop(machine: Machine, loop: Node) -> bool:
    """Far from any model, a loop is treated like the call of a function that is not worth following."""
    if not machine.budget.is_idle:
        return False
    frame = machine.frame
    stand_in = Function(
        "", machine.place(loop), (), frame.scope, {}, owner=frame.function.owner if frame.function else None
    )
    if not outline_of(stand_in).words.isdisjoint(_NEEDS_FOLLOWING) or names_a_model(stand_in):
        return False
    if machine.linker.link_count and machine.survey.leads_to_model(stand_in):
        return False
    machine.pass_over(stand_in.place, "the loop takes too many steps to follow")
    _forget_effects(machine, stand_in, [])
    for name in sorted(outline_of(stand_in).bound - {"self", "cls"}):
        # The name may well keep its object, which later code then changes unseen.
        escapes.escape(machine, names.look_up(machine, name))
        names.bind(machine, name, UNKNOWN)
    return True


def _forget_effects(machine: Machine, function: Function, arguments: list[Value]) -> Outline:
    reach = machine.survey.reach_of(function)
    outline = reach or outline_of(function)
    if may_write_model(outline):
        machine.trace.written |= outline.model_files
    for value in arguments:
        _forget(machine, value, outline)
        if reach is None or not isinstance(present(value), Instance):
            _escape_bar_models(machine, value, function)
        if isinstance(value, Instance) and "setattr" in outline.called:
            value.handed_over = {}
    scope: Scope | None = function.closure
    while scope:
        _forget(machine, scope, outline)
        scope = scope.parent
    return outline


def _escape_bar_models(machine: Machine, value: Value, method: Function) -> None:
    """However far a method reaches, it leaves its object the models that only `__init__` assigns."""
    if not isinstance(value, Instance) or not value.of_class or not method.owner:
        escapes.escape(machine, value)
        return
    kept = {name: each for name, each in value.slots.items() if escapes.holds_a_session(each)}
    for member in (method, *value.of_class.members()) if kept else ():
        if isinstance(member, Function) and (member is method or member.name != "__init__"):
            outline = outline_of(member)
            is_bounded = outline.words.isdisjoint(("setattr", "__dict__"))
            kept = {name: each for name, each in kept.items() if is_bounded and name not in outline.assigned}
    escapes.escape(machine, value)
    for name, model in kept.items():
        machine.store.write(value, name, model)


def wait_for_consumer(machine: Machine, generator: Function) -> None:
    """While a generator waits, its consumer may change what both can see, or never come back."""
    frame, loops = machine.frame, [*_consuming_loops(machine.frame)]
    bodies = [Function("", body, (), frame.scope, {}) for body in loops]
    reaches = [machine.survey.reach_of(body) or outline_of(body) for body in bodies]
    assigned = frozenset[str]().union(*(reach.assigned for reach in reaches))
    bound = frozenset[str]().union(*(outline_of(body).bound for body in bodies))
    words = outline_of(generator).words
    if loops:
        words |= (machine.survey.reach_of(generator) or Outline()).words & (assigned | bound)
    outline = Outline(frozenset(word for word in words if not WRITES_A_MODEL.search(word)), assigned)
    _forget(machine, generator.closure, outline._replace(assigned=assigned | bound))
    _forget(machine, frame.receiver, outline)
    for value, place in frame.call.positional if frame.call and loops else ():
        if isinstance(value, Instance) or any(place.code in outline_of(body).filled for body in bodies):
            _forget(machine, value, outline)
    if any(not outline_of(body).words.isdisjoint(("break", "return")) for body in bodies):
        machine.route = provenance.supposing(machine.route, "if the generator is run past its first item")


def _consuming_loops(frame: Frame | None) -> Iterator[Place]:
    """The bodies that run between the steps of a generator, and of those that pass its items on."""
    while frame and frame.call and frame.function and frame.function.is_generator:
        source, node = frame.call.place
        while node.parent and node.type in ("call", "argument_list"):
            node = node.parent
        if node.type == "for_statement":
            yield Place(source, field(node, "body"))
        frame = frame.caller


def _forget(machine: Machine, value: Value, outline: Outline, depth: int = 0) -> None:
    """Forgets as much of a value as code with this outline could change."""
    match present(value):
        case List() | Dict():
            escapes.escape(machine, value)
        case String(text=text) if may_write_model(outline):
            machine.trace.written.add(posixpath.basename(text))
        case Array() as array if "shape" in outline.assigned or "thumbnail" in outline.words:
            machine.reshaped[id(array)] = array
        case Class(scope=scope):
            _forget(machine, scope, outline, depth)
        case Instance() | Scope() as cell if depth <= _MOST_DEPTH:
            slots = escapes.attributes_of(cell) if isinstance(cell, Instance) else cell.slots
            for name in sorted(slots.keys() & outline.words):
                if isinstance(cell, Scope):
                    cell.note_read(name)
                _forget(machine, slots[name], outline, depth + 1)
                if name in outline.assigned and not isinstance(slots[name], Function):
                    machine.store.write(cell, name, escapes.flags_in(machine, slots[name]))
