"""Hover on a line of Python that an exporter turned into nodes: the shapes of those nodes."""

from collections.abc import Iterator
from functools import partial

from lsp_server.base.text import Text
from lsp_server.base.wording import plural
from lsp_server.base.work import checkpoint
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.cards import parts
from lsp_server.ide.records import Hover
from lsp_server.ide.text.origins import files_near, rank_files
from lsp_server.ide.text.traces import StackFrame, parse_trace, trace_of
from lsp_server.model.graph import Node, Value
from lsp_server.model.index import Model
from lsp_server.workspace.snapshot import Snapshot

# A hover indexes this much itself. Larger models are indexed in the background, for the next hover.
_MOST_NODES_AT_ONCE = 10_000
_MOST_TRACES_AT_ONCE = 300
_MOST_MODELS = 3
_Index = dict[str, dict[StackFrame, list[Node]]]
"""The nodes under each frame, by the name of the frame's file."""


def exported_line_hover(snapshot: Snapshot, text: Text, offset: int) -> Hover | None:
    line = text.line_of(offset)
    span = text.unindented(line)
    code = text[span].strip()
    if not code or not span.touches(offset):
        return None
    cards = []
    for document, index in _indexes(snapshot):
        nodes = [
            node
            for frame, made in index.get(text.path.name, {}).items()
            if frame.code in ("", code)
            and frame.line_in(text) == line
            and _is_in(snapshot, document, frame, text)
            for node in made
        ]
        if nodes:
            cards.append(_card(document, list(dict.fromkeys(nodes))))
    shown = [*cards[:_MOST_MODELS], parts.left_out(len(cards), _MOST_MODELS, "model")]
    return Hover(parts.stack(shown), span) if cards else None


def _is_in(snapshot: Snapshot, document: ModelDocument, frame: StackFrame, text: Text) -> bool:
    """Whether the frame means this file, and not another of the same name."""
    paths = [text.path, *files_near(snapshot, document, frame)]
    return rank_files(snapshot, document, frame, paths)[:1] == [text.path]


def _indexes(snapshot: Snapshot) -> Iterator[tuple[ModelDocument, _Index]]:
    budget = _MOST_NODES_AT_ONCE
    for document in snapshot.models.values():
        if (model := document.model) is None or document.written:
            continue
        if _build_index not in model.memo and model.node_count <= budget:
            budget -= model.node_count
            _build_index(model, _MOST_TRACES_AT_ONCE)
        if _build_index in model.memo:
            yield document, model.memo[_build_index]
        else:
            snapshot.in_background(partial(_build_index, model))


def _build_index(model: Model, most_traces: int | None = None) -> None:
    if _build_index in model.memo:
        return
    by_trace: dict[str, list[Node]] = {}
    for node in model.nodes():
        checkpoint()
        by_trace.setdefault(trace_of(node), []).append(node)
    if most_traces is not None and len(by_trace) > most_traces:
        return
    index: _Index = {}
    for trace, nodes in by_trace.items():
        checkpoint()
        for frame in set(parse_trace(trace)):
            index.setdefault(frame.path.rpartition("/")[2], {}).setdefault(frame, []).extend(nodes)
    model.memo[_build_index] = index


def _card(document: ModelDocument, nodes: list[Node]) -> str:
    nodes.sort(key=lambda node: (node.graph.path, node.index))
    computing = [node for node in nodes if not node.is_op("Constant")] or nodes
    values = [value for node in computing for value in node.outputs if value]
    title = f"This line made {plural(len(nodes), 'node')} of {parts.name(document.path.name)}"
    if len(values) > parts.MOST_ROWS:
        made = set(nodes)
        values = [
            value for value in values if value.returns or any(use.node not in made for use in value.uses)
        ]
        title += ". Their results are:"

    def cells(value: Value) -> tuple[str, str, str]:
        op_type = value.producer.op_type if value.producer else ""
        return (
            parts.prose(op_type),
            parts.name(value.name),
            parts.name(str(document.inference.type_of(value))),
        )

    return parts.card(title, parts.table(("Operator", "Output", "Type"), values, cells))
