"""Works out the values of expressions."""

import operator
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce

from tree_sitter import Node

from lsp_server.callers.javascript import calls, properties, runtime, values
from lsp_server.callers.javascript.machine import Arguments, Machine
from lsp_server.callers.javascript.parsing import FUNCTIONS, WRAPPERS, parts, unwrapped
from lsp_server.callers.javascript.values import (
    UNDEFINED,
    UNKNOWN,
    Entry,
    ItemRow,
    Nothing,
    Number,
    String,
    Table,
    Value,
    joined,
    options,
    truth,
)
from lsp_server.callers.linking import HOLE

_MOST_CHARACTERS = 1000
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_TYPE_NAMES = {String: "string", values.Closure: "function", values.Setter: "function"} | dict.fromkeys(
    (values.Reference, values.TypedArray, values.Tensor, values.Session), "object"
)


def _name(machine: Machine, node: Node) -> Value:
    value = properties.variable(machine, machine.source[node])
    runtime.mark(machine, node, value)
    return value


def _number(machine: Machine, node: Node) -> Value:
    code = machine.source[node].removesuffix("n")
    with suppress(ValueError, OverflowError):
        return Number(float(int(code, 0) if code[1:2].isalpha() and code[0] == "0" else code))
    return UNKNOWN


def _string(machine: Machine, node: Node) -> Value:
    pieces = [
        machine.evaluate(next(iter(parts(part)), None))
        if part.type == "template_substitution"
        else String(
            _ESCAPE.sub(lambda escape: HOLE if escape[1].isalnum() else escape[1], machine.source[part])
        )
        for part in node.named_children
    ]
    empty: Value = String("")
    text = reduce(concatenated, pieces, empty)
    return values.for_each(text, lambda each: String(values.text_of(each), machine.place(node)))


def concatenated(left: Value, right: Value) -> Value:
    texts = [[values.text_of(each) for each in values.present(side)] or [HOLE] for side in (left, right)]
    wholes = ((start + end).replace(HOLE * 2, HOLE) for start in texts[0] for end in texts[1])
    return joined(String(whole if len(whole) <= _MOST_CHARACTERS else HOLE) for whole in wholes)


def _array(machine: Machine, node: Node) -> Value:
    if node.named_child_count > 2 * values.MOST_ITEMS and "..." not in machine.source[node]:
        return machine.new(node, ItemRow(None, len(parts(node)), UNKNOWN))
    given = calls.arguments_of(machine, node, node)
    if given.rest is UNDEFINED and not node.has_error:
        return machine.new(node, values.row_of(given.values))
    return machine.new(node, ItemRow(None, None, joined([*given.values, UNKNOWN])))


def _object(machine: Machine, node: Node, this: Value | None = None) -> Value:
    if node.named_child_count > 2 * values.MOST_ITEMS and "=>" not in machine.source[node]:
        return UNKNOWN
    made = machine.new(node, Table(is_open=node.has_error, display=machine.place(node)))
    table, this = Table(), this or made
    for part in parts(node):
        name = part.child_by_field_name("key") or part.child_by_field_name("name") or part
        code = part.child_by_field_name("value") or part
        if part.type in ("spread_element", "ERROR"):
            change = properties.spread(machine, table, machine.evaluate(next(iter(parts(part)), None)))
        elif code.type == "object" and machine.source[name] in ("methods", "watch"):
            # Vue gives a component its methods and its data as properties of its own.
            change = properties.spread(machine, table, _object(machine, code, this))
            change = replace(
                change, entries=change.entries | _data_of_component(machine, table), is_open=True
            )
        else:
            key = properties.key_of(machine, name)
            value = machine.closure(code, this) if code.type in FUNCTIONS else machine.evaluate(code)
            entry = Entry(value, True, None, machine.place(name), machine.place(code))
            change = properties.change_of(table, key, entry)
        table = values.overlaid(table, change, is_certain=True)
    machine.store.write(made.cell, table)
    return made


def _data_of_component(machine: Machine, table: Table) -> dict[str, Entry]:
    entry = table.entries.get("data")
    data = (
        machine.content(machine.call(entry.value, Arguments(entry.place))) if entry and entry.place else None
    )
    entries = data.entries if isinstance(data, Table) else {}
    return {name: entry for name, entry in entries.items() if name not in machine.source.changed_by_markup}


def _member(machine: Machine, node: Node) -> Value:
    owner, key, place = properties.target_of(machine, node)
    if not node.child_by_field_name("optional_chain"):
        runtime.use(machine, owner)
    value = properties.read(machine, owner, key, place)
    runtime.mark(machine, node, value)
    return value


def _assignment(machine: Machine, node: Node) -> Value:
    right = node.child_by_field_name("right")
    value = machine.evaluate(right)
    machine.note_answer(node.child_by_field_name("left"), right, value)
    return _stored(machine, node.child_by_field_name("left"), value, right)


def _stored(machine: Machine, target: Node | None, value: Value, code: Node | None = None) -> Value:
    bind = partial(properties.write_variable, machine)
    properties.assign(machine, target, value, bind, machine.place(code) if code else None)
    return value


def _update(machine: Machine, node: Node) -> Value:
    _stored(machine, node.child_by_field_name("argument"), UNKNOWN)
    return UNKNOWN


def _binary(machine: Machine, node: Node) -> Value:
    first, second = node.child_by_field_name("left"), node.child_by_field_name("right")
    sign = node.child_by_field_name("operator")
    kind, left = sign.type if sign else "", machine.evaluate(first)
    is_stored = node.type == "augmented_assignment_expression"
    kind = kind.removesuffix("=") if is_stored else kind
    if kind in ("&&", "||", "??"):
        value = _logical(machine, node, kind, left, partial(machine.evaluate, second))
    else:
        value = _operation(machine, kind, left, machine.evaluate(second))
    return _stored(machine, first, value) if is_stored else value


def _logical(machine: Machine, node: Node, kind: str, left: Value, right: Callable[[], Value]) -> Value:
    def ends(value: Value) -> bool | None:
        if (verdict := truth(value)) is None:
            return None
        return (
            not isinstance(value, Nothing | values.Undefined) if kind == "??" else verdict == (kind == "||")
        )

    if all(ends(each) for each in options(left)):
        return left
    kept = [each for each in options(left) if ends(each) is not False]
    if not kept:
        return right()
    # What ends `&&` is false, and no more is needed of it.
    return machine.either(node, right, lambda: Number(0) if kind == "&&" else joined(kept))


def _operation(machine: Machine, kind: str, left: Value, right: Value) -> Value:
    if kind in ("==", "===", "!=", "!=="):
        verdict = are_equal(left, right, is_strict=len(kind) == 3)
        return UNKNOWN if verdict is None else Number(verdict == (kind[0] == "="))
    if kind == "in" and isinstance(table := machine.content(right), Table) and table.results_of:
        return UNKNOWN if HOLE in (name := values.text_of(left)) else Number(name in table.entries)
    if kind == "instanceof" and isinstance(right, values.Library) and right.name.endswith("Array"):
        content = machine.content(left)
        own = (
            content.kind
            if isinstance(content, values.TypedArray)
            else isinstance(content, ItemRow) and "Array"
        )
        return Number(own == right.name) if own else UNKNOWN
    if kind == "+" and any(isinstance(each, String) for each in (*options(left), *options(right))):
        return concatenated(left, right)
    one, other = values.only(left, Number), values.only(right, Number)
    if one and other and kind in _ARITHMETIC:
        with suppress(ArithmeticError, TypeError):
            return Number(float(_ARITHMETIC[kind](one.value, other.value)))
    return UNKNOWN


def are_equal(left: Value, right: Value, is_strict: bool = True) -> bool | None:
    verdicts = {_is_same(one, other, is_strict) for one in options(left) for other in options(right)}
    return verdicts.pop() if len(verdicts) == 1 else None


def _is_same(one: Value, other: Value, is_strict: bool) -> bool | None:
    one, other = (UNDEFINED if isinstance(each, values.Undefined) else each for each in (one, other))
    if isinstance(one, Nothing) and isinstance(other, Nothing):
        return one == other or not is_strict
    if truth(one) is None or truth(other) is None:
        return None
    if isinstance(one, Nothing) or isinstance(other, Nothing):
        return False
    is_known = type(one) is type(other) and isinstance(one, Number | String)
    return one == other if is_known and HOLE not in values.text_of(one) + values.text_of(other) else None


def _unary(machine: Machine, node: Node) -> Value:
    sign, argument = node.child_by_field_name("operator"), node.child_by_field_name("argument")
    value = machine.evaluate(argument)
    match sign and sign.type, value:
        case "!", _ if (verdict := truth(value)) is not None:
            return Number(not verdict)
        case "-", Number(known):
            return Number(-known)
        case "typeof", _ if type(value) in _TYPE_NAMES:
            return String(_TYPE_NAMES[type(value)])
        case "typeof", values.Undefined() | Nothing(is_null=False):
            return String("undefined")
        case "void", _ if machine.source[node].startswith("await"):
            return values.awaited(value)
        case "delete", _:
            _stored(machine, argument, UNDEFINED)
    return UNKNOWN


def _ternary(machine: Machine, node: Node) -> Value:
    verdict = truth(machine.evaluate(node.child_by_field_name("condition")))
    yes, no = (
        partial(machine.evaluate, node.child_by_field_name(name)) for name in ("consequence", "alternative")
    )
    return machine.either(node, yes, no) if verdict is None else yes() if verdict else no()


def _last(machine: Machine, node: Node) -> Value:
    return [UNKNOWN, *map(machine.evaluate, parts(node))][-1]


def _element(machine: Machine, node: Node) -> Value:
    """JSX. A component is called with its attributes, which it does not change."""
    tag = node.child_by_field_name("open_tag") or node
    name, props = tag.child_by_field_name("name"), Table()
    for attribute in tag.children_by_field_name("attribute"):
        key, *given = parts(attribute) or [attribute]
        if key.type == "spread_element":
            change = properties.spread(machine, props, _last(machine, key))
        else:
            value = machine.evaluate(given[0]) if given else Number(True)
            machine.release([value] if machine.source[key] == "ref" else ())
            change = Table({machine.source[key]: Entry(value)})
        props = values.overlaid(props, change, is_certain=True)
    children = [machine.evaluate(child) for child in parts(node) if child != tag] if tag != node else []
    machine.release(children, may_change=False)
    if name and (name.type == "member_expression" or machine.source[name][:1].isupper()):
        given_props = machine.new(node, replace(props, entries={"children": Entry(UNKNOWN)} | props.entries))
        calls.render(machine, machine.evaluate(name), Arguments(machine.place(name), [given_props]))
    else:
        machine.release((entry.value for entry in props.entries.values()), may_change=False)
    return UNKNOWN


def other_expression(machine: Machine, node: Node) -> Value:
    """Also code that does not parse. Its parts are still followed, and may have been changed."""
    machine.release([machine.evaluate(part) for part in parts(node)])
    return UNKNOWN


EXPRESSIONS: dict[str, Callable[[Machine, Node], Value]] = {
    **dict.fromkeys(("identifier", "super", "shorthand_property_identifier"), _name),
    **dict.fromkeys(("string", "template_string"), _string),
    **dict.fromkeys(("member_expression", "subscript_expression"), _member),
    **dict.fromkeys(("binary_expression", "augmented_assignment_expression"), _binary),
    **dict.fromkeys(("jsx_element", "jsx_self_closing_element"), _element),
    **dict.fromkeys(("sequence_expression", "jsx_expression"), _last),
    **dict.fromkeys(("jsx_text", "jsx_closing_element", "regex"), lambda *_: UNKNOWN),
    **dict.fromkeys(("class", "class_declaration", "abstract_class_declaration"), calls.define_class),
    **dict.fromkeys(FUNCTIONS, Machine.closure),
    **dict.fromkeys(
        WRAPPERS, lambda machine, node: machine.evaluate(unwrapped(node) if parts(node) else None)
    ),
    "number": _number,
    "true": lambda *_: Number(True),
    "false": lambda *_: Number(False),
    "null": lambda *_: values.NULL,
    "undefined": lambda *_: UNDEFINED,
    "this": calls.this_of,
    "meta_property": lambda machine, node: values.Library(machine.source[node]),
    "array": _array,
    "object": _object,
    "assignment_expression": _assignment,
    "update_expression": _update,
    "unary_expression": _unary,
    "ternary_expression": _ternary,
    "await_expression": lambda machine, node: values.awaited(_last(machine, node)),
    "call_expression": calls.call_expression,
    "new_expression": calls.new_expression,
}
