"""Counts the records of a model before the protobuf runtime builds them.

An empty record takes two bytes in a file and up to two hundred in memory, so a file's size is no bound.
"""

import re
from functools import partial
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from onnx import ModelProto

from lsp_server.base.work import checkpoint
from lsp_server.model import limits, wire

_SMALLEST_RECORD_BYTES = 2
_OWN_LIMITS = {"NodeProto": limits.NODES, "Dimension": limits.DIMS, "StringStringEntryProto": limits.METADATA}
# A stored tensor's dims are numbers, packed or one to a field. They take eight times as much in memory.
_CONTINUED_BYTES = bytes(range(0x80, 0x100))
_UNPACKED_DIMS = re.compile(rb"(?:[\x08\x18][\x80-\xff]{0,9}[\x00-\x7f]){1,4096}")


class _Kind:
    """One type of message, or the strings, with the number of its records so far."""

    __slots__ = ("count", "dims", "dims_field", "inner", "limit")

    def __init__(self, limit: limits.Limit) -> None:
        self.limit = limit
        self.count = 0
        self.inner: dict[int, _Kind] = {}
        """The kinds of its fields, by their tags."""
        self.dims_field = self.dims = 0

    def count_dims(self, more: int) -> None:
        self.dims += more
        limits.DIMS.check(self.dims)


def check_record_counts(data: bytes) -> None:
    """Raises `LimitError` for too many records of one kind, and `WireError` for malformed ones."""
    if len(data) > _SMALLEST_RECORD_BYTES * limits.RECORDS.most:
        try:
            _count(data, 0, len(data), _kind_of(ModelProto.DESCRIPTOR, {}), 0)
        except IndexError:
            raise wire.WireError("one of its records is cut short") from None


def _kind_of(message: Any, kinds: dict[str, _Kind]) -> _Kind:
    if message.full_name not in kinds:
        limit = _OWN_LIMITS.get(message.name) or limits.RECORDS._replace(unit=f"{message.name} records")
        kind = kinds[message.full_name] = _Kind(limit)
        for field in message.fields:
            tag = field.number << 3 | wire.LENGTH_DELIMITED
            if field.message_type:
                kind.inner[tag] = _kind_of(field.message_type, kinds)
            elif field.name == "dims":
                kind.dims_field = field.number
            elif field.type in (FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_BYTES):
                kind.inner[tag] = kinds.setdefault("string", _Kind(limits.STRINGS))
    return kinds[message.full_name]


def _count(data: bytes, at: int, end: int, kind: _Kind, depth: int) -> None:
    limits.MESSAGE_DEPTH.check(depth)
    while at < end:
        checkpoint()
        if data[at] & 7 != wire.LENGTH_DELIMITED:
            at = _after_undelimited(data, at, end, kind)
            continue
        tag, length, at = data[at], data[at + 1], at + 2
        if tag | length >= 0x80:
            tag, at = wire.decode_varint(data, at - 2)
            length, at = wire.decode_varint(data, at)
        if inner := kind.inner.get(tag):
            inner.count += 1
            if inner.count > inner.limit.most:
                raise inner.limit.error()
            if length and inner.inner:
                _count(data, at, at + length, inner, depth + 1)
        elif tag >> 3 == kind.dims_field:
            kind.count_dims(_varints_in(data[at : at + length]))
        at += length


def _after_undelimited(data: bytes, at: int, end: int, kind: _Kind) -> int:
    if data[at] >> 3 == kind.dims_field and (dims := _UNPACKED_DIMS.match(data, at, end)):
        kind.count_dims(_varints_in(dims[0]) // 2)
        return dims.end()
    if run := wire.run_of_numbers().match(data, at, end):
        return run.end()
    if data[at] & 7 == wire.START_GROUP:
        return wire.end_of_group(partial(wire.field_at, data), at)
    raise wire.WireError("one of its records is malformed")


def _varints_in(data: bytes) -> int:
    return len(data.translate(None, _CONTINUED_BYTES))
