"""Classes, their instances, and attributes."""

from tree_sitter import Node

from lsp_server.callers.python.array_values import Array
from lsp_server.callers.python.interpreter import alternatives, escapes, functions, names
from lsp_server.callers.python.library import dispatch
from lsp_server.callers.python.library.call import Invocation
from lsp_server.callers.python.machine import Frame, Machine
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.parsing.tree import Place, field, parts
from lsp_server.callers.python.values import (
    FLOAT,
    NONE,
    UNKNOWN,
    Argument,
    Class,
    External,
    Function,
    Imported,
    Instance,
    Loaded,
    Method,
    Parent,
    Scope,
    Value,
)

_PROPERTIES = frozenset({"property", "cached_property"})
_MOST_ANCESTORS = 32
_CONSTANTS: dict[str, Value] = {
    "numpy.newaxis": NONE,
    "numpy.pi": FLOAT,
    "math.pi": FLOAT,
    "os.sep": String("/"),
    "os.path.sep": String("/"),
    "os.pardir": String(".."),
}


def define_class(machine: Machine, node: Node) -> Class:
    listed = node.child_by_field_name("superclasses")
    parents = [machine.evaluate(base) for base in parts(listed)] if listed else []
    lineage = [kin for parent in parents if isinstance(parent, Class) for kin in (parent, *parent.bases)]
    # An ancestor that several parents share comes after all of them.
    bases = tuple(reversed(dict.fromkeys(reversed(lineage))))[:_MOST_ANCESTORS]
    outer, statements = machine.frame.scope, parts(field(node, "body"))
    scope = Scope(machine.store.clock, outer.parent if outer.is_class else outer, is_class=True)
    with machine.inside(Frame(machine.frame.source, scope)):
        machine.execute(statements)
    fields = (*(bases[0].fields if bases else ()), *_annotated_names(machine, statements))
    defined = Class(machine.code(field(node, "name")), scope, bases, tuple(dict.fromkeys(fields)))
    for base in bases:
        base.heirs.append(defined)
    for member in scope.slots.values():
        if isinstance(member, Function) and member.owner is None:
            member.owner = defined
            machine.survey.add(defined.name, member)
    return defined


def _annotated_names(machine: Machine, statements: list[Node]) -> list[str]:
    firsts = (
        statement.named_child(0) for statement in statements if statement.type == "expression_statement"
    )
    assignments = (node for node in firsts if node and node.type == "assignment" and not node.has_error)
    return [machine.code(field(node, "left")) for node in assignments if node.child_by_field_name("type")]


def member(of_class: Class | None, name: str, after: Class | None = None) -> Value | None:
    lineage = [of_class, *of_class.bases] if of_class else []
    if after:
        lineage = lineage[lineage.index(after) + 1 :] if after in lineage else list(after.bases)
    return next((kin.scope.slots[name] for kin in lineage if name in kin.scope.slots), None)


def instantiate(of_class: Class, call: Invocation) -> Instance:
    instance = Instance(call.machine.store.clock)
    instance.of_class = of_class
    of_class.instances.append(instance)
    if not isinstance(initializer := member(of_class, "__init__"), Function):
        _fill_fields(instance, of_class, call)
        initializer, call = member(of_class, "__post_init__"), Invocation(call.machine, call.place)
    if isinstance(initializer, Function):
        functions.call_function(initializer, call.with_receiver(instance))
    return instance


def _fill_fields(instance: Instance, of_class: Class, call: Invocation) -> None:
    """A class with annotated names and no `__init__` takes them as arguments, if it takes any."""
    if not of_class.fields:
        for value in call.values():
            escapes.escape(call.machine, value)
    for index, name in enumerate(of_class.fields):
        if call.is_open:
            instance.slots[name] = functions.assumed(call.machine, member(of_class, name) or UNKNOWN)
        if index < len(call.positional) or name in call.keywords:
            instance.slots[name] = call.get(index, name) or UNKNOWN


def attribute(machine: Machine, place: Place, receiver: Value, name: str) -> Value:
    """`place` is that of the receiver."""
    match receiver:
        case External(name=module) if name == "__name__" and module.startswith("builtins."):
            return String(module.partition(".")[2])
        case External(name=module):
            return _CONSTANTS.get(f"{module}.{name}") or External(f"{module}.{name}")
        case Imported(path=path):
            return names.resolved(machine, Imported(path, name))
        case Instance():
            return _attribute_of_instance(machine, place, receiver, name)
        case Class():
            return _bound(machine, place, receiver, member(receiver, name))
        case Parent(receiver=instance, after=after):
            of_class = instance.of_class if isinstance(instance, Instance) else after
            return _bound(machine, place, instance, member(of_class, name, after))
    return alternatives.across(machine, lambda each: dispatch.attribute(machine, place, each, name), receiver)


def _attribute_of_instance(machine: Machine, place: Place, instance: Instance, name: str) -> Value:
    if name == "__dict__":
        instance.is_lost = True
    if name == "__class__" and instance.of_class:
        return instance.of_class
    found = member(instance.of_class, name)
    if instance.is_lost and not isinstance(found, Function):
        return UNKNOWN
    return instance.slots.get(name) or _bound(machine, place, instance, found)


def _bound(machine: Machine, place: Place, receiver: Value, found: Value | None) -> Value:
    if not isinstance(found, Function) or "staticmethod" in found.decorators:
        return found or UNKNOWN
    if "classmethod" in found.decorators:
        return Method((receiver.of_class or UNKNOWN) if isinstance(receiver, Instance) else receiver, found)
    if isinstance(receiver, Class):
        return found
    if found.decorators & _PROPERTIES:
        return functions.call_function(found, Invocation(machine, place, [Argument(receiver, place)]))
    return Method(receiver, found)


def set_attribute(machine: Machine, receiver: Value, name: str, value: Value) -> None:
    match receiver:
        case Instance():
            inherited = member(receiver.of_class, name)
            if isinstance(inherited, Function) and inherited.decorators & _PROPERTIES:
                # A setter may store the value anywhere.
                escapes.forget_attributes(machine, receiver)
                return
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
