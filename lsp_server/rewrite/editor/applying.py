"""Makes recorded changes in a copy of the model's proto.

Lists are reordered in place and never rebuilt, so whatever no edit names stays as it is, unknown fields too.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from google.protobuf.message import Message
from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, helper

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Use, Value
from lsp_server.model.index import Model
from lsp_server.model.protos import domain_of, text_of
from lsp_server.model.sites import Part, Site
from lsp_server.rewrite.editor.changes import Additions, Changes
from lsp_server.rewrite.editor.names import free_reads, subgraphs_of

_DESCRIPTIVE_FIELDS = ("name", "doc_string", "metadata_props")


def apply_changes(model: Model, changes: Changes) -> Model:
    proto = ModelProto()
    proto.CopyFrom(model.proto)
    _GraphEdit(changes, model.main, proto.graph).apply()
    _import(proto.opset_import, changes.opsets[model.main])
    kept = []
    for index, function in enumerate(proto.functions):
        if (body := model.graphs[(index,)]) not in changes.removed_functions:
            _GraphEdit(changes, body, function).apply()
            _import(function.opset_import, changes.opsets[body])
            kept.append(function)
    arrange(proto.functions, kept)
    if changes.removes_training:
        proto.ClearField("training_info")
    if changes.ir_version is not None:
        proto.ir_version = changes.ir_version
    if changes.kept_metadata is not None:
        own = [entry for entry in proto.metadata_props if text_of(entry.key) in changes.kept_metadata]
        arrange(proto.metadata_props, own)
        for message in list(described_parts(proto)):
            message.ClearField("doc_string")
            if message is not proto and hasattr(message, "metadata_props"):
                message.ClearField("metadata_props")
    return model.with_proto(proto)


def described_parts(message: Any) -> Iterator[Any]:
    """This message and those inside it that can have a doc string."""
    checkpoint()
    if hasattr(message, "doc_string"):
        yield message
    # Listing the fields of a tensor would copy its data, and a type holds no text.
    for field, held in () if isinstance(message, TensorProto | TypeProto) else message.ListFields():
        if field.message_type is not None:
            for inner in [held] if isinstance(held, Message) else held:
                yield from described_parts(inner)


def sort_nodes(model: Model) -> Model:
    """Sorts a model that nobody else has seen yet. Nodes in or after a cycle go last, in their order."""
    unsorted = [graph for graph in model.graphs.values() if graph.sorted_nodes is not graph.nodes]
    for graph in unsorted:
        ordered = dict.fromkeys([*graph.sorted_nodes, *graph.nodes])
        arrange(graph.proto.node, [node.proto for node in ordered])
    return model.with_proto(model.proto) if unsorted else model


def arrange(field: Any, wanted: Sequence[object]) -> None:
    """Leaves only `wanted` in a repeated field, in that order. Deleting one by one would be quadratic."""
    places = {id(message): place for place, message in enumerate(wanted)}
    field.sort(key=lambda message: places.get(id(message), len(wanted)))
    del field[len(wanted) :]


def _replace_names(entries: Any, names: Sequence[str | bytes]) -> None:
    """protobuf gives a name that is not UTF-8 as bytes, and refuses to store it again."""
    if not all(isinstance(name, str) for name in names):
        raise OnnxLspError("Refused: a function that would change has a name that is not UTF-8")
    entries[:] = names


def _import(imports: Any, versions: dict[str, int]) -> None:
    for domain, version in versions.items():
        entries = [entry for entry in imports if domain_of(entry.domain) == domain]
        for entry in entries or [imports.add(domain=domain)]:
            entry.version = version


class _GraphEdit:
    """Edits `proto`, which starts as a copy of the proto of `graph`."""

    def __init__(self, changes: Changes, graph: Graph, proto: GraphProto | FunctionProto) -> None:
        self._changes = changes
        self._graph = graph
        self._proto = proto
        self._added = changes.added.get(graph) or Additions()

    def apply(self) -> None:
        self._edit_nodes()
        self._edit_value_info()
        if isinstance(self._proto, GraphProto):
            self._edit_initializers(self._proto)
            self._edit_annotations(self._proto)
        changes, graph = self._changes, self._graph
        inputs = [None if value in changes.removed_inputs else value for value in graph.inputs]
        dropped = {index for index, value in enumerate(inputs) if value is None}
        self._edit_signature(Part.INPUT, inputs, dropped)
        self._edit_signature(Part.OUTPUT, graph.outputs, set())

    def _edit_nodes(self) -> None:
        wanted: list[NodeProto] = []
        for node, proto in zip(self._graph.nodes, list(self._proto.node), strict=True):
            checkpoint()
            wanted += map(self._add_node, self._added.nodes.get(node.index, ()))
            if node not in self._changes.removed_nodes:
                self._edit_node(node, proto)
                wanted.append(proto)
        wanted += map(self._add_node, self._added.nodes.get(len(self._graph.nodes), ()))
        arrange(self._proto.node, wanted)
        self._add_bridges()

    def _edit_node(self, node: Node, proto: NodeProto) -> None:
        changes = self._changes
        for slot, value in enumerate(node.inputs):
            if (target := changes.redirection(Use(node, slot))) is not None:
                proto.input[slot] = changes.name_of(target)
            elif value in changes.tensor_names:
                proto.input[slot] = changes.tensor_names[value]
        for slot, value in enumerate(node.outputs):
            if value and (name := changes.outputs.get(value) or changes.tensor_names.get(value)):
                proto.output[slot] = name
            if value in changes.stored:
                del proto.attribute[:]
                proto.attribute.append(helper.make_attribute("value", changes.stored[value]))
        if node in changes.node_names:
            proto.name = changes.node_names[node]
        if node.subgraphs:
            for subgraph, copy in zip(node.subgraphs, subgraphs_of(proto), strict=True):
                _GraphEdit(changes, subgraph, copy).apply()

    def _add_node(self, node: NodeProto) -> NodeProto:
        checkpoint()
        changes, proto = self._changes, self._proto.node.add()
        proto.CopyFrom(node)
        for reader, slot in list(free_reads(proto)):
            name = text_of(reader.input[slot])
            if (final := changes.name_of(changes.resolve(self._graph, name))) != name:
                reader.input[slot] = final
        for slot, name in enumerate(proto.output):
            if (value := self._graph.values.get(text_of(name))) in changes.tensor_names:
                proto.output[slot] = changes.tensor_names[value]
        return proto

    def _add_bridges(self) -> None:
        changes, bridged = self._changes, set()
        for index, value in enumerate(self._graph.outputs):
            name = changes.bridges.get(Site(self._graph.path, Part.OUTPUT, index))
            if value and name and name not in bridged:
                bridged.add(name)
                source = changes.name_of(changes.replacement_of(value))
                self._proto.node.append(helper.make_node("Identity", [source], [name]))

    def _edit_initializers(self, proto: GraphProto) -> None:
        changes, kept = self._changes, []
        tensors: list[Any] = [*proto.initializer, *proto.sparse_initializer]
        for value, tensor in zip(self._graph.initializers, tensors, strict=True):
            if value in changes.removed_initializers:
                continue
            if value in changes.stored:
                tensor = _with_values(proto, tensor, changes.stored[value])
            if value in changes.tensor_names:
                named = tensor if isinstance(tensor, TensorProto) else tensor.values
                named.name = changes.tensor_names[value]
            kept.append(tensor)
        arrange(proto.initializer, [tensor for tensor in kept if isinstance(tensor, TensorProto)])
        arrange(proto.sparse_initializer, [tensor for tensor in kept if not isinstance(tensor, TensorProto)])
        proto.initializer.extend(self._added.initializers)

    def _edit_signature(self, part: Part, values: Sequence[Value | None], dropped: set[int]) -> None:
        """A graph lists its inputs and outputs with their types, and a function by name alone."""
        changes, is_function = self._changes, self._graph.is_function
        entries: Any = self._proto.input if part is Part.INPUT else self._proto.output
        kept = []
        for index, (value, entry) in enumerate(zip(values, entries, strict=True)):
            site = Site(self._graph.path, part, index)
            if index in dropped or site in changes.removed_entries:
                continue
            name = changes.returned.get(site) or changes.bridges.get(site)
            name = name or (changes.tensor_names.get(value) if value else None)
            if name and not is_function:
                entry.name = name
            if site in changes.types:
                entry.type.CopyFrom(changes.types[site])
            kept.append(name if name and is_function else entry)
        added = self._added.inputs if part is Part.INPUT else self._added.outputs
        if not is_function:
            arrange(entries, kept)
            entries.extend(added)
        elif (names := [*kept, *(entry.name for entry in added)]) != list(entries):
            _replace_names(entries, names)

    def _edit_value_info(self) -> None:
        changes, kept = self._changes, []
        for index, entry in enumerate(self._proto.value_info):
            checkpoint()
            site = Site(self._graph.path, Part.VALUE_INFO, index)
            value = self._graph.lookup(text_of(entry.name))
            if site in changes.removed_entries or (value and changes.is_gone(value)):
                continue
            if value in changes.tensor_names:
                entry.name = changes.tensor_names[value]
            if site in changes.types:
                entry.type.CopyFrom(changes.types[site])
            kept.append(entry)
        arrange(self._proto.value_info, kept)

    def _edit_annotations(self, proto: GraphProto) -> None:
        changes, kept = self._changes, []
        for annotation in proto.quantization_annotation:
            value = self._graph.lookup(text_of(annotation.tensor_name))
            entries = annotation.quant_parameter_tensor_names
            parameters = [self._graph.lookup(text_of(entry.value)) for entry in entries]
            if any(map(changes.is_gone, filter(None, [value, *parameters]))):
                continue
            if value in changes.tensor_names:
                annotation.tensor_name = changes.tensor_names[value]
            for entry, parameter in zip(entries, parameters, strict=True):
                if parameter in changes.tensor_names:
                    entry.value = changes.tensor_names[parameter]
            kept.append(annotation)
        arrange(proto.quantization_annotation, kept)


def _with_values(graph: GraphProto, old: object, new: TensorProto) -> TensorProto:
    """The initializer `old` with the shape and data of `new`. It keeps what describes it."""
    tensor = old if isinstance(old, TensorProto) else graph.initializer.add()
    for field, _ in tensor.ListFields():
        if field.name not in _DESCRIPTIVE_FIELDS:
            tensor.ClearField(field.name)
    tensor.MergeFrom(new)
    return tensor
