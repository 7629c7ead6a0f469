"""The file that the worker loads for a document."""

from pathlib import Path

from lsp_server.document.model_document import ModelDocument
from lsp_server.execution.seeding import write_seeded
from lsp_server.execution.worker import Worker
from lsp_server.model.reading import BINARY_SUFFIXES
from lsp_server.model.saving import save_model
from lsp_server.model.saving.payloads import check_unchanged
from lsp_server.operators.signatures import draws_random_numbers


def binary_file(worker: Worker, document: ModelDocument, name: str) -> Path:
    """This very version of the model. Unless that is on disk, it is written among the worker's files."""
    model = document.require_model()
    if document.stamp and not model.is_edited and document.path.suffix.lower() in BINARY_SUFFIXES:
        check_unchanged(model)
        return document.path.absolute()
    return save_model(model, worker.scratch / f"{name}.onnx").path


def runnable_file(worker: Worker, document: ModelDocument, name: str) -> Path:
    """Like `binary_file`, with its random operators seeded."""
    file = binary_file(worker, document, name)
    if not any(map(draws_random_numbers, document.require_model().nodes())):
        return file
    # In the server, a second index of a large model would set off a garbage collection, and hover would wait.
    return worker.call(write_seeded, file, worker.scratch / f"{name}.seeded.onnx")
