"""A sparse tensor as the dense one that it stands for, which is never made."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from lsp_server.base.caching import lazy
from lsp_server.base.work import checkpoint
from lsp_server.model.external import PayloadError
from lsp_server.model.values.arrays import Array
from lsp_server.model.values.printing import check_shape
from lsp_server.model.values.stored import StoredTensor

_BLOCK_ENTRIES = 1 << 12


class Densified:
    """The first read goes through the indices once. Later ones read only the blocks that they need."""

    def __init__(self, stored: StoredTensor) -> None:
        assert stored.indices is not None
        self.dtype, self.shape, self.size = stored.dtype, stored.shape, stored.size
        self._values, self._indices = stored.data, stored.indices

    def take(self, indices: NDArray[np.int64]) -> NDArray[Any]:
        blank = "" if self.dtype == TensorProto.STRING else 0
        elements = np.full(len(indices), blank, self._values.read(0, 0).dtype)
        blocks = np.searchsorted(self._block_starts, indices, side="right") - 1
        for block in np.unique(blocks[blocks >= 0]).tolist():
            listed, (wanted,) = self._block(block), np.nonzero(blocks == block)
            places = np.searchsorted(listed, indices[wanted]).clip(max=len(listed) - 1)
            is_listed = listed[places] == indices[wanted]
            elements[wanted[is_listed]] = self._values.take(block * _BLOCK_ENTRIES + places[is_listed])
        return elements

    @lazy
    def _block_starts(self) -> NDArray[np.int64]:
        check_shape(self.shape)
        count, indices = self._values.size, self._indices
        if indices.dtype != TensorProto.INT64 or indices.shape not in ((count,), (count, len(self.shape))):
            raise PayloadError("it does not have one int64 index for each of its values")
        starts, last = [], -1
        for block in range(-(-count // _BLOCK_ENTRIES)):
            listed = self._block(block)
            if (np.diff(listed, prepend=last) <= 0).any():
                raise PayloadError("its indices are not in ascending order, as ONNX requires")
            starts.append(listed[0])
            last = listed[-1]
        return np.array(starts, np.int64)

    def _block(self, block: int) -> NDArray[np.int64]:
        """The row-major indices of the values in one block."""
        checkpoint()
        shape = self.shape if len(self._indices.shape) == 2 else (self.size,)
        first = block * _BLOCK_ENTRIES
        count = min(_BLOCK_ENTRIES, self._values.size - first)
        listed = self._indices.read(first * len(shape), count * len(shape)).reshape(count, len(shape))
        try:
            return np.asarray(np.ravel_multi_index(tuple(listed.T), shape))
        except ValueError as error:
            raise PayloadError("one of its indices lies outside its shape") from error


def dense(stored: StoredTensor) -> Array:
    return Densified(stored) if stored.indices else stored.data
