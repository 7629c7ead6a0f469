"""Tells the decorators that leave a function's calls as they are from those that may not."""

import re

from tree_sitter import Node

from lsp_server.callers.python.interpreter import names
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.parsing.tree import field, parts
from lsp_server.callers.python.values import Function, Value

_TRANSPARENT = frozenset(
    {"staticmethod", "classmethod", "property", "cached_property", "lru_cache", "cache", "override", "final"}
    | {"no_grad", "inference_mode", "cache_resource", "cache_data", "wraps", "dataclass"}
)
_NAME = re.compile(r"(\w*)\s*(?:\(|$)")
_OPTION = re.compile(r"""@click\.option\(\s*(?:["']-\w["'],\s*)?["']--([\w-]+)""")
_FORWARDING_CALL = re.compile(r"(?:return|(\w+) =) \w+\((?:self, )?\*(\w+), \*\*(\w+)\)$", re.MULTILINE)
_MEDDLES = re.compile(r"\b(?:if|except|for|while|with|global|nonlocal|setattr)\b|self\.")


def decorate(machine: Machine, function: Function, decorators: list[Node]) -> None:
    function.decorators = frozenset(
        match[1] for node in decorators if (match := _NAME.search(machine.code(node)))
    )
    for node in decorators:
        _note_option(machine, function, node)
    function.is_opaque = not all(
        _only_forwards(names.look_up(machine, name)) for name in function.decorators - _TRANSPARENT
    )


def _note_option(machine: Machine, function: Function, decorator: Node) -> None:
    """The default of a click option stands in for that of its parameter."""
    option, call = _OPTION.match(machine.code(decorator)), parts(decorator)[0]
    if option is None or call.type != "call":
        return
    for argument in parts(field(call, "arguments")):
        if argument.type == "keyword_argument" and machine.code(field(argument, "name")) == "default":
            function.defaults[option[1].replace("-", "_")] = machine.evaluate(field(argument, "value"))


def _only_forwards(decorator: Value) -> bool:
    """Whether its wrapper hands over the arguments and hands back the result untouched, as a timer does."""
    code = decorator.place.code if isinstance(decorator, Function) else ""
    call = _FORWARDING_CALL.search(code)
    if call is None or _MEDDLES.search(code) or (call[1] and f"return {call[1]}\n" not in code):
        return False
    return all(len(re.findall(rf"\b{name}\b", code)) == 2 for name in call.groups() if name)
