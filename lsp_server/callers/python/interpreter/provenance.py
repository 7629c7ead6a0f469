"""Tells a condition that depends on the program's input from one that we only failed to work out.

The first can go either way, so a fault behind it is certain. The second may always go the same way. Any
condition is of the second kind unless its syntax leads back to an input, so what we do not model makes no
error. This is only asked when a fault is found.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, partial
from typing import TypeVar

from tree_sitter import Node, Query, QueryCursor

from lsp_server.base.caching import lazy
from lsp_server.callers.call_sites import Route
from lsp_server.callers.python.interpreter import names
from lsp_server.callers.python.machine import Frame, Machine
from lsp_server.callers.python.parsing.outlines import last_name
from lsp_server.callers.python.parsing.tree import PYTHON, Source, field, parts
from lsp_server.callers.python.values import External, Scope

_INPUTS = re.compile(
    r"(?:sys\.(?:argv|stdin)|input|argparse|os\.(?:path\.(?:exists|isfile|isdir)|listdir|walk|scandir)|glob"
    r"|time|numpy\.(?:load|loadtxt)|pandas\.read_\w+|cv2\.(?:imread|VideoCapture|waitKey)"
    r"|PIL\.Image\.open|soundfile|librosa\.load|sounddevice|pyaudio|mss|serial|socket|queue|requests"
    r"|torch\.utils\.data|(?:torchvision\.|sklearn\.)?datasets|csv"
    r"|flask\.request|streamlit(?!\.secrets|\.session_state)|onnxruntime\.InferenceSession)(?:\.|$)"
)
"""What a library gives from outside. A session is there on some path, or no call of it would be judged."""
_ASKS_THE_DISK = frozenset({"exists", "is_file", "is_dir", "glob", "rglob", "iterdir"})
_READS_SETTINGS = frozenset({"open", "load", "read_text", "getenv", "get_providers"})
"""They give what is fixed for an installation, even if an option names the file."""
_BINDINGS = """
(assignment left: (_) @target right: (_) @value)
(augmented_assignment left: (_) @target right: (_) @value)
(named_expression name: (_) @target value: (_) @value)
(for_statement left: (_) @target right: (_) @value)
(for_in_clause left: (_) @target right: (_) @value)
(as_pattern . (_) @value alias: (_) @target)
(call function: (attribute object: (_) @target attribute: (_) @method) arguments: (argument_list . (_) @value)
  (#match? @method "^(append|extend|update)$"))
[(return_statement (_) @value) (yield (_) @value)] @target
(global_statement (_) @target) @value
"""
_DOTTED_PART = re.compile(r"""(?<!["'])\.?\b\w+\b(?!=[^=])""")
"""A variable or an `.attribute`, but not a key or a keyword."""
_FUNCTIONS = ("function_definition", "lambda")
_LITERALS = frozenset({"none", "true", "false", "integer", "float"})
_DISPLAYS = frozenset({"list", "tuple", "set", "dictionary", "expression_list"})
_OPERATIONS = frozenset(
    {"comparison_operator", "binary_operator", "unary_operator", "not_operator", "parenthesized_expression"}
    | {"await", "subscript", "named_expression", "keyword_argument", "argument_list", "list_splat"}
    | {"for_in_clause", "generator_expression", "list_comprehension"}
)
_GETS_HERE = "if the condition on {} lets the code get here"
_MOST_STEPS = 100
_Result = TypeVar("_Result")


def behind(
    machine: Machine, conditions: Iterable[Node], follow: Callable[[], _Result], may_quit: bool = False
) -> _Result:
    """Follows code that undecided conditions guard. After an early exit they guard the rest too."""
    route, frame, exits = machine.route, machine.frame, machine.frame.exit_count
    machine.route = route.behind([partial(_doubt, machine, frame, node) for node in conditions])
    result = follow()
    if not may_quit and frame.exit_count == exits:
        machine.route = route
    return result


def within_loop(machine: Machine, iterable: Node) -> Route:
    """The way into a loop whose items may be none. Whether there are any is a condition like another."""
    doubt = partial(_doubt, machine, machine.frame, iterable, "if the loop on {} has any items")
    return machine.route.behind([doubt])


def supposing(route: Route, assumption: str) -> Route:
    """For what no condition decides, such as whether a generator is run to its end."""
    return route.behind([lambda: assumption])


def _doubt(machine: Machine, frame: Frame, condition: Node, wording: str = _GETS_HERE) -> str | None:
    if _Search(machine).varies(frame, condition):
        return None
    return wording.format(machine.trace.line(frame.source.text, condition.start_byte))


class _Search:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._known: dict[tuple[int, Node], bool] = {}

    def varies(self, frame: Frame, node: Node) -> bool:
        if (key := (id(frame), node)) not in self._known:
            self._known[key] = False
            self._known[key] = len(self._known) < _MOST_STEPS and self._varies(frame, node)
        return self._known[key]

    def _varies(self, frame: Frame, node: Node) -> bool:
        varies = partial(self.varies, frame)
        if _INPUTS.match(_library_name(frame, node) or ""):
            return True
        match node.type:
            case "identifier":
                return self._variable(frame, node)
            case "attribute":
                values = _bindings(frame.source).get((None, f".{last_name(frame.source, node)}"))
                return self._are_inputs(frame, values) if values else varies(field(node, "object"))
            case "call":
                return self._call(frame, node)
            case "conditional_expression":
                return self._are_inputs(frame, parts(node)[::2])
            case "boolean_operator":
                return self._are_inputs(frame, parts(node))
            case kind if kind in _DISPLAYS:
                return bool(parts(node)) and all(map(varies, parts(node)))
        return node.type in _OPERATIONS and any(map(varies, parts(node)))

    def _are_inputs(self, frame: Frame, values: Iterable[Node]) -> bool:
        """Whether all of them are, bar literals such as the None that waits for an image."""
        given = [value for value in values if not _is_literal(value)]
        return bool(given) and all(self.varies(frame, value) for value in given)

    def _variable(self, frame: Frame, node: Node) -> bool:
        name, bindings, function = frame.source[node], _bindings(frame.source), _function_around(node)
        while (
            function and (function, name) not in bindings and name not in _parameters(frame.source, function)
        ):
            function = _function_around(function)
        values = bindings.get((function, name), [])
        if function is None or name not in (parameters := _parameters(frame.source, function)):
            return self._are_inputs(frame, values)
        are_later_inputs = all(_is_literal(value) or self.varies(frame, value) for value in values)
        frames = self._frames_of(function, frame) if are_later_inputs else []
        return bool(frames) and all(self._parameter(each, name, parameters) for each in frames)

    def _frames_of(self, function: Node, near: Frame | None) -> list[Frame]:
        """The call that is running, or else all that there were."""
        while near and not (near.call and near.function and near.function.place.node == function):
            near = near.caller
        return [near] if near else self._frames[function]

    @lazy
    def _frames(self) -> defaultdict[Node, list[Frame]]:
        """By the definition of their function, and by their call."""
        found = defaultdict(list)
        for frame in self._machine.frames:
            if frame.function and frame.call:
                found[frame.function.place.node].append(frame)
                if frame.call.place.node.type == "call":
                    found[frame.call.place.node].append(frame)
        return found

    def _parameter(self, own: Frame, name: str, parameters: dict[str, Node]) -> bool:
        if not (own.call and own.caller) or name in ("self", "cls"):
            return False
        if own.call.place.node.type != "call":
            # Nothing in the file calls the function.
            return own.call.is_open and "Depends" not in own.source[parameters[name]]
        argument = own.call.argument([*parameters].index(name), name)
        if argument is None or argument.place.source is not own.caller.source:
            return False
        return argument.place != own.call.place and self.varies(own.caller, argument.place.node)

    def _result(self, frame: Frame) -> bool:
        function = frame.function.place.node if frame.function else None
        if function and function.type == "lambda":
            return self.varies(frame, field(function, "body"))
        return self._are_inputs(frame, _bindings(frame.source).get((function, "return"), []))

    def _call(self, frame: Frame, node: Node) -> bool:
        if frames := self._frames[node]:
            return all(map(self._result, frames))
        callee, name = field(node, "function"), last_name(frame.source, node)
        if name in _ASKS_THE_DISK or self.varies(frame, callee):
            return name not in _READS_SETTINGS or _library_name(frame, callee) is not None
        is_foreign = _library_name(frame, callee) or (
            callee.type == "attribute" and not self._machine.survey.defines(name)
        )
        return (
            bool(is_foreign) and name not in _READS_SETTINGS and self.varies(frame, field(node, "arguments"))
        )


def _library_name(frame: Frame, node: Node) -> str | None:
    """The full name of something imported from a library. A built-in one has no module."""
    members = ""
    while node.type == "attribute":
        members, node = f".{last_name(frame.source, node)}{members}", field(node, "object")
    if node.type != "identifier":
        return None
    name = frame.source[node]
    scope: Scope | None = frame.scope
    while scope and name not in scope.slots:
        scope = scope.parent
    if scope is None:
        return name + members if name in names.BUILTINS else None
    return value.name + members if isinstance(value := scope.slots[name], External) else None


def _is_literal(node: Node) -> bool:
    if node.type == "string":
        return all(part.type != "interpolation" for part in parts(node))
    return node.type in _LITERALS or (node.type in _DISPLAYS and all(map(_is_literal, parts(node))))


def _function_around(node: Node) -> Node | None:
    outer = node.parent
    while outer and outer.type not in _FUNCTIONS:
        outer = outer.parent
    return outer


def _parameters(source: Source, function: Node) -> dict[str, Node]:
    listed = function.child_by_field_name("parameters")
    nodes = [node for node in (parts(listed) if listed else ()) if not node.type.endswith("separator")]
    return {source[next(iter(parts(node)), node)]: node for node in nodes}


@cache
def _query() -> Query:
    return Query(PYTHON, _BINDINGS)


@lru_cache(maxsize=4)
def _bindings(source: Source) -> dict[tuple[Node | None, str], list[Node]]:
    """All that is put into each variable of each function, and into each `.attribute`, in any order."""
    found: defaultdict[tuple[Node | None, str], list[Node]] = defaultdict(list)
    outer: set[tuple[Node | None, str]] = set()
    for _, match in QueryCursor(_query()).matches(source.root):
        (target,), (value,) = match["target"], match["value"]
        function = _function_around(target)
        if value.type == "global_statement":
            outer.add((function, source[target]))
            continue
        for name in _targets(source, target):
            key = None if name.startswith(".") or (function, name) in outer else function, name
            # What is made of the variable itself is an input as much as its earlier value was.
            is_update = value.type != "boolean_operator" and name in _DOTTED_PART.findall(source[value])
            found[key] += [] if is_update else [value]
    return found


def _targets(source: Source, node: Node) -> Iterator[str]:
    if node.type in ("return_statement", "yield"):
        yield "return"
    elif node.type == "attribute":
        yield f".{last_name(source, node)}"
    elif node.type == "identifier":
        yield source[node]
    else:
        for part in parts(node)[:1] if node.type == "subscript" else parts(node):
            yield from _targets(source, part)
