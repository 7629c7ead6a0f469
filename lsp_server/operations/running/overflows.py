"""Finds the tensors that float16 could not hold in a real run."""

from pathlib import Path

from lsp_server.base.errors import OnnxLspError
from lsp_server.document.model_document import ModelDocument
from lsp_server.execution.worker import Worker
from lsp_server.model.dtypes import FLOAT16_MOST
from lsp_server.operations.running.observing import run_model


def measure_overflows(document: ModelDocument, inputs: Path) -> dict[str, float]:
    """Each with its farthest finite number. Unlike `Run.beyond_float16`, it has inputs and masks too."""
    with Worker() as worker:
        run = run_model(worker, document, inputs)
    if run.failure:
        raise OnnxLspError(f"Cannot look for overflows on {run.inputs}. {run.failure.message}")
    farthest = {
        name: max(finite.minimum, finite.maximum, key=abs)
        for name, seen in run.tensors.items()
        if seen.dtype == "float32" and seen.statistics and (finite := seen.statistics.finite)
    }
    return {name: number for name, number in farthest.items() if abs(number) > FLOAT16_MOST}
