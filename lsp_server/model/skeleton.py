"""Reads a binary model without its weights.

The walk descends only into fields that are large and can hold a tensor. All other bytes go to the protobuf
runtime untouched, unknown fields included.
"""

from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO, NamedTuple

from google.protobuf.message import DecodeError
from onnx import ModelProto, TensorProto

from lsp_server.base.files import read_at
from lsp_server.base.work import checkpoint
from lsp_server.model import limits, wire
from lsp_server.model.census import check_record_counts
from lsp_server.model.deferred import Deferred

DEFER_OVER_BYTES = 1024
# Integer tensors hold sizes and indices, which shape inference needs at hand.
DEFER_INTEGERS_OVER_BYTES = 64 * 1024
_WINDOW_BYTES = 32 * 1024
# Skipping short fields in bulk takes a pattern that is worth compiling only for a long list.
_FIELDS_READ_SINGLY = 10_000
_MOST_GROUPED_FIELDS = 1_000_000

# For each kind of message, the fields that lead to a tensor, and the kind of message in each.
TENSOR_ROUTES: dict[str, dict[int, str]] = {
    "model": {7: "graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
}
# Where one of these fields comes twice, its two messages are pieces of the same tensor.
_SINGLE_TENSORS = {"attribute": (5, 22), "sparse": (1, 2)}
DATA_FIELDS = ("raw_data", "float_data", "double_data", "int32_data", "int64_data", "uint64_data")
_PAYLOAD_FIELDS = frozenset(TensorProto.DESCRIPTOR.fields_by_name[name].number for name in DATA_FIELDS)


class TruncatedError(wire.WireError):
    """A field of the model runs past the end of the file."""

    def __init__(self, field: int, needed: int) -> None:
        super().__init__("the file ends early")
        self.field = field
        self.needed = needed


class _Field(NamedTuple):
    number: int
    is_delimited: bool
    start: int
    content: int
    end: int


def read_skeleton(file: BinaryIO, size: int) -> ModelProto:
    """Raises `WireError` when the file is not a protobuf message, and `LimitError` past a limit."""
    skeleton = _Walker(file, size).message("model", 0, size, 0)
    check_record_counts(skeleton)
    try:
        return ModelProto.FromString(skeleton)
    except DecodeError as error:
        raise wire.WireError("one of its records is malformed, or nested too deeply") from error


class _Walker:
    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file = file
        self._size = size
        self._window = b""
        self._window_start = 0
        self._kept = self._grouped = 0

    def message(self, kind: str, start: int, end: int, depth: int) -> bytes:
        limits.MESSAGE_DEPTH.check(depth)
        if kind == "tensor":
            return self._tensor(start, end, depth)
        routes, single = TENSOR_ROUTES[kind], _SINGLE_TENSORS.get(kind)
        fields = self._fields(start, end, depth, skips_small=not single)
        if single:
            first = list(islice(fields, _FIELDS_READ_SINGLY))
            numbers = [field.number for field in first]
            if len(first) == _FIELDS_READ_SINGLY or max(map(numbers.count, single)) > 1:
                return self._keep(start, end)
            fields = iter(first)
        pieces, copied = [], start
        for field in fields:
            if field.end - field.content > DEFER_OVER_BYTES and field.is_delimited and field.number in routes:
                inner = self.message(routes[field.number], field.content, field.end, depth + 1)
                pieces += [
                    self._keep(copied, field.start),
                    wire.field_header(field.number, len(inner)),
                    inner,
                ]
                copied = field.end
        return b"".join([*pieces, self._keep(copied, end)])

    def _tensor(self, start: int, end: int, depth: int) -> bytes:
        payload, is_integer = None, False
        for count, field in enumerate(self._fields(start, end, depth)):
            if count >= _FIELDS_READ_SINGLY - 1:
                # What is skipped from here on might be a piece of the data.
                return self._keep(start, end)
            if field.number == TensorProto.DATA_TYPE_FIELD_NUMBER:
                is_integer = self._read(field.content, field.content + 1) in (b"\x06", b"\x07")
            elif field.number in _PAYLOAD_FIELDS:
                if payload or not field.is_delimited:
                    # Data in several pieces is legal but rare; the protobuf runtime joins it.
                    return self._keep(start, end)
                payload = field
        threshold = DEFER_INTEGERS_OVER_BYTES if is_integer else DEFER_OVER_BYTES
        if payload is None or payload.end - payload.content <= threshold:
            return self._keep(start, end)
        note = Deferred(payload.number, payload.content, payload.end - payload.content).note()
        return self._keep(start, payload.start) + self._keep(payload.end, end) + note

    def _fields(self, start: int, end: int, depth: int, skips_small: bool = False) -> Iterator[_Field]:
        """Short fields are left out once there have been very many."""
        count = 0
        while start < end:
            checkpoint()
            if skips_small and (length := self._small_records_at(start, end)):
                start += length
                continue
            if (count := count + 1) > _FIELDS_READ_SINGLY and (length := self._short_fields_at(start, end)):
                start += length
                continue
            field = self._field_at(start)
            if field.end > end:
                if depth == 0:
                    raise TruncatedError(field.number, field.end)
                raise wire.WireError(f"the record at byte {start:,} is longer than the one around it")
            yield field
            start = field.end

    def _small_records_at(self, start: int, end: int) -> int:
        """The length of a run of messages, such as nodes, that are too small to hold a payload."""
        data, at = self._read(start, min(start + _WINDOW_BYTES // 8, end)), 0
        while at < len(data) - 2 and 8 <= (tag := data[at]) < 0x80 and tag & 7 == wire.LENGTH_DELIMITED:
            length, content = data[at + 1], at + 2
            if length >= 0x80:
                length, content = length & 0x7F | data[content] << 7, content + 1
            if length > DEFER_OVER_BYTES or start + content + length > end:
                break
            at = content + length
        return at

    def _short_fields_at(self, start: int, end: int) -> int:
        run = wire.run_of_short_fields().match(self._read(start, min(start + _WINDOW_BYTES // 8, end)))
        return run.end() if run else 0

    def _field_at(self, start: int) -> _Field:
        tag, content, end = self._header_at(start)
        if tag & 7 == wire.START_GROUP:
            end = wire.end_of_group(self._header_in_group, start)
        return _Field(tag >> 3, tag & 7 == wire.LENGTH_DELIMITED, start, content, end)

    def _header_in_group(self, start: int) -> tuple[int, int, int]:
        self._grouped += 1
        if self._grouped > _MOST_GROUPED_FIELDS:
            raise wire.WireError(f"the group of records around byte {start:,} is too long")
        return self._header_at(start)

    def _header_at(self, start: int) -> tuple[int, int, int]:
        header = self._read(start, min(start + 2 * wire.MAX_VARINT_BYTES, self._size))
        try:
            tag, content, end = wire.field_at(header, 0)
        except IndexError:
            raise TruncatedError(header[0] >> 3 if header else 0, max(start, self._size + 1)) from None
        except wire.WireError:
            raise wire.WireError(f"byte {start:,} does not start a record") from None
        return tag, start + content, start + end

    def _keep(self, start: int, end: int) -> bytes:
        self._kept += end - start
        limits.STRUCTURE_BYTES.check(self._kept)
        return self._read(start, end)

    def _read(self, start: int, end: int) -> bytes:
        if end - start > _WINDOW_BYTES:
            return read_at(self._file, start, end - start)
        if start < self._window_start or end > self._window_start + len(self._window):
            self._window, self._window_start = read_at(self._file, start, _WINDOW_BYTES), start
        return self._window[start - self._window_start : end - self._window_start]
