"""A whole model, and the building of the index over its graphs."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from onnx import GraphProto, ModelProto, OperatorSetIdProto, SparseTensorProto, TensorProto, TypeProto

from lsp_server.base.caching import lazy
from lsp_server.base.files import Stamp, stamp_of
from lsp_server.base.records import new_tuple
from lsp_server.base.work import checkpoint, collector_paused
from lsp_server.model import limits
from lsp_server.model.external import PayloadError, external_of
from lsp_server.model.graph import Graph, Node, Use, Value
from lsp_server.model.protos import domain_of, graphs_in, text_of
from lsp_server.model.scratch import Scratch
from lsp_server.model.sites import IN_NODE, MAIN, GraphPath, Part, Site


class Model:
    """A model's skeleton and the index over it. Neither may be changed: an edit makes a new `Model`."""

    def __init__(self, proto: ModelProto, path: Path | None = None, stamp: Stamp | None = None) -> None:
        self.proto = proto
        self.path = path
        """The file that holds its deferred payloads, and beside which its external data lies."""
        self.stamp = stamp
        self.is_edited = False
        """Whether it differs from the file at `path`."""
        self.scratch = Scratch()
        limits.GRAPHS.check(len(proto.functions))
        self.opsets = _opsets(proto.opset_import)
        self.functions: dict[tuple[str, str, str], Graph] = {}
        """Local functions by domain, name and overload."""
        self.main = Graph(proto.graph, (MAIN,), self.opsets, self.functions)
        bodies = [
            Graph(function, (index,), _with_imports(self.opsets, function.opset_import), self.functions)
            for index, function in enumerate(proto.functions)
        ]
        for function, body in zip(proto.functions, bodies, strict=True):
            self.functions.setdefault(
                (domain_of(function.domain), body.name, text_of(function.overload)), body
            )
        indexer = _Indexer()
        with collector_paused():
            for graph in (self.main, *bodies):
                indexer.index(graph)
            indexer.finish()
        self.graphs = indexer.graphs
        """Every graph by its path: the main graph and its subgraphs, then each function and its subgraphs."""
        self.node_count = indexer.node_count
        self.side_stamps = {file: stamp_of(file) for file in _side_files(self)}
        """The versions of its initializers' side files when it was opened. Saving refuses any other."""
        self.memo: dict[Hashable, Any] = {}
        """Costly facts derived from this version, such as a tensor's statistics. They die with it."""

    def with_proto(self, proto: ModelProto) -> "Model":
        """Another version of this model, whose deferred payloads lie in the same files."""
        edited = Model(proto, self.path, self.stamp)
        edited.scratch, edited.side_stamps, edited.is_edited = self.scratch, self.side_stamps, True
        return edited

    def nodes(self) -> Iterator[Node]:
        for graph in self.graphs.values():
            yield from graph.nodes

    def values(self) -> Iterator[Value]:
        for graph in self.graphs.values():
            yield from graph.values.values()

    def find_value(self, name: str) -> Value | None:
        """The value of that name in the main graph, or else in the first graph that has one."""
        return next((graph.values[name] for graph in self.graphs.values() if name in graph.values), None)

    def find_node(self, name: str) -> Node | None:
        return self._nodes_by_name.get(name)

    def node_at(self, site: Site) -> Node | None:
        """The node that a site lies in."""
        return self.graphs[site.graph].nodes[site.index] if site.part in IN_NODE else None

    def value_at(self, site: Site) -> Value | None:
        """The value that a site defines, declares or reads."""
        graph = self.graphs[site.graph]
        match site.part:
            case Part.INPUT:
                return graph.inputs[site.index]
            case Part.OUTPUT:
                return graph.outputs[site.index]
            case Part.INITIALIZER:
                return graph.initializers[site.index]
            case Part.SPARSE_INITIALIZER:
                assert isinstance(graph.proto, GraphProto)
                return graph.initializers[len(graph.proto.initializer) + site.index]
            case Part.VALUE_INFO:
                return graph.lookup(text_of(graph.proto.value_info[site.index].name))
            case Part.NODE_INPUT:
                return graph.nodes[site.index].inputs[site.slot]
            case Part.NODE_OUTPUT:
                return graph.nodes[site.index].outputs[site.slot]
        return None

    @lazy
    def _nodes_by_name(self) -> dict[str, Node]:
        return {node.name: node for node in reversed(list(self.nodes())) if node.name}


def _side_files(model: Model) -> set[Path]:
    places = {}
    for graph in model.graphs.values():
        for value in graph.initializers:
            with suppress(PayloadError):
                if isinstance(value.initializer, TensorProto) and (place := external_of(value.initializer)):
                    places[place.location] = place
    return {place.path(model.path) for place in places.values() if model.path and place.is_confined}


def _opsets(imports: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    opsets = {domain_of(entry.domain): entry.version for entry in imports}
    limits.DOMAINS.check(len(opsets))
    return opsets


def _with_imports(opsets: dict[str, int], imports: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    """Most functions import nothing new, and then share the model's table."""
    own = _opsets(imports)
    return opsets if own.items() <= opsets.items() else opsets | own


class _Indexer:
    def __init__(self) -> None:
        self.graphs: dict[GraphPath, Graph] = {}
        self.node_count = 0
        self._value_count = 0
        self._slot_count = 0
        # A damaged file may name one value very often, and growing its tuples each time would be quadratic.
        self._returns: defaultdict[Value, list[Site]] = defaultdict(list)
        self._declarations: defaultdict[Value, list[tuple[Site, TypeProto]]] = defaultdict(list)

    def index(self, graph: Graph) -> dict[Value, None]:
        """Fills in `graph`, and returns the values from outside that it reads, as an ordered set."""
        self.graphs[graph.path] = graph
        self.node_count += len(graph.proto.node)
        limits.NODES.check(self.node_count)
        limits.GRAPHS.check(len(self.graphs))
        self._count_slots(len(graph.proto.input) + len(graph.proto.output))
        # All definitions come first, so that a use finds a producer that is stored after it.
        self._define_inputs(graph)
        if isinstance(graph.proto, GraphProto):
            for index, tensor in enumerate(graph.proto.initializer):
                self._define_initializer(graph, tensor, Site(graph.path, Part.INITIALIZER, index))
            for index, sparse in enumerate(graph.proto.sparse_initializer):
                self._define_initializer(graph, sparse, Site(graph.path, Part.SPARSE_INITIALIZER, index))
        self._define_nodes(graph)
        for node in graph.nodes:
            checkpoint()
            self._link(node)
        self._link_outputs(graph)
        self._declare(graph)
        if graph.parent is None:
            return {}
        read = [*(value for node in graph.nodes for value in node.reads), *filter(None, graph.outputs)]
        return dict.fromkeys(value for value in read if value.graph is not graph)

    def finish(self) -> None:
        for value, sites in self._returns.items():
            checkpoint()
            value.returns = tuple(sites)
        for value, declarations in self._declarations.items():
            checkpoint()
            value.declarations = tuple(declarations)

    def _count_slots(self, count: int) -> None:
        self._slot_count += count
        limits.SLOTS.check(self._slot_count)

    def _define(self, value: Value) -> Value:
        self._value_count += 1
        limits.TENSORS.check(self._value_count)
        if value.graph.values.setdefault(value.name, value) is not value:
            value.graph.redefined.append(value)
        return value

    def _define_inputs(self, graph: Graph) -> None:
        proto = graph.proto
        names = [entry.name for entry in proto.input] if isinstance(proto, GraphProto) else proto.input
        for index, name in enumerate(names):
            value = self._define(Value(text_of(name), graph, Site(graph.path, Part.INPUT, index)))
            value.is_input = True
            graph.inputs.append(value)

    def _define_initializer(self, graph: Graph, tensor: TensorProto | SparseTensorProto, site: Site) -> None:
        checkpoint()
        name = text_of(tensor.name if isinstance(tensor, TensorProto) else tensor.values.name)
        value = graph.values.get(name)
        if value is None or value.initializer is not None:
            value = self._define(Value(name, graph, site))
        value.site, value.initializer = site, tensor
        graph.initializers.append(value)

    def _define_nodes(self, graph: Graph) -> None:
        path, part = graph.path, Part.NODE_OUTPUT
        for index, proto in enumerate(graph.proto.node):
            checkpoint()
            names = proto.output
            self._count_slots(len(proto.input) + len(names))
            limits.ATTRIBUTES.check(len(proto.attribute))
            node = Node(proto, graph, index)
            outputs: list[Value | None] = []
            for slot, name in enumerate(names[:]):
                site = new_tuple(Site, (path, part, index, slot))
                outputs.append(self._define(Value(text_of(name), graph, site, node)) if name else None)
            node.outputs = tuple(outputs)
            graph.nodes.append(node)

    def _link(self, node: Node) -> None:
        inputs = []
        for slot, name in enumerate(node.input_names):
            inputs.append(value := _resolve(node.graph, name, node.index) if name else None)
            if value is not None:
                value.uses.append(new_tuple(Use, (node, slot)))
        node.inputs = tuple(inputs)
        for attribute in node.attribute_protos:
            if graphs_in(attribute):
                self._index_subgraphs(node)
                break

    def _index_subgraphs(self, node: Node) -> None:
        graph = node.graph
        subgraphs: list[Graph] = []
        captures: dict[Value, None] = {}
        for slot, attribute in enumerate(node.attribute_protos):
            for place, proto in enumerate(graphs_in(attribute)):
                subgraphs.append(
                    Graph(proto, (*graph.path, node.index, slot, place), graph.opsets, graph.functions, node)
                )
                captures |= self.index(subgraphs[-1])
        node.subgraphs, node.captures = tuple(subgraphs), tuple(captures)

    def _link_outputs(self, graph: Graph) -> None:
        proto = graph.proto
        names = [entry.name for entry in proto.output] if isinstance(proto, GraphProto) else proto.output
        graph.output_names = list(map(text_of, names))
        graph.outputs = list(map(graph.lookup, graph.output_names))
        for index, value in enumerate(graph.outputs):
            if value is not None:
                self._returns[value].append(Site(graph.path, Part.OUTPUT, index))

    def _declare(self, graph: Graph) -> None:
        lists = [(Part.VALUE_INFO, graph.proto.value_info)]
        if isinstance(graph.proto, GraphProto):
            lists[:0] = [(Part.INPUT, graph.proto.input), (Part.OUTPUT, graph.proto.output)]
        for part, entries in lists:
            for index, entry in enumerate(entries):
                checkpoint()
                if (value := graph.values.get(text_of(entry.name))) and entry.HasField("type"):
                    self._declarations[value].append((Site(graph.path, part, index), entry.type))


def _resolve(graph: Graph, name: str, reader: int) -> Value | None:
    """What node `reader` of `graph` means by `name`."""
    value = graph.values.get(name)
    if graph.parent is None:
        return value
    # A subgraph may read an outer value before it defines one of the same name.
    if value is None or (value.producer is not None and value.producer.index >= reader):
        return graph.parent.lookup(name) or value
    return value
