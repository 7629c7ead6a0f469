"""The documentation of an operator, as Markdown."""

from collections.abc import Sequence

from lsp_server.base import markdown
from lsp_server.base.wording import shorten
from lsp_server.ide.cards import parts
from lsp_server.ide.text.operators import Attribute, Operand, Operator
from lsp_server.syntax.spelling import print_operator

LANGUAGE = "onnx-text"


def signature_block(operator: Operator) -> str:
    outputs, inputs = (", ".join(map(str, operands)) for operands in (operator.outputs, operator.inputs))
    line = f"{outputs} = {print_operator(operator.domain, operator.name)} ({inputs})"
    return markdown.code_block(shorten(line, 600), LANGUAGE)


def manual_page(operator: Operator) -> str:
    types = [
        f"- {parts.name(parameter)}: {', '.join(map(_type_text, choices))}"
        for parameter, choices in operator.type_choices
    ]
    return parts.card(
        signature_block(operator),
        f"*{operator.origin}*",
        operator.documentation,
        _section("Inputs", [f"- {entry_text(entry)}" for entry in operator.inputs if entry.documentation]),
        _section("Outputs", [f"- {entry_text(entry)}" for entry in operator.outputs if entry.documentation]),
        _section("Attributes", [f"- {entry_text(entry)}" for entry in operator.attributes.values()]),
        _section("Types", types),
    )


def entry_text(entry: Operand | Attribute) -> str:
    """One input, output or attribute, on one line."""
    required = " (required)" if isinstance(entry, Attribute) and entry.is_required else ""
    return parts.name(str(entry)) + required + (f": {entry.documentation}" if entry.documentation else "")


def _section(title: str, lines: Sequence[str]) -> str:
    return "\n".join([f"**{title}**", *lines]) if lines else ""


def _type_text(type_name: str) -> str:
    return (
        type_name.removeprefix("tensor(").removesuffix(")") if type_name.startswith("tensor(") else type_name
    )
