"""Calls of functions, methods and components, and the making of classes and their instances."""

from collections.abc import Iterator
from functools import partial

from tree_sitter import Node

from lsp_server.callers.call_sites import Load, Visit
from lsp_server.callers.javascript import library, loading, properties, runtime, values
from lsp_server.callers.javascript.expectations import before_fallback
from lsp_server.callers.javascript.machine import Arguments, Machine
from lsp_server.callers.javascript.parsing import FUNCTIONS, Place, has_keyword, parts, unwrapped
from lsp_server.callers.javascript.values import (
    UNDEFINED,
    UNKNOWN,
    Closure,
    Entry,
    Library,
    Reference,
    String,
    Table,
    Value,
)

_MOST_NESTED_CALLS = 12
_MOST_IDLE_CALLS = 4
_SHORT_FUNCTION = 300
_LONGEST_HELPER = 2000
"""In characters, for a function in a file that has no sessions."""
_OF_MODELS = (values.Session, values.Tensor, values.ModelFile, values.Undefined)


def arguments_of(machine: Machine, call: Node, listed: Node | None) -> Arguments:
    found: list[Value] = []
    places: list[Place | None] = []
    rest: Value = UNDEFINED
    for node in parts(listed):
        is_spread = node.type == "spread_element"
        value = machine.evaluate(next(iter(parts(node)), None) if is_spread else node)
        items = machine.row(value).items if is_spread else (value,)
        if items is None or rest is UNKNOWN:
            rest = UNKNOWN
            machine.release([value], may_change=not is_spread)
        else:
            found += items
            places += [None if is_spread else machine.place(node)] * len(items)
    return Arguments(machine.place(call), found, places, rest)


def call_expression(machine: Machine, node: Node) -> Value:
    callee = unwrapped(node.child_by_field_name("function") or node)
    listed = node.child_by_field_name("arguments")
    if callee.type == "import":
        return values.Promise(
            library.require(machine, arguments_of(machine, node, listed)), machine.place(node)
        )
    if callee.type == "super":
        arguments, base = arguments_of(machine, node, listed), properties.variable(machine, "super")
        _initialize(machine, base, this_of(machine, node), arguments)
        return UNKNOWN
    if callee.type not in ("member_expression", "subscript_expression"):
        function = machine.evaluate(callee if callee != node else None)
        arguments = arguments_of(machine, node, listed)
        return loading.or_guess(machine.call(function, arguments), arguments)
    records, start = machine.round.records, len(machine.round.records)
    owner, key, place = properties.target_of(machine, callee)
    arguments = arguments_of(machine, node, listed)
    if not callee.child_by_field_name("optional_chain"):
        runtime.use(machine, owner)
    if machine.source[callee].startswith("super."):
        method = machine.store.read((owner, values.text_of(key)))
        return machine.call(method, arguments, this_of(machine, node))
    count = len(records)
    result = _call_method(machine, owner, key, place, arguments)
    if key == String("catch"):
        records[start:count] = before_fallback(records[start:count], records[count:])
    return loading.or_guess(result, arguments)


def _call_method(machine: Machine, owner: Value, key: Value, place: Place, arguments: Arguments) -> Value:
    name = values.text_of(key)
    if name == "run" and (session := runtime.session_behind(machine, owner, arguments)):
        return runtime.run(machine, session, place, arguments)
    if (result := library.call_method(machine, owner, name, arguments)) is not None:
        return result
    method = properties.read(machine, owner, key, place)
    runtime.use(machine, method)
    if UNKNOWN in values.options(method) and name not in library.HARMLESS_METHODS:
        machine.release(arguments.values)
    return UNKNOWN if method == UNKNOWN else machine.call(method, arguments, owner)


def call(machine: Machine, callee: Value, arguments: Arguments, this: Value | None) -> Value:
    found = values.present(callee) or [UNKNOWN]
    if len(found) == 1:
        return _call(machine, found[0], arguments, this)
    ways = (partial(_call, machine, each, arguments, this) for each in found)
    return machine.either(arguments.call.node, *ways)


def _call(machine: Machine, callee: Value, arguments: Arguments, this: Value | None) -> Value:
    match callee:
        case Closure(place) if place.node.type in FUNCTIONS and _is_followed(machine, callee, arguments):
            return invoke(machine, callee, arguments, this)
        case values.Setter(cell):
            value = arguments.at(0)
            if isinstance(value, Closure):
                value = machine.call(value, Arguments(arguments.call, [machine.store.read(cell)]))
            machine.store.write_late(cell, value)
            return UNDEFINED
        case Library():
            return library.call_function(machine, callee, arguments)
    machine.release([callee, *arguments.values])
    if isinstance(callee, Closure):
        for value in arguments.values:
            library.scramble(machine, value)
        # No handler of such a file is run, which would tell what the method does to its object.
        machine.release([this] if this and not machine.is_active(callee.place.source) else ())
    return UNKNOWN


def _is_followed(machine: Machine, closure: Closure, arguments: Arguments) -> bool:
    source, node = closure.place
    if len(machine.stack) > _MOST_NESTED_CALLS or node in machine.stack or has_keyword(node, "*"):
        return False
    length = node.end_byte - node.start_byte
    idle_calls = machine.round.idle_calls[node]
    if length <= _SHORT_FUNCTION or (idle_calls < _MOST_IDLE_CALLS and machine.is_active(source)):
        return True
    if idle_calls < _MOST_IDLE_CALLS and length <= _LONGEST_HELPER:
        return True
    return idle_calls < 2 * _MOST_IDLE_CALLS and _has_to_do_with_models(machine, *arguments.values)


def _has_to_do_with_models(machine: Machine, *given: Value, depth: int = 3) -> bool:
    for value in (option for each in given for option in values.options(values.awaited(each))):
        machine.spend()
        content = machine.content(value)
        inner = [entry.value for entry in content.entries.values()] if isinstance(content, Table) else []
        inner = [content.element] if isinstance(content, values.ItemRow) else inner
        if isinstance(value, _OF_MODELS) or (
            depth and _has_to_do_with_models(machine, *inner, depth=depth - 1)
        ):
            return True
    return False


def invoke(machine: Machine, closure: Closure, arguments: Arguments, this: Value | None = None) -> Value:
    node, route, count = closure.place.node, machine.frame.route, len(machine.round.records)
    context = machine.context(machine.frame.context, arguments.call.node.id, node.id)
    scope = machine.scope(context, closure.place, closure.scope)
    machine.round.called.add(node)
    machine.stack.append(node)
    with machine.inside(scope, context, route.through(arguments.call.location)) as frame:
        if node.type != "arrow_function":
            machine.declare("this", closure.this or this or UNKNOWN)
        body = node.child_by_field_name("body")
        machine.hoist_vars(body or node)
        _bind_parameters(machine, node, arguments)
        if body and body.type != "statement_block":
            frame.result = machine.evaluate(body)
        else:
            is_reached = machine.execute(body)
            frame.result = values.join(frame.result, UNDEFINED if is_reached else values.NEVER)
            frame.end.merge(is_reached)
    machine.stack.pop()
    if closure.place.source.expects_failure(node):
        machine.excuse(count)
    result = UNKNOWN if frame.result is values.NEVER or has_keyword(node, "*") else frame.result
    is_idle = not any(isinstance(each, Visit | Load) for each in machine.round.records[count:])
    machine.round.idle_calls[node] += is_idle and not values.only(values.awaited(result), values.Session)
    return values.Promise(values.awaited(result), arguments.call) if has_keyword(node, "async") else result


def _bind_parameters(machine: Machine, function: Node, arguments: Arguments) -> None:
    single = function.child_by_field_name("parameter")
    parameters = [single] if single else parts(function.child_by_field_name("parameters"))
    for at, parameter in enumerate(
        each for each in parameters if not machine.source[each].startswith("this:")
    ):
        pattern, value = parameter.child_by_field_name("pattern") or parameter, arguments.at(at)
        if pattern.type == "rest_pattern":
            row = values.row_of(arguments.values[at:]) if arguments.rest is UNDEFINED else values.ANY_ROW
            value = machine.new(pattern, row)
        value = properties.or_default(machine, value, parameter.child_by_field_name("value"))
        properties.assign(machine, pattern, value, machine.declare)
        if has_keyword(parameter, "accessibility_modifier", "readonly"):
            properties.write(
                machine, this_of(machine, function), String(machine.source[pattern]), Entry(value)
            )


def this_of(machine: Machine, _node: Node) -> Value:
    cell = machine.cell_of("this")
    value = machine.store.read(cell) if cell[0] else UNKNOWN
    # The functions of a file whose object we do not know, as those of a prototype, mostly share one.
    return Reference((machine.source, "this")) if value == UNKNOWN else value


def render(machine: Machine, component: Value, arguments: Arguments) -> None:
    """Calls a component of JSX if it may have to do with models. A context's provider stores its value."""
    if isinstance(component, values.Setter):
        value = properties.read(machine, arguments.at(0), String("value"), arguments.call)
        machine.store.write_late(component.cell, value)
    elif isinstance(component, Closure) and (
        machine.is_active(component.place.source) or _has_to_do_with_models(machine, *arguments.values)
    ):
        if component.place.node.type in FUNCTIONS:
            machine.call(component, arguments)
        else:
            construct(machine, component, arguments)
    else:
        machine.release(arguments.values, may_change=False)


def define_class(machine: Machine, node: Node) -> Value:
    made = machine.closure(node)
    statics = properties.statics_of(made)
    machine.store.create(statics.cell, Table(is_open=has_keyword(node, "class_heritage")))
    if name := node.child_by_field_name("name"):
        machine.declare(machine.source[name], made)
    _add_members(machine, made, made, is_static=True)
    return made


def new_expression(machine: Machine, node: Node) -> Value:
    callee = machine.evaluate(node.child_by_field_name("constructor"))
    arguments = arguments_of(machine, node, node.child_by_field_name("arguments"))
    return values.for_each(callee, lambda each: construct(machine, each, arguments))


def construct(machine: Machine, callee: Value, arguments: Arguments) -> Value:
    if isinstance(callee, Library):
        return library.call_function(machine, callee, arguments)
    this = machine.new(arguments.call.node, Table(), callee)
    _initialize(machine, callee, this, arguments)
    return this if isinstance(callee, Closure) and callee.place.node.type not in FUNCTIONS else UNKNOWN


def _initialize(machine: Machine, callee: Value, this: Value, arguments: Arguments) -> None:
    if (
        not isinstance(callee, Closure)
        or callee.place.node.type in FUNCTIONS
        or callee.place.node in machine.stack
    ):
        machine.release([callee, *arguments.values], may_change=False)
        return
    node = callee.place.node
    machine.round.called.add(node)
    machine.stack.append(node)
    context = machine.context(machine.frame.context, arguments.call.node.id, node.id)
    with machine.inside(machine.scope(context, callee.place, callee.scope), context, machine.frame.route):
        base = next((machine.evaluate(each) for each in _heritage(node)), None)
        machine.declare("super", base or UNKNOWN)
        constructor = _add_members(machine, callee, this)
        if base and not isinstance(base, Closure) and isinstance(this, Reference):
            machine.store.write(this.cell, Table({"props": Entry(arguments.at(0))}, is_open=True))
        if constructor:
            invoke(machine, constructor, arguments, this)
        elif base:
            _initialize(machine, base, this, arguments)
    machine.stack.pop()


def _heritage(node: Node) -> Iterator[Node]:
    for clause in (part for each in parts(node) if each.type == "class_heritage" for part in parts(each)):
        if clause.type != "implements_clause":
            yield clause.child_by_field_name("value") or clause


def _add_members(machine: Machine, owner: Closure, this: Value, is_static: bool = False) -> Closure | None:
    """Returns the constructor. A subclass comes first, so what the object has already is overriding."""
    frame, constructor = machine.frame, None
    outer, frame.scope = frame.scope, machine.scope(frame.context, owner.place, frame.scope)
    machine.declare("this", this)
    own = machine.store.cells.get(this.cell) if isinstance(this, Reference) else None
    for member in parts(owner.place.node.child_by_field_name("body")):
        name = member.child_by_field_name("name") or member.child_by_field_name("property")
        if is_static and member.type == "class_static_block":
            machine.execute(member.child_by_field_name("body"))
        if name is None or has_keyword(member, "static") != is_static or member.type.endswith("signature"):
            continue
        key, code = properties.key_of(machine, name), member.child_by_field_name("value")
        if member.type in FUNCTIONS:
            value: Value = machine.closure(member, this)
            # This is where `super.name()` looks.
            machine.store.create((owner, values.text_of(key)), value)
        else:
            value = machine.evaluate(code) if code else UNDEFINED
            # A framework sets such a field.
            value = values.join(value, UNKNOWN) if has_keyword(member, "decorator") else value
        if values.text_of(key) == "constructor" and isinstance(value, Closure):
            constructor = value
        elif not (isinstance(own, Table) and values.text_of(key) in own.entries) and not has_keyword(
            member, "set"
        ):
            properties.write(machine, this, key, Entry(value))
    frame.scope = outer
    return constructor
