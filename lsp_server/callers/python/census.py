"""Finds the calls of models in a syntax tree, so that those which the interpreter never got to count too."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from tree_sitter import Node

from lsp_server.base.text import Location, Span
from lsp_server.base.work import checkpoint
from lsp_server.callers.call_sites import Gap
from lsp_server.callers.coverage import UNREACHED, ModelCall, model_calls
from lsp_server.callers.evidence import SESSION_NAME
from lsp_server.callers.python.notation import RUN
from lsp_server.callers.python.parsing.tree import Place, Source, parts
from lsp_server.callers.trace import Trace

_KEYWORDS = frozenset({"output_names", "input_feed", "run_options"})
_OUTPUTS = re.compile(r"(?i)out|name|label")
_FEED = re.compile(r"(?i)feed|input|^dict\(")
_OF_ONNX = re.compile(r"(?i)onnx|(?<![a-z])ort(?![a-z])|InferenceSession")
_PORT_GETTERS = ("get_inputs", "get_outputs")
_COMPUTED = ("identifier", "attribute", "subscript", "call")
_IMPORTS = ("import_statement", "import_from_statement")
_MOCKED = Gap("the file replaces onnxruntime with a mock")


def calls_in(
    source: Source, trace: Trace, unfollowed: Mapping[Span, str], is_mocked: bool
) -> tuple[ModelCall, ...]:
    """`unfollowed` gives the reason for each piece of the file that the interpreter passed over."""
    seen = {visit.name for visit in trace.visits}
    # A call that leads to a model's is one of the user's own methods, whatever it looks like.
    leading = {call for visit in trace.visits for call in visit.calls}
    unvisited = {
        name.span: _reason(name.span, unfollowed)
        for call, name in _lookalikes(source, seen)
        if call.location not in leading
    }
    calls = model_calls(trace, unvisited)
    return tuple(call.without_checks(_MOCKED) for call in calls) if is_mocked else calls


def _reason(span: Span, unfollowed: Mapping[Span, str]) -> Gap:
    around = [other for other in unfollowed if other.touches(span.start)]
    return Gap(unfollowed[max(around)]) if around else UNREACHED


def _lookalikes(source: Source, seen: set[Location]) -> Iterator[tuple[Place, Place]]:
    for match in RUN.finditer(source.text.content):
        checkpoint()
        if Location(source.text, Span(*match.span(1))) in seen:
            continue
        name = source.root.named_descendant_for_byte_range(*match.span(1))
        method = name.parent if name and name.type == "identifier" else None
        above = method.parent if method and method.type == "attribute" else None
        call = above.parent if above and above.type == "argument_list" else above
        if name and call and call.type == "call" and not call.has_error:
            place = Place(source, call)
            if method_name(place).node == name and looks_like_a_run(place):
                yield place, Place(source, name)


def method_name(call: Place) -> Place:
    """The `run` of a call, even of one that is handed to a thread. Else the last name of what is called."""
    method, _ = _method_and_arguments(call)
    return Place(call.source, method.child_by_field_name("attribute") or method)


def _method_and_arguments(call: Place) -> tuple[Node, list[Node]]:
    source, node = call
    callee, listed = node.child_by_field_name("function"), node.child_by_field_name("arguments")
    arguments = parts(listed) if listed else []
    for at, argument in enumerate(
        arguments[:-2] if callee and not source[callee].endswith("partial") else ()
    ):
        if argument.type == "attribute" and RUN.fullmatch(source[argument], source[argument].rfind(".")):
            return argument, arguments[at + 1 :]
    return callee or node, arguments


def looks_like_a_run(call: Place) -> bool:
    """Whether the spelling alone shows a call to be a session's. Very many other things have a `run` too."""
    source, (method, arguments) = call.source, _method_and_arguments(call)
    receiver, name = method.child_by_field_name("object"), source[method_name(call).node]
    if receiver is None or not RUN.fullmatch(f".{name}"):
        return False
    if name not in ("run", "run_async"):
        return True
    keywords = {source[parts(a)[0]]: parts(a)[-1] for a in arguments if a.type == "keyword_argument"}
    if name == "run" and not keywords.keys() <= _KEYWORDS:
        return False
    given = [argument for argument in arguments if argument.type != "keyword_argument"]
    has_ports = any(f"{source[receiver]}.{getter}()" in source.text.content for getter in _PORT_GETTERS)
    is_session = has_ports or SESSION_NAME.search(source[receiver]) is not None
    if "input_feed" in keywords or len(given) < 2:
        return "input_feed" in keywords or (is_session and _is_lone_feed(source, given))
    names, feed = given[:2]
    is_feed = feed.type.startswith("dictionary") or _FEED.search(source[feed]) is not None
    if names.type == "none":
        return is_session or is_feed or (feed.type in _COMPUTED and imports_package(source, "onnxruntime"))
    is_names = names.type.startswith("list") or (names.type != "string" and _OUTPUTS.search(source[names]))
    # The sessions of TensorFlow 1 are called in the same way.
    is_likely = bool(is_names) and (is_session or (is_feed and imports_package(source, "onnxruntime")))
    is_plain = has_ports or _OF_ONNX.search(source[receiver]) is not None
    return is_likely and (is_plain or not imports_package(source, "tensorflow"))


def _is_lone_feed(source: Source, given: list[Node]) -> bool:
    """As in `session.run(*arguments)`, or in the slip `session.run({"x": x})`."""
    is_alike = len(given) == 1 and given[0].type in ("list_splat", "dictionary")
    return is_alike and imports_package(source, "onnxruntime") and not imports_package(source, "tensorflow")


@lru_cache(maxsize=16)
def imports_package(source: Source, package: str) -> bool:
    content = source.text.content
    for match in re.finditer(rf"{package}\b", content) if package in content else ():
        node = source.root.named_descendant_for_byte_range(*match.span())
        while node and node.type in ("identifier", "dotted_name", "aliased_import"):
            node = node.parent
        if node and node.type in _IMPORTS:
            return True
    return False
