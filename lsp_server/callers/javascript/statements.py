"""Follows statements. Each handler tells whether the code after its statement is reached."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from tree_sitter import Node

from lsp_server.callers.javascript import properties, runtime, values
from lsp_server.callers.javascript.expectations import before_fallback
from lsp_server.callers.javascript.expressions import are_equal
from lsp_server.callers.javascript.machine import MOST_UNROLLED, Machine
from lsp_server.callers.javascript.parsing import declared_names, has_keyword, parts, unwrapped
from lsp_server.callers.javascript.store import Junction
from lsp_server.callers.javascript.values import UNDEFINED, UNKNOWN, Entry, String, Table, Value, truth

_WITHOUT_EFFECT = (
    *("function_declaration", "generator_function_declaration", "function_signature", "import_statement"),
    *("interface_declaration", "type_alias_declaration", "ambient_declaration", "empty_statement"),
)


@contextmanager
def _scope(machine: Machine, node: Node) -> Iterator[None]:
    frame, outer = machine.frame, machine.frame.scope
    frame.scope = machine.scope(frame.context, machine.place(node), outer)
    yield
    frame.scope = outer


def _block(machine: Machine, node: Node) -> bool:
    with _scope(machine, node):
        machine.hoist(statements := parts(node))
        return all(map(machine.execute, statements))


def _expression(machine: Machine, node: Node) -> bool:
    machine.evaluate(next(iter(parts(node)), None))
    return True


def _declaration(machine: Machine, node: Node) -> bool:
    is_var = node.type == "variable_declaration"
    bind = partial(properties.write_variable, machine) if is_var else machine.declare
    for declarator in parts(node):
        code = declarator.child_by_field_name("value")
        if code or not is_var:
            value = machine.evaluate(code) if code else UNDEFINED
            machine.note_answer(name := declarator.child_by_field_name("name"), code, value)
            properties.assign(machine, name, value, bind)
    return True


def _named(machine: Machine, node: Node) -> bool:
    if name := node.child_by_field_name("name"):
        machine.declare(machine.source[name], machine.evaluate(node))
    return True


def _enum(machine: Machine, node: Node) -> bool:
    entries = {}
    for member in parts(node.child_by_field_name("body")):
        name = machine.source[member.child_by_field_name("name") or member]
        entries[name] = Entry(machine.evaluate(member.child_by_field_name("value")))
    for name in declared_names(machine.source, node):
        machine.declare(name, machine.new(node, Table(entries)))
    return True


def _if(machine: Machine, node: Node) -> bool:
    condition = node.child_by_field_name("condition")
    verdict = truth(machine.evaluate(condition))
    yes, no = (
        partial(machine.execute, node.child_by_field_name(name)) for name in ("consequence", "alternative")
    )
    if verdict is None:
        return machine.fork(node, yes, no)
    if verdict and condition:
        _note_complaint(machine, condition, node.child_by_field_name("consequence"))
    return yes() if verdict else no()


def _note_complaint(machine: Machine, condition: Node, branch: Node | None) -> None:
    """`if (!output) throw ...` needs the output as much as any use does."""
    test = unwrapped(condition)
    is_plain = re.fullmatch(r"""![\w$.[\]"']+""", machine.source[test])
    if is_plain and branch and any(each.type == "throw_statement" for each in (branch, *parts(branch))):
        runtime.use(machine, machine.evaluate(test.child_by_field_name("argument")))


def _iteration(machine: Machine, body: Node | None) -> bool:
    junction = Junction(machine.store)
    machine.frame.continues.append(junction)
    is_reached = junction.merge(machine.execute(body))
    machine.frame.continues.pop()
    return is_reached


def _loop(machine: Machine, node: Node) -> bool:
    def once() -> bool:
        condition = node.child_by_field_name("condition")
        if truth(machine.evaluate(condition)) is False and node.type != "do_statement":
            return True
        is_reached = _iteration(machine, node.child_by_field_name("body"))
        machine.evaluate(node.child_by_field_name("increment"))
        return is_reached

    with _scope(machine, node):
        machine.execute(node.child_by_field_name("initializer"))
        machine.repeat(once)
    return True


def _for_each(machine: Machine, node: Node) -> bool:
    def once(item: Value) -> bool:
        with _scope(machine, node):
            bind = (
                machine.declare
                if node.child_by_field_name("kind")
                else partial(properties.write_variable, machine)
            )
            properties.assign(machine, node.child_by_field_name("left"), item, bind)
            return _iteration(machine, node.child_by_field_name("body"))

    whole = machine.evaluate(node.child_by_field_name("right"))
    row = machine.row(whole)
    if has_keyword(node, "in"):
        entries = values.known_entries(machine.content(whole))
        row = values.ANY_ROW if entries is None else values.row_of(map(String, entries))
    if (items := row.items) is not None and len(items) <= MOST_UNROLLED and not has_keyword(node, "await"):
        return machine.unroll(node, len(items), lambda index: once(items[index]))
    machine.repeat(lambda: once(values.join(row.element, UNKNOWN)))
    return True


def _switch(machine: Machine, node: Node) -> bool:
    value = machine.evaluate(node.child_by_field_name("value"))
    cases = parts(node.child_by_field_name("body"))
    bodies = [case.children_by_field_name("body") for case in cases]
    starts = []
    for at, case in enumerate(cases):
        if label := case.child_by_field_name("value"):
            verdict = are_equal(value, machine.evaluate(label))
            starts += [at] * (verdict is not False)
            if verdict:
                break
    else:
        starts.append(
            next((at for at, case in enumerate(cases) if case.type == "switch_default"), len(cases))
        )

    def follow(start: int) -> bool:
        end = Junction(machine.store)
        machine.frame.breaks.append(end)
        is_reached = end.merge(all(machine.execute(each) for body in bodies[start:] for each in body))
        machine.frame.breaks.pop()
        return is_reached

    with _scope(machine, node):
        machine.hoist([statement for body in bodies for statement in body])
        return (
            machine.fork(node, *(partial(follow, at) for at in starts)) if starts[1:] else follow(starts[0])
        )


def _try(machine: Machine, node: Node) -> bool:
    handler, records = node.child_by_field_name("handler"), machine.round.records
    route, start, end = machine.frame.route, len(records), Junction(machine.store)
    midway = Junction(machine.store)
    midway.arrive()
    is_reached = machine.execute(node.child_by_field_name("body"))
    if handler:
        if is_reached:
            end.arrive()
        # The body may have failed anywhere between its start and its end.
        midway.merge(falls_through=True)
        count, machine.frame.route = len(records), route
        with _scope(machine, handler):
            properties.assign(machine, handler.child_by_field_name("parameter"), UNKNOWN, machine.declare)
            body = handler.child_by_field_name("body")
            is_reached = end.merge(machine.fork(handler, partial(machine.execute, body)))
        records[start:count] = before_fallback(records[start:count], records[count:])
        # A loop that makes sessions tries providers, and feeds them all alike.
        tries_feeds = machine.frame.unrollings and "create(" not in machine.source[node]
        if tries_feeds and not _ends_with_exit(body):
            machine.excuse(start)
        machine.frame.route = route
    return machine.execute(node.child_by_field_name("finalizer")) and is_reached


def _ends_with_exit(block: Node | None) -> bool:
    return any(each.type in ("throw_statement", "return_statement") for each in parts(block))


def _return(machine: Machine, node: Node) -> bool:
    frame, code = machine.frame, next(iter(parts(node)), None)
    frame.result = values.join(frame.result, machine.evaluate(code) if code else UNDEFINED)
    frame.end.arrive()
    return False


def _throw(machine: Machine, node: Node) -> bool:
    return not _expression(machine, node)


def _jump(machine: Machine, node: Node) -> bool:
    targets = machine.frame.breaks if node.type == "break_statement" else machine.frame.continues
    # We do not follow labels, so any enclosing loop may be meant.
    is_labelled = node.child_by_field_name("label") is not None
    for junction in targets if is_labelled else targets[-1:]:
        junction.arrive()
    return is_labelled


def _last(machine: Machine, node: Node) -> bool:
    return all(map(machine.execute, parts(node)[-1:]))


STATEMENTS: dict[str, Callable[[Machine, Node], bool]] = {
    **dict.fromkeys(("lexical_declaration", "variable_declaration", "using_declaration"), _declaration),
    **dict.fromkeys(("class_declaration", "abstract_class_declaration"), _named),
    **dict.fromkeys(("for_statement", "while_statement", "do_statement"), _loop),
    **dict.fromkeys(("break_statement", "continue_statement"), _jump),
    **dict.fromkeys(("else_clause", "finally_clause", "labeled_statement"), _last),
    **dict.fromkeys(_WITHOUT_EFFECT, lambda *_: True),
    "statement_block": _block,
    "expression_statement": _expression,
    "enum_declaration": _enum,
    "if_statement": _if,
    "for_in_statement": _for_each,
    "switch_statement": _switch,
    "try_statement": _try,
    "return_statement": _return,
    "throw_statement": _throw,
}
