"""Where a tensor's external data lies, and whether we may read it."""

from itertools import accumulate
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple

from onnx import TensorProto

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import quote
from lsp_server.model.protos import text_of

PLACE_KEYS = ("location", "offset", "length", "checksum")
PREPACKED = "prepacked"
"""Starts the keys under which onnxruntime lists where the side file has packed copies of the tensor."""


class PayloadError(OnnxLspError):
    """A tensor's values cannot be read."""


class External(NamedTuple):
    location: str
    offset: int
    length: int | None
    """None when it is left to the tensor's shape. onnxruntime takes a length of 0 to mean that too."""

    @property
    def is_confined(self) -> bool:
        """Whether the location stays inside the model's folder, on every operating system."""
        return not any(
            path.anchor or -1 in accumulate(-1 if part == ".." else 1 for part in path.parts)
            for path in (PureWindowsPath(self.location), PurePosixPath(self.location))
        )

    def path(self, model_path: Path | None) -> Path:
        """The side file. It may be a link out of the folder, as it is in the caches of model hubs."""
        if not self.is_confined:
            raise PayloadError(f"{quote(self.location)} lies outside the model's folder, so it is not read")
        if model_path is None:
            raise PayloadError(f"{quote(self.location)} cannot be found, since the model has no folder")
        return model_path.parent / self.location


def external_of(tensor: TensorProto) -> External | None:
    """None for a tensor that is stored in the model. Raises `PayloadError` when the entries are malformed."""
    if tensor.data_location != TensorProto.EXTERNAL:
        return None
    entries = {entry.key: text_of(entry.value) for entry in tensor.external_data}
    if not entries.get("location"):
        raise PayloadError("its external data names no file")

    def number(key: str) -> int | None:
        if (text := entries.get(key)) is None:
            return None
        if not (text.isascii() and text.isdigit() and len(text) < 20):
            raise PayloadError(f"the {key} of its external data is {quote(text)}, not a number of bytes")
        return int(text)

    return External(entries["location"], number("offset") or 0, number("length") or None)
