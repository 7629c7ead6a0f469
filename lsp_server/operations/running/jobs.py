"""Does one job with a model, in a worker of its own, and gives its results as a layer over the document."""

from pathlib import Path
from typing import NamedTuple

from lsp_server.base.errors import UsageError
from lsp_server.document.model_document import ModelDocument
from lsp_server.execution.worker import Progress, Worker
from lsp_server.operations.running.drifting import find_drift
from lsp_server.operations.running.observing import Keep, run_model
from lsp_server.operations.running.profiling import profile_model
from lsp_server.operations.running.results import Job, Results


class Request(NamedTuple):
    job: Job
    inputs: Path | None = None
    """None makes them up."""
    candidate: ModelDocument | None = None
    """For drift."""
    seed: int = 0
    time_limit: float | None = None
    keep: Keep | None = None
    """For a run."""


def perform(document: ModelDocument, request: Request, progress: Progress | None = None) -> Results:
    job, inputs, candidate, seed, time_limit, keep = request
    if job == "drift" and candidate is None:
        raise UsageError("Drift needs a candidate: the changed model to compare with")
    with Worker(progress, time_limit) as worker:
        if job == "drift" and candidate:
            drift = find_drift(worker, document, candidate, inputs, seed=seed)
            return Results(drift=drift, candidate=candidate.path)
        if job == "profile":
            return Results(profile=profile_model(worker, document, inputs, seed=seed))
        return Results(run=run_model(worker, document, inputs, seed=seed, keep=keep))
