"""Compares the outputs of two versions of a model in onnxruntime, on made-up inputs."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from onnx import TensorProto

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import listed, plural, quote
from lsp_server.document.model_document import ModelDocument
from lsp_server.execution.feeds import Feeds, Trial, nudged
from lsp_server.execution.runtime import ModelError, Values
from lsp_server.execution.seeding import seeding
from lsp_server.execution.session import LoadedModel
from lsp_server.execution.sizes import Sizes
from lsp_server.execution.worker import Worker, WorkerError
from lsp_server.model.index import Model
from lsp_server.model.saving import save_model
from lsp_server.operations.fixing import unpinned_inference
from lsp_server.operations.running.feed_faults import check_pinned_sizes
from lsp_server.operations.running.files import runnable_file
from lsp_server.operations.verifying.branches import branch_choices
from lsp_server.operations.verifying.coverage import add_probes, idle_graphs, untested_nodes
from lsp_server.operations.verifying.differences import (
    Mismatch,
    difference,
    has_no_number,
    is_empty,
    scale_of,
)
from lsp_server.operators.signatures import draws_random_numbers
from lsp_server.shapes import TensorType

SIZES_COMPARED = 2
_MOST_SIZES_FOR_A_BRANCH = 6
ORIGINAL = "Cannot verify: the original model"
RESULT = "Refused: the result"
# An element may be off by this share of its own size, plus a tenth of this share of the tensor's largest.
# Attributes are float32, and kernels mix them into float64 arithmetic, which bounds the precision there.
TOLERANCES: Mapping[int, float] = {
    TensorProto.DOUBLE: 1e-6,
    TensorProto.FLOAT: 1e-4,
    TensorProto.FLOAT16: 2e-2,
    TensorProto.BFLOAT16: 1e-1,
}

Outcome = tuple[Trial, Values]
"""A feed, and what a model gives on it."""


class Comparison(NamedTuple):
    inputs: str
    """Such as "batch=2, seq=7"."""
    largest_difference: float


class Verification(NamedTuple):
    comparisons: list[Comparison]
    gaps: list[str]
    """What the comparisons do not cover."""


def verify(
    before: ModelDocument, after: Model, folder: Path | None = None, tolerance: float = 0
) -> Verification:
    """Raises `OnnxLspError` unless the outputs agree. Its temporary files go under `folder`.

    `tolerance` is for a result with narrower floats than the original has.
    """
    with Worker(folder=folder) as worker:
        # No session is optimized: fusions could undo a rewrite and so hide a fault, or change one side only.
        original = runnable_file(worker, before, "old")
        tolerance = max(tolerance, tolerance_of(before))
        runs, gaps = working_runs(worker, before, original)
        editor = seeding(after)
        probed = add_probes(editor)
        path = save_model(editor.finish(), worker.scratch / "new.onnx").path
        profile = worker.scratch / "profile" if probed else None
        session = LoadedModel(worker, path, RESULT, profile=profile)
        try:
            comparisons = [compare(session, *run, runs[0][1], tolerance) for run in runs]
        except _Disagreement as disagreement:
            raise OnnxLspError(_verdict(worker, disagreement, original, tolerance)) from None
        idle = idle_graphs(probed, session.end_profile() if probed else "")
    gaps += blank_outputs(runs)
    if untested := untested_nodes(before.require_model(), after, idle, before.inference.target):
        places = listed([f"{node.label} in {quote(node.graph.name)}" for node in untested], 3)
        gaps.append(f"{plural(len(untested), 'changed node')} never ran or reached no output: {places}")
    return Verification(comparisons, gaps)


def blank_outputs(runs: list[Outcome]) -> Iterator[str]:
    """Outputs that agree without showing anything. Raises `OnnxLspError` if there is no other."""
    if all(has_no_number(each) or is_empty(each) for _, outputs in runs for each in outputs.values()):
        raise OnnxLspError(f"{ORIGINAL} gives only NaN, infinity or empty outputs on made-up inputs")
    for name in runs[0][1]:
        if labels := [trial.label for trial, outputs in runs if has_no_number(outputs[name])]:
            others = f", and in {plural(len(labels) - 1, 'other run')}" if labels[1:] else ""
            yield f"the output {quote(name)} is all NaN or infinity at {labels[0]}{others}"
        elif all(is_empty(outputs[name]) for _, outputs in runs):
            yield f"the output {quote(name)} is empty in every run"


def working_runs(
    worker: Worker, document: ModelDocument, path: Path, role: str = ORIGINAL
) -> tuple[list[Outcome], list[str]]:
    """What a model gives wherever it runs, and the gaps that this leaves."""
    search = _FeedSearch(document, LoadedModel(worker, path, role))
    gaps, runs = list(search.explore()), list(search.runs.values())
    if search.attempts > len(runs) and any(map(draws_random_numbers, document.require_model().nodes())):
        # The runs that were dropped have drawn numbers too, which the other model will not.
        session = LoadedModel(worker, path, role)
        runs = [(trial, session.run(trial)) for trial, _ in runs]
    return runs, gaps


class _FeedSearch:
    """Finds inputs on which the original runs. Most models need sizes that fit together."""

    def __init__(self, document: ModelDocument, session: LoadedModel) -> None:
        model, inference = document.require_model(), unpinned_inference(document)
        self.runs: dict[str, Outcome] = {}
        self.failure: OnnxLspError | None = None
        self.attempts = 0
        self._document = document
        self._session = session
        self._feeds = Feeds(model, inference, document.settings.dims)
        choices = branch_choices(model, inference)
        self._choices = [choice for choice in choices if self._feeds.sizing.can_be(choice.sizes)]
        self._failed: set[str] = set()
        self._first_failed: Trial | None = None

    def explore(self) -> Iterator[str]:
        sizing = self._feeds.sizing
        for sizes in sizing.guesses():
            if self._try([sizes], {}) and len(self.runs) == SIZES_COMPARED:
                break
        working = [trial.sizes for trial, _ in self.runs.values()]
        for fills, chosen in self._choices:
            guesses = islice(chain(working, sizing.guesses()), 1 if chosen else _MOST_SIZES_FOR_A_BRANCH)
            self._try((sizing.fitted(sizes | chosen) for sizes in guesses), fills)
        if not self.runs:
            if self._first_failed:
                check_pinned_sizes(self._document, self._first_failed)
            raise OnnxLspError(f"{self.failure}. Give sizes that fit with `--dim NAME=N`")
        first, _ = next(iter(self.runs.values()))
        smallest = [sizes for sizes in sizing.smallest(first.sizes) if 1 in sizes.values()]
        if smallest and not sum(self._try([sizes], {}) for sizes in smallest):
            yield "the original fails at size 1"

    def _try(self, guesses: Iterable[Sizes], fills: Mapping[str, float]) -> bool:
        """Keeps the first run that succeeds."""
        for sizes in guesses:
            try:
                if self._runs_on(self._feeds.at(sizes, fills)):
                    return True
            except WorkerError:
                raise
            except OnnxLspError as error:
                self.failure = self.failure or error
        return False

    def _runs_on(self, trials: Iterable[Trial]) -> bool:
        """Prefers a feed that gives numbers: a logarithm or a root does so only for positive ones."""
        ran = []
        for trial in trials:
            if trial.label in self.runs or trial.label in self._failed:
                return trial.label in self.runs
            self.attempts += 1
            try:
                outputs = self._session.run(trial)
            except ModelError as error:
                self.failure, self._first_failed = self.failure or error, self._first_failed or trial
                continue
            ran.append((blanks := sum(map(has_no_number, outputs.values())), trial, outputs))
            if not blanks:
                break
        if ran:
            self.runs[trial.label] = min(ran, key=lambda run: run[0])[1:]
        else:
            self._failed.add(trial.label)
        return bool(ran)


def tolerance_of(document: ModelDocument) -> float:
    """That of the narrowest float in the model, whose rounding reaches outputs of any dtype."""
    used = {known.dtype for known in document.inference.types.values() if isinstance(known, TensorType)}
    return max(
        (TOLERANCES[dtype] for dtype in used if dtype in TOLERANCES), default=TOLERANCES[TensorProto.FLOAT]
    )


def compare(
    session: LoadedModel, trial: Trial, expected: Values, typical: Values, tolerance: float
) -> Comparison:
    """`typical` gives each output a scale. One of a few elements may be near 0, and all rounding error."""
    actual, largest = session.run(trial), 0.0
    for name, old in expected.items():
        try:
            largest = max(largest, difference(old, actual.get(name), tolerance, scale_of(typical.get(name))))
        except Mismatch as mismatch:
            raise _Disagreement(trial, name, mismatch) from None
    return Comparison(trial.label, largest)


class _Disagreement(OnnxLspError):
    def __init__(self, trial: Trial, output: str, mismatch: Mismatch) -> None:
        self.cause = f"at {trial.label}, the output {quote(output)} {mismatch}"
        super().__init__(f"Refused: {self.cause}")
        self.trial = trial
        self.output = output


def _verdict(worker: Worker, disagreement: _Disagreement, original: Path, tolerance: float) -> str:
    """Some models, such as vocoders, blow up any rounding on made-up inputs. That is not the pass's fault."""
    trial = disagreement.trial
    try:
        # A session for each, so that both draw the same random numbers.
        first, second = (LoadedModel(worker, original, ORIGINAL).run(each) for each in (trial, nudged(trial)))
        difference(first[disagreement.output], second[disagreement.output], tolerance)
    except Mismatch:
        return (
            f"Cannot verify: {disagreement.cause}. But the original's own output changes beyond the "
            "tolerance too when its inputs move by a rounding error, so made-up inputs cannot tell"
        )
    except OnnxLspError:
        pass
    return str(disagreement)
