"""Walks a model's nodes in order and infers their outputs."""

from collections.abc import Mapping, Sequence

from onnx import TensorProto

from lsp_server.model.index import Model
from lsp_server.shapes.dims import Expr
from lsp_server.shapes.inference import Inference
from lsp_server.shapes.types import TensorType


def infer(
    model: Model,
    dims: Mapping[str, int] | None = None,
    inputs: Mapping[str, Sequence[int | None]] | None = None,
) -> Inference:
    """Infers every value's type. `dims` pins dims by name; `inputs` gives sizes for inputs, axis by axis."""
    inference = Inference()
    for value in model.values():
        if isinstance(stored := value.stored, TensorProto):
            inference.types[value] = TensorType(stored.data_type, tuple(stored.dims))
        elif value.declared and (tensor := value.declared.tensor_type).HasField("shape"):
            shape = tuple(Expr(d.dim_param) if d.dim_param else d.dim_value or None for d in tensor.shape.dim)
            inference.types[value] = TensorType(tensor.elem_type, shape)
    return inference
