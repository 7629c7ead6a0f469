"""What a model asks of its caller, and the link from code to a model."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from onnx import TypeProto

from lsp_server.base.caching import lazy
from lsp_server.callers.host import KnownModel
from lsp_server.callers.python.values import Trust
from lsp_server.model.dtypes import dtype_name
from lsp_server.model.graph import Value
from lsp_server.model.index import Model
from lsp_server.model.protos import text_of
from lsp_server.shapes import TensorType


class Port(NamedTuple):
    """An input or an output as the model declares it, which is all that onnxruntime checks a feed against."""

    name: str
    dtype: str | None = None
    dims: tuple[int | str | None, ...] | None = None
    is_tensor: bool = False
    is_required: bool = True

    def __str__(self) -> str:
        return f"{self.dtype or '?'}{self.shape_text}"

    @property
    def shape_text(self) -> str:
        dims = ["..."] if self.dims is None else ["?" if dim is None else str(dim) for dim in self.dims]
        return f"[{', '.join(dims)}]"


class Signature(NamedTuple):
    inputs: dict[str, Port]
    """What `get_inputs()` lists."""
    accepted: dict[str, Port]
    """Those, and the initializers that a feed may override."""
    outputs: dict[str, Port]


@dataclass(frozen=True, eq=False)
class Link:
    path: Path
    known: KnownModel
    model: Model
    is_firm: bool
    """False for a guess, which may give hover but never an error."""
    trust: Trust = Trust.FIXED

    @lazy
    def signature(self) -> Signature:
        return signature_of(self.model)

    @lazy
    def has_pinned_dims(self) -> bool:
        """Whether the settings fix a dynamic dim, so that the inferred sizes hold for some feeds only."""
        for value in self.model.main.required_inputs:
            inferred, declared = self.known.inference.type_of(value), self.signature.inputs[value.name].dims
            sizes = (inferred.shape or ()) if isinstance(inferred, TensorType) else ()
            if any(
                isinstance(size, int) and size != dim
                for size, dim in zip(sizes, declared or (), strict=False)
            ):
                return True
        return False


def signature_of(model: Model) -> Signature:
    graph = model.main
    accepted = {value.name: _port(value.name, value) for value in graph.inputs}
    outputs = zip(graph.output_names, graph.outputs, strict=True)
    return Signature(
        {value.name: accepted[value.name] for value in graph.required_inputs},
        accepted,
        {name: _port(name, value) for name, value in outputs},
    )


def _port(name: str, value: Value | None) -> Port:
    declared = (value and value.declared) or TypeProto()
    is_required = not declared.HasField("optional_type") and not (value and value.initializer is not None)
    if not declared.HasField("tensor_type"):
        return Port(name, is_required=is_required)
    tensor = declared.tensor_type
    dims = tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else text_of(dim.dim_param) or None
        for dim in tensor.shape.dim
    )
    shape = dims if tensor.HasField("shape") else None
    return Port(name, dtype_name(tensor.elem_type), shape, True, is_required)
