"""A tensor that the file holds, dense or sparse: its size, its place and its printed values."""

from pathlib import Path

from onnx import SparseTensorProto, TensorProto

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import Stamp, stamp_of
from lsp_server.base.settings import PrintOptions
from lsp_server.base.wording import quote
from lsp_server.model.external import PayloadError, external_of
from lsp_server.model.graph import Value
from lsp_server.model.index import Model
from lsp_server.model.protos import element_count
from lsp_server.model.tensor_data import TensorData
from lsp_server.model.values.printing import print_elements


class StoredTensor:
    def __init__(self, model: Model, proto: TensorProto | SparseTensorProto) -> None:
        self.data = TensorData(model, proto if isinstance(proto, TensorProto) else proto.values)
        """All of a dense tensor, or the values that a sparse one lists."""
        self.indices = TensorData(model, proto.indices) if isinstance(proto, SparseTensorProto) else None
        self.dtype = self.data.dtype
        self.shape = tuple(proto.dims)
        self.size = element_count(self.shape)

    @property
    def byte_count(self) -> int:
        return self.data.byte_count + (self.indices.byte_count if self.indices else 0)

    @property
    def side_file(self) -> Path | None:
        """The file that holds its external data, if we may read it."""
        try:
            external = external_of(self.data.tensor)
            return external.path(self.data.model.path) if external else None
        except PayloadError:
            return None

    @property
    def side_stamps(self) -> tuple[Stamp | None, ...]:
        """The present versions of its side files, which can be replaced while the model's own file stays."""
        parts = [self, StoredTensor(self.data.model, self.indices.tensor)] if self.indices else [self]
        return tuple(stamp_of(file) for part in parts if (file := part.side_file))

    def print(self, options: PrintOptions, at_most: int | None = None) -> str:
        values = print_elements(self.data, options, at_most)
        if self.indices is None:
            return values
        indices = print_elements(self.indices, options, at_most)
        fields = {"indices": indices, "values": values, "nnz": str(self.data.size)}
        return ",\n".join(_labelled(name, text) for name, text in fields.items())


def _labelled(name: str, text: str) -> str:
    first, *others = text.split("\n")
    return "\n".join([f"{name}={first}", *(line and " " * (len(name) + 1) + line for line in others)])


def stored_tensor(model: Model, value: Value) -> StoredTensor | None:
    proto = value.stored
    return None if proto is None else StoredTensor(model, proto)


def print_tensor(model: Model, value: Value, options: PrintOptions) -> str:
    """The values of a stored tensor as PyTorch prints them, with no prefix, suffix or indent."""
    stored = stored_tensor(model, value)
    if stored is None:
        raise OnnxLspError(f"{quote(value.name)} has no stored values: it gets them when the model runs")
    try:
        return stored.print(options)
    except PayloadError as error:
        raise PayloadError(f"Cannot print {quote(value.name)}: {error}") from error
