"""Finds a model's tensors, and streams the data of each from wherever it lies."""

import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from onnx import ModelProto, TensorProto, numpy_helper

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import FileChangedError, UnreadableFileError, open_regular, read_at, stamp_of
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model import dtypes, wire
from lsp_server.model.deferred import deferred_payload, drop_note
from lsp_server.model.external import External, PayloadError, external_of
from lsp_server.model.index import Model
from lsp_server.model.protos import text_of
from lsp_server.model.skeleton import TENSOR_ROUTES
from lsp_server.model.tensor_data import TensorData

CHUNK_BYTES = 4 << 20
RAW_DATA = TensorProto.RAW_DATA_FIELD_NUMBER


class Payload(NamedTuple):
    """The content of one of a tensor's data fields, not yet read."""

    field: int
    length: int
    chunks: Callable[[], Iterator[bytes]]
    origin: Hashable = None
    """Equal for payloads that are the same bytes of the same file."""


class Found(NamedTuple):
    tensor: TensorProto
    is_weight: bool
    """Whether it is an initializer or a Constant's value. Runtimes load no other tensor from a side file."""


def tensors_in(message: Any, kind: str = "model", is_weight: bool = False) -> Iterator[Found]:
    if kind == "tensor":
        yield Found(message, is_weight)
        return
    checkpoint()
    is_weight = message.op_type == "Constant" if kind == "node" else kind == "graph" or is_weight
    routes = TENSOR_ROUTES[kind]
    for field, content in message.ListFields():
        if inner := routes.get(field.number):
            for item in [content] if hasattr(content, "ListFields") else content:
                yield from tensors_in(item, inner, is_weight and kind != "sparse")


def stored_payload(model: Model, tensor: TensorProto) -> Payload | None:
    """The data that the tensor's proto does not hold itself, in the encoding that it has on disk."""
    with _naming(tensor):
        if external := external_of(tensor):
            return _external_payload(model, tensor, external)
    if (deferred := deferred_payload(tensor)) is None:
        return None
    if deferred.in_scratch:
        chunks = partial(_chunks, model.scratch.read, deferred.offset, deferred.length)
    else:
        assert model.path is not None
        chunks = partial(file_chunks, model.path, deferred.offset, deferred.length)
    return Payload(deferred.field, deferred.length, chunks, deferred)


def raw_payload(model: Model, tensor: TensorProto) -> Payload:
    """The tensor's data as raw bytes, which is the only encoding that a side file can hold."""
    if (stored := stored_payload(model, tensor)) and stored.field == RAW_DATA:
        return stored
    data = TensorData(model, tensor)

    def chunks() -> Iterator[bytes]:
        with _naming(tensor):
            for elements in data.chunks():
                yield numpy_helper.from_array(elements).raw_data

    return Payload(RAW_DATA, data.byte_count, chunks)


def detach(tensor: TensorProto) -> None:
    """Takes out what says where the tensor's data lies."""
    drop_note(tensor)
    if tensor.data_location == TensorProto.EXTERNAL:
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")


def inlined(model: Model) -> ModelProto:
    """A copy of the model's proto that holds all its weights. It takes as much memory as they do."""
    proto = ModelProto()
    proto.CopyFrom(model.proto)
    for tensor, _ in tensors_in(proto):
        if payload := stored_payload(model, tensor):
            data = b"".join(payload.chunks())
            detach(tensor)
            if payload.field == RAW_DATA:
                tensor.raw_data = data
            else:
                tensor.MergeFromString(wire.field_header(payload.field, len(data)) + data)
    check_unchanged(model)
    return proto


def bytes_on_disk(model: Model) -> int:
    """How much of its tensors' data is not in memory."""
    payloads = (stored_payload(model, tensor) for tensor, _ in tensors_in(model.proto))
    return sum(payload.length for payload in payloads if payload)


def check_unchanged(model: Model) -> None:
    """Refuses a model whose file, or one of whose side files, is no longer the one that was opened."""
    if model.path is not None and model.stamp is not None and stamp_of(model.path) != model.stamp:
        raise FileChangedError(model.path)
    for path, stamp in model.side_stamps.items():
        if stamp_of(path) != stamp:
            raise FileChangedError(path)


def file_chunks(path: Path, offset: int, length: int) -> Iterator[bytes]:
    """The file is closed after the last chunk, since Windows cannot replace an open one."""
    with open_regular(path) as file:
        for chunk in _chunks(partial(read_at, file), offset, length):
            length -= len(chunk)
            yield chunk
    if length:
        raise FileChangedError(path)


def whole_file(path: Path) -> Iterator[bytes]:
    return file_chunks(path, 0, path.stat().st_size)


def _chunks(read: Callable[[int, int], bytes], offset: int, length: int) -> Iterator[bytes]:
    for start in range(0, length, CHUNK_BYTES):
        checkpoint()
        yield read(offset + start, min(CHUNK_BYTES, length - start))


def _external_payload(model: Model, tensor: TensorProto, external: External) -> Payload:
    path = external.path(model.path)
    if external.length is None and dtypes.element_bits(tensor.data_type) is None:
        raise PayloadError("it states no length, and the size of its elements is not known")
    length = external.length or TensorData(model, tensor).byte_count
    with open_regular(path) as file:
        if os.fstat(file.fileno()).st_size < external.offset + length:
            raise PayloadError(f"{quote(external.location)} ends before its data does")
    extent = (path, external.offset, length)
    return Payload(RAW_DATA, length, partial(file_chunks, *extent), extent)


@contextmanager
def _naming(tensor: TensorProto) -> Iterator[None]:
    try:
        yield
    except (PayloadError, UnreadableFileError) as error:
        raise OnnxLspError(f"The data of {quote(text_of(tensor.name))} cannot be copied: {error}") from error
