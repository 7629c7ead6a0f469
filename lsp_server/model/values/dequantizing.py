"""The real values of a quantized weight, computed for the elements that are asked for."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from lsp_server.model import dtypes
from lsp_server.model.external import PayloadError
from lsp_server.model.graph import Value
from lsp_server.model.index import Model
from lsp_server.model.protos import element_count
from lsp_server.model.tensor_data import TensorData
from lsp_server.model.values.arrays import Array, chunks_of
from lsp_server.model.values.printing import check_shape
from lsp_server.model.values.quantization import INTEGER_RANGES, Quantization

_Indices = NDArray[np.int64]


class Dequantized:
    """Reading raises `PayloadError` when the parameters do not fit the weight."""

    def __init__(
        self,
        quantization: Quantization,
        data: Array,
        scale: Array,
        zero_point: Array | None,
        input_scale: Array | None,
    ) -> None:
        self.dtype: int = TensorProto.DOUBLE
        self.shape = quantization.real_shape or data.shape
        self.size = element_count(self.shape)
        self.packed_bits = quantization.packed_bits
        self.quantized_dtype = data.dtype
        self._quantization = quantization
        self._data = data
        self._scale = scale
        self._zero_point = zero_point
        self._input_scale = input_scale

    def chunks(self) -> Iterator[NDArray[Any]]:
        return chunks_of(self)

    def take(self, indices: _Indices) -> NDArray[Any]:
        check_shape(self.shape)
        with np.errstate(all="ignore"):
            if bits := self._quantization.packed_bits:
                return self._take_packed(indices, bits)
            numbers = _floats(self._data, indices)
            if self._zero_point:
                numbers -= _floats(self._zero_point, self._places(self._zero_point, indices))
            if self._input_scale:
                _require(self._input_scale.size == 1)
                numbers *= _floats(self._input_scale, np.zeros(1, np.int64)) * self._quantization.factor
            return numbers * _floats(self._scale, self._places(self._scale, indices))

    def steps(self, indices: _Indices) -> NDArray[np.float64]:
        """For elements that `take` has read, how far the next stored number lies from each."""
        if self.packed_bits:
            block = self._quantization.block_size or 1
            rows, columns = np.divmod(indices, self.shape[-1])
            places = rows * -(-self.shape[-1] // block) + columns // block
        else:
            places = self._places(self._scale, indices)
        steps = _floats(self._scale, places)
        if self._input_scale:
            steps *= _floats(self._input_scale, np.zeros(1, np.int64)) * self._quantization.factor
        if self.quantized_dtype in dtypes.FLOATS:
            # An 8-bit float keeps at least two bits after its first, and a 4-bit one has one.
            share = 0.5 if dtypes.element_bits(self._data.dtype) == 4 else 0.25
            steps *= np.maximum(np.abs(_floats(self._data, indices)), 1) * share
        return np.abs(steps)

    def _places(self, parameter: Array, indices: _Indices) -> _Indices:
        """Which element of a scale or zero point applies to each of `indices`."""
        if parameter.size == 1:
            return np.zeros_like(indices)
        rank, axis, block = len(self.shape), self._quantization.axis, self._quantization.block_size
        _require(axis is not None and -rank <= axis < rank)
        assert axis is not None
        coordinates, expected = list(np.unravel_index(indices, self.shape)), list(self.shape)
        if block:
            coordinates[axis], expected[axis] = coordinates[axis] // block, -(-expected[axis] // block)
        elif parameter.shape == (self.shape[axis],):
            return coordinates[axis]
        _require(len(parameter.shape) == rank)
        _require(all(size in (1, full) for size, full in zip(parameter.shape, expected, strict=True)))
        # Clipping broadcasts the axes of size 1.
        return np.asarray(np.ravel_multi_index(tuple(coordinates), parameter.shape, mode="clip"))

    def _take_packed(self, indices: _Indices, bits: int) -> NDArray[Any]:
        block = self._quantization.block_size or 0
        _require(bits in (2, 4, 8) and block > 0 and self._quantization.axis in (-1, len(self.shape) - 1))
        row_count, blocks = math.prod(self.shape[:-1]), -(-self.shape[-1] // block)
        rows, columns = np.divmod(indices, self.shape[-1])
        _require(self._scale.size == row_count * blocks)
        places = rows * blocks + columns // block
        numbers = _unpacked(self._data, row_count, rows, columns, bits)
        if self._zero_point is None:
            numbers -= 1 << (bits - 1)
        elif self._zero_point.dtype == TensorProto.UINT8:
            numbers -= _unpacked(self._zero_point, row_count, rows, columns // block, bits)
        else:
            numbers -= _floats(self._zero_point, places)
        return numbers * _floats(self._scale, places)


class _Rounded(Dequantized):
    """A weight that the file holds as floats, after QuantizeLinear and DequantizeLinear."""

    def __init__(self, quantization: Quantization, data: Array, scale: Array, zero_point: Array) -> None:
        super().__init__(quantization, data, scale, zero_point, None)
        self.quantized_dtype = zero_point.dtype

    def take(self, indices: _Indices) -> NDArray[Any]:
        check_shape(self.shape)
        assert self._zero_point
        scale, zero = (_floats(each, self._places(each, indices)) for each in (self._scale, self._zero_point))
        least, most = INTEGER_RANGES[self.quantized_dtype]
        with np.errstate(all="ignore"):
            steps = np.rint((_floats(self._data, indices) / scale).astype(np.float32))
            return np.asarray(np.clip(steps, least - zero, most - zero) * scale)


def rounded(model: Model, value: Value, quantization: Quantization) -> Dequantized | None:
    """For a weight that is quantized to integers when the model runs. None unless the file holds all."""
    wanted = (value, quantization.scale, quantization.zero_point)
    data, scale, zero_point = (_real_numbers(model, each) if each else None for each in wanted)
    if data and scale and zero_point and zero_point.dtype in INTEGER_RANGES:
        return _Rounded(quantization, data, scale, zero_point)
    return None


def dequantized(model: Model, value: Value, quantization: Quantization) -> Dequantized | None:
    """None unless the file holds the weight and its parameters."""
    return dequantized_from(lambda each: _real_numbers(model, each), value, quantization)


def dequantized_from(
    numbers_of: Callable[[Value], Array | None], value: Value, quantization: Quantization
) -> Dequantized | None:
    """None unless there are numbers for the tensor and its parameters."""
    wanted = (value, quantization.scale, quantization.zero_point, quantization.input_scale)
    data, scale, zero_point, input_scale = found = [numbers_of(each) if each else None for each in wanted]
    if data is None or scale is None or found.count(None) > wanted.count(None):
        return None
    return Dequantized(quantization, data, scale, zero_point, input_scale)


def _real_numbers(model: Model, value: Value) -> Array | None:
    tensor = value.stored
    if isinstance(tensor, TensorProto) and tensor.data_type in dtypes.FLOATS | dtypes.INTEGERS:
        return TensorData(model, tensor)
    return None


class Narrowed:
    """Real values in float32, as a runtime computes them. `Dequantized` itself gives float64."""

    dtype = TensorProto.FLOAT

    def __init__(self, real: Dequantized) -> None:
        self.shape, self.size, self._real = real.shape, real.size, real

    def take(self, indices: _Indices) -> NDArray[Any]:
        with np.errstate(over="ignore", invalid="ignore"):
            return self._real.take(indices).astype(np.float32)


def _floats(data: Array, indices: _Indices) -> NDArray[np.float64]:
    _require(indices.max() < data.size)
    return data.take(indices).astype(np.float64)


def _unpacked(
    data: Array, row_count: int, rows: _Indices, columns: _Indices, bits: int
) -> NDArray[np.float64]:
    """Each row starts on a new byte, and the first number of a byte lies in its lowest bits."""
    row_bytes = data.size // row_count
    offsets, slots = np.divmod(columns, 8 // bits)
    _require(data.dtype == TensorProto.UINT8 and offsets.max() < row_bytes)
    numbers = (data.take(rows * row_bytes + offsets) >> (slots * bits)) & ((1 << bits) - 1)
    return np.asarray(numbers, np.float64)


def _require(fits: object) -> None:
    if not fits:
        raise PayloadError("its scale or zero point does not fit its shape")
