"""The ways in which one tensor can be read: as stored, as a run gave it, and each of those dequantized."""

from collections.abc import Iterator
from typing import NamedTuple

from onnx import AttributeProto, TensorProto

from lsp_server.base.wording import byte_size
from lsp_server.base.work import checkpoint
from lsp_server.execution.keeping import CHOSEN_BYTES, KEPT_BYTES
from lsp_server.execution.records import Run
from lsp_server.ide.cards.observed import why_unseen
from lsp_server.model import dtypes
from lsp_server.model.graph import Value
from lsp_server.model.index import Model
from lsp_server.model.protos import element_count
from lsp_server.model.sites import MAIN
from lsp_server.model.values.arrays import Array, ScratchArray
from lsp_server.model.values.dequantizing import Narrowed, dequantized_from
from lsp_server.model.values.quantization import quantization_of
from lsp_server.model.values.sparse import dense
from lsp_server.model.values.stored import StoredTensor, stored_tensor

_COPIED_AT_ONCE = 1 << 16
_LISTS = {
    AttributeProto.INTS: (TensorProto.INT64, "ints", "int64_data"),
    AttributeProto.FLOATS: (TensorProto.FLOAT, "floats", "float_data"),
    AttributeProto.STRINGS: (TensorProto.STRING, "strings", "string_data"),
}


class Reading(NamedTuple):
    title: str
    array: Array | None
    note: str = ""
    """Where the values come from. Without an array, why there are none."""
    stored: StoredTensor | None = None
    """What the file holds, if the array is just that."""
    needs_run: bool = False
    """Whether running the model would give the missing values."""


def readings_of(model: Model, run: Run | None, subject: Value | AttributeProto) -> Iterator[Reading]:
    if isinstance(subject, AttributeProto):
        # The list of a tree ensemble has millions of entries, so it is copied once. Protos have no hash.
        if (key := (_of_attribute, id(subject))) not in model.memo:
            model.memo[key] = _of_attribute(model, subject), subject
        yield model.memo[key][0]
        return
    if (stored := _of_file(model, subject)) is not None:
        yield stored
        yield from _dequantized(model, None, subject, "Dequantized")
    if stored is None or (run and subject.graph is model.main and subject.name in run.tensors):
        yield (observed := _of_run(run, subject))
        if observed.array:
            yield from _dequantized(model, run, subject, "Run, dequantized")


def _of_stored(stored: StoredTensor) -> Reading:
    note = f"sparse, with {stored.data.size:,} listed" if stored.indices else ""
    return Reading("Stored", dense(stored), note, stored)


def _of_file(model: Model, value: Value) -> Reading | None:
    """It is kept, since a reader remembers its scan of packed integers or of sparse indices."""
    if (stored := stored_tensor(model, value)) is None:
        return None
    key = (_of_file, value, stored.side_stamps)
    reading: Reading = model.memo.setdefault(key, _of_stored(stored))
    return reading


def _of_attribute(model: Model, attribute: AttributeProto) -> Reading:
    if attribute.type == AttributeProto.TENSOR:
        return _of_stored(StoredTensor(model, attribute.t))
    if attribute.type == AttributeProto.SPARSE_TENSOR:
        return _of_stored(StoredTensor(model, attribute.sparse_tensor))
    if attribute.type == AttributeProto.STRING:
        lines = attribute.s.split(b"\n")
        tensor = TensorProto(data_type=TensorProto.STRING, dims=[len(lines)], string_data=lines)
        return _of_stored(StoredTensor(model, tensor))._replace(note="one string, line by line")
    if attribute.type not in _LISTS:
        return Reading("Stored", None, "The attribute no longer holds a list or a tensor.")
    dtype, listed, field = _LISTS[attribute.type]
    tensor = TensorProto(data_type=dtype, dims=[len(entries := getattr(attribute, listed))])
    for start in range(0, len(entries), _COPIED_AT_ONCE):
        checkpoint()
        getattr(tensor, field).extend(entries[start : start + _COPIED_AT_ONCE])
    return _of_stored(StoredTensor(model, tensor))


def _of_run(run: Run | None, value: Value) -> Reading:
    if value.graph.path != (MAIN,):
        return Reading("Run", None, why_unseen(run, value))
    if run is None or (seen := run.tensors.get(value.name)) is None:
        return Reading("Run", None, why_unseen(run, value), needs_run=run is None or bool(run.failure))
    if seen.values is None:
        return Reading("Run", None, f"The run gave a {seen.type}, which cannot be shown as one array.")
    if run.whole and seen.spot and (run.whole.size or 0 in seen.spot.shape):
        items = "" if seen.shape is not None else f", a {seen.type} as one array"
        return Reading("Run", ScratchArray(run.whole, seen.spot), f"run on {run.inputs}{items}")
    size = element_count(seen.values.shape) * seen.values.shown.itemsize
    lost = f"The run on {run.inputs} did not keep this {seen.type} ({byte_size(size)})."
    if size > CHOSEN_BYTES:
        advice = f"It is over {byte_size(CHOSEN_BYTES)}. Use smaller inputs, or `onnx-lsp run --save`."
        return Reading("Run", None, f"{lost} {advice}")
    why = f"A run keeps its first {byte_size(KEPT_BYTES)} of tensors, if the temporary folder has room."
    return Reading("Run", None, f"{lost} {why}", needs_run=True)


def _dequantized(model: Model, run: Run | None, value: Value, title: str) -> Iterator[Reading]:
    if (quantization := quantization_of(model, value)) is None:
        return

    def numbers(each: Value) -> Array | None:
        stored = _of_file(model, each)
        array = (run and _of_run(run, each).array) or (stored.array if stored else None)
        return array if array and array.dtype in dtypes.FLOATS | dtypes.INTEGERS else None

    if real := dequantized_from(numbers, value, quantization):
        yield Reading(title, Narrowed(real), f"{quantization} ({quantization.scheme})")
    else:
        why = "was not kept by the run" if run else "is not stored in the model as numbers"
        yield Reading(title, None, f"It cannot be dequantized: its scale or zero point {why}.")
