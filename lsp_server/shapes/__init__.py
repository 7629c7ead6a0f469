"""The shape engine: the dtype and symbolic shape of every tensor, and the faults that they prove."""

from lsp_server.shapes.dims import Dim, Expr
from lsp_server.shapes.engine import infer
from lsp_server.shapes.inference import Inference
from lsp_server.shapes.types import MapType, OptionalType, SequenceType, TensorType, Type

__all__ = [
    "Dim",
    "Expr",
    "Inference",
    "MapType",
    "OptionalType",
    "SequenceType",
    "TensorType",
    "Type",
    "infer",
]
