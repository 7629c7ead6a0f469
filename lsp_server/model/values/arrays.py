"""Tensors of any origin, read a part at a time: a window over two axes, or all of them in chunks."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from lsp_server.base.errors import UsageError
from lsp_server.base.work import checkpoint
from lsp_server.model.protos import element_count
from lsp_server.model.scratch import Scratch
from lsp_server.model.tensor_data import CHUNK_ELEMENTS, gather
from lsp_server.model.values.printing import Elements, check_shape

MOST_IN_WINDOW = 1 << 19


class Array(Elements, Protocol):
    @property
    def dtype(self) -> int: ...

    @property
    def size(self) -> int: ...


class Window(NamedTuple):
    """A rectangle of one slice. A vector has no axis for its columns, and a scalar none for its rows."""

    corner: tuple[int, ...]
    """The index of its first element."""
    row_axis: int | None
    column_axis: int | None
    rows: int
    columns: int


def read_window(array: Array, window: Window) -> NDArray[Any]:
    """The elements as a matrix, which is smaller than asked where the tensor ends."""
    shape, (corner, row_axis, column_axis, rows, columns) = array.shape, window
    check_shape(shape)
    axes = [axis for axis in (row_axis, column_axis) if axis is not None]
    if len(set(axes).intersection(range(len(shape)))) < len(axes):
        raise UsageError("The rows and the columns need different axes of the tensor")
    if len(corner) != len(shape) or not all(0 <= at < size for at, size in zip(corner, shape, strict=True)):
        raise UsageError("The window starts outside the tensor")
    if min(rows, columns) < 1 or rows * columns > MOST_IN_WINDOW:
        raise UsageError(f"A window holds from 1 to {MOST_IN_WINDOW:,} elements")
    strides = [element_count(shape[axis + 1 :]) for axis in range(len(shape))]

    def steps(axis: int | None, count: int) -> NDArray[np.int64]:
        if axis is None:
            return np.zeros(1, np.int64)
        return np.arange(min(count, shape[axis] - corner[axis]), dtype=np.int64) * strides[axis]

    first = sum(at * stride for at, stride in zip(corner, strides, strict=True))
    indices = np.add.outer(first + steps(row_axis, rows), steps(column_axis, columns))
    return array.take(indices.ravel()).reshape(indices.shape)


def chunks_of(array: Array, elements: int = CHUNK_ELEMENTS) -> Iterator[NDArray[Any]]:
    for start in range(0, array.size, elements):
        checkpoint()
        yield array.take(np.arange(start, min(start + elements, array.size), dtype=np.int64))


class Spot(NamedTuple):
    """Where an array's bytes lie in a temporary file. Its strings are padded to one length."""

    offset: int
    kind: np.dtype[Any]
    shape: tuple[int, ...]


class ScratchArray:
    def __init__(self, scratch: Scratch, spot: Spot) -> None:
        self._scratch = scratch
        self._offset, self._kind, self.shape = spot
        self.size = element_count(self.shape)
        is_text = self._kind.kind == "U"
        self.dtype: int = TensorProto.STRING if is_text else helper.np_dtype_to_tensor_dtype(self._kind)

    def take(self, indices: NDArray[np.int64]) -> NDArray[Any]:
        elements = gather(self._read, indices)
        return elements.astype(object) if self.dtype == TensorProto.STRING else elements

    def _read(self, start: int, count: int) -> NDArray[Any]:
        step = self._kind.itemsize
        return np.frombuffer(self._scratch.read(self._offset + start * step, count * step), self._kind)
