"""Undoes the layout that onnxruntime's highest level of optimization gives to convolutions.

It keeps a tensor's shape, but stores the channels in blocks that are as wide as this CPU's vectors.
"""

from functools import cache
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from lsp_server.execution.runtime import open_session, run_session
from lsp_server.model.graph import Graph, Value
from lsp_server.model.matching.roles import outputs_of, readers_of
from lsp_server.model.reachability import reach

_DOMAIN = "com.microsoft.nchwc"
_EXIT = "ReorderOutput"


def blocked_in(graph: Graph) -> set[Value]:
    """Elementwise nodes work on such tensors as they are."""
    starts = outputs_of([node for node in graph.nodes if node.domain == _DOMAIN and node.op_type != _EXIT])
    return set(reach(starts, lambda value: outputs_of([n for n in readers_of(value) if n.op_type != _EXIT])))


def unblocked(array: Any) -> Any:
    if not isinstance(array, np.ndarray) or array.ndim != 4 or array.shape[1] % _block_size():
        return array
    batch, channels, height, width = array.shape
    blocks = array.reshape(batch, channels // _block_size(), height, width, _block_size())
    return blocks.transpose(0, 1, 4, 2, 3).reshape(array.shape)


@cache
def _block_size() -> int:
    """It is the distance between two neighbouring pixels of one channel."""
    node = helper.make_node(_EXIT, ["x"], ["y"], domain=_DOMAIN, channels=64)
    inputs, outputs = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in "xy")
    graph = helper.make_graph([node], "probe", inputs, outputs)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid(_DOMAIN, 1)])
    places = np.arange(128, dtype=np.float32).reshape(1, 64, 1, 2)
    return int(run_session(open_session(model.SerializeToString()), {"x": places})["y"][0, 0, 0, 1])
