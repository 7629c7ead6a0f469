"""Signature help: an operator's inputs between its parentheses, and its attributes between angle brackets."""

from collections.abc import Sequence

from lsp_server.base.text import Span
from lsp_server.base.wording import printable
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.records import SignatureHelp
from lsp_server.ide.text.manual import entry_description, entry_label, summary_of
from lsp_server.ide.text.typing_context import typing_at
from lsp_server.operators.signatures import Attribute, Parameter, Signature, parameter_at
from lsp_server.syntax.spelling import print_operator


def signature_help(document: ModelDocument, offset: int) -> SignatureHelp | None:
    typing = typing_at(document, offset)
    if typing is None or typing.region != "body" or (operator := typing.operator) is None:
        return None
    if typing.brackets[:1] == ["("]:
        results = f" => ({printable(', '.join(map(entry_label, operator.outputs)))})"
        slot = (
            min(typing.slot, len(operator.inputs) - 1) if parameter_at(operator.inputs, typing.slot) else None
        )
        return _signature(operator, "()", operator.inputs, slot, results)
    if typing.brackets[:1] != ["<"] or not operator.attributes:
        return None
    is_at_name = typing.brackets == ["<"] and typing.previous in ("<", ",")
    current = document.listing.text[typing.word] if is_at_name else "".join(typing.attributes[-1:])
    active = list(operator.attributes).index(current) if current in operator.attributes else None
    return _signature(operator, "<>", list(operator.attributes.values()), active)


def _signature(
    operator: Signature,
    brackets: str,
    entries: Sequence[Parameter | Attribute],
    active: int | None,
    tail: str = "",
) -> SignatureHelp:
    label = f"{print_operator(operator.domain, operator.name)} {brackets[0]}"
    parameters: list[tuple[Span, str]] = []
    for entry in entries:
        label += ", " if parameters else ""
        text = printable(entry_label(entry))
        parameters.append((Span(len(label), len(label) + len(text)), entry_description(entry)))
        label += text
    return SignatureHelp(label + brackets[1] + tail, tuple(parameters), active, summary_of(operator))
