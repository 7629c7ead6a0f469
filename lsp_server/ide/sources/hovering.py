"""Hover on a model's path, a session, a call, a tensor's name or a result."""

from lsp_server.base import markdown
from lsp_server.base.wording import listed
from lsp_server.callers.coverage import CallReading, ModelCall
from lsp_server.ide.cards import model_card, parts, tensor_card
from lsp_server.ide.records import Command, Hover
from lsp_server.ide.sources.targets import NamedPart, path_from, targets_at
from lsp_server.ide.viewer.addresses import viewer_link
from lsp_server.workspace.snapshot import Snapshot, SourceDocument

_MOST_ROWS = 24
_MOST_CARDS = 3


def hover(snapshot: Snapshot, document: SourceDocument, offset: int) -> Hover | None:
    targets = targets_at(snapshot, document, offset)
    cards = [
        card + _doubt(document, target)
        for target in targets[:_MOST_CARDS]
        if (card := _card(snapshot, target)) is not None
    ]
    cards += [parts.left_out(len(targets), _MOST_CARDS, "model")] if cards else []
    spans = [target.mark.span for target in targets]
    link = _link(snapshot, targets[0]) if targets else None
    for call in document.analysis.calls:
        text, span = call.location
        if text is document.text and span and span.touches(offset):
            cards, spans, link = [_call_card(document, call), *cards], [span], None
    return Hover(parts.stack(cards), spans[0], link) if cards else None


def _link(snapshot: Snapshot, target: NamedPart) -> Command | None:
    mark, model = target
    is_tensor = mark.kind not in ("path", "session", "results", "named_results")
    return viewer_link(model, snapshot.results_of(model), target.value) if is_tensor else None


def _call_card(document: SourceDocument, call: ModelCall) -> str:
    cards = list(dict.fromkeys(_reading_card(document, each) for each in call.readings))
    return parts.card(*cards[:_MOST_CARDS], parts.left_out(len(cards), _MOST_CARDS, "case"))


def _reading_card(document: SourceDocument, reading: CallReading) -> str:
    why = f": {markdown.escape(str(reading.gap))}" if reading.gap else ""
    if not reading.models:
        return f"**Not checked**{why}"
    verdict = "Checked in part" if reading.gap else "Checked"
    models = listed([markdown.code(path_from(document, model)) for model in reading.models])
    heading = f"**{verdict}** against {models}{why}"
    rows = [
        (
            markdown.code(each.name),
            markdown.code(each.declared),
            markdown.code(each.fed) if each.fed else "not known",
        )
        for each in reading.inputs[:_MOST_ROWS]
    ]
    table = markdown.table(("Input", "Takes", "Gets"), rows) if rows else ""
    return parts.card(heading, table, parts.left_out(len(reading.inputs), _MOST_ROWS, "input"))


def _card(snapshot: Snapshot, target: NamedPart) -> str | None:
    mark, model = target
    if mark.kind in ("path", "session"):
        return model_card(model)
    if mark.kind in ("results", "named_results") and mark.tensors:
        return _results_card(target)
    if (value := target.value) is None:
        return None
    card = tensor_card(snapshot, model, value)
    if mark.labels and mark.labels[0] != str(model.inference.type_of(value)):
        return f"{card}\n\nWith this feed: {markdown.code(mark.labels[0])}"
    return card


def _results_card(target: NamedPart) -> str:
    mark, document = target
    pairs = enumerate(zip(mark.tensors[:_MOST_ROWS], target.labels, strict=False))
    rows = [(str(index), markdown.code(name), markdown.code(label)) for index, (name, label) in pairs]
    kind, first = ("List of the results", 0) if mark.kind == "results" else ("The results", 1)
    table = markdown.table(("Index", "Output", "Type")[first:], [row[first:] for row in rows])
    heading = f"{kind} of {markdown.code(document.path.name)}"
    return parts.card(heading, table, parts.left_out(len(mark.tensors), _MOST_ROWS, "output"))


def _doubt(document: SourceDocument, target: NamedPart) -> str:
    if target.mark.is_firm:
        return ""
    path = markdown.code(path_from(document, target.mark.model))
    return f"\n\n{path} is a guess: the code may load another model here."
