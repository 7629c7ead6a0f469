"""The table of expressions, and those that have no module of their own."""

from functools import partial

from tree_sitter import Node

from lsp_server.base.records import new_tuple
from lsp_server.callers.python.array_values import Array, Origin
from lsp_server.callers.python.interpreter import (
    alternatives,
    assignment,
    calls,
    conditions,
    escapes,
    frameworks,
    functions,
    literals,
    names,
    objects,
    skipping,
)
from lsp_server.callers.python.library import (
    arrays,
    containers,
    dispatch,
    environment,
    frames,
    operators,
    unknowns,
    watching,
)
from lsp_server.callers.python.library.results import use_as_array, use_results
from lsp_server.callers.python.library_objects import LibraryObject
from lsp_server.callers.python.machine import Evaluator, Machine
from lsp_server.callers.python.marking import MARKED_TYPES
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.parsing.tree import Place, by_kind, field, parts
from lsp_server.callers.python.values import (
    NONE,
    UNKNOWN,
    Dict,
    External,
    ItemRow,
    List,
    Number,
    Slice,
    Value,
    integer_of,
    number,
    present,
    text_of,
    unknown_from,
)

_TRUE, _FALSE = Number(bool, True), Number(bool, False)


def _marked(machine: Machine, node: Node, value: Value) -> Value:
    if type(value) in MARKED_TYPES:
        if reshaped := machine.reshaped.get(id(value)):
            return Array(form=reshaped.form)
        machine.marks.add_value(machine.frame.source, node.byte_range, value)
    return value


def _stamped(machine: Machine, node: Node, value: Value) -> Value:
    """Notes this expression as the origin of an array's dtype, if it is the one that gave it."""
    if (
        isinstance(value, Array)
        and value.dtype
        and (value.origin is None or value.origin.dtype != value.dtype)
    ):
        stamped = value.traced(new_tuple(Origin, (value.dtype, machine.place(node), None)), value.output)
        sides = machine.store.choices.sides(value)
        return machine.store.choices.with_sides(stamped, sides.made, sides.values) if sides else stamped
    return value


def _identifier(machine: Machine, node: Node) -> Value:
    start, end = node.byte_range
    value = names.look_up(machine, machine.frame.source.text.content[start:end])
    return _marked(machine, node, value) if type(value) in MARKED_TYPES else value


def _attribute(machine: Machine, node: Node) -> Value:
    owner, name = field(node, "object"), field(node, "attribute")
    receiver = present(machine.evaluate(owner))
    value = objects.attribute(machine, machine.place(owner), receiver, machine.code(name))
    return _marked(machine, name, value) if type(value) in MARKED_TYPES else value


def _call(machine: Machine, node: Node) -> Value:
    value = calls.evaluate_call(machine, node)
    return _stamped(machine, node, value) if type(value) is Array else value


def _subscript(machine: Machine, node: Node) -> Value:
    owner, listed = field(node, "value"), node.children_by_field_name("subscript")
    container, keys = present(machine.evaluate(owner)), [machine.evaluate(key) for key in listed]
    key = keys[0] if len(keys) == 1 else ItemRow(tuple(keys))
    place = machine.place(node)
    watching.subscript(machine, place, container, key)
    if isinstance(container, Array):
        return alternatives.across(machine, arrays.index, container, key)
    if isinstance(container, LibraryObject):
        return dispatch.item_of(machine, place, container, key)
    if type(container) is External and container.name == "os.environ":
        return environment.variable(machine, key)
    if known := frameworks.kept(machine, owner, container, text_of(key)) or frameworks.annotated(
        container, key
    ):
        return _marked(machine, node, known)
    if len(keys) > 1 or key is NONE or key == arrays.ELLIPSIS:
        if container is UNKNOWN:
            return unknowns.item_of(machine, key)
        use_as_array(machine, machine.place(owner), container, "this index")
        return unknown_from(container)
    if container is UNKNOWN and isinstance(key, List):
        return frames.selected_from_unknown(machine, key)
    if isinstance(key, String):
        use_as_array(machine, machine.place(owner), container, "this index")
    if (at := integer_of(key)) is not None:
        use_results(machine, place, container, "index", at)
    item = containers.item_of(machine.store, container, key)
    # The mark of `run(...)[0]` would cover the whole call, and speak up on every part of it.
    if owner.type == "call" and type(item) in MARKED_TYPES:
        machine.marks.add_value(machine.frame.source, (owner.end_byte, node.end_byte), item)
        return item
    return _marked(machine, node, item)


def _slice(machine: Machine, node: Node) -> Value:
    bounds: list[Value] = [NONE, NONE, NONE]
    at = 0
    for child in node.children:
        if child.type == ":":
            at += 1
        elif not child.is_extra:
            bounds[at] = machine.evaluate(child)
    return new_tuple(Slice, bounds)


def _binary(machine: Machine, node: Node) -> Value:
    left = present(machine.evaluate(field(node, "left")))
    right = present(machine.evaluate(field(node, "right")))
    place, sign = machine.place(node), field(node, "operator").type

    return alternatives.across(machine, partial(_operation, machine, place, sign), left, right)


def _operation(machine: Machine, place: Place, sign: str, left: Value, right: Value) -> Value:
    return _stamped(machine, place.node, operators.binary(machine, place, sign, left, right))


def _unary(machine: Machine, node: Node) -> Value:
    value, sign = machine.evaluate(field(node, "argument")), field(node, "operator").type
    use_as_array(machine, machine.place(field(node, "argument")), value, f"'{sign}'")
    if isinstance(value, Array):
        return arrays.settled(value.cast(value.dtype))
    if not isinstance(value, Number) or value.kind is bool or sign == "~":
        return unknown_from(value)
    return number(-value.value) if sign == "-" and value.value is not None else value


def _inner(machine: Machine, node: Node) -> Value:
    return machine.evaluate(parts(node)[0])


def _yield(machine: Machine, node: Node) -> Value:
    value = machine.evaluate(given[0]) if (given := parts(node)) else NONE
    if any(child.type == "from" for child in node.children):
        value = machine.store.element_of(containers.iterated(value))
    else:
        machine.frame.way_to_item = machine.frame.way_to_item or machine.route
    # The consumer sees a feed as it is now, and may have changed it by the time that the generator goes on.
    machine.frame.yields.append(machine.store.new_dict(value.table) if isinstance(value, Dict) else value)
    if isinstance(value, Dict):
        machine.store.mutate(value, UNKNOWN)
    else:
        escapes.escape(machine, value)
    if (function := (frame := machine.frame).function) and frame.returns:
        frame.pauses += (machine.store.capture(frame.returns.since),)
        skipping.wait_for_consumer(machine, function)
    return UNKNOWN


_BY_TYPE: dict[str, Evaluator] = {
    "identifier": _identifier,
    "attribute": _attribute,
    "subscript": _subscript,
    "slice": _slice,
    "call": _call,
    "binary_operator": _binary,
    "unary_operator": _unary,
    "boolean_operator": conditions.evaluate_boolean,
    "not_operator": conditions.evaluate_not,
    "comparison_operator": conditions.evaluate_comparison,
    "conditional_expression": conditions.evaluate_conditional,
    "assignment": assignment.evaluate_assignment,
    "augmented_assignment": assignment.evaluate_augmented,
    "named_expression": assignment.evaluate_named,
    "lambda": functions.define,
    "yield": _yield,
    "string": literals.evaluate_string,
    "concatenated_string": literals.evaluate_concatenation,
    "dictionary": literals.evaluate_dictionary,
    "true": lambda *_: _TRUE,
    "false": lambda *_: _FALSE,
    "none": lambda *_: NONE,
    "ellipsis": lambda *_: arrays.ELLIPSIS,
    **dict.fromkeys(("integer", "float"), literals.evaluate_number),
    **dict.fromkeys(("parenthesized_expression", "await"), _inner),
    **dict.fromkeys(("list", "tuple", "set", "expression_list"), literals.evaluate_sequence),
    **dict.fromkeys(
        ("list_comprehension", "set_comprehension", "dictionary_comprehension", "generator_expression"),
        literals.evaluate_comprehension,
    ),
}
EVALUATORS = by_kind(_BY_TYPE)
