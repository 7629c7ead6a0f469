"""Verifies an edit of the interface. Feeds and outputs are translated, and a batch is compared row by row."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from onnx import helper

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import listed, plural, quote
from lsp_server.document.model_document import ModelDocument
from lsp_server.execution.feeds import Feeds, Trial
from lsp_server.execution.runtime import ModelError, Values
from lsp_server.execution.session import LoadedModel
from lsp_server.execution.worker import Worker
from lsp_server.model.interface import Port, interface_of
from lsp_server.operations.editing import EditedInterface
from lsp_server.operations.fixing import unpinned_inference
from lsp_server.operations.running.files import runnable_file
from lsp_server.operations.verifying.comparing import (
    ORIGINAL,
    RESULT,
    Comparison,
    Outcome,
    Verification,
    blank_outputs,
    compare,
    tolerance_of,
    working_runs,
)
from lsp_server.operators.signatures import draws_random_numbers
from lsp_server.shapes import Expr
from lsp_server.shapes.types import innermost

_ROW_COUNTS = (1, 2, 3)


def verify_edit(edit: EditedInterface, folder: Path | None = None) -> Verification:
    """Raises `OnnxLspError` unless the outputs agree. Its temporary files go under `folder`."""
    check = _Check(edit)
    if check.axes and any(map(draws_random_numbers, edit.before.require_model().nodes())):
        raise OnnxLspError("Cannot verify: the model draws random numbers, and a row gets others in a batch")
    comparisons, gaps = list[Comparison](), list[str]()
    with Worker(folder=folder) as worker:
        path = runnable_file(worker, edit.after, "new")
        if check.is_comparable:
            original = runnable_file(worker, edit.before, "old")
            runs, gaps = working_runs(worker, check.pinned_original(), original)
            gaps += blank_outputs(runs)
            session = LoadedModel(worker, original, ORIGINAL)
            groups = [list(check.rows(session, trial)) for trial, _ in runs]
            session = LoadedModel(worker, path, RESULT)
            comparisons = [check.compare(session, rows, count) for rows in groups for count in check.counts]
        if check.has_new_sizes:
            runs, _ = working_runs(worker, edit.after, path, RESULT)
            sizes = listed([trial.label for trial, _ in runs], 2)
            gaps.append(
                f"the result runs at {sizes}, but the original has no outputs at new sizes to compare"
            )
    if added := [quote(name) for name in check.outputs.keys() - edit.kept(check.old.outputs).values()]:
        gaps.append(f"the original does not give {listed(sorted(added))}")
    return Verification(comparisons, gaps)


class _Check:
    def __init__(self, edit: EditedInterface) -> None:
        self._edit = edit
        self._inference = unpinned_inference(edit.before)
        self.old = interface_of(edit.before.require_model())
        _, self._inputs, self.outputs = interface_of(edit.after.require_model())
        self._example, self.axes = edit.batches[0] if edit.batches else (1, {})
        self._tolerance = max(map(tolerance_of, (edit.before, edit.after)))
        self._pins = dict(edit.before.settings.dims)
        self._batch_names: set[str] = set()
        self.counts = _ROW_COUNTS if self.axes else (1,)
        self.is_comparable = True
        """Whether some feed fits both models."""
        self.has_new_sizes = False
        """Whether the result takes sizes that the original does not, other than a batch's."""
        for name in self.old.inputs:
            self._match_sizes(name)

    def new_name(self, name: str) -> str:
        return self._edit.tensor_names.get(name, name)

    def pinned_original(self) -> ModelDocument:
        before = self._edit.before
        return replace(before, settings=replace(before.settings, dims=self._pins), inference=self._inference)

    def rows(self, session: LoadedModel, trial: Trial) -> Iterator[Outcome]:
        """Runs of the original that differ only in the inputs that have the batch."""
        yield self._run(session, trial)
        for seed in range(1, -(-max(self.counts) // self._example)):
            for other in self._feeds(seed).at(trial.sizes):
                feed = trial.feed | {name: other.feed[name] for name in self.axes if name in other.feed}
                with suppress(ModelError):
                    yield self._run(session, trial._replace(feed=feed))
                    break
            else:
                raise OnnxLspError(f"{ORIGINAL} fails on other made-up rows at {trial.label}")

    def compare(self, session: LoadedModel, rows: list[Outcome], count: int) -> Comparison:
        first, outputs = rows[0]
        label = self._with_batch(first, count) if self.axes else first.label
        feed = self._translated([trial.feed for trial, _ in rows], first.feed, self._inputs, count)
        expected = self._translated([each for _, each in rows], outputs, self.outputs, count)
        return compare(session, Trial(label, first.sizes, feed), expected, {}, self._tolerance)

    def _with_batch(self, trial: Trial, count: int) -> str:
        """The original ran at the example's batch, which is not the size that is verified."""
        others = {name: size for name, size in trial.sizes.items() if name not in self._batch_names}
        return ", ".join([f"a batch of {plural(count, 'row')}", *self._feeds(0).phrases(others, trial.fills)])

    def _feeds(self, seed: int) -> Feeds:
        return Feeds(self._edit.before.require_model(), self._inference, self._pins, seed)

    def _match_sizes(self, name: str) -> None:
        value = self._edit.before.require_model().main.values[name]
        old, new = innermost(self._inference.type_of(value)).shape, self._inputs[self.new_name(name)].dims
        if new is None or old is None or len(old) != len(new):
            self.has_new_sizes |= new != old
            self.is_comparable &= new is None or new == old
            return
        for axis, (size, dim) in enumerate(zip(old, new, strict=True)):
            needs = self._inference.needs.get(str(size))
            fixed = needs.lowest if needs and needs.lowest == needs.highest else size
            if self.axes.get(name) == axis:
                self.counts = (dim,) if isinstance(dim, int) else self.counts
                self._batch_names.add(str(size))
                dim = self._example
            elif isinstance(fixed, int) and fixed != dim and dim != (self.old.inputs[name].dims or new)[axis]:
                self.has_new_sizes = True
                self.is_comparable &= not isinstance(dim, int)
            if isinstance(size, Expr) and size.name and isinstance(dim, int):
                self._pins[self._inference.input_dims.get(size.name) or size.name] = dim
                self._pins[size.name] = dim

    def _run(self, session: LoadedModel, trial: Trial) -> Outcome:
        """The original gets the numbers that are left after a Cast to the new dtype."""
        feed = {
            name: _cast(_cast(value, self._inputs[self.new_name(name)]), self.old.accepted[name])
            for name, value in trial.feed.items()
        }
        return (rounded := trial._replace(feed=feed)), session.run(rounded)

    def _translated(self, rows: list[Values], first: Values, ports: Mapping[str, Port], count: int) -> Values:
        """What the result takes or gives for the first `count` of these rows."""
        translated = {}
        for name, new_name in self._edit.kept(first).items():
            if (port := ports.get(new_name)) is None:
                continue
            value = first[name]
            if name in self.axes and isinstance(value, list):
                value = [item for row in rows for item in row[name]][:count]
            elif name in self.axes:
                axis = self.axes[name]
                kept = value.shape[axis] // self._example * count
                value = np.concatenate([row[name] for row in rows], axis).take(range(kept), axis)
            translated[port.name] = _cast(value, port)
        return translated


def _cast(value: Any, port: Port) -> Any:
    if not isinstance(value, np.ndarray) or port.dtype is None:
        return value
    dtype = helper.tensor_dtype_to_np_dtype(port.type.dtype)
    if (dtype.kind == "O") != (value.dtype.kind == "O"):
        raise OnnxLspError(
            f"Cannot verify: runtimes differ in how they cast {quote(port.name)} to or from text"
        )
    with np.errstate(all="ignore"):
        return value.astype(dtype)
