"""`run`: the real values of a model's tensors, and what goes wrong with them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.settings import PrintOptions
from lsp_server.base.wording import listed, plural, quote
from lsp_server.document.model_document import ModelDocument
from lsp_server.execution.array_files import read_arrays
from lsp_server.execution.keeping import WholeValues
from lsp_server.execution.observing import Wishes, observe
from lsp_server.execution.records import Failure, Run
from lsp_server.execution.runtime import Values
from lsp_server.execution.worker import Worker
from lsp_server.model.index import Model
from lsp_server.model.interface import interface_of
from lsp_server.model.lookup import require_value
from lsp_server.model.saving import write_atomically
from lsp_server.model.saving.payloads import whole_file
from lsp_server.model.scratch import Scratch
from lsp_server.operations.running.feed_faults import FeedError
from lsp_server.operations.running.files import runnable_file
from lsp_server.operations.running.inputs import given_inputs, made_up_inputs
from lsp_server.operators.signatures import draws_random_numbers


class Keep(NamedTuple):
    """Asks a run to keep whole values, as far as there is room."""

    chosen: str | None = None
    """A tensor that gets room of its own."""


def run_model(
    worker: Worker,
    document: ModelDocument,
    inputs: Path | None = None,
    tensors: Sequence[str] | None = None,
    *,
    seed: int = 0,
    printing: PrintOptions | None = None,
    expect: Path | None = None,
    save: Path | None = None,
    keep: Keep | None = None,
) -> Run:
    """Observes these tensors, or by default all. A model that fails still gives those before the failure."""
    model = document.require_model()
    _require_visible(model, tensors or ())
    expected = _expected(model, expect) if expect else {}
    file = runnable_file(worker, document, "model")
    try:
        feed, label, notes = (
            given_inputs(document, inputs) if inputs else made_up_inputs(worker, document, file, seed)
        )
    except FeedError as error:
        if error.node is None or inputs is None:
            raise
        return Run(inputs.name, {}, failure=Failure(error.node, str(error)), notes=("Nothing was run.",))
    archive = save and worker.scratch / "tensors.npz"
    kept = worker.scratch / "kept.bin"
    whole = None if keep is None else WholeValues(kept, set(model.main.output_names), keep.chosen)
    wishes = Wishes(
        tensors and set(tensors), printing or document.settings.printing, expected, archive, whole
    )
    run = worker.call(observe, file, feed, wishes)
    if whole:
        run = run._replace(whole=_taken_over(kept))
    if save and archive:
        write_atomically(save, whole_file(archive))
    seen = (
        run.tensors
        if tensors is None
        else {name: run.tensors[name] for name in tensors if name in run.tensors}
    )
    return run._replace(inputs=label, tensors=seen, notes=(*run.notes, *notes, *blind_spots(model)))


def _taken_over(file: Path) -> Scratch:
    """The worker's files go with it. A scratch has no name, so not even a killed server leaves it."""
    scratch = Scratch()
    try:
        for chunk in whole_file(file) if file.exists() else ():
            scratch.append(chunk)
    except OnnxLspError:
        # The disk is full. The run's other results stand, and the viewer says that its values were not kept.
        return Scratch()
    return scratch


def blind_spots(model: Model) -> Iterator[str]:
    """What no run of this model shows, as sentences."""
    if closed := [node for node in model.main.nodes if node.subgraphs or node.namesake]:
        names = listed([node.label for node in closed], 3)
        yield f"Tensors inside subgraphs and functions cannot be seen, so each of these is one node: {names}."
    if random := [node.label for node in model.nodes() if draws_random_numbers(node)]:
        count = plural(len(random), "random operator")
        yield f"The model has {count} ({listed(random, 3)}), seeded here. In real use, each run differs."


def _require_visible(model: Model, names: Iterable[str]) -> None:
    for name in names:
        if (graph := require_value(model, name).graph) is not model.main:
            place = (
                f"a subgraph of {graph.owner.label}" if graph.owner else f"the function {quote(graph.name)}"
            )
            raise OnnxLspError(f"{quote(name)} is inside {place}, where a run cannot see it")


def _expected(model: Model, source: Path) -> Values:
    expected = read_arrays(source, list(interface_of(model).outputs.values()), "output")
    try:
        _require_visible(model, expected)
    except OnnxLspError as error:
        raise OnnxLspError(f"Cannot compare with {quote(source.name)}. {error}") from error
    if not expected:
        raise OnnxLspError(f"{quote(source.name)} holds no arrays to compare with")
    return expected
