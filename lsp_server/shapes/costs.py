"""Parameter and multiply-accumulate counts."""

import math

from onnx import TensorProto

from lsp_server.model.graph import Node, Value
from lsp_server.model.index import Model
from lsp_server.shapes.dims import Dim
from lsp_server.shapes.inference import Inference


def _elements(value: Value | None) -> int:
    stored = value.stored if value else None
    return math.prod(stored.dims) if isinstance(stored, TensorProto) else 0


def node_parameters(node: Node) -> int:
    return sum(map(_elements, node.inputs))


def model_parameters(model: Model) -> int:
    return sum(map(_elements, model.values()))


def node_macs(node: Node, inference: Inference) -> Dim | None:
    """0 for a node that does none, and None when the count is not known."""
    return None


def model_macs(model: Model, inference: Inference) -> Dim | None:
    return None
