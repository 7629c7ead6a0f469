"""The shape engine: the dtype and symbolic shape of every tensor, and the faults that they prove."""

from lsp_server.shapes.dims import Dim, Expr, evaluate
from lsp_server.shapes.engine import infer
from lsp_server.shapes.facts import equal
from lsp_server.shapes.inference import Inference
from lsp_server.shapes.type_protos import type_from_proto, type_to_proto
from lsp_server.shapes.types import TensorType, Type

__all__ = [
    "Dim",
    "Expr",
    "Inference",
    "TensorType",
    "Type",
    "equal",
    "evaluate",
    "infer",
    "type_from_proto",
    "type_to_proto",
]
