"""Runs a model node by node, inside the worker.

Asking onnxruntime for every tensor of a whole model takes five times the memory of a plain run. Here each
node is a model of its own, weights are read when needed, and a value is dropped after its last reader.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, NodeProto, SparseTensorProto, TensorProto, TypeProto, helper

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import quote
from lsp_server.execution.runtime import ModelError, open_session, run_session
from lsp_server.execution.serving import report_progress
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.model.interface import FIRST_IR_WITH_PLAIN_INITIALIZERS
from lsp_server.model.reachability import reach
from lsp_server.model.saving import inlined
from lsp_server.model.tensor_data import TensorData
from lsp_server.operators.signatures import draws_random_numbers

_MOST_SESSIONS = 256


class NodeStep(NamedTuple):
    node: Node
    inputs: dict[Value, Any]
    """All that it read, weights included."""
    outputs: dict[Value, Any]
    error: ModelError | None = None


class Stepper:
    """Iterating runs the nodes in order, but for those that need the result of one that failed."""

    def __init__(self, model: Model, feed: Mapping[str, Any]) -> None:
        self.model = model
        self.values = {value: feed[value.name] for value in model.main.inputs if value.name in feed}
        """Those that are still needed. A step's outputs are among them, and may be replaced."""
        for value in model.main.required_inputs:
            self.values.setdefault(value, None)
        self._sessions: dict[bytes, Any] = {}
        self._element_types: dict[Value, TypeProto] = {}

    def __iter__(self) -> Iterator[NodeStep]:
        nodes = [node for node in self.model.main.sorted_nodes if not _is_stored(node)]
        readers = Counter(value for node in nodes for value in node.reads)
        for done, node in enumerate(nodes):
            report_progress(done, len(nodes), f"running {node.label}")
            if step := self.run(node, self.values):
                self.values |= step.outputs
                yield step
            readers.subtract(node.reads)
            for value in (*node.reads, *filter(None, node.outputs)):
                if not readers[value] and not value.is_output:
                    self.values.pop(value, None)
        report_progress(len(nodes), len(nodes))

    def run(
        self, node: Node, values: Mapping[Value, Any], floats: Mapping[str, float] | None = None
    ) -> NodeStep | None:
        """None when one of its inputs is neither among the values nor stored. `floats` replace attributes."""
        is_undefined = any(
            name and not value for name, value in zip(node.input_names, node.inputs, strict=True)
        )
        if is_undefined or any(value not in values and value.stored is None for value in node.reads):
            return None
        inputs = {value: values[value] if value in values else self.stored(value) for value in node.reads}
        # Nodes that differ only in names share a session. Subgraphs read values by name, though.
        every = dict.fromkeys([*inputs, *filter(None, node.outputs)])
        names = {value: value.name if node.subgraphs else f"v{at}" for at, value in enumerate(every)}
        try:
            session = self._session(node, self._alone(node, inputs, names, floats or {}))
            made = run_session(session, {names[value]: array for value, array in inputs.items()})
        except ModelError as error:
            return NodeStep(node, inputs, {}, error)
        outputs = {value: made[names[value]] for value in node.outputs if value}
        for value, output in zip(outputs, session.get_outputs(), strict=False):
            if not output.type.startswith("tensor"):
                self._element_types[value] = _type_spelt(output.type)
        return NodeStep(node, inputs, outputs)

    def stored(self, value: Value) -> Any:
        tensor = value.stored
        assert tensor is not None
        try:
            if isinstance(tensor, SparseTensorProto):
                return self._dense(tensor)
            return TensorData(self.model, tensor).array()
        except (OnnxLspError, IndexError, ValueError) as error:
            raise OnnxLspError(f"The values of {quote(value.name)} cannot be read: {error}") from error

    def _dense(self, sparse: SparseTensorProto) -> Any:
        values, indices = (TensorData(self.model, part).array() for part in (sparse.values, sparse.indices))
        dense = np.zeros(tuple(sparse.dims), values.dtype)
        dense.flat[indices if indices.ndim == 1 else np.ravel_multi_index(indices.T, dense.shape)] = values
        return dense

    def _session(self, node: Node, alone: ModelProto) -> Any:
        key = alone.SerializeToString()
        if session := self._sessions.get(key):
            return session
        has_tensors = alone.functions or any(each.type > each.STRING for each in node.proto.attribute)
        session = open_session(
            inlined(self.model.with_proto(alone)).SerializeToString() if has_tensors else key
        )
        # A random operator must start from its seed, and a subgraph may hold weights.
        if not (draws_random_numbers(node) or node.subgraphs or alone.functions):
            if len(self._sessions) == _MOST_SESSIONS:
                del self._sessions[next(iter(self._sessions))]
            self._sessions[key] = session
        return session

    def _alone(
        self, node: Node, inputs: Mapping[Value, Any], names: Mapping[Value, str], floats: Mapping[str, float]
    ) -> ModelProto:
        whole = self.model.proto
        version = max(whole.ir_version, FIRST_IR_WITH_PLAIN_INITIALIZERS)
        alone = ModelProto(ir_version=version, opset_import=whole.opset_import)
        alone.graph.name = "node"
        alone.graph.node.append(
            NodeProto(
                op_type=node.op_type,
                domain=node.domain,
                overload=node.proto.overload or None,
                attribute=[
                    *(each for each in node.proto.attribute if each.name not in floats),
                    *(helper.make_attribute(name, number) for name, number in floats.items()),
                ],
                input=[names[value] if value else "" for value in node.inputs],
                output=[names[value] if value else "" for value in node.outputs],
            )
        )
        for value, array in inputs.items():
            alone.graph.input.add(name=names[value], type=self._type_of(value, array))
        for output in filter(None, node.outputs):
            alone.graph.output.add(name=names[output])
        called: Any = (graph.proto for graph in reach(_inner([node]), _inner_graphs) if graph.is_function)
        alone.functions.extend(called)
        return alone

    def _type_of(self, value: Value, content: Any) -> TypeProto:
        if known := self._element_types.get(value):
            return known
        if value.is_input and value.declared and not value.declared.HasField("tensor_type"):
            return value.declared
        is_text = content.dtype.kind in "OSU"
        dtype = TensorProto.STRING if is_text else helper.np_dtype_to_tensor_dtype(content.dtype)
        return helper.make_tensor_type_proto(dtype, None)


def _is_stored(node: Node) -> bool:
    return any(value and value.stored is not None for value in node.outputs)


def _inner(nodes: Iterable[Node]) -> list[Graph]:
    return [graph for node in nodes for graph in (*node.subgraphs, node.namesake) if graph]


def _inner_graphs(graph: Graph) -> list[Graph]:
    return _inner(graph.nodes)


def _type_spelt(text: str) -> TypeProto:
    """From onnxruntime's spelling, such as "seq(map(int64,tensor(float)))"."""
    kind, _, inner = text.removesuffix(")").partition("(")
    if kind == "seq":
        return helper.make_sequence_type_proto(_type_spelt(inner))
    if kind == "optional":
        return helper.make_optional_type_proto(_type_spelt(inner))
    if kind == "map":
        key, _, element = inner.partition(",")
        return helper.make_map_type_proto(TensorProto.DataType.Value(key.upper()), _type_spelt(element))
    return helper.make_tensor_type_proto(TensorProto.DataType.Value((inner or kind).upper()), None)
