"""What a model asks of its caller and gives back, as it declares it."""

from typing import NamedTuple

from lsp_server.model.declared_types import DeclaredDim, DeclaredType, declared_type
from lsp_server.model.dtypes import dtype_name
from lsp_server.model.index import Model
from lsp_server.model.protos import text_of

FIRST_IR_WITH_PLAIN_INITIALIZERS = 4
"""Before this IR version, every initializer must also be an input, which callers cannot override."""


class Port(NamedTuple):
    """An input or an output. Its declaration is all that onnxruntime checks a feed against."""

    name: str
    type: DeclaredType
    has_default: bool = False

    def __str__(self) -> str:
        return str(self.type)

    @property
    def is_tensor(self) -> bool:
        return self.type.kind == "tensor"

    @property
    def is_required(self) -> bool:
        return not self.has_default and self.type.kind != "optional"

    @property
    def dtype(self) -> str | None:
        """The NumPy name of a tensor's dtype."""
        return dtype_name(self.type.dtype) if self.is_tensor else None

    @property
    def dims(self) -> tuple[DeclaredDim, ...] | None:
        return self.type.dims if self.is_tensor else None


class Interface(NamedTuple):
    inputs: dict[str, Port]
    """Those that have no default, which is what a session lists."""
    accepted: dict[str, Port]
    """Those, and the initializers that are listed as inputs."""
    outputs: dict[str, Port]


def interface_of(model: Model) -> Interface:
    accepted = [
        Port(value.name, declared_type(value.declared), value.initializer is not None)
        for value in model.main.inputs
    ]
    outputs = [Port(text_of(entry.name), declared_type(entry.type)) for entry in model.proto.graph.output]
    return Interface(
        {port.name: port for port in accepted if not port.has_default},
        {port.name: port for port in accepted},
        {port.name: port for port in outputs},
    )
