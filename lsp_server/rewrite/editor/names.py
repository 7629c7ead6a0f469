"""Names that nothing in a model has yet."""

from collections.abc import Iterable, Iterator

from onnx import GraphProto, NodeProto

from lsp_server.base.work import checkpoint
from lsp_server.model.index import Model
from lsp_server.model.protos import graphs_in, text_of


class FreshNames:
    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = {"", *taken}
        # Counting on from the last number keeps thousands of requests for one hint linear.
        self._last_number: dict[str, int] = {}

    def reserve(self, names: Iterable[str]) -> None:
        self._taken.update(names)

    def make(self, hint: str) -> str:
        name = hint
        while name in self._taken:
            self._last_number[hint] = number = self._last_number.get(hint, 0) + 1
            name = f"{hint}_{number}"
        self._taken.add(name)
        return name


def tensor_names(model: Model) -> Iterator[str]:
    """Every name that the model mentions. Defining one that is only read or declared would change it."""
    for graph in model.graphs.values():
        yield from graph.values
        yield from graph.output_names
        yield from (text_of(entry.name) for entry in graph.proto.value_info)
        for node in graph.nodes:
            checkpoint()
            yield from node.input_names
    yield from pinned_names(model)


def pinned_names(model: Model) -> set[str]:
    """The names that training graphs and quantization annotations need, of which the index knows nothing."""
    names = training_names(model)
    for graph in model.graphs.values():
        if isinstance(graph.proto, GraphProto):
            for annotation in graph.proto.quantization_annotation:
                names.update(text_of(entry.value) for entry in annotation.quant_parameter_tensor_names)
    return names


def training_names(model: Model) -> set[str]:
    names: set[str] = set()
    for training in model.proto.training_info:
        names.update(entry.key for entry in [*training.initialization_binding, *training.update_binding])
        names.update(entry.value for entry in training.update_binding)
        for proto in (training.initialization, training.algorithm):
            names.update(entry.name for entry in proto.output)
            for node in nested_nodes(proto.node):
                names.update(node.input, node.output)
    return set(map(text_of, names))


def subgraphs_of(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        yield from graphs_in(attribute)


def nested_nodes(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """The nodes, and those in their subgraphs at any depth."""
    for node in nodes:
        yield node
        for subgraph in subgraphs_of(node):
            yield from nested_nodes(subgraph.node)


def free_reads(node: NodeProto, local: frozenset[str] = frozenset()) -> Iterator[tuple[NodeProto, int]]:
    """The inputs, of a node and of its subgraphs' nodes, that name a tensor from the scope around it."""
    for slot, name in enumerate(node.input):
        if name and name not in local:
            yield node, slot
    for subgraph in subgraphs_of(node):
        inside = local.union(
            (entry.name for entry in subgraph.input),
            (tensor.name for tensor in subgraph.initializer),
            (name for inner in subgraph.node for name in inner.output),
        )
        for inner in subgraph.node:
            yield from free_reads(inner, inside)
