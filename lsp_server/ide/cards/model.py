"""The card of a whole model."""

from collections import Counter
from typing import NamedTuple

from onnx import StringStringEntryProto

from lsp_server.base.diagnostics import Diagnostic, Severity
from lsp_server.base.filtering import filter_diagnostics
from lsp_server.base.text import Location
from lsp_server.base.wording import byte_size, plural, round_count, shorten
from lsp_server.base.work import checkpoint
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.cards import parts
from lsp_server.ide.cards.dims import dim_names, dim_rows
from lsp_server.ide.cards.node import macs_text, parameters_text
from lsp_server.model.graph import Value
from lsp_server.model.index import Model
from lsp_server.model.protos import text_of
from lsp_server.model.values.stored import stored_tensor
from lsp_server.operators.target import known_releases, newest_target
from lsp_server.rules import Context
from lsp_server.rules.loading import is_custom, oldest_loading
from lsp_server.shapes import Inference, TensorType, Type, costs, type_from_proto

_PROPERTY_CHARACTERS = 40
_MOST_COSTLIEST = 3


class _Survey(NamedTuple):
    """What takes a walk over the whole model, and reads the same in every voice."""

    totals: str
    costs: list[tuple[str, str]]
    runtime: str


def model_card(document: ModelDocument, voice: parts.Voice = parts.MARKDOWN) -> str:
    """The first call for a model walks all of it, so the server makes that call on the analysis thread."""
    title = f"**ONNX model** {parts.name(document.path.name)}"
    if (model := document.model) is None:
        return parts.card(title, *(parts.prose(fault.message) for fault in document.unreadable[:1]))
    key = (model_card, document.inference, voice)
    if key not in model.memo:
        model.memo[key] = _description(document, model, voice)
    # Faults are not remembered, since the scan of the weights adds to them.
    faults = parts.facts([("Faults", _faults(document))])
    return "  \n".join(filter(None, [title, model.memo[key], faults]))


def _description(document: ModelDocument, model: Model, voice: parts.Voice) -> str:
    inference, main = document.inference, model.main
    inputs = [(value.name, inference.type_of(value)) for value in main.required_inputs]
    ports = zip(main.output_names, main.outputs, strict=True)
    outputs = [(name, output_type(inference, value)) for name, value in ports]
    names = dict.fromkeys([*dim_names(kind for _, kind in inputs + outputs), *inference.conditions])
    if (key := (_survey, inference)) not in model.memo:
        model.memo[key] = _survey(document, model)
    survey: _Survey = model.memo[key]

    def cells(port: tuple[str, Type]) -> tuple[str, str]:
        return parts.name(port[0]), parts.name(str(port[1]))

    tables = parts.table(("Input", "Type"), inputs, cells), parts.table(("Output", "Type"), outputs, cells)
    return parts.card(
        survey.totals,
        parts.prose(text_of(model.proto.doc_string)),
        *([] if voice.in_sidebar else tables),
        parts.facts(
            [
                *dim_rows(inference, list(names), voice),
                *survey.costs,
                ("Opset", _versions(model, voice)),
                ("Runtime", survey.runtime),
                ("Producer", parts.prose(_producer(model))),
                ("Metadata", "" if voice.in_sidebar else parts.some(model.proto.metadata_props, _property)),
            ]
        ),
    )


def _survey(document: ModelDocument, model: Model) -> _Survey:
    totals = [
        plural(model.node_count, "node"),
        parameters_text(costs.model_parameters(model)),
        _size(document, model),
    ]
    return _Survey(
        parts.DOT.join(filter(None, totals)), _cost_rows(model, document.inference), _runtime(document, model)
    )


def _cost_rows(model: Model, inference: Inference) -> list[tuple[str, str]]:
    sizes, costliest, unranked, peak = costs.estimate(model, inference)
    most = ", ".join(
        f"{parts.name(node.subject)} {round_count(n)}" for node, n in costliest[:_MOST_COSTLIEST]
    )
    most += f" ({plural(unranked, 'node')} not counted)" if most and unranked else ""
    at = f", at {parts.name(costs.sizes_text(sizes))}" if sizes else ""
    return [
        ("MACs", macs_text(costs.model_macs(model, inference))),
        ("Most MACs", most and most + at),
        ("Peak activations", f"{peak}{at}" if peak.size else ""),
    ]


def output_type(inference: Inference, value: Value | None) -> Type:
    """Nothing is inferred downstream of a fault, but a caller still wants to see what the model promises."""
    inferred = inference.type_of(value)
    is_unknown = isinstance(inferred, TensorType) and inferred.shape is None
    return type_from_proto(value.declared) if is_unknown and value and value.declared else inferred


def _size(document: ModelDocument, model: Model) -> str:
    external = 0
    for value in model.values():
        checkpoint()
        if (stored := stored_tensor(model, value)) and stored.side_file:
            external += stored.byte_count
    own = document.stamp.size if document.stamp else 0
    if document.written and not document.stamp:
        own = len(document.written.text.content)
    if external:
        return f"{byte_size(own + external)} ({byte_size(external)} external)"
    return byte_size(own) if own else ""


def _versions(model: Model, voice: parts.Voice) -> str:
    def opset(domain: str) -> str:
        return f"{parts.name(domain)} {model.opsets[domain]}" if domain else str(model.opsets[domain])

    opsets = parts.some(sorted(model.opsets), opset, voice.most()) or "none"
    return f"{opsets}{parts.DOT}IR version {model.proto.ir_version}"


def _runtime(document: ModelDocument, model: Model) -> str:
    context = Context(model, document.inference, document.settings)
    is_broken = any(each.severity is Severity.ERROR for each in document.findings)
    if is_broken or document.unreadable or not context.targets_onnxruntime:
        return ""
    if (oldest := oldest_loading(context)) is None:
        return f"none up to {newest_target().name} runs it on the CPU"
    needs_library = any(map(is_custom, context.calls))
    since = f"{oldest.name} or newer" + (
        " (the oldest known)" if oldest.release == known_releases()[0] else ""
    )
    return since + (", with a library of custom operators" if needs_library else "")


def _producer(model: Model) -> str:
    return f"{text_of(model.proto.producer_name)} {text_of(model.proto.producer_version)}".strip()


def _property(entry: StringStringEntryProto) -> str:
    return parts.name(f"{text_of(entry.key)}: {shorten(text_of(entry.value), _PROPERTY_CHARACTERS)}")


def _faults(document: ModelDocument) -> str:
    # Placing the findings would print the text view, which takes too long for a hover.
    anywhere = Location.of_file(document.path)
    unplaced = [Diagnostic(f.rule, f.severity, f.message, anywhere, f.subject) for f in document.findings]
    kept = filter_diagnostics([*document.unreadable, *unplaced], document.settings)
    counts = Counter(diagnostic.severity for diagnostic in kept)
    severities = (Severity.ERROR, Severity.WARNING)
    return ", ".join(plural(counts[severity], severity.value) for severity in severities if counts[severity])
