"""Serializes a skeleton with its payloads put back, as pieces that can be written one after the other."""

import os
from collections.abc import Iterator, Sequence

from onnx import ModelProto, TensorProto

from lsp_server.base.work import checkpoint
from lsp_server.model import wire
from lsp_server.model.saving.payloads import Payload
from lsp_server.model.skeleton import TENSOR_ROUTES

Piece = bytes | Payload


def encode(proto: ModelProto, payloads: Sequence[tuple[TensorProto, Payload]]) -> list[Piece]:
    """The bytes that the protobuf runtime would give if each tensor of `proto` held its payload."""
    # A random mark shows which records of the serialized skeleton lead to one of the tensors.
    mark = os.urandom(8).hex()
    for number, (tensor, _) in enumerate(payloads):
        tensor.external_data.add(key=mark, value=str(number))
    skeleton = proto.SerializeToString()
    for tensor, _ in payloads:
        del tensor.external_data[-1]
    return _Splicer(skeleton, mark.encode(), payloads).message("model", 0, len(skeleton))


def size_of(pieces: Sequence[Piece]) -> int:
    return sum(len(piece) if isinstance(piece, bytes) else piece.length for piece in pieces)


def chunks_of(pieces: Sequence[Piece]) -> Iterator[bytes]:
    for piece in pieces:
        yield from [piece] if isinstance(piece, bytes) else piece.chunks()


class _Splicer:
    def __init__(self, skeleton: bytes, mark: bytes, payloads: Sequence[tuple[TensorProto, Payload]]) -> None:
        self._skeleton = skeleton
        self._mark = mark
        self._payloads = payloads
        self._next_mark = skeleton.find(mark)

    def message(self, kind: str, start: int, end: int) -> list[Piece]:
        if kind == "tensor":
            self._next_mark = self._skeleton.find(self._mark, end)
            number = TensorProto.FromString(self._skeleton[start:end]).external_data[-1].value
            return _tensor_pieces(*self._payloads[int(number)])
        pieces: list[Piece] = []
        copied = position = start
        while position <= self._next_mark < end:
            checkpoint()
            tag, content, after = wire.field_at(self._skeleton, position)
            if self._next_mark < after:
                field = tag >> 3
                inner = self.message(TENSOR_ROUTES[kind][field], content, after)
                pieces += [self._skeleton[copied:position], wire.field_header(field, size_of(inner)), *inner]
                copied = after
            position = after
        return [*pieces, self._skeleton[copied:end]]


def _tensor_pieces(tensor: TensorProto, payload: Payload) -> list[Piece]:
    """Fields go in the order of their numbers, so that an unchanged model keeps its checksum."""
    leading = TensorProto()
    leading.CopyFrom(tensor)
    leading.DiscardUnknownFields()
    for field, _ in leading.ListFields():
        if field.number > payload.field:
            leading.ClearField(field.name)
    data, position = tensor.SerializeToString(), 0
    while position < leading.ByteSize():
        position = wire.field_at(data, position)[2]
    return [data[:position] + wire.field_header(payload.field, payload.length), payload, data[position:]]
