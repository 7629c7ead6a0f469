"""Strips doc strings and what exporters record, such as stack traces with the author's paths."""

import re

from lsp_server.base.wording import listed, plural, quote
from lsp_server.model.index import Model
from lsp_server.model.protos import text_of
from lsp_server.rewrite.editor import Editor
from lsp_server.rewrite.editor.applying import described_parts

_EXPORTER_KEYS = ("pkg.", "onnx.infer", "onnx.quant.")
# Labels such as "/m/09x0r" look like paths too, so only the usual top folders count.
_PATH = re.compile(
    r"(?<![\w/.])/(?:home|Users|root|usr|opt|mnt|media|srv|var|tmp|data|scratch|content|kaggle|app|work\w*)/"
    r"|\b[A-Za-z]:(?:\\+|/)[\w .-]+[\\/]"
)


def strip_metadata(model: Model) -> tuple[Model, list[str]]:
    """Callers read labels and the like from the model's own metadata, which stays unless it has a path."""
    own = {text_of(entry.key): text_of(entry.value) for entry in model.proto.metadata_props}
    kept = [key for key, text in own.items() if not key.startswith(_EXPORTER_KEYS) and not _PATH.search(text)]
    texts, entries = 0, -len(kept)
    for part in described_parts(model.proto):
        texts += bool(part.doc_string)
        entries += len(getattr(part, "metadata_props", ()))
    editor = Editor(model)
    if texts or entries:
        editor.remove_metadata(kept)
    lines = [
        f"Stripped {plural(texts, 'doc string')} and {plural(entries, 'metadata entry', 'metadata entries')}"
    ]
    if gone := [quote(key) for key in own if key not in kept]:
        lines.append(f"Of the model's own metadata, that took {listed(gone, 12)}")
    if kept:
        lines.append(
            f"Kept the model's own metadata, which callers may read: {listed(list(map(quote, kept)), 12)}"
        )
    return editor.finish(), lines
