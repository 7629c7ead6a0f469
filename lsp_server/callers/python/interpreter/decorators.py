"""Tells the decorators that leave a function's calls as they are from those that may not."""

import re

from tree_sitter import Node

from lsp_server.callers.python.interpreter import names
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.parsing.outlines import identifiers, last_name
from lsp_server.callers.python.parsing.tree import field, parts
from lsp_server.callers.python.survey import outline_of
from lsp_server.callers.python.values import Class, Function, Value, text_of

_TRANSPARENT = frozenset(
    {"staticmethod", "classmethod", "property", "cached_property", "lru_cache", "cache", "override", "final"}
    | {"no_grad", "inference_mode", "cache_resource", "cache_data", "wraps", "dataclass"}
)
_SINGLE = re.compile("(?i)singleton|cache")
_MEDDLING = frozenset({"if", "except", "for", "while", "with", "global", "nonlocal", "setattr"})


def decorate(machine: Machine, function: Function, decorators: list[Node]) -> None:
    applied = [parts(node)[0] for node in decorators]
    function.decorators = frozenset(last_name(machine.frame.source, node) for node in applied)
    for node in applied:
        if node.type == "call" and machine.code(field(node, "function")) == "click.option":
            _note_option(machine, function, parts(field(node, "arguments")))
    function.is_opaque = not all(
        _only_forwards(names.look_up(machine, name)) for name in function.decorators - _TRANSPARENT
    )


def may_keep_one_object(machine: Machine, node: Node) -> bool:
    """Whether the metaclass or the decorator of a class stands between its calls and its constructor."""
    name = last_name(machine.frame.source, node)
    if isinstance(value := names.look_up(machine, name), Class):
        calls = (kin.scope.slots.get("__call__") for kin in value.lineage)
        outlines = (outline_of(each) for each in calls if isinstance(each, Function))
        return any(each.assigned or each.filled or "setattr" in each.called for each in outlines)
    if isinstance(value, Function):
        first = value.parameters[0][0] if value.parameters and node.type != "call" else "cls"
        gives_it_back = re.search(rf"return {first}$", value.place.code, re.MULTILINE)
        return len(outline_of(value).defined) > 1 + (node.type == "call") and not gives_it_back
    return _SINGLE.search(name) is not None


def _note_option(machine: Machine, function: Function, arguments: list[Node]) -> None:
    """The default of a click option stands in for that of its parameter."""
    flags = (text_of(machine.evaluate(node)) or "" for node in arguments if node.type == "string")
    flag = next((flag for flag in flags if flag.startswith("--")), None)
    for argument in arguments:
        if (
            flag
            and argument.type == "keyword_argument"
            and machine.code(field(argument, "name")) == "default"
        ):
            function.defaults[flag[2:].replace("-", "_")] = machine.evaluate(field(argument, "value"))


def _only_forwards(decorator: Value) -> bool:
    """Whether its wrapper hands over the arguments and hands back the result untouched, as a timer does."""
    if not isinstance(decorator, Function) or decorator.place.node.has_error:
        return False
    source, outline = decorator.place.source, outline_of(decorator)
    if not outline.words.isdisjoint(_MEDDLING) or outline.assigned or outline.called_on_self:
        return False

    def uses(name: str) -> list[Node]:
        return list(identifiers(source, re.compile(re.escape(name)), *decorator.place.span))

    for call in (name.parent for callee in outline.called - {""} for name in uses(callee)):
        if call is None or call.type != "call" or (outer := call.parent) is None:
            continue
        given = [each for each in parts(field(call, "arguments")) if source[each] != "self"]
        if [each.type for each in given] != ["list_splat", "dictionary_splat"]:
            continue
        if outer.type == "assignment":
            later = uses(source[field(outer, "left")])[1:]
            outer = later[0].parent if len(later) == 1 else None
        is_returned = outer is not None and outer.type == "return_statement"
        return is_returned and all(len(uses(source[parts(each)[0]])) == 2 for each in given)
    return False
