"""Records edits against a model, and makes a new model of them."""

from collections.abc import Iterable, Sequence
from typing import Any

from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, TypeProto, ValueInfoProto, helper, numpy_helper

from lsp_server.base.caching import lazy
from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint, collector_paused
from lsp_server.model.deferred import Deferred
from lsp_server.model.graph import Graph, Node, Use, Value
from lsp_server.model.index import Model
from lsp_server.model.interface import FIRST_IR_WITH_PLAIN_INITIALIZERS
from lsp_server.model.protos import domain_of, text_of
from lsp_server.model.reachability import needed_functions
from lsp_server.model.sites import Site
from lsp_server.model.skeleton import DEFER_INTEGERS_OVER_BYTES
from lsp_server.rewrite.editor.applying import apply_changes, sort_nodes
from lsp_server.rewrite.editor.changes import Changes, source_name
from lsp_server.rewrite.editor.names import FreshNames, nested_nodes, subgraphs_of, tensor_names
from lsp_server.rewrite.editor.pruning import prune_functions, prune_values

Stored = NDArray[Any] | TensorProto


class Editor:
    """One batch of edits. `model` never changes, so its nodes and values stay valid throughout the batch.

    Edits speak of tensors by the names that they have in `model`. Each takes constant time, and `finish`
    takes time in proportion to the model.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self._changes = Changes()

    @property
    def is_empty(self) -> bool:
        return self._changes == Changes()

    def fresh_name(self, hint: str) -> str:
        """A tensor name that no scope has: `hint` itself, or `hint` with a number."""
        return self._tensor_names.make(hint)

    def fresh_node_name(self, hint: str) -> str:
        return self._node_names.make(hint)

    def add_nodes(self, graph: Graph, nodes: Iterable[NodeProto], before: Node | None = None) -> None:
        """Adds nodes, by default at the end. `finish` moves them if the order requires it."""
        added = self._changes.added[graph]
        for node in nodes:
            added.nodes[before.index if before else len(graph.nodes)].append(node)
            added.names.update(map(text_of, filter(None, node.output)))
            self._reserve_names(node)

    def remove_node(self, node: Node) -> None:
        self._changes.removed_nodes.add(node)

    def replace_node(self, node: Node, nodes: Iterable[NodeProto]) -> None:
        """Puts nodes in the place of one. They take over its readers by giving outputs of the same names."""
        self.remove_node(node)
        self.add_nodes(node.graph, nodes, before=node)

    def rename_node(self, node: Node, name: str) -> None:
        self._node_names.reserve([name])
        self._changes.node_names[node] = name

    def set_input(self, node: Node, slot: int, name: str) -> None:
        self._changes.inputs[Use(node, slot)] = node.graph, name

    def set_output(self, value: Value, name: str) -> None:
        """Renames a node's output, but not in the nodes that read it."""
        self._changes.outputs[value] = name
        self._define(value.graph, name)

    def replace_tensor(self, old: Value, new: str, only_in: Node | None = None) -> None:
        """Makes the readers of `old` read `new`: all of them, or one node and its subgraphs.

        Nodes that this batch adds go on reading `old` unless it is removed, so one of them can compute `new`
        from it. A graph that returns `old` returns `new` through an Identity node, under the same name.
        """
        if new == old.name:
            return
        if only_in is not None:
            self._replace_in(only_in, old, new)
            return
        if old.graph is self.model.main and old.is_input and old.is_output:
            raise OnnxLspError(f"Cannot replace {quote(old.name)}: it is both an input and an output")
        self._changes.replaced[old] = new

    def rename_tensor(self, value: Value, name: str) -> None:
        """Renames a tensor wherever it is defined, read, declared or returned. `name` must be unused."""
        self._tensor_names.reserve([name])
        self._changes.tensor_names[value] = name

    def add_initializer(self, graph: Graph, name: str, values: Stored) -> None:
        """Stores a tensor. In a graph that cannot have initializers, a Constant node holds it."""
        tensor = self._tensor(name, values)
        needs_input = self.model.proto.ir_version < FIRST_IR_WITH_PLAIN_INITIALIZERS
        if graph.is_function or (needs_input and graph is not self.model.main):
            constant = helper.make_node("Constant", [], [name], value=tensor)
            self.add_nodes(graph, [constant], before=next(iter(graph.nodes), None))
            return
        self._changes.added[graph].initializers.append(tensor)
        self._define(graph, name)
        if needs_input:
            self.add_input(graph, helper.make_tensor_value_info(name, tensor.data_type, tensor.dims))

    def replace_stored(self, value: Value, values: Stored) -> None:
        """Gives an initializer or a Constant node other values. Its declared types follow."""
        self._changes.stored[value] = tensor = self._tensor(value.name, values)
        for site, _ in value.declarations:
            self.set_type(site, helper.make_tensor_type_proto(tensor.data_type, tensor.dims))

    def remove_initializer(self, value: Value, keep_input: bool = False) -> None:
        """Removes an initializer and, in the main graph, its entry among the inputs."""
        self._changes.removed_initializers.add(value)
        if value.is_input and value.graph is self.model.main and not keep_input:
            self.remove_input(value)

    def add_input(self, graph: Graph, entry: ValueInfoProto) -> None:
        self._changes.added[graph].inputs.append(entry)
        self._define(graph, text_of(entry.name))

    def remove_input(self, value: Value) -> None:
        self._changes.removed_inputs.add(value)

    def add_output(self, graph: Graph, entry: ValueInfoProto) -> None:
        self._changes.added[graph].outputs.append(entry)

    def set_returned(self, site: Site, name: str) -> None:
        """Makes one output of a graph return a tensor that this batch adds."""
        self._changes.returned[site] = name

    def remove_entry(self, site: Site) -> None:
        """Removes one of a graph's outputs, or an entry of its value_info."""
        self._changes.removed_entries.add(site)

    def set_type(self, site: Site, declared: TypeProto) -> None:
        """Changes the type of an input, an output or an entry of value_info."""
        self._changes.types[site] = declared

    def set_opset(self, domain: str, version: int, graph: Graph | None = None) -> None:
        """Imports a domain in the model, or in the function that `graph` lies in. No node is converted."""
        scope = self.model.graphs[graph.path[:1]] if graph else self.model.main
        self._changes.opsets[scope][domain_of(domain)] = version

    def set_ir_version(self, version: int) -> None:
        self._changes.ir_version = version

    def remove_function(self, body: Graph) -> None:
        self._changes.removed_functions.add(body)

    def remove_uncalled_functions(self) -> None:
        """Removes the functions that only removed nodes call, or none at all. Added nodes do not count."""
        needed = needed_functions(self.model, self._changes.removed_nodes)
        self._changes.removed_functions.update(set(self.model.functions.values()) - needed)

    def remove_training(self) -> None:
        self._changes.removes_training = True

    def remove_metadata(self, kept: Iterable[str] = ()) -> None:
        """Removes every doc string and all metadata, but for the model's own entries with these keys."""
        self._changes.kept_metadata = frozenset(kept)

    def sort(self) -> None:
        """Puts parents before children in every graph, moving as little as it can."""
        self._changes.sorts = True

    def finish(self, prune: bool = False) -> Model:
        """The edited model, which reads its weights from the same files. This ends the batch.

        With `prune`, the nodes, initializers and functions that the edits left unused go too. What was
        unused before stays.
        """
        if self.is_empty:
            return self.model
        changes = self._changes
        with collector_paused():
            self._bridge_outputs()
            self._unshadow()
            if prune:
                prune_values(self.model, changes)
            edited = apply_changes(self.model, changes)
            if changes.sorts or changes.added or changes.replaced or changes.inputs:
                edited = sort_nodes(edited)
            return prune_functions(self.model, edited) if prune else edited

    @lazy
    def _tensor_names(self) -> FreshNames:
        return FreshNames(tensor_names(self.model))

    @lazy
    def _node_names(self) -> FreshNames:
        return FreshNames(node.name for node in self.model.nodes())

    def _replace_in(self, node: Node, old: Value, new: str) -> None:
        inner = [reader for subgraph in node.subgraphs for graph in subgraph.walk() for reader in graph.nodes]
        for reader in (node, *inner):
            for slot, value in enumerate(reader.inputs):
                if value is old:
                    self._changes.inputs[Use(reader, slot)] = node.graph, new

    def _define(self, graph: Graph, name: str) -> None:
        self._changes.added[graph].names.add(name)
        self._tensor_names.reserve([name])

    def _reserve_names(self, added: NodeProto) -> None:
        for node in nested_nodes([added]):
            self._node_names.reserve([node.name])
            self._tensor_names.reserve(node.output)
            for subgraph in subgraphs_of(node):
                entries: Sequence[ValueInfoProto | TensorProto] = [*subgraph.input, *subgraph.initializer]
                self._tensor_names.reserve(entry.name for entry in entries)

    def _tensor(self, name: str, values: Stored) -> TensorProto:
        tensor = spilled(self.model, values)
        tensor.name = name
        return tensor

    def _bridge_outputs(self) -> None:
        """Callers know the main graph's outputs by name, and a subgraph may only return its own tensors."""
        changes = self._changes
        for old in changes.replaced:
            for site in old.returns:
                if site in changes.removed_entries:
                    continue
                keeps_name = site.graph == self.model.main.path
                changes.bridges[site] = old.name if keeps_name else self.fresh_name(old.name)
                if keeps_name and old not in changes.tensor_names:
                    self.rename_tensor(old, self.fresh_name(old.name))

    def _unshadow(self) -> None:
        """Renames each tensor of a subgraph that would hide an outer one from a redirected reader."""
        changes = self._changes
        uses = [*changes.inputs, *(use for old in changes.replaced for use in old.uses)]
        reads = [(use.node.graph, changes.redirection(use)) for use in uses]
        for old in changes.replaced:
            reads += [(self.model.graphs[site.graph], changes.replacement_of(old)) for site in old.returns]
        for graph, target in reads:
            checkpoint()
            assert target is not None
            name = source_name(target)
            while graph.parent and graph.values.get(name) is not target and not changes.adds(graph, name):
                if (hiding := graph.values.get(name)) and hiding not in changes.tensor_names:
                    self.rename_tensor(hiding, self.fresh_name(name))
                graph = graph.parent


def spilled(model: Model, values: Stored) -> TensorProto:
    """A new tensor for `model`. Large data goes to its scratch file, so memory holds one at a time."""
    source = values if isinstance(values, TensorProto) else numpy_helper.from_array(values)
    tensor = TensorProto()
    if len(data := source.raw_data) <= DEFER_INTEGERS_OVER_BYTES:
        tensor.CopyFrom(source)
        return tensor
    offset = model.scratch.append(data)
    tensor.MergeFromString(
        Deferred(TensorProto.RAW_DATA_FIELD_NUMBER, offset, len(data), in_scratch=1).note()
    )
    tensor.data_type = source.data_type
    tensor.dims.extend(source.dims)
    return tensor
