"""Classes, their instances, and attributes."""

from typing import TypeGuard

from tree_sitter import Node

from lsp_server.base.records import new_tuple
from lsp_server.callers.python.array_values import Array
from lsp_server.callers.python.interpreter import (
    alternatives,
    decorators,
    escapes,
    frameworks,
    functions,
    names,
    sharing,
    validation,
)
from lsp_server.callers.python.library import dispatch, loading, sessions
from lsp_server.callers.python.library.call import Invocation
from lsp_server.callers.python.library.fields import FACTORY
from lsp_server.callers.python.library.settings_files import DottedDict
from lsp_server.callers.python.library_objects import LibraryObject
from lsp_server.callers.python.machine import Frame, Machine
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.parsing.tree import Place, field, parts
from lsp_server.callers.python.survey import outline_of
from lsp_server.callers.python.values import (
    FLOAT,
    NONE,
    UNKNOWN,
    Argument,
    Class,
    Dict,
    External,
    Function,
    Imported,
    Instance,
    List,
    Loaded,
    Method,
    Number,
    Parent,
    Plain,
    Scope,
    Value,
    flag,
    present,
    unknown_from,
    usual_of,
)

_PROPERTIES = frozenset({"property", "cached_property"})
SESSION = "<session>"
"""The slot in which an object that derives from `InferenceSession` keeps what it is."""
NEW = "builtins.object.__new__"
_AFTER_FIELDS = ("__post_init__", "__attrs_post_init__", "model_post_init")
_IMPLICIT = frozenset(
    f"__{name}__" for name in ("exit", "iter", "next", "getitem", "setitem", "delitem", "iadd", "ior")
)
_VALIDATES = ("model_validate", "parse_obj")
_MOST_ANCESTORS = 32
_CONSTANTS: dict[str, Value] = {
    "numpy.newaxis": NONE,
    "numpy.pi": FLOAT,
    "math.pi": FLOAT,
    "os.sep": String("/"),
    "os.path.sep": String("/"),
    "os.pardir": String(".."),
}


def define_class(machine: Machine, node: Node, decorated_by: list[Node]) -> Class:
    listed = node.child_by_field_name("superclasses")
    parents = [machine.evaluate(base) for base in parts(listed)] if listed else []
    lineage = [kin for parent in parents if isinstance(parent, Class) for kin in parent.lineage]
    # An ancestor that several parents share comes after all of them.
    bases = tuple(reversed(dict.fromkeys(reversed(lineage))))[:_MOST_ANCESTORS]
    outer, statements = machine.frame.scope, parts(field(node, "body"))
    scope = Scope(machine.store.clock, outer.parent if outer.is_class else outer, is_class=True)
    with machine.inside(Frame(machine.frame.source, scope)):
        machine.execute(statements)
    fields = (bases[0].fields if bases else {}) | _annotated_names(machine, statements)
    foreign = frozenset(parent.name for parent in parents if isinstance(parent, External))
    foreign, name = foreign.union(*(base.foreign for base in bases)), machine.place(field(node, "name"))
    defined = Class(name.code, scope, bases, fields, foreign, name)
    keywords = [base for base in parts(listed) if base.type == "keyword_argument"] if listed else []
    defined.is_single = any(base.is_single for base in bases) or any(
        decorators.may_keep_one_object(machine, parts(each)[-1]) for each in (*keywords, *decorated_by)
    )
    if name.source is machine.source:
        machine.classes[node] = defined
    for base in bases:
        base.heirs.append(defined)
    for member in scope.slots.values():
        if isinstance(member, Function) and member.owner is None:
            member.owner = defined
            machine.survey.add(defined.name, member)
    for member in defined.members():
        if isinstance(member, Function) and member.name in _IMPLICIT:
            outline = outline_of(member)
            defined.unsettled |= outline.words if "self" in outline.filled else outline.assigned
    return defined


def _annotated_names(machine: Machine, statements: list[Node]) -> dict[str, Place]:
    firsts = (
        statement.named_child(0) for statement in statements if statement.type == "expression_statement"
    )
    assignments = (node for node in firsts if node and node.type == "assignment" and not node.has_error)
    return {
        machine.code(field(node, "left")): machine.place(field(node, "type"))
        for node in assignments
        if _is_argument(machine, node)
    }


def _is_argument(machine: Machine, assignment: Node) -> bool:
    hint, default = assignment.child_by_field_name("type"), assignment.child_by_field_name("right")
    listed = default.child_by_field_name("arguments") if default else None
    options = {"".join(machine.code(each).split()) for each in parts(listed)} if listed else set()
    return hint is not None and "ClassVar" not in machine.code(hint) and "init=False" not in options


def member(of_class: Class | None, name: str, after: Class | None = None) -> Value | None:
    lineage = of_class.lineage if of_class else ()
    if after:
        lineage = lineage[lineage.index(after) + 1 :] if after in lineage else after.bases
    for kin in lineage:
        if name in kin.scope.slots:
            return kin.scope.slots[name]
    return None


def instantiate(of_class: Class, call: Invocation) -> Value:
    maker = member(of_class, "__new__")
    made = (
        functions.call_function(maker, call.with_receiver(of_class)) if isinstance(maker, Function) else None
    )
    if isinstance(instance := made and present(made), Instance) and instance.of_class:
        if of_class in instance.of_class.lineage:
            _initialize(instance, instance.of_class, call)
        return instance
    instance = blank(call.machine, of_class)
    if made:
        # What we could not follow may have set the object up, or have kept it from an earlier call.
        escapes.forget_attributes(call.machine, instance)
    _initialize(instance, of_class, call)
    return sharing.single(of_class, call, instance) if made or of_class.is_single else instance


def blank(machine: Machine, of_class: Class) -> Instance:
    instance = Instance(machine.store.clock)
    instance.of_class = of_class
    of_class.instances.append(instance)
    return instance


def _initialize(instance: Instance, of_class: Class, call: Invocation) -> None:
    initializer = member(of_class, "__init__")
    if initializer is None and _is_session(of_class):
        call.machine.call(Method(instance, "__init__"), call)
    elif not isinstance(initializer, Function):
        _fill_fields(instance, of_class, call)
        hooks = (member(of_class, name) for name in _AFTER_FIELDS)
        initializer, call = next(filter(None, hooks), None), Invocation(call.machine, call.place)
    if isinstance(initializer, Function):
        functions.call_function(initializer, call.with_receiver(instance))


def _is_session(of_class: Class | None) -> bool:
    return of_class is not None and not of_class.foreign.isdisjoint(loading.SESSION_CLASSES)


def _fill_fields(instance: Instance, of_class: Class, call: Invocation) -> None:
    """A class with annotated names and no `__init__` takes them as arguments, if it takes any."""
    if not of_class.fields:
        for value in call.values():
            escapes.escape(call.machine, value)
    machine, may_be_replaced = call.machine, bool(of_class.fields) and validation.is_validated(of_class)
    is_settings = any(name.endswith(".BaseSettings") for name in of_class.foreign)
    is_open = call.is_open or (bool(call.keywords) and validation.may_rename_fields(of_class))
    for index, name in enumerate(of_class.fields):
        if index < len(call.positional) or name in call.keywords:
            value = call.get(index, name) or UNKNOWN
            if may_be_replaced:
                value = functions.assumed(machine, value)
            elif validation.is_pydantic(of_class):
                value = validation.converted(of_class, name, value, call)
        else:
            value = _default(call, member(of_class, name))
            value = validation.setting(of_class, name, value, call) if is_settings else value
            value = functions.assumed(machine, value) if is_open or may_be_replaced else value
        instance.slots[name] = value


def _default(call: Invocation, declared: Value | None) -> Value:
    if _is_factory(declared):
        return call.machine.call(declared.state, Invocation(call.machine, call.place))
    return declared or UNKNOWN


def _is_factory(value: Value | None) -> TypeGuard[LibraryObject]:
    return isinstance(value, LibraryObject) and value.of_class is FACTORY


def attribute(machine: Machine, place: Place, receiver: Value, name: str) -> Value:
    """`place` is that of the receiver."""
    if isinstance(receiver, Instance):
        return _attribute_of_instance(machine, place, receiver, name)
    if shared := frameworks.kept(machine, place.node, receiver, name):
        return shared
    match receiver:
        case External():
            if name == "__name__" and receiver.name.startswith("builtins."):
                return String(receiver.name.partition(".")[2])
            full = f"{receiver.name}.{name}"
            known = dispatch.constant(machine, place, full) or _CONSTANTS.get(full)
            return known or new_tuple(External, (full,))
        case Plain():
            return unknown_from(receiver)
        case Array() if name in ("shape", "size", "ndim", "dtype"):
            machine.store.choices.note_measured(receiver)
        case Imported(path=path):
            return names.resolved(machine, Imported(path, name))
        case Class() if (
            name in _VALIDATES and validation.is_pydantic(receiver) and not member(receiver, name)
        ):
            return Method(receiver, "model_validate")
        case Class():
            return _bound(machine, place, receiver, member(receiver, name))
        case Parent(receiver=instance, after=after):
            of_class = instance.of_class if isinstance(instance, Instance) else after
            found = member(of_class, name, after)
            if found is None and name == "__new__":
                return External(NEW)
            if found is None and isinstance(instance, Instance) and _is_session(of_class):
                return _inherited(machine, place, instance, name)
            return _bound(machine, place, instance, found)
    return alternatives.across(machine, lambda each: dispatch.attribute(machine, place, each, name), receiver)


def attribute_or(machine: Machine, place: Place, receiver: Value, name: str, default: Value) -> Value:
    """`getattr` with a default. An attribute that we know may have been set on some paths only."""
    if isinstance(receiver, DottedDict):
        is_absent = receiver.table.is_exact and name not in receiver.table.entries
    elif isinstance(receiver, Instance) and not receiver.is_lost:
        is_absent = name not in receiver.slots and (not receiver.of_class or bool(receiver.of_class.fields))
        is_absent = is_absent and member(receiver.of_class, name) is None
    elif isinstance(receiver, Class | Imported):
        is_absent = False
    else:
        return unknown_from(receiver, default)
    if is_absent:
        # Settings may leave out a flag that is off.
        return flag(False) if default == Number(bool, False) else UNKNOWN
    found = attribute(machine, place, receiver, name)
    # The default matters to tests of the result. A path or an array is judged as it is where it exists.
    is_tested = usual_of(found) is None and (default is NONE or isinstance(found, Number))
    return machine.store.join(found, default) if is_tested else found


def _attribute_of_instance(machine: Machine, place: Place, instance: Instance, name: str) -> Value:
    if name == "__dict__":
        instance.is_lost = True
    if name == "__class__" and instance.of_class:
        return instance.of_class
    found = member(instance.of_class, name)
    if found is None and name in sessions.METHOD_NAMES and _is_session(instance.of_class):
        return instance.slots.get(name) or _inherited(machine, place, instance, name)
    if found is None and name in ("dict", "model_dump") and validation.is_pydantic(instance.of_class):
        return Method(instance, "model_dump")
    if instance.is_lost and not isinstance(found, Function):
        return UNKNOWN
    value = instance.slots.get(name) or _bound(machine, place, instance, found)
    if instance.of_class and name in instance.of_class.unsettled and isinstance(value, Array | List | Dict):
        running = machine.frame.function
        return value if running and running.name in _IMPLICIT else UNKNOWN
    return value


def _inherited(machine: Machine, place: Place, instance: Instance, name: str) -> Value:
    """An attribute that an object has from `InferenceSession`."""
    if name == "__init__":
        return Method(instance, name)
    return dispatch.attribute(machine, place, present(instance.slots.get(SESSION, UNKNOWN)), name)


def _bound(machine: Machine, place: Place, receiver: Value, found: Value | None) -> Value:
    if not isinstance(found, Function) or "staticmethod" in found.decorators:
        return UNKNOWN if found is None or _is_factory(found) else found
    if "classmethod" in found.decorators:
        return Method((receiver.of_class or UNKNOWN) if isinstance(receiver, Instance) else receiver, found)
    if isinstance(receiver, Class):
        return found
    if found.decorators & _PROPERTIES:
        return functions.call_function(found, Invocation(machine, place, [Argument(receiver, place)]))
    return Method(receiver, found)


def _is_setter(declared: Value | None) -> bool:
    if isinstance(declared, Instance):
        return member(declared.of_class, "__set__") is not None
    return isinstance(declared, Function) and bool(declared.decorators & _PROPERTIES)


def update_attributes(receiver: Value, call: Invocation) -> Value:
    """`self.__dict__.update(entries)`, as a class of settings has it."""
    machine, given = call.machine, call[0]
    is_plain = len(call.values()) == 1 and not call.is_open
    if is_plain and isinstance(given, Dict) and given.table.is_exact and isinstance(receiver, Instance):
        for name, entry in given.table.entries.items():
            machine.store.mutate(receiver, entry.value, str(name))
        return NONE
    attribute(machine, call.place, receiver, "__dict__")
    for value in call.values():
        escapes.escape(machine, value)
    return NONE


def set_attribute(machine: Machine, receiver: Value, name: str, value: Value) -> None:
    match receiver:
        case Instance():
            inherited = member(receiver.of_class, name)
            if _is_setter(inherited) or member(receiver.of_class, "__setattr__"):
                # A setter may store the value anywhere.
                escapes.forget_attributes(machine, receiver)
                return
            if name == "__dict__":
                # Other objects may share it.
                receiver.is_lost = True
            # A path that skips this assignment reads the value of the class.
            if inherited is not None:
                receiver.slots.setdefault(name, inherited)
            if receiver.handed_over:
                receiver.handed_over.pop(name, None)
            machine.store.mutate(receiver, value, name)
        case Class():
            machine.store.write(receiver.scope, name, value)
        case Imported(path=path) if scope := names.module_scope(machine, path):
            machine.store.write(scope, name, value)
        case Loaded():
            receiver.is_lost = True
        case _ if not isinstance(receiver, Array):
            escapes.escape(machine, value)
