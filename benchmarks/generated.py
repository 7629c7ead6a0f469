"""Models of a chosen size."""

from itertools import pairwise
from pathlib import Path

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from lsp_server.model.wire import field_header

_NODES_PER_BLOCK = 10


def _model(nodes: list[NodeProto], weights: list[TensorProto], width: int, output: str) -> ModelProto:
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", "seq", width])]
        for name in ("x", output)
    ]
    graph = helper.make_graph(nodes, "generated", *ends, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)


def layered_model(node_count: int) -> ModelProto:
    """Residual blocks with weights and shape arithmetic, named as an exporter would name them."""
    nodes, weights, x = [], [], "x"
    for block in range(node_count // _NODES_PER_BLOCK):

        def node(op_type: str, *inputs: str, block: int = block, **attributes: object) -> str:
            name = f"/layers.{block}/{op_type}_{len(nodes) % _NODES_PER_BLOCK}"
            nodes.append(helper.make_node(op_type, inputs, [f"{name}_output_0"], name, **attributes))
            return f"{name}_output_0"

        weight, bias = f"layers.{block}.weight", f"layers.{block}.bias"
        weights += [numpy_helper.from_array(np.ones((8, 8), np.float32), weight)]
        weights += [numpy_helper.from_array(np.ones(8, np.float32), bias)]
        hidden = node("Relu", node("Add", node("MatMul", x, weight), bias))
        turned = node("Transpose", node("Softmax", node("Transpose", hidden, perm=[0, 2, 1])), perm=[0, 2, 1])
        x = node("Tanh", node("Add", x, node("Reshape", turned, node("Shape", x))))
    return _model(nodes, weights, 8, x)


def write_heavy_model(path: Path, gigabytes: float) -> None:
    """A chain of MatMuls with inline weights, written one weight at a time. Protobuf merges the pieces."""
    width = 4096
    values = np.random.default_rng(0).random((width, width), np.float32)
    names = ["x", *(f"h{index}" for index in range(round(gigabytes * 1e9 / values.nbytes)))]
    nodes = [helper.make_node("MatMul", [a, f"{b}.weight"], [b]) for a, b in pairwise(names)]
    with path.open("wb") as file:
        file.write(_model(nodes, [], width, names[-1]).SerializeToString())
        for name in names[1:]:
            tensor = numpy_helper.from_array(values, f"{name}.weight").SerializeToString()
            entry = field_header(GraphProto.INITIALIZER_FIELD_NUMBER, len(tensor))
            file.write(field_header(ModelProto.GRAPH_FIELD_NUMBER, len(entry) + len(tensor)) + entry + tensor)
