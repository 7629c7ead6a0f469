"""The protobuf wire format, as far as the reader and the saver need it."""

VARINT, FIXED64, LENGTH_DELIMITED, FIXED32 = 0, 1, 2, 5
MAX_VARINT_BYTES = 10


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
