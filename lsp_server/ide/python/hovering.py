"""Hover on a model's path, a session, a tensor's name or a result."""

from lsp_server.base import markdown
from lsp_server.ide.cards import model_card, tensor_card
from lsp_server.ide.python.targets import Referent, path_from, targets_at
from lsp_server.ide.records import Hover
from lsp_server.workspace.snapshot import Snapshot, SourceDocument

_MOST_ROWS = 24


def hover(snapshot: Snapshot, document: SourceDocument, offset: int) -> Hover | None:
    targets = targets_at(snapshot, document, offset)
    cards = [
        card + _doubt(document, target) for target in targets if (card := _card(snapshot, target)) is not None
    ]
    return Hover("\n\n---\n\n".join(cards), targets[0].mark.span) if cards else None


def _card(snapshot: Snapshot, target: Referent) -> str | None:
    mark, model = target
    if mark.kind in ("path", "session"):
        return model_card(model)
    if mark.kind == "results" and mark.tensors:
        return _results_card(target)
    if (value := target.value) is None:
        return None
    card = tensor_card(snapshot, model, value)
    if mark.labels and mark.labels[0] != str(model.inference.type_of(value)):
        return f"{card}\n\nWith this feed: {markdown.code(mark.labels[0])}"
    return card


def _results_card(target: Referent) -> str:
    mark, document = target
    pairs = enumerate(zip(mark.tensors[:_MOST_ROWS], target.labels, strict=False))
    rows = [(str(index), markdown.code(name), markdown.code(label)) for index, (name, label) in pairs]
    more = f"\n\nand {len(mark.tensors) - _MOST_ROWS:,} more" if len(mark.tensors) > _MOST_ROWS else ""
    heading = f"List of the results of {markdown.code(document.path.name)}"
    return f"{heading}\n\n{markdown.table(('Index', 'Output', 'Type'), rows)}{more}"


def _doubt(document: SourceDocument, target: Referent) -> str:
    if target.mark.is_firm:
        return ""
    path = markdown.code(path_from(document, target.mark.model))
    return f"\n\n{path} is a guess, so calls are not checked against it."
