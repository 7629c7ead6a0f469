"""Reads a stored tensor's elements, wherever and however they are stored, a part at a time."""

import os
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from lsp_server.base.caching import lazy
from lsp_server.base.files import FileChangedError, Stamp, open_regular, read_at
from lsp_server.base.work import checkpoint
from lsp_server.model import dtypes, wire
from lsp_server.model.deferred import deferred_payload
from lsp_server.model.external import PayloadError, external_of
from lsp_server.model.index import Model
from lsp_server.model.protos import element_count, text_of

CHUNK_ELEMENTS = 1 << 18
_NEIGHBOUR_ELEMENTS = 64
# Where that leaves very many reads, it pays to read past this many elements, which costs as much as a read.
_MANY_READS, _FAR_NEIGHBOUR_ELEMENTS = 1024, 4096
_SCAN_BYTES = 1 << 16
_VARINT_FIELDS = ("int32_data", "int64_data", "uint64_data")
# Four elements of any packed type end on a byte boundary.
_ALIGNMENT = 4

_ReadBytes = Callable[[int, int], bytes]
"""Takes an offset in the payload and a length, and gives fewer bytes where the payload ends."""


class TensorData:
    """The elements of one tensor of `model`, in row-major order.

    Reading raises an `OnnxLspError` when the data is missing, short or forbidden, or the file has changed.
    """

    def __init__(self, model: Model, tensor: TensorProto) -> None:
        self.model = model
        self.tensor = tensor
        self.dtype: int = tensor.data_type
        self.shape = tuple(tensor.dims)
        self.size = element_count(self.shape)
        self.deferred = deferred_payload(tensor)
        self.field = self._find_field()
        """The field whose encoding the data has. External data counts as "raw_data"."""

    @property
    def byte_count(self) -> int:
        """The bytes that its shape and dtype need as raw data."""
        if self.dtype == TensorProto.STRING:
            return sum(map(len, self.tensor.string_data))
        return -(-self.size * (dtypes.element_bits(self.dtype) or 0) // 8)

    @property
    def is_seekable(self) -> bool:
        """Whether any element is quickly reached. A long run of varints has to be scanned from its start."""
        return self.field not in _VARINT_FIELDS or self.stored_bytes() <= 16 * _SCAN_BYTES

    @property
    def own_offset(self) -> int | None:
        """Where the model's own file holds all of its elements as raw data, if it does."""
        place = self.deferred if self._is_deferred and self.field not in _VARINT_FIELDS else None
        is_elsewhere = self.tensor.data_location == TensorProto.EXTERNAL or (place and place.in_scratch)
        return place.offset if place and not is_elsewhere and place.length >= self.byte_count else None

    def array(self) -> NDArray[Any]:
        """All of it at once. Use `chunks` for a tensor that may be large."""
        try:
            return self.read(0, self.size).reshape(self.shape)
        except ValueError as error:
            raise PayloadError(f"its shape cannot be that of an array: {error}") from error

    def chunks(self, elements: int = CHUNK_ELEMENTS) -> Iterator[NDArray[Any]]:
        for start in range(0, self.size, elements):
            checkpoint()
            yield self.read(start, min(elements, self.size - start))

    def take(self, indices: NDArray[np.int64]) -> NDArray[Any]:
        """The elements at these row-major indices."""
        with self._opened() as read_bytes:
            return gather(partial(self._read, read_bytes), indices)

    def read(self, start: int, count: int) -> NDArray[Any]:
        """`count` elements from element `start` on, as a flat array."""
        return self._read(self._read_bytes, start, count)

    def _read(self, read_bytes: _ReadBytes, start: int, count: int) -> NDArray[Any]:
        if dtypes.dtype_name(self.dtype) is None:
            raise PayloadError(f"its element type, {self.dtype}, is not one that ONNX defines")
        if self.dtype == TensorProto.STRING:
            strings = list(map(text_of, self.tensor.string_data[start : start + count]))
            self._require(len(strings) == count)
            return np.array(strings, dtype=object)
        if count == 0:
            return np.empty(0, helper.tensor_dtype_to_np_dtype(self.dtype))
        skipped = start % _ALIGNMENT
        first, length = start - skipped, count + skipped
        bits = dtypes.element_bits(self.dtype) or 0
        if self.field in _VARINT_FIELDS or (self.field != "raw_data" and not self.deferred):
            return self._read_entries(first, length)[skipped:]
        # Packed floats and doubles have the layout of raw data.
        data = read_bytes(first * bits // 8, -(-length * bits // 8))
        self._require(len(data) * 8 >= length * bits)
        if bits >= 8:
            return np.frombuffer(data, helper.tensor_dtype_to_np_dtype(self.dtype))[skipped:]
        return numpy_helper.to_array(TensorProto(data_type=self.dtype, dims=[length], raw_data=data))[
            skipped:
        ]

    def entries_for(self, elements: int) -> int:
        """How many entries of a typed field, such as `int32_data`, hold that many elements."""
        if self.dtype in dtypes.COMPLEX:
            return 2 * elements
        bits = dtypes.element_bits(self.dtype) or 0
        return -(-elements * bits // 8) if bits in (2, 4) else elements

    def stored_entries(self) -> int:
        """How many entries its typed field holds. A deferred field of integers is scanned to count them."""
        if not self._is_deferred:
            return len(getattr(self.tensor, self.field))
        if self.field in _VARINT_FIELDS:
            while self._scan_further():
                pass
            return self._varints_before[-1]
        assert self.deferred
        return self.deferred.length // (4 if self.field == "float_data" else 8)

    def stored_bytes(self) -> int:
        """How many bytes of raw data the model's own file holds for it."""
        return self.deferred.length if self.deferred and self._is_deferred else len(self.tensor.raw_data)

    def _find_field(self) -> str:
        is_raw = self.tensor.HasField("raw_data") or self.tensor.data_location == TensorProto.EXTERNAL
        is_raw = is_raw or (
            self.deferred is not None and self.deferred.field == TensorProto.RAW_DATA_FIELD_NUMBER
        )
        return (
            "raw_data"
            if is_raw or not dtypes.dtype_name(self.dtype)
            else helper.tensor_dtype_to_field(self.dtype)
        )

    @property
    def _is_deferred(self) -> bool:
        """False also when the deferred payload is in a field that this dtype does not use."""
        return self.deferred is not None and self.deferred.field == _field_number(self.field)

    def _require(self, is_complete: bool) -> None:
        if not is_complete:
            raise PayloadError("it holds fewer values than its shape needs")

    def _read_bytes(self, offset: int, length: int) -> bytes:
        with self._opened() as read_bytes:
            return read_bytes(offset, length)

    @contextmanager
    def _opened(self) -> Iterator[_ReadBytes]:
        """Opening the file costs more than a small read, so scattered reads share it."""
        if external := external_of(self.tensor):
            with open_regular(external.path(self.model.path)) as file:
                available = os.fstat(file.fileno()).st_size - external.offset
                if external.length is not None:
                    available = min(available, external.length)
                yield _within(partial(read_at, file), external.offset, available)
        elif self.deferred is None or not self._is_deferred:
            yield lambda offset, length: self._raw_data[offset : offset + length]
        elif self.deferred.in_scratch:
            yield _within(self.model.scratch.read, self.deferred.offset, self.deferred.length)
        else:
            assert self.model.path is not None
            with open_regular(self.model.path) as file:
                self._require_unchanged(file)
                yield _within(partial(read_at, file), self.deferred.offset, self.deferred.length)
                self._require_unchanged(file)

    def _require_unchanged(self, file: BinaryIO) -> None:
        assert self.model.path is not None
        if Stamp.of(os.fstat(file.fileno())) != self.model.stamp:
            raise FileChangedError(self.model.path)

    def _read_entries(self, first: int, length: int) -> NDArray[Any]:
        part = TensorProto(data_type=self.dtype, dims=[length])
        start, count = self.entries_for(first), self.entries_for(length)
        entries = getattr(part, self.field)
        if self._is_deferred:
            begin = self._varint_offset(start)
            data = self._read_bytes(begin, self._varint_offset(start + count) - begin)
            try:
                part.MergeFromString(wire.field_header(_field_number(self.field), len(data)) + data)
            except DecodeError as error:
                raise PayloadError("its packed integers are malformed") from error
        else:
            entries.extend(getattr(self.tensor, self.field)[start : start + count])
        self._require(len(entries) == count)
        return numpy_helper.to_array(part)

    @lazy
    def _raw_data(self) -> bytes:
        """The protobuf runtime copies the whole field on each access."""
        return self.tensor.raw_data

    @lazy
    def _varints_before(self) -> list[int]:
        """For each block of the payload that has been scanned, how many varints end before it."""
        return [0]

    def _varint_ends(self, block: int) -> NDArray[np.bool_]:
        return np.frombuffer(self._read_bytes(block * _SCAN_BYTES, _SCAN_BYTES), np.uint8) < 0x80

    def _scan_further(self) -> bool:
        checkpoint()
        counts = self._varints_before
        ends = self._varint_ends(len(counts) - 1)
        if len(ends):
            counts.append(counts[-1] + int(np.count_nonzero(ends)))
        return len(ends) > 0

    def _varint_offset(self, entry: int) -> int:
        """Where varint number `entry` starts, which is after the end of the one before it."""
        if entry == 0:
            return 0
        counts = self._varints_before
        while counts[-1] < entry:
            self._require(self._scan_further())
        block = bisect_left(counts, entry) - 1
        return (
            block * _SCAN_BYTES + int(np.flatnonzero(self._varint_ends(block))[entry - counts[block] - 1]) + 1
        )


def gather(read: Callable[[int, int], NDArray[Any]], indices: NDArray[np.int64]) -> NDArray[Any]:
    """`read` takes a first element and a count. Close neighbours are fetched with one call of it."""
    if not len(indices):
        return read(0, 0)
    first, last = int(indices.min()), int(indices.max())
    # Sorting would take longer than reading.
    if last - first < min(2 * len(indices), CHUNK_ELEMENTS):
        checkpoint()
        return read(first, last - first + 1)[indices - first]
    wanted, places = np.unique(indices, return_inverse=True)
    gaps = np.diff(wanted)
    is_scattered = np.count_nonzero(gaps > _NEIGHBOUR_ELEMENTS) > _MANY_READS
    reach = _FAR_NEIGHBOUR_ELEMENTS if is_scattered else _NEIGHBOUR_ELEMENTS
    breaks = (gaps > reach) | (np.diff(wanted // CHUNK_ELEMENTS) > 0)
    parts = []
    for start, stop in pairwise([0, *(np.flatnonzero(breaks) + 1).tolist(), len(wanted)]):
        checkpoint()
        first = int(wanted[start])
        run = read(first, int(wanted[stop - 1]) - first + 1)
        parts.append(run if len(run) == stop - start else run[wanted[start:stop] - first])
    return np.concatenate(parts)[places]


def _within(read: _ReadBytes, start: int, size: int) -> _ReadBytes:
    def read_part(offset: int, length: int) -> bytes:
        length = min(length, size - offset)
        return read(start + offset, length) if length > 0 else b""

    return read_part


def _field_number(name: str) -> int:
    return int(TensorProto.DESCRIPTOR.fields_by_name[name].number)


def stored_bytes(model: Model, tensors: Iterable[object]) -> int:
    """Those of the dense tensors among these."""
    return sum(TensorData(model, each).byte_count for each in tensors if isinstance(each, TensorProto))
