"""Measures and narrows stored tensors, a part at a time."""

import math
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, numpy_helper

from lsp_server.model.deferred import Deferred
from lsp_server.model.index import Model
from lsp_server.model.skeleton import DEFER_OVER_BYTES
from lsp_server.model.tensor_data import CHUNK_ELEMENTS, TensorData

SMALLEST = float(np.finfo(np.float16).smallest_normal)
"""Below this float16 loses digits, and some hardware takes the number for zero."""


class Span(NamedTuple):
    """The least and the greatest finite element."""

    low: float
    high: float
    has_tiny: bool = False
    """Whether some element is below `SMALLEST`, and not zero."""

    @property
    def farthest(self) -> float:
        return max(self.low, self.high, key=abs)


def span_of(model: Model, tensor: TensorProto) -> Span:
    low, high, has_tiny = math.inf, -math.inf, False
    for chunk in TensorData(model, tensor).chunks():
        if len(finite := chunk[np.isfinite(chunk)]):
            low, high = min(low, float(finite.min())), max(high, float(finite.max()))
            has_tiny = has_tiny or bool(((np.abs(finite) < SMALLEST) & (finite != 0)).any())
    return Span(low, high, has_tiny) if low <= high else Span(0, 0)


def narrowed(model: Model, tensor: TensorProto) -> TensorProto:
    data = TensorData(model, tensor)
    if 2 * data.size <= DEFER_OVER_BYTES:
        return numpy_helper.from_array(data.array().astype(np.float16))
    # Unlike `chunks`, this lets no other job in, whose own tensors would come between the parts.
    offsets = [
        model.scratch.append(data.read(start, min(CHUNK_ELEMENTS, data.size - start)).astype("<f2").tobytes())
        for start in range(0, data.size, CHUNK_ELEMENTS)
    ]
    result = TensorProto(data_type=TensorProto.FLOAT16, dims=data.shape)
    was_external = int(tensor.data_location == TensorProto.EXTERNAL)
    place = Deferred(TensorProto.RAW_DATA_FIELD_NUMBER, offsets[0], 2 * data.size, 1, was_external)
    result.MergeFromString(place.note())
    return result
