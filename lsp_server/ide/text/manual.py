"""The documentation of an operator, as Markdown."""

import inspect
import re
from collections.abc import Sequence

from onnx import NodeProto

from lsp_server.base import markdown
from lsp_server.base.wording import shorten
from lsp_server.ide.cards import parts
from lsp_server.model.protos import text_of
from lsp_server.operators.signatures import Attribute, Parameter, Signature
from lsp_server.syntax import print_node
from lsp_server.syntax.spelling import print_operator
from lsp_server.syntax.vocabulary import ATTRIBUTE_TYPE_WORDS

LANGUAGE = "onnx-text"
_RELATIVE_LINK = re.compile(r"\]\((?:\.\./|docs/)*(?=[\w/]+\.md)")
_LINK_BASE = "](https://github.com/onnx/onnx/blob/main/docs/"


def signature_block(operator: Signature) -> str:
    outputs, inputs = (", ".join(map(entry_label, side)) for side in (operator.outputs, operator.inputs))
    line = f"{outputs} = {print_operator(operator.domain, operator.name)} ({inputs})"
    return markdown.code_block(shorten(line, 600), LANGUAGE)


def manual_page(operator: Signature) -> str:
    types = [
        f"- {parts.name(entry.type_param_str)}: {', '.join(map(_type_text, entry.allowed_type_strs))}"
        for entry in (operator.schema.type_constraints if operator.schema else ())
    ]
    return parts.card(
        signature_block(operator),
        f"*{_origin(operator)}*",
        _documentation(operator),
        _section("Inputs", [f"- {entry_text(entry)}" for entry in operator.inputs if entry.documentation]),
        _section("Outputs", [f"- {entry_text(entry)}" for entry in operator.outputs if entry.documentation]),
        _section("Attributes", [f"- {entry_text(entry)}" for entry in operator.attributes.values()]),
        _section("Types", types),
    )


def summary_of(operator: Signature) -> str:
    return _documentation(operator).partition("\n\n")[0]


def entry_label(entry: Parameter | Attribute) -> str:
    """Plain text, such as "B?: T" or "axis: int = 1"."""
    if isinstance(entry, Parameter):
        name = entry.name + {"optional": "?", "variadic": "..."}.get(entry.option, "")
        return f"{name}: {entry.type_name}" if entry.type_name else name
    typed = f"{entry.name}: {word}" if (word := ATTRIBUTE_TYPE_WORDS.get(entry.kind)) else entry.name
    if entry.default is None or not entry.kind or entry.default.HasField("g") or entry.default.graphs:
        return typed
    printed = print_node(NodeProto(op_type="Op", attribute=[entry.default]), exact=False)
    return f"{typed} = {printed.partition(' = ')[2].removesuffix('> ()')}"


def entry_description(entry: Parameter | Attribute) -> str:
    return _RELATIVE_LINK.sub(_LINK_BASE, " ".join(entry.documentation.split()))


def entry_text(entry: Parameter | Attribute) -> str:
    """One input, output or attribute, on one line."""
    required = " (required)" if isinstance(entry, Attribute) and entry.is_required else ""
    description = f": {entry_description(entry)}" if entry.documentation else ""
    return parts.name(entry_label(entry)) + required + description


def _origin(operator: Signature) -> str:
    if operator.schema:
        return f"{'Deprecated' if operator.is_deprecated else 'As defined'} since opset {operator.since}"
    return (
        "A function of this model"
        if operator.body
        else "An operator of onnxruntime, not of the ONNX standard"
    )


def _documentation(operator: Signature) -> str:
    if operator.body:
        return parts.prose(text_of(operator.body.proto.doc_string))
    text = operator.schema.doc if operator.schema else ""
    return _RELATIVE_LINK.sub(_LINK_BASE, inspect.cleandoc(text or "")).strip()


def _section(title: str, lines: Sequence[str]) -> str:
    return "\n".join([f"**{title}**", *lines]) if lines else ""


def _type_text(type_name: str) -> str:
    return (
        type_name.removeprefix("tensor(").removesuffix(")") if type_name.startswith("tensor(") else type_name
    )
