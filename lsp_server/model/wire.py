"""The protobuf wire format, as far as the reader and the saver need it."""

import re
from collections.abc import Callable
from functools import cache

from lsp_server.base.work import checkpoint

VARINT, FIXED64, LENGTH_DELIMITED, START_GROUP, END_GROUP, FIXED32 = range(6)
MAX_VARINT_BYTES = 10
_VARINT = rb"[\x80-\xff]{0,9}[\x00-\x7f]"


class WireError(Exception):
    """The bytes are not a protobuf message."""


def decode_varint(data: bytes, position: int) -> tuple[int, int]:
    """The number at `position` and the position after it. Raises IndexError where `data` ends first."""
    number = 0
    for shift in range(0, 7 * MAX_VARINT_BYTES, 7):
        byte = data[position]
        position += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, position
    raise WireError("a number is longer than ten bytes")


def field_at(data: bytes, position: int) -> tuple[int, int, int]:
    """The tag of the field at `position`, where its content starts, and where that ends.

    The start and the end of a group each count as a field without content.
    """
    tag, content = decode_varint(data, position)
    if tag >> 3 == 0 or tag & 7 > FIXED32:
        raise WireError("one of its records is malformed")
    if tag & 7 == LENGTH_DELIMITED:
        length, content = decode_varint(data, content)
        return tag, content, content + length
    if tag & 7 == VARINT:
        return tag, content, decode_varint(data, content)[1]
    return tag, content, content + {FIXED32: 4, FIXED64: 8}.get(tag & 7, 0)


def end_of_group(field: Callable[[int], tuple[int, int, int]], position: int) -> int:
    """Skips the group that starts at `position`, given a `field_at`. ONNX has none, but extensions may."""
    depth = 0
    while True:
        checkpoint()
        tag, _, position = field(position)
        depth += (tag & 7 == START_GROUP) - (tag & 7 == END_GROUP)
        if depth <= 0:
            return position


@cache
def run_of_numbers() -> re.Pattern[bytes]:
    """Matches fields that hold one number each. The tables of a tree ensemble are millions of them."""
    return re.compile(rb"(?:%s){1,4096}" % _number_field(), re.DOTALL)


@cache
def run_of_short_fields() -> re.Pattern[bytes]:
    """Matches fields whose content is shorter than 128 bytes."""
    contents = b"|".join(rb"\x%02x.{%d}" % (length, length) for length in range(0x80))
    return re.compile(
        rb"(?:%s(?:%s)|%s){1,4096}" % (_tag(LENGTH_DELIMITED), contents, _number_field()), re.DOTALL
    )


def _number_field() -> bytes:
    return rb"%s%s|%s.{4}|%s.{8}" % (_tag(VARINT), _VARINT, _tag(FIXED32), _tag(FIXED64))


def _tag(wire_type: int) -> bytes:
    alone, continued = (
        re.escape(bytes(range(first + wire_type, end, 8))) for first, end in ((8, 0x80), (0x80, 0x100))
    )
    return rb"(?:[%s]|[%s]%s)" % (alone, continued, _VARINT)


def encode_varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def field_header(number: int, length: int) -> bytes:
    """What comes before `length` bytes of content in the length-delimited field `number`."""
    return encode_varint(number << 3 | LENGTH_DELIMITED) + encode_varint(length)
