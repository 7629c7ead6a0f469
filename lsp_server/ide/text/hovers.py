"""Hover in a model's text."""

from pathlib import PurePosixPath

from onnx import AttributeProto

from lsp_server.base import markdown
from lsp_server.base.wording import plural, shorten
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.cards import model_card, node_card, parts, tensor_card
from lsp_server.ide.records import Hover
from lsp_server.ide.text.manual import LANGUAGE, entry_description, entry_label, entry_text, manual_page
from lsp_server.ide.text.operators import find_operator
from lsp_server.ide.text.referents import Referent, referent_at
from lsp_server.ide.text.traces import frames_of
from lsp_server.ide.viewer.addresses import viewer_link
from lsp_server.model.dtypes import dtype_name
from lsp_server.model.graph import Node
from lsp_server.model.modules import module_path
from lsp_server.model.sites import MAIN, Part
from lsp_server.operators import signatures
from lsp_server.operators.signatures import Signature, function_signature, parameter_at
from lsp_server.workspace.snapshot import Snapshot

DTYPE_ATTRIBUTES = (*signatures.DTYPE_ATTRIBUTES, "stash_type")
"""The attributes of ONNX's operators whose integer is an element type."""


def hover(snapshot: Snapshot, document: ModelDocument, offset: int) -> Hover | None:
    if (referent := referent_at(document, offset)) is None:
        return None
    link = None
    match referent.kind:
        case "tensor":
            link = viewer_link(
                document, snapshot.results_of(document), referent.model.value_at(referent.site)
            )
            sections = _tensor(snapshot, document, referent)
        case "operator":
            operator = _operator(referent)
            sections = [_node(snapshot, document, referent.node), manual_page(operator) if operator else ""]
        case "label":
            sections = [_node(snapshot, document, referent.node)]
        case "attribute":
            sections = [_attribute(referent)]
        case "parameter":
            sections = [_parameter(referent)]
        case "dim":
            sections = [_dim(document, referent.name)]
        case "graph" | "header":
            sections = [_graph(document, referent)]
    return Hover(text, referent.span, link) if (text := parts.stack(sections)) else None


def _operator(referent: Referent) -> Signature | None:
    return find_operator(referent.target, referent.graph, *referent.node.function_key)


def _tensor(snapshot: Snapshot, document: ModelDocument, referent: Referent) -> list[str]:
    value = referent.model.value_at(referent.site)
    sections = [tensor_card(snapshot, document, value) if value else ""]
    operator = _operator(referent) if referent.site.part is Part.NODE_INPUT else None
    if operator and (parameter := parameter_at(operator.inputs, referent.site.slot)):
        sections.append(f"{parts.prose(operator.name)} input {entry_text(parameter)}")
    return sections


def _node(snapshot: Snapshot, document: ModelDocument, node: Node) -> str:
    frame = next((frame for frame in frames_of(node) if not frame.is_torch), None)
    place = f"{PurePosixPath(frame.path).name}:{frame.line}" if frame else ""
    facts = [("Module", "/".join(module_path(node))), ("Made at", place)]
    return parts.card(
        node_card(document, node, snapshot.results_of(document)),
        parts.facts((label, parts.name(text)) for label, text in facts if text),
        markdown.code_block(shorten(frame.code, 200), "python") if frame and frame.code else "",
    )


def _attribute(referent: Referent) -> str:
    operator = _operator(referent)
    if operator is None or (described := operator.attributes.get(referent.name)) is None:
        return ""
    given = referent.node.proto.attribute[referent.site.slot]
    names_dtype = referent.name in DTYPE_ATTRIBUTES and given.type == AttributeProto.INT
    dtype = dtype_name(given.i) if names_dtype else None
    need = "Required" if described.is_required else "Optional"
    return parts.card(
        markdown.code_block(shorten(entry_label(described), 200), LANGUAGE),
        f"{need} attribute of {parts.prose(operator.name)}." + (f" {given.i} is `{dtype}`." if dtype else ""),
        entry_description(described),
    )


def _parameter(referent: Referent) -> str:
    described = (
        function_signature(referent.graph).attributes.get(referent.name)
        if referent.graph.is_function
        else None
    )
    return f"Attribute {entry_text(described)} of {parts.name(referent.graph.name)}" if described else ""


def _dim(document: ModelDocument, name: str) -> str:
    pinned = document.settings.dims.get(name)
    conditions = document.inference.conditions.get(name, [])
    facts = [
        ("Pinned to", "" if pinned is None else f"{pinned} by the settings"),
        ("Works only when", parts.some(conditions, parts.prose, separator="; ")),
    ]
    return parts.card(f"**Named dim** {parts.name(name)}", parts.facts(facts))


def _graph(document: ModelDocument, referent: Referent) -> str:
    graph = referent.graph
    if graph.path == (MAIN,):
        return model_card(document)
    if graph.owner is None:
        return manual_page(function_signature(graph))
    captured = [value.name for value in graph.owner.captures]
    return parts.card(
        f"**Subgraph** {parts.name(graph.attribute_name or '')} of {markdown.escape(graph.owner.label)}"
        f"{parts.DOT}{plural(len(graph.nodes), 'node')}",
        parts.facts([("The node reads from outside", parts.some(captured, parts.name))]),
    )
