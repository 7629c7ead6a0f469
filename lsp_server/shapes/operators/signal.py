"""Fourier transforms and their windows."""

from onnx import TensorProto

from lsp_server.model.dtypes import known_dtype
from lsp_server.shapes.call import Call, Output, Rule
from lsp_server.shapes.dims import Dim
from lsp_server.shapes.faults import Fault, Undecided
from lsp_server.shapes.operators.joining import with_size
from lsp_server.shapes.requirements import (
    require_at_least,
    require_axis,
    require_count,
    require_rank,
    require_rank_from,
    require_shape,
)
from lsp_server.shapes.types import TensorType


def _short_time(call: Call) -> Output:
    batch, samples = (None, None) if call.known_shape(0) is None else require_rank(call, 0, 2, 3)[:2]
    if len(call.known_shape(0) or ()) == 2:
        reason = "the specification wants [batch, samples, 1]. onnxruntime runs it, but other tools refuse it"
        call.warn("take the signal {0}", reason)
    length = call.scalar(3) if call.has(3) else None
    require_shape(call, 2, (length,), against=3 if call.has(3) else 2)
    if length is None and (window := call.known_shape(2)):
        length = window[0]
    step = call.scalar(1)
    require_count(call, 1, 1, against=1)
    if any(isinstance(number, int) and number < 1 for number in (step, length)):
        raise Fault("cut {0} into frames", "their length and their step must be at least 1")
    frames: Dim | None = None
    if samples is not None and length is not None and isinstance(step, int):
        reason = f"a frame spans {length} samples, but there are {samples}"
        require_at_least(call, samples, length, Fault("cut {0} into frames", reason, (samples,)))
        frames = (samples - length) // step + 1
    bins = length // 2 + 1 if length is not None and call.integer("onesided", 1) else length
    return batch, frames, bins, 2


def _fourier(call: Call) -> Output:
    shape = require_rank_from(call, 0, 2)
    if isinstance(shape[-1], int) and shape[-1] not in (1, 2):
        raise Fault("transform {0}", "its last axis must have size 1 for real values or 2 for complex ones")
    is_inverse, is_one_sided = call.integer("inverse", 0), call.integer("onesided", 0)
    if is_inverse and is_one_sided and call.scope.target.release < (1, 25):
        call.warn("be both inverse and onesided", f"{call.scope.target.name} does not support that")
    parts = 1 if is_inverse and is_one_sided else 2
    try:
        axes = call.constants(2) if call.has(2) else [call.integer("axis", -2 if call.opset >= 20 else 1)]
    except Undecided:
        axes = []
    if len(axes) != 1:
        return (*call.unknown_shape(len(shape) - 1), parts)
    axis = require_axis(axes[0], len(shape))
    length = call.scalar(1) if call.has(1) else 2 * (shape[axis] - 1) if parts == 1 else shape[axis]
    if length is not None and is_one_sided and not is_inverse:
        length = length // 2 + 1
    return (*with_size(shape, axis, length)[:-1], parts)


def _mel_weights(call: Call) -> Output:
    for slot in range(len(call.types)):
        require_count(call, slot, 1, against=slot)
    length = call.scalar(1)
    return _of_stated_dtype(call, None if length is None else length // 2 + 1, call.scalar(0))


def _window(call: Call) -> Output:
    require_count(call, 0, 1)
    return _of_stated_dtype(call, call.scalar(0))


def _of_stated_dtype(call: Call, *sizes: Dim | None) -> TensorType:
    return TensorType(known_dtype(call.integer("output_datatype", TensorProto.FLOAT)), sizes)


RULES: dict[str, Rule] = {
    "BlackmanWindow HammingWindow HannWindow": _window,
    "DFT": _fourier,
    "MelWeightMatrix": _mel_weights,
    "STFT": _short_time,
}
