"""The protobuf wire format, as far as the reader and the saver need it."""

import re
from functools import cache

VARINT, FIXED64, LENGTH_DELIMITED, FIXED32 = 0, 1, 2, 5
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
