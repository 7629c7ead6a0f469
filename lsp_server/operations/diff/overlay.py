"""The new model with what was removed put back in its place, so that one drawing can show both versions.

It is only ever drawn. What comes from the old model is a ghost: it has names and types, but no large values.
"""

from dataclasses import replace

from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, TensorProto

from lsp_server.base.work import checkpoint
from lsp_server.document.model_document import ModelDocument
from lsp_server.draw.folding import stored_origin, stored_size, wraps_stored
from lsp_server.model.deferred import deferred_payload
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.protos import graphs_in, stored_dtype
from lsp_server.model.sites import MAIN, GraphPath
from lsp_server.operations.diff.changes import Comparison

_MOST_KEPT_ELEMENTS = 64


class Overlay:
    def __init__(self, old: ModelDocument, new: ModelDocument, comparison: Comparison) -> None:
        self._counterparts = comparison.counterparts
        self._old, self._new = old.require_model(), new.require_model()
        self._proto = ModelProto()
        self._proto.CopyFrom(self._new.proto)
        self._indices: dict[Node, int] = {}
        self._names: dict[Value, str] = {}
        self._taken = {value.name for value in self._new.values()}
        self._add_ghosts(comparison)
        self._model = self._new.with_proto(self._proto)
        self.originals: dict[Node | Value, Node | Value] = {}
        """For each ghost, what it is in the old model."""
        ghosts: list[Node | Value] = [*self._indices, *self._names]
        for subject in ghosts:
            if shown := self.shown(subject):
                self.originals[shown] = subject
        self._lead_to_readers()
        types = {
            shown: found
            for document, values in ((new, self._new.values()), (old, self._names))
            for value in values
            if (found := document.inference.types.get(value))
            and isinstance(shown := self.shown(value), Value)
        }
        inference = replace(new.inference, types=types)
        self.document = replace(new, model=self._model, inference=inference, findings=(), written=None)

    def shown(self, subject: Node | Value) -> Node | Value | None:
        """What stands for a part of either model."""
        is_old = subject.graph in self._counterparts.graphs and self._old is not self._new
        path = self._counterparts.graphs[subject.graph].path if is_old else subject.graph.path
        if not is_old and self._new.graphs.get(path) is not subject.graph:
            return None
        graph = self._model.graphs[path]
        if isinstance(subject, Value):
            name = self._name_in_new(subject) if is_old else subject.name
            return graph.values.get(name) if name else None
        if not is_old:
            return graph.nodes[subject.index]
        counterpart = self._counterparts.nodes.get(subject)
        index = counterpart.index if counterpart else self._indices.get(subject)
        return None if index is None else graph.nodes[index]

    def _add_ghosts(self, comparison: Comparison) -> None:
        removed = [change for change in comparison.changes if change.kind == "removed"]
        # A node that only dequantized a weight was a row of its reader's card.
        nodes = [
            node
            for change in removed
            for node in change.places
            if change.section == "nodes" and isinstance(node, Node)
            if not (change.precision and wraps_stored(node))
        ]
        for value in (value for node in nodes for value in node.outputs if value):
            self._name(value)
        for change in removed:
            for value in (each for each in change.places if isinstance(each, Value)):
                name = self._operand(value)
                if change.category == "output" and name and not self._is_ghost_output(value):
                    self._proto.graph.output.add(name=name)
        for node in nodes:
            checkpoint()
            ghost = self._ghost(node)
            proto = self._proto_for(node.graph)
            self._indices[node] = len(proto.node)
            proto.node.append(ghost)
            for value in filter(None, node.outputs):
                if value.is_output:
                    _add_port(proto, "output", self._names[value])

    def _is_ghost_output(self, value: Value) -> bool:
        return value.producer is not None and value.stored is None and value in self._names

    def _ghost(self, node: Node) -> NodeProto:
        ghost = NodeProto(op_type=node.op_type, domain=node.domain, name=node.name)
        ghost.input.extend(self._operand(value) if value else "" for value in node.inputs)
        ghost.output.extend(self._names[value] if value else "" for value in node.outputs)
        ghost.attribute.extend(filter(_stands_alone, node.proto.attribute))
        ghost.metadata_props.extend(node.proto.metadata_props)
        return ghost

    def _operand(self, value: Value) -> str:
        if name := self._name_in_new(value):
            return name
        if value.graph not in self._counterparts.graphs:
            return ""
        proto, origin = self._proto_for(value.graph), stored_origin(value)
        if origin is None:
            if value.is_input:
                _add_port(proto, "input", self._name(value))
        elif origin not in self._names:
            tensor = _stand_in(origin, self._name(origin))
            if isinstance(proto, GraphProto):
                proto.initializer.append(tensor)
            else:
                constant = proto.node.add(op_type="Constant", output=[tensor.name])
                constant.attribute.add(name="value", type=AttributeProto.TENSOR, t=tensor)
        return self._names.get(origin or value, "")

    def _name_in_new(self, value: Value) -> str | None:
        counterpart = self._counterparts.values.get(value)
        return counterpart.name if counterpart else self._names.get(value)

    def _name(self, value: Value) -> str:
        name = value.name
        while name in self._taken:
            name += " (old)"
        self._taken.add(name)
        self._names[value] = name
        return name

    def _proto_for(self, old: Graph) -> GraphProto | FunctionProto:
        return _graph_at(self._proto, self._counterparts.graphs[old].path)

    def _lead_to_readers(self) -> None:
        """A node that read a ghost depends on it as on a captured value, which leaves its inputs alone."""
        for node in self._indices:
            for child in node.children:
                if isinstance(reader := self.shown(child), Node):
                    read = (self.shown(value) for value in child.reads if value.producer is node)
                    extra = (each for each in read if isinstance(each, Value) and each not in reader.reads)
                    reader.captures = (*reader.captures, *dict.fromkeys(extra))


def _graph_at(model: ModelProto, path: GraphPath) -> GraphProto | FunctionProto:
    graph = model.graph if path[0] == MAIN else model.functions[path[0]]
    for node, slot, place in zip(path[1::3], path[2::3], path[3::3], strict=True):
        graph = graphs_in(graph.node[node].attribute[slot])[place]
    return graph


def _add_port(graph: GraphProto | FunctionProto, side: str, name: str) -> None:
    if isinstance(graph, GraphProto):
        getattr(graph, side).add(name=name)
    else:
        getattr(graph, side).append(name)


def _stand_in(value: Value, name: str) -> TensorProto:
    stored = value.stored
    assert stored is not None
    tensor = TensorProto(data_type=stored_dtype(stored), dims=stored.dims)
    if isinstance(stored, TensorProto) and stored_size(value) <= _MOST_KEPT_ELEMENTS and _is_inline(stored):
        tensor.CopyFrom(stored)
    tensor.name = name
    return tensor


def _stands_alone(attribute: AttributeProto) -> bool:
    """Bodies name the old model's tensors, and large values lie in its file."""
    is_sparse = attribute.HasField("sparse_tensor") or attribute.sparse_tensors
    return not (graphs_in(attribute) or is_sparse) and all(map(_is_inline, [attribute.t, *attribute.tensors]))


def _is_inline(tensor: TensorProto) -> bool:
    return not tensor.external_data and deferred_payload(tensor) is None
