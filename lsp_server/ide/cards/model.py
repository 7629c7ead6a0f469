"""The card of a whole model."""

from collections import Counter

from lsp_server.api.document import ModelDocument
from lsp_server.base.diagnostics import Diagnostic, Severity
from lsp_server.base.filtering import filter_diagnostics
from lsp_server.base.text import Location
from lsp_server.base.wording import byte_size, plural, round_count
from lsp_server.base.work import checkpoint
from lsp_server.ide.cards import parts
from lsp_server.ide.cards.node import macs_text
from lsp_server.model.graph import Value
from lsp_server.model.index import Model
from lsp_server.model.protos import text_of
from lsp_server.model.values.stored import stored_tensor
from lsp_server.shapes.costs import model_macs, model_parameters


def model_card(document: ModelDocument) -> str:
    """The first call for a model walks all of it, so the server makes that call on the analysis thread."""
    title = f"**ONNX model** {parts.name(document.path.name)}"
    if (model := document.model) is None:
        return parts.card(title, *(parts.prose(fault.message) for fault in document.unreadable[:1]))
    conditions = [text for texts in document.inference.conditions.values() for text in texts]

    def typed(value: Value | None, name: str) -> tuple[str, str]:
        return parts.name(name), parts.name(str(document.inference.type_of(value)))

    outputs = list(zip(model.main.outputs, model.main.output_names, strict=True))
    return parts.card(
        f"{title}  \n{_totals(document, model)}",
        parts.prose(text_of(model.proto.doc_string)),
        parts.table(("Input", "Type"), model.main.required_inputs, lambda value: typed(value, value.name)),
        parts.table(("Output", "Type"), outputs, lambda output: typed(*output)),
        parts.facts(
            [
                ("Needs", parts.some(list(dict.fromkeys(conditions)), parts.prose, separator="; ")),
                ("Opset", _versions(model)),
                ("Producer", parts.prose(_producer(model))),
                ("Faults", _faults(document)),
            ]
        ),
    )


def _totals(document: ModelDocument, model: Model) -> str:
    key = (_totals, document.inference)
    if key not in model.memo:
        count, macs = model_parameters(model), model_macs(model, document.inference)
        totals = [
            plural(model.node_count, "node"),
            f"{round_count(count)} {'parameter' if count == 1 else 'parameters'}",
            f"{macs_text(macs)} MACs" if macs else "",
            _size(document, model),
        ]
        model.memo[key] = parts.DOT.join(filter(None, totals))
    return str(model.memo[key])


def _size(document: ModelDocument, model: Model) -> str:
    external = 0
    for value in model.values():
        checkpoint()
        if (stored := stored_tensor(model, value)) and stored.side_file:
            external += stored.byte_count
    own = (
        document.stamp.size
        if document.stamp
        else len(document.written.text.content)
        if document.written
        else 0
    )
    if external:
        return f"{byte_size(own + external)} ({byte_size(external)} external)"
    return byte_size(own) if own else ""


def _versions(model: Model) -> str:
    def opset(domain: str) -> str:
        return f"{parts.name(domain)} {model.opsets[domain]}" if domain else str(model.opsets[domain])

    opsets = parts.some(sorted(model.opsets), opset) or "none"
    return f"{opsets}{parts.DOT}IR version {model.proto.ir_version}"


def _producer(model: Model) -> str:
    return f"{text_of(model.proto.producer_name)} {text_of(model.proto.producer_version)}".strip()


def _faults(document: ModelDocument) -> str:
    # Placing the findings would print the text view, which takes too long for a hover.
    anywhere = Location.of_file(document.path)
    unplaced = [Diagnostic(f.rule, f.severity, f.message, anywhere, f.subject) for f in document.findings]
    kept = filter_diagnostics([*document.unreadable, *unplaced], document.settings)
    counts = Counter(diagnostic.severity for diagnostic in kept)
    severities = (Severity.ERROR, Severity.WARNING)
    return ", ".join(plural(counts[severity], severity.value) for severity in severities if counts[severity])
