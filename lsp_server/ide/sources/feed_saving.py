"""The code action on a Python call of a model that saves its feed for "ONNX: Run"."""

from lsp_server.base.text import Span
from lsp_server.base.wording import quote
from lsp_server.callers.python.feed_saving import feed_saving_edits
from lsp_server.ide.records import Action
from lsp_server.workspace.snapshot import SourceDocument


def feed_saving_actions(document: SourceDocument, span: Span) -> list[Action]:
    text = document.text
    line = text.line_span(text.line_of(span.start))
    for call in document.analysis.calls:
        if call.location.text is text and call.location.span and line.overlaps(call.location.span):
            models = {model.stem for reading in call.readings for model in reading.models}
            name = f"{models.pop()}-feed.npz" if len(models) == 1 else "feed.npz"
            if edits := feed_saving_edits(call.location, name):
                return [Action(f"Save the feed to {quote(name)}, to run the model on it", tuple(edits))]
    return []
