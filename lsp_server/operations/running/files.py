"""The file that the worker loads for a document."""

from pathlib import Path

from lsp_server.document.model_document import ModelDocument
from lsp_server.execution.seeding import seeding
from lsp_server.model.reading import BINARY_SUFFIXES
from lsp_server.model.saving import save_model
from lsp_server.model.saving.payloads import check_unchanged


def runnable_file(document: ModelDocument, copy: Path) -> Path:
    """A binary model whose random operators are seeded. It is written to `copy` unless it is on disk.

    An edited model must be saved first, since it still has the path and the stamp of its source.
    """
    seeded = seeding(document.require_model()).finish()
    if seeded is document.model and document.stamp and document.path.suffix.lower() in BINARY_SUFFIXES:
        check_unchanged(seeded)
        return document.path.absolute()
    return save_model(seeded, copy).path
