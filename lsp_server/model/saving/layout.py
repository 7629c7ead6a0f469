"""Decides which of a model's tensors go into its own file and which into a side file."""

from collections.abc import Hashable
from pathlib import Path
from typing import Literal

from onnx import ModelProto, TensorProto

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import byte_size
from lsp_server.model.deferred import deferred_payload
from lsp_server.model.external import PLACE_KEYS, PREPACKED
from lsp_server.model.index import Model
from lsp_server.model.protos import text_of
from lsp_server.model.saving.atomic import WriteError
from lsp_server.model.saving.encoding import Piece, encode, size_of
from lsp_server.model.saving.payloads import Found, Payload, detach, raw_payload, stored_payload, tensors_in
from lsp_server.model.skeleton import DATA_FIELDS, DEFER_INTEGERS_OVER_BYTES, DEFER_OVER_BYTES
from lsp_server.model.tensor_data import TensorData

LARGEST_MODEL_BYTES = 2**31 - 1
"""Protobuf cannot read a larger message."""

Placement = Literal["inline", "external", "as before", "untouched"]
"""With "untouched", external tensors go on naming the side files that they name now."""

# Runtimes map a large tensor into memory if it starts on the boundary that Windows asks for.
_LARGE_BYTES, _LARGE_ALIGNMENT, _ALIGNMENT = 1 << 20, 1 << 16, 64


class FileLayout:
    """The content of the model's file and of its side file, with no payload read yet."""

    def __init__(self, model: Model, placement: Placement) -> None:
        self._proto = ModelProto()
        self._proto.CopyFrom(model.proto)
        self._inline: list[tuple[TensorProto, Payload]] = []
        self._external: list[TensorProto] = []
        self._offsets: dict[Hashable, int] = {}
        self.side_pieces: list[Piece] = []
        self.side_bytes = 0
        sources = list(tensors_in(model.proto))
        has_side_file = any(_is_external(found.tensor) or _was_external(found.tensor) for found in sources)
        for source, (copy, _) in zip(sources, list(tensors_in(self._proto)), strict=True):
            if placement == "untouched" and _is_external(source.tensor):
                continue
            if _goes_outside(model, source, placement, has_side_file):
                self._place_outside(copy, raw_payload(model, source.tensor))
            elif payload := stored_payload(model, source.tensor):
                detach(copy)
                self._inline.append((copy, payload))

    @property
    def has_side_file(self) -> bool:
        return bool(self._external)

    def model_pieces(self, side_name: str) -> list[Piece]:
        if self._external and side_name.encode(errors="replace").decode() != side_name:
            raise WriteError(Path(side_name), "a model can only name a side file whose name is UTF-8")
        for tensor in self._external:
            tensor.external_data[0].value = side_name
        return encode(self._proto, self._inline)

    def _place_outside(self, tensor: TensorProto, payload: Payload) -> None:
        # Tied weights share their bytes, and go on doing so.
        offset = self._offsets.get(payload.origin) if payload.origin else None
        if offset is None:
            padding = -self.side_bytes % (_LARGE_ALIGNMENT if payload.length > _LARGE_BYTES else _ALIGNMENT)
            offset = self._offsets[payload.origin] = self.side_bytes + padding
            self.side_pieces += [bytes(padding), payload]
            self.side_bytes = offset + payload.length
        kept = [entry for entry in tensor.external_data if _is_external(tensor) and not _is_place(entry.key)]
        for field in (*DATA_FIELDS, "external_data"):
            tensor.ClearField(field)
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in (("location", ""), ("offset", offset), ("length", payload.length)):
            tensor.external_data.add(key=key, value=str(value))
        tensor.external_data.extend(kept)
        self._external.append(tensor)


def lay_out(model: Model, placement: Placement, side_name: str) -> FileLayout:
    """Moves the weights out by itself when the model would be too large, unless they must be inline."""
    layout = FileLayout(model, placement)
    size = size_of(layout.model_pieces(side_name))
    if size <= LARGEST_MODEL_BYTES:
        return layout
    if placement in ("inline", "external"):
        advice = (
            "Keep its weights as external data" if placement == "inline" else "Too little of it is weights"
        )
        raise OnnxLspError(f"The model's file would take {byte_size(size)}, and 2 GiB is the most. {advice}")
    return lay_out(model, "external", side_name)


def is_new(tensor: TensorProto) -> bool:
    """Whether it is a large tensor that an edit made."""
    deferred = deferred_payload(tensor)
    return deferred is not None and bool(deferred.in_scratch)


def _is_external(tensor: TensorProto) -> bool:
    return tensor.data_location == TensorProto.EXTERNAL


def _is_place(key: str) -> bool:
    """Whether an entry of external data speaks of the old side file. onnxruntime packs weights anew."""
    return key in (*PLACE_KEYS, "basepath") or text_of(key).startswith(PREPACKED)


def _was_external(tensor: TensorProto) -> bool:
    deferred = deferred_payload(tensor)
    return deferred is not None and bool(deferred.was_external)


def _goes_outside(model: Model, found: Found, placement: Placement, has_side_file: bool) -> bool:
    tensor = found.tensor
    if placement == "inline" or _is_external(tensor):
        return placement != "inline"
    if not found.is_weight or tensor.data_type == TensorProto.STRING:
        return False
    if placement != "external":
        return has_side_file and is_new(tensor)
    # Shape inference in runtimes cannot read sizes and indices from a side file.
    is_integer = tensor.data_type in (TensorProto.INT32, TensorProto.INT64)
    threshold = DEFER_INTEGERS_OVER_BYTES if is_integer else DEFER_OVER_BYTES
    return TensorData(model, tensor).byte_count > threshold
