"""Completion in editable text: operators, attributes, tensors in scope, types, dims and header keys."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from lsp_server.base.diagnostics import TextEdit
from lsp_server.base.text import Span
from lsp_server.base.wording import printable, shorten
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.cards import parts
from lsp_server.ide.records import Completion, Kind
from lsp_server.ide.text.hovers import DTYPE_ATTRIBUTES
from lsp_server.ide.text.manual import entry_description, entry_label, signature_block, summary_of
from lsp_server.ide.text.operators import operators_in
from lsp_server.ide.text.referents import dims_in
from lsp_server.ide.text.symbols import value_kind
from lsp_server.ide.text.typing_context import Typing, typing_at
from lsp_server.model.graph import Graph, Value
from lsp_server.model.sites import MAIN, Part
from lsp_server.operators.signatures import function_signature
from lsp_server.syntax import print_name
from lsp_server.syntax.spelling import print_operator
from lsp_server.syntax.vocabulary import ATTRIBUTE_TYPES, CONTAINER_WORDS, DTYPES, FUNCTION_KEYS, MODEL_KEYS
from lsp_server.workspace.snapshot import Snapshot

_MOST_TENSORS = 1000
_ELEMENT_WORDS = [word for word, number in DTYPES.items() if number]
_FIRST_WORD = re.compile(r"\s*+(\w*+)\s*+")
_NEW_MODEL = """<ir_version: 10, opset_import: ["" : ${1:21}]>
${2:main} (${3:float[batch, 4] x}) => (${4:float[batch, 4] y})
{
  ${0:y = Relu (x)}
}"""


def complete(snapshot: Snapshot, document: ModelDocument, offset: int) -> list[Completion]:
    if document.written is None:
        return []
    if start := _FIRST_WORD.fullmatch(document.written.text.content):
        edit = TextEdit(Span(*start.span(1)), _NEW_MODEL)
        item = Completion("model", "snippet", edit, "A new model", is_snippet=True)
        return [item] if edit.span.touches(offset) else []
    if (typing := typing_at(document, offset)) is None:
        return []
    if typing.region == "header":
        is_key = typing.brackets == ["<"] and typing.previous in ("<", ",")
        keys = FUNCTION_KEYS if typing.graph.is_function else MODEL_KEYS
        return [Completion(key, "keyword", TextEdit(typing.word, f"{key}: ")) for key in keys if is_key]
    if typing.region == "signature":
        return _in_signature(document, typing)
    if typing.brackets == ["("] and typing.previous in ("(", ","):
        return _tensors(document, typing, _values_before(typing.graph, typing.node_index))
    if typing.brackets == ["<"]:
        return _in_attributes(typing)
    if typing.brackets:
        return []
    if typing.previous in ("=", ".") and typing.operator_words is not None:
        return _operators(typing)
    undefined = [name for name in typing.graph.output_names if not typing.graph.lookup(name)]
    is_output = typing.previous in ("", "]", ",")
    return _words(typing, map(print_name, undefined), "output") if is_output else []


def _words(typing: Typing, words: Iterable[str], kind: Kind) -> list[Completion]:
    return [Completion(word, kind, TextEdit(typing.word, word)) for word in words]


def _in_signature(document: ModelDocument, typing: Typing) -> list[Completion]:
    if typing.brackets[-1:] == ["["]:
        rows = document.listing.source_map.rows(
            (MAIN,), Part.INPUT, Span(0, len(document.listing.text.content))
        )
        dims = (dim for row in islice(rows, 200) for dim in dims_in(document.listing, row))
        return _words(typing, dict.fromkeys(dim.text for dim in dims if dim.span != typing.word), "type")
    if typing.brackets[-1:] == ["{"] or typing.previous == "=":
        return []
    if typing.previous in ("(", ","):
        return _words(typing, [*_ELEMENT_WORDS, *CONTAINER_WORDS], "type")
    made = (value for node in reversed(typing.graph.nodes) for value in node.outputs if value)
    inputs = document.listing.source_map.brackets_of(typing.graph.path, Part.INPUT)
    return [] if inputs and inputs.touches(typing.word.start) else _tensors(document, typing, made)


def _operators(typing: Typing) -> list[Completion]:
    start = typing.operator_words[0].span.start if typing.operator_words else typing.word.start
    span = Span(start, typing.word.end)
    items: dict[str, Completion] = {}
    for operator in operators_in(typing.target, typing.graph):
        word = print_operator(operator.domain, operator.name)
        detail = printable(shorten(f"({', '.join(operand.name for operand in operator.inputs)})", 100))
        documentation = parts.card(signature_block(operator), summary_of(operator))
        items.setdefault(word, Completion(word, "operator", TextEdit(span, word), detail, documentation))
    return list(items.values())


def _in_attributes(typing: Typing) -> list[Completion]:
    if typing.previous == ":":
        return _words(typing, ATTRIBUTE_TYPES, "type")
    if typing.previous == "@":
        root = typing.model.graphs[typing.graph.path[:1]]
        names = function_signature(root).attributes if root.is_function else ()
        return _words(typing, map(print_name, names), "attribute")
    if typing.previous == "=" and typing.attributes and typing.attributes[-1] in DTYPE_ATTRIBUTES:
        numbers = {word: str(DTYPES[word]) for word in _ELEMENT_WORDS}
        return [Completion(word, "type", TextEdit(typing.word, text), text) for word, text in numbers.items()]
    if typing.previous not in ("<", ",") or (operator := typing.operator) is None:
        return []
    unused = [entry for entry in operator.attributes.values() if entry.name not in typing.attributes]
    return [
        Completion(
            printable(entry.name),
            "attribute",
            TextEdit(typing.word, print_name(entry.name) + ("" if typing.has_value else " = ")),
            printable(shorten(entry_label(entry) + " (required)" * entry.is_required, 100)),
            entry_description(entry),
        )
        for entry in sorted(unused, key=lambda entry: not entry.is_required)
    ]


def _values_before(graph: Graph, node_index: int) -> Iterator[Value]:
    """The tensors that a node may read, the most recent first."""
    for index in reversed(range(node_index)):
        yield from filter(None, graph.nodes[index].outputs)
    yield from graph.inputs
    yield from graph.initializers
    if graph.owner:
        yield from _values_before(graph.owner.graph, graph.owner.index)


def _tensors(document: ModelDocument, typing: Typing, values: Iterable[Value]) -> list[Completion]:
    typed = document.listing.text[typing.word]
    # The editor filters a complete list better than we do, so we filter only one that would be cut short.
    wanted = typed.strip('"').lower() if typing.model.node_count > _MOST_TENSORS // 2 else ""
    items: dict[str, Completion] = {}
    for value in islice((value for value in values if wanted in value.name.lower()), _MOST_TENSORS):
        edit = TextEdit(typing.word, print_name(value.name, exact=True))
        detail = printable(shorten(str(document.inference.type_of(value)), 100))
        filter_text = f'"{value.name}"' if typed.startswith('"') else value.name
        item = Completion(printable(value.name), value_kind(value), edit, detail, filter_text=filter_text)
        items.setdefault(value.name, item)
    return list(items.values())
