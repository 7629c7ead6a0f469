"""Compares the outputs of two versions of a model in onnxruntime, on made-up inputs."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from onnx import NodeProto, TensorProto, helper

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import listed, plural, printable, quote, shorten
from lsp_server.base.work import checkpoint
from lsp_server.document.model_document import ModelDocument
from lsp_server.model.graph import Node
from lsp_server.model.index import Model
from lsp_server.model.reading import BINARY_SUFFIXES
from lsp_server.model.saving import save_model
from lsp_server.model.saving.atomic import explaining_failure
from lsp_server.operations.fixing import unpinned_inference
from lsp_server.operations.verifying.branches import branch_choices
from lsp_server.operations.verifying.coverage import add_probes, idle_graphs, untested_nodes
from lsp_server.operations.verifying.differences import (
    Mismatch,
    difference,
    has_no_number,
    is_empty,
    scale_of,
)
from lsp_server.operations.verifying.feeds import Feeds, Trial, nudged
from lsp_server.operations.verifying.sizes import Sizes
from lsp_server.operators.signatures import standard_signature_of
from lsp_server.rewrite.editor import Editor
from lsp_server.shapes import TensorType

SIZES_COMPARED = 2
_MOST_SIZES_FOR_A_BRANCH = 6
_ORIGINAL = "Cannot verify: the original model"
# An element may be off by this share of its own size, plus a tenth of this share of the tensor's largest.
# Attributes are float32, and kernels mix them into float64 arithmetic, which bounds the precision there.
TOLERANCES: Mapping[int, float] = {
    TensorProto.DOUBLE: 1e-6,
    TensorProto.FLOAT: 1e-4,
    TensorProto.FLOAT16: 2e-2,
    TensorProto.BFLOAT16: 1e-1,
}

Outputs = dict[str, Any]


class Comparison(NamedTuple):
    inputs: str
    """Such as "batch=2, seq=7"."""
    largest_difference: float


class Verification(NamedTuple):
    comparisons: list[Comparison]
    gaps: list[str]
    """What the comparisons do not cover."""


def require_onnxruntime() -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise OnnxLspError(
            "Verifying needs onnxruntime, which is not installed. Run `pip install 'onnx-lsp[verify]'`"
        ) from error
    return onnxruntime


def verify(before: ModelDocument, after: Model, folder: Path | None = None) -> Verification:
    """Raises `OnnxLspError` unless the outputs agree. Its temporary files go under `folder`."""
    with explaining_failure(folder or Path(tempfile.gettempdir())):
        temporary = tempfile.TemporaryDirectory(prefix=".onnx-lsp-", dir=folder, ignore_cleanup_errors=True)
    with temporary as scratch:
        # One session at a time, since each holds all the weights.
        original, tolerance = _seeded_file(before, Path(scratch)), _tolerance(before)
        runs, gaps = _reference_runs(before, original)
        editor = _seeding(after)
        probed = add_probes(editor)
        path = save_model(editor.finish(), Path(scratch, "new.onnx")).path
        session = _Session(path, "Refused: the result", Path(scratch, "profile") if probed else None)
        try:
            comparisons = [_compare(session, *run, runs[0][1], tolerance) for run in runs]
        except _Disagreement as disagreement:
            raise OnnxLspError(_verdict(disagreement, original, tolerance)) from None
        finally:
            idle = idle_graphs(probed, session.end_profile() if probed else "")
    gaps += _blank_outputs(runs)
    if untested := untested_nodes(before.require_model(), after, idle, before.inference.target):
        places = listed([f"{node.label} in {quote(node.graph.name)}" for node in untested], 3)
        gaps.append(f"{plural(len(untested), 'changed node')} never ran or reached no output: {places}")
    return Verification(comparisons, gaps)


def _blank_outputs(runs: list[tuple[Trial, Outputs]]) -> Iterator[str]:
    """Outputs that agree without showing anything. Raises `OnnxLspError` if there is no other."""
    if all(has_no_number(each) or is_empty(each) for _, outputs in runs for each in outputs.values()):
        raise OnnxLspError(f"{_ORIGINAL} gives only NaN, infinity or empty outputs on made-up inputs")
    for name in runs[0][1]:
        if labels := [trial.label for trial, outputs in runs if has_no_number(outputs[name])]:
            others = f", and in {plural(len(labels) - 1, 'other run')}" if labels[1:] else ""
            yield f"the output {quote(name)} is all NaN or infinity at {labels[0]}{others}"
        elif all(is_empty(outputs[name]) for _, outputs in runs):
            yield f"the output {quote(name)} is empty in every run"


def _draws(node: Node) -> bool:
    signature = standard_signature_of(node)
    return signature is not None and "seed" in signature.attributes and not node.is_op("Dropout")


def _seeding(model: Model) -> Editor:
    """The edits after which random operators draw the same numbers, wherever they stand in the graph."""
    editor = Editor(model)
    for node in filter(_draws, model.nodes()):
        if all(attribute.name != "seed" for attribute in node.proto.attribute):
            seeded = NodeProto()
            seeded.CopyFrom(node.proto)
            seeded.attribute.append(helper.make_attribute("seed", 1.0))
            editor.replace_node(node, [seeded])
    return editor


class _Session:
    def __init__(self, path: Path, role: str, profile: Path | None = None) -> None:
        runtime, self._role = require_onnxruntime(), role
        options = runtime.SessionOptions()
        # Its own fusions could undo a rewrite and so hide a fault, or change numbers on one side only.
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        options.enable_profiling, options.profile_file_prefix = bool(profile), str(profile)
        try:
            self._session = runtime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        except Exception as error:
            raise OnnxLspError(f"{role} does not load in onnxruntime: {_cause(error)}") from error

    def run(self, trial: Trial) -> Outputs:
        checkpoint()
        names = [output.name for output in self._session.get_outputs()]
        try:
            return dict(zip(names, self._session.run(names, trial.feed), strict=True))
        except Exception as error:
            message = f"{self._role} fails in onnxruntime: {_cause(error)}\nThat was at {trial.label}"
            raise OnnxLspError(message) from error

    def end_profile(self) -> str:
        return Path(self._session.end_profiling()).read_text("utf-8", errors="replace")


def _cause(error: Exception) -> str:
    return printable(shorten(" ".join(str(error).split()), 400))


def _seeded_file(document: ModelDocument, scratch: Path) -> Path:
    seeded = _seeding(document.require_model()).finish()
    is_on_disk = (
        seeded is document.model and document.stamp and document.path.suffix.lower() in BINARY_SUFFIXES
    )
    return document.path if is_on_disk else save_model(seeded, scratch / "old.onnx").path


def _reference_runs(document: ModelDocument, path: Path) -> tuple[list[tuple[Trial, Outputs]], list[str]]:
    """What the original gives wherever it runs, and the gaps that this leaves."""
    search = _Search(document, _Session(path, _ORIGINAL))
    gaps, runs = list(search.explore()), list(search.runs.values())
    if search.attempts > len(runs) and any(map(_draws, document.require_model().nodes())):
        # The runs that were dropped have drawn numbers too, which the other model will not.
        del search
        session = _Session(path, _ORIGINAL)
        runs = [(trial, session.run(trial)) for trial, _ in runs]
    return runs, gaps


class _Search:
    """Finds inputs on which the original runs. Most models need sizes that fit together."""

    def __init__(self, document: ModelDocument, session: _Session) -> None:
        model, inference = document.require_model(), unpinned_inference(document)
        self.runs: dict[str, tuple[Trial, Outputs]] = {}
        self.failure: OnnxLspError | None = None
        self.attempts = 0
        self._session = session
        self._feeds = Feeds(model, inference, document.settings.dims)
        choices = branch_choices(model, inference)
        self._choices = [choice for choice in choices if self._feeds.sizing.can_be(choice.sizes)]
        self._failed: set[str] = set()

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
            except OnnxLspError as error:
                self.failure = self.failure or error
                continue
            ran.append((blanks := sum(map(has_no_number, outputs.values())), trial, outputs))
            if not blanks:
                break
        if ran:
            self.runs[trial.label] = min(ran, key=lambda run: run[0])[1:]
        else:
            self._failed.add(trial.label)
        return bool(ran)


def _tolerance(document: ModelDocument) -> float:
    """That of the narrowest float in the model, whose rounding reaches outputs of any dtype."""
    used = {known.dtype for known in document.inference.types.values() if isinstance(known, TensorType)}
    return max(
        (TOLERANCES[dtype] for dtype in used if dtype in TOLERANCES), default=TOLERANCES[TensorProto.FLOAT]
    )


def _compare(
    session: _Session, trial: Trial, expected: Outputs, typical: Outputs, tolerance: float
) -> Comparison:
    """`typical` gives each output a scale. One of a few elements may be near 0, and all rounding error."""
    actual, largest = session.run(trial), 0.0
    for name, old in expected.items():
        try:
            largest = max(largest, difference(old, actual.get(name), tolerance, scale_of(typical[name])))
        except Mismatch as mismatch:
            raise _Disagreement(trial, name, mismatch) from None
    return Comparison(trial.label, largest)


class _Disagreement(Exception):
    def __init__(self, trial: Trial, output: str, mismatch: Mismatch) -> None:
        super().__init__(f"at {trial.label}, the output {quote(output)} {mismatch}")
        self.trial = trial
        self.output = output


def _verdict(disagreement: _Disagreement, original: Path, tolerance: float) -> str:
    """Some models, such as vocoders, blow up any rounding on made-up inputs. That is not the pass's fault."""
    trial = disagreement.trial
    try:
        # A session for each, so that both draw the same random numbers.
        first, second = (_Session(original, _ORIGINAL).run(each) for each in (trial, nudged(trial)))
        difference(first[disagreement.output], second[disagreement.output], tolerance)
    except Mismatch:
        return (
            f"Cannot verify: {disagreement}. But the original's own output changes beyond the tolerance too "
            "when its inputs move by a rounding error, so made-up inputs cannot tell"
        )
    except OnnxLspError:
        pass
    return f"Refused: {disagreement}"
