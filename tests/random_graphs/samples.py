"""The working graphs that random ones start from: onnx's operator tests, and ours for what those lack."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from tests.shapes.oracle import ones_for
from tests.support.operator_cases import operator_cases

_MOST_ELEMENTS = 2000


@dataclass
class Draft:
    """A graph before it is settled which of its arrays are stored and which are fed."""

    nodes: list[onnx.NodeProto]
    arrays: dict[str, np.ndarray]
    opsets: dict[str, int]
    result: np.ndarray | None = None
    """What its first output is before any change, where that is known."""
    outputs: list[str] = field(default_factory=list)


@cache
def samples():
    """By the operator that they show."""
    found = {}
    for draft in (*filter(None, map(_of_case, operator_cases())), *_written()):
        node = draft.nodes[-1]
        found.setdefault((node.domain, node.op_type), []).append(draft)
    return dict(sorted(found.items()))


def _is_plain(data):
    """Whether it is small, and of a dtype that onnxruntime exchanges with NumPy."""
    is_array = isinstance(data, np.ndarray | np.generic)
    return is_array and data.size <= _MOST_ELEMENTS and data.dtype.isbuiltin == 1 and data.dtype.kind != "c"


def _of_case(case):
    graph = case.model.graph
    inputs, outputs = (
        [numpy_helper.to_array(data) if isinstance(data, onnx.TensorProto) else data for data in side]
        for side in case.data_sets[0]
    )
    if len(graph.node) != 1 or not all(map(_is_plain, inputs + outputs)):
        return None
    # onnx draws many of its floats anew in each process. Only the small ones can be parameters.
    arrays = {
        entry.name: np.ones_like(data) if data.dtype.kind == "f" and data.size > 8 else np.asarray(data)
        for entry, data in zip(graph.input, inputs, strict=True)
    }
    opsets = {entry.domain: entry.version for entry in case.model.opset_import}
    return Draft(list(graph.node), arrays, opsets, np.asarray(outputs[0]))


def _written():
    opsets = {"": 18, "com.microsoft": 1, "ai.onnx.ml": 3}
    for text in Path(__file__).with_name("samples.txt").read_text(encoding="utf-8").split("\n\n"):
        graph = onnx.parser.parse_graph(text)
        arrays = {entry.name: ones_for(entry, {}) for entry in graph.input}
        arrays |= {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        yield Draft(list(graph.node), arrays, opsets)
