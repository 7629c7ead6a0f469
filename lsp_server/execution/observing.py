"""The jobs that run one model in the worker, and keep what is worth knowing of its tensors."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lsp_server.base.settings import PrintOptions
from lsp_server.base.wording import listed, quote
from lsp_server.execution.gaps import MASK_BELOW, dtype_of, gap_between, is_float, type_text
from lsp_server.execution.keeping import WholeValues
from lsp_server.execution.non_finite import NonFiniteTrail, non_finite_in
from lsp_server.execution.records import Failure, Gap, Observation, Overflow, Run
from lsp_server.execution.runtime import ModelError, Values, open_session, run_session
from lsp_server.execution.saved_arrays import ArrayArchive
from lsp_server.execution.serving import report_progress
from lsp_server.execution.stepping import NodeStep, Stepper
from lsp_server.model.dtypes import FLOAT16_MOST
from lsp_server.model.graph import Value
from lsp_server.model.reading import read_model
from lsp_server.model.values.printing import Excerpt
from lsp_server.model.values.statistics import statistics_of_array

_MOST_KEPT_OF_EACH = 2500
_MOST_SPELT_OUT = 8


class Wishes(NamedTuple):
    tensors: Collection[str] | None
    """None stands for all that nodes make or that are fed."""
    printing: PrintOptions
    expected: Values
    archive: Path | None
    """Where to write the tensors, as an .npz file."""
    whole: WholeValues | None = None


def observe(path: Path, feed: Values, wishes: Wishes) -> Run:
    """Outputs are as the whole model gives them, optimized as it is by default. The rest is node by node."""
    stepper, trail = Stepper(read_model(path), feed), NonFiniteTrail()
    main, overflows, failure = stepper.model.main, list[Overflow](), None
    with ArrayArchive(wishes.archive) as archive:
        keeper = _Keeper(wishes, archive)
        stored = (
            value for value in main.values.values() if value.stored is not None and value.name not in feed
        )
        for value in stored:
            if value.name in (*(wishes.tensors or ()), *wishes.expected) and not value.is_output:
                keeper.keep(value.name, stepper.stored(value))
        keeper.keep_inner(stepper.values)
        for step in stepper:
            failure = failure or _failure(step)
            trail.follow(step)
            overflows += _overflows(step)
            keeper.keep_inner(step.outputs)
        outputs, whole_failure = _whole_run(path, feed)
        stepped = {value.name: content for value, content in stepper.values.items() if value.is_output}
        for name, content in (stepped | outputs).items():
            keeper.keep(name, content)
    origin, notes = trail.origin_of(list(filter(None, main.outputs))), archive.notes
    is_spoilt = any(any(non_finite_in(content)) for content in outputs.values())
    if origin and outputs and not is_spoilt:
        notes.append(
            f"{origin.message}. That reaches an output when each node rounds its result, as on a GPU. "
            "onnxruntime's CPU hides it, by fusing nodes or computing float16 in float32."
        )
        origin = None
    elif is_spoilt and not failure and not any(any(non_finite_in(each)) for each in stepped.values()):
        notes.append("The outputs hold NaN or Inf only when onnxruntime optimizes the graph.")
    if failure and not whole_failure:
        notes.append(f"What follows one node is not seen, since it cannot run alone. {failure.message}")
    failure = whole_failure and (failure or whole_failure)
    return Run("", keeper.seen, origin, tuple(overflows), failure, tuple(keeper.gaps.items()), tuple(notes))


def _whole_run(path: Path, feed: Values) -> tuple[Values, Failure | None]:
    report_progress(0, 0, "running the whole model")
    try:
        session = open_session(path, is_optimized=True, threads=0)
    except ModelError as error:
        return {}, Failure(None, f"onnxruntime does not load the model: {error}")
    try:
        return run_session(session, feed), None
    except ModelError as error:
        return {}, Failure(None, f"The model fails in onnxruntime: {error}")


class _Keeper:
    def __init__(self, wishes: Wishes, archive: ArrayArchive) -> None:
        self.seen: dict[str, Observation] = {}
        self.gaps: dict[str, Gap] = {}
        self._wishes, self._archive = wishes, archive

    def keep_inner(self, values: dict[Value, Any]) -> None:
        for value, content in values.items():
            if not value.is_output:
                self.keep(value.name, content)

    def keep(self, name: str, content: Any) -> None:
        tensors, printing, expected, _, whole = self._wishes
        if name in expected:
            self.gaps[name] = gap_between(expected[name], content)
        if tensors is not None and name not in tensors:
            return
        self._archive.add(name, content)
        seen = Observation(name, type_text(content))
        if isinstance(content, np.ndarray):
            seen = seen._replace(dtype=dtype_of(content), shape=content.shape)
        if (array := _as_array(content)) is not None:
            excerpt = Excerpt.of(array, printing, _MOST_KEPT_OF_EACH if tensors is None else None)
            spot = whole.keep(name, array) if whole else None
            seen = seen._replace(statistics=statistics_of_array(array), values=excerpt, spot=spot)
        self.seen[name] = seen


def _as_array(content: Any) -> NDArray[Any] | None:
    """Classifiers give their probabilities as a sequence of maps."""
    if isinstance(content, list):
        items = [item for item in map(_as_array, content) if item is not None]
        return np.stack(items) if len({item.shape for item in items}) == 1 else None
    array = np.array(list(content.values())) if isinstance(content, dict) else content
    if not isinstance(array, np.ndarray):
        return None
    return array.astype(object) if array.dtype.kind in "SU" else array


def _failure(step: NodeStep) -> Failure | None:
    if step.error is None:
        return None
    inputs = listed([_operand(value, content) for value, content in step.inputs.items()], 6)
    cause = str(step.error).rpartition("Status Message: ")[2]
    return Failure(step.node.subject, f"{step.node.label} fails{inputs and f' on {inputs}'}: {cause}")


def _operand(value: Value, content: Any) -> str:
    """Integers are mostly sizes or indices, and so the likely cause."""
    text = f"{quote(value.name)} {type_text(content)}"
    if not isinstance(content, np.ndarray) or content.dtype.kind not in "iu" or not content.size:
        return text
    if content.ndim < 2 and content.size <= _MOST_SPELT_OUT:
        return f"{text} = {content.tolist()}"
    return f"{text} ({content.min()} to {content.max()})"


def _overflows(step: NodeStep) -> list[Overflow]:
    found = []
    for value, array in step.outputs.items():
        if not is_float(array) or array.itemsize <= 2 or not array.size:
            continue
        if array.min() >= -FLOAT16_MOST and array.max() <= FLOAT16_MOST:
            continue
        beyond = array[np.isfinite(array) & (np.abs(array) > FLOAT16_MOST)]
        # A mask is one very negative number, to which scores may have been added.
        if len(beyond) and not beyond.max() <= min(MASK_BELOW, 0.999 * beyond.min()):
            found.append(Overflow(step.node.subject, value.name, float(np.abs(beyond).max())))
    return found
