"""Finds the tensor or node that a user names, or says what they may have meant."""

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import did_you_mean, listed, quote
from lsp_server.model.graph import Node, Value
from lsp_server.model.index import Model


def require_value(model: Model, name: str) -> Value:
    if value := model.find_value(name):
        return value
    if (node := model.find_node(name)) and any(node.outputs):
        outputs = listed([quote(value.name) for value in node.outputs if value])
        raise OnnxLspError(f"{quote(name)} is a node, not a tensor. It makes {outputs}")
    advice = did_you_mean(name, (value.name for value in model.values()), "`onnx-lsp shapes` lists them all")
    raise OnnxLspError(f"The model has no tensor {quote(name)}{advice}")


def require_node(model: Model, name: str) -> Node:
    if node := model.find_node(name):
        return node
    advice = did_you_mean(name, (node.name for node in model.nodes()))
    raise OnnxLspError(f"The model has no node {quote(name)}{advice}")
